package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/tiebeam/tiebeam/genealog"
	"github.com/tiebeam/tiebeam/internal/enlist"
	"github.com/tiebeam/tiebeam/internal/native"
)

func init() {
	enlist.DoFn(register.Function1x1, func(f *writeFn) func(genealog.Explanation) error { return f.ProcessElement })
}

// Write is a sink that adds a collection of [genealog.Explanation] to a store. It
// needs a runner that makes one instance of it, as Tiebeam does.
func Write(s beam.Scope, config Config, explanations beam.PCollection) {
	beam.ParDo0(s.Scope("store.Write"), &writeFn{Config: config}, explanations)
}

type writeFn struct {
	Config Config

	writer *Writer
	add    func(genealog.Explanation) error
	saved  savedSink
}

// savedSink is what a checkpoint has of the sink, as JSON. Fields may be added; any
// other change needs a new version.
type savedSink struct {
	Version int    `json:"version"`
	Results uint64 `json:"results"`
}

const savedSinkVersion = 1

// Identity is empty, since no setting decides what is stored, and each replica has its own directory.
func (f *writeFn) Identity(context.Context) (settings string, inputs map[string]string) {
	return "", nil
}

func (f *writeFn) Setup(ctx context.Context) (err error) {
	r := native.RecoveryOf(ctx)
	if r == nil {
		r = new(native.Recovery)
	}
	f.saved = savedSink{Version: savedSinkVersion}
	if r.Saved != nil && (json.Unmarshal(r.Saved, &f.saved) != nil || f.saved.Version != savedSinkVersion) {
		return fmt.Errorf("provenance store %s: this Tiebeam cannot read its checkpoint, of format version %d; upgrade Tiebeam", f.Config.Dir, f.saved.Version)
	}
	if r.Job != "" {
		r.Save = f.save
	}
	if f.writer, err = Resume(f.Config, r.Job); err != nil {
		return err
	}
	if f.add, err = f.writer.Continue(ctx, "", f.saved.Results); err != nil {
		return errors.Join(err, f.writer.Close())
	}
	return nil
}

func (f *writeFn) save(bool) (native.Kept, error) {
	state, err := json.Marshal(f.saved)
	return native.Kept{State: state, Sync: f.writer.Sync}, err
}

func (f *writeFn) ProcessElement(e genealog.Explanation) error {
	f.saved.Results++
	return f.add(e)
}

func (f *writeFn) FinishBundle() error { return f.writer.Flush() }

func (f *writeFn) Teardown() error {
	if f.add == nil {
		return nil
	}
	return f.writer.Close()
}
