package operator

import (
	"fmt"
	"time"

	"github.com/tiebeam/tiebeam/runner/internal/checkpoint"
	"github.com/tiebeam/tiebeam/runner/internal/model"
)

// finalizer collects the callbacks of one bundle.
type finalizer struct{ callbacks []func() error }

// RegisterCallback implements typex.BundleFinalization. The callback runs as soon as the
// bundle has finished, or with checkpoints once one has it, and does not expire.
func (f *finalizer) RegisterCallback(_ time.Duration, callback func() error) {
	f.callbacks = append(f.callbacks, callback)
}

func (d *doFn) finalize() {
	if len(d.finalizer.callbacks) == 0 || d.recovery.Saves() {
		return
	}
	for _, callback := range d.takeFinalizers() {
		if err := callback(); err != nil {
			d.task.Fail(err)
		}
	}
}

// takeFinalizers returns the callbacks so far, which any goroutine may call.
func (d *doFn) takeFinalizers() (all []func() error) {
	for _, callback := range d.finalizer.callbacks {
		all = append(all, func() (err error) {
			defer func() {
				if r := recover(); r != nil {
					err = model.PanicError(r)
				}
				if err != nil {
					err = &model.Failure{Transform: d.step.Name, Err: fmt.Errorf("finalizing a bundle: %w", err)}
				}
			}()
			return callback()
		})
	}
	d.finalizer.callbacks = nil
	return all
}

// deferFinalizers leaves a source's to its marks.
func (d *doFn) deferFinalizers() {
	if d.step.HasBundles() && d.recovery.Saves() && d.step.Kind != model.Source {
		d.keepToTheEnd(func(w *checkpoint.Writer) { w.AfterCommit(d.takeFinalizers()...) })
	}
}
