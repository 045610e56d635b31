package autoscale

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"

	"github.com/tiebeam/tiebeam/internal/disk"
	"github.com/tiebeam/tiebeam/internal/mape"
)

func (l *Loop) learners() map[string]*mape.Controller {
	if l.StateDir == "" {
		return nil
	}
	return map[string]*mape.Controller{filepath.Join(l.StateDir, "stages.learned"): l.stages, filepath.Join(l.StateDir, "workers.learned"): l.workers}
}

// load lets a job start afresh from a file that is of no use: its output does not depend on it.
func (l *Loop) load(ctx context.Context) error {
	for path, controller := range l.learners() {
		if err := disk.Of(ctx).MakeDir(l.StateDir); err != nil {
			return fmt.Errorf("the directory for what the scaling policy learns: %w", err)
		}
		content, err := disk.ReadWhole(disk.Of(ctx), path)
		if errors.Is(err, os.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		if err := controller.UnmarshalBinary(content); err != nil {
			log.Warnf(ctx, "tiebeam: %s: %v; the policy starts afresh", path, err)
		}
	}
	return nil
}

func (l *Loop) save(ctx context.Context) {
	for path, controller := range l.learners() {
		content, err := controller.MarshalBinary()
		if err == nil {
			err = disk.WriteWhole(disk.Of(ctx), path, content)
		}
		l.warnOfError("saving what the scaling policy has learnt", err)
	}
}
