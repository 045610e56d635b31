package store

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/tiebeam/tiebeam/genealog/internal/wirepb"
)

// NewWriter opens a store for one run. A store takes one writer at a time.
func NewWriter(config Config) (*Writer, error) { return Resume(config, "") }

// Resume is [NewWriter] for a runner whose job keeps its name across crashes. It
// mends what a crash has left, and finds out which of the job's results the store
// has, for [Writer.Continue]. An empty name is that of no such job.
func Resume(config Config, job string) (*Writer, error) {
	w, err := open(config, job)
	if err != nil {
		return nil, err
	}
	if err := w.startSegment(); err != nil {
		return nil, w.describe(errors.Join(err, w.lock.Close()))
	}
	return w, nil
}

// Check reports whether a writer could open the store now. It adds nothing to it.
func Check(config Config) error {
	w, err := open(config, "")
	if err != nil {
		return err
	}
	return w.Close()
}

func open(config Config, job string) (*Writer, error) {
	if config.Dir == "" || config.MaxBytes < 0 || config.MaxAge < 0 {
		return nil, errors.New("a provenance store needs a directory, and limits that are not negative")
	}
	config.MaxBytes = cmp.Or(config.MaxBytes, DefaultMaxBytes)
	w := &Writer{config: config, lock: flock.New(filepath.Join(config.Dir, "lock"))}
	if err := w.takeOver(job); err != nil {
		return nil, w.describe(errors.Join(err, w.lock.Close()))
	}
	return w, nil
}

// takeOver locks the store, and finds out where earlier runs have left off.
func (w *Writer) takeOver(job string) error {
	if err := os.MkdirAll(w.config.Dir, 0o777); err != nil {
		return err
	}
	if locked, err := w.lock.TryLock(); !locked {
		return cmp.Or(err, errors.New("another job is writing it"))
	}
	numbers, err := segmentsIn(w.config.Dir)
	if err != nil {
		return err
	}
	// Damage is for a reader to report. It must not keep a job from starting.
	if w.index, err = readIndex(w.config.Dir); errors.Is(err, wirepb.ErrNewer) {
		return err
	}
	if job != "" {
		if w.job, err = recoverJob(w.config.Dir, numbers, job); err != nil {
			return err
		}
	}
	var newest int64
	for _, newest = range numbers {
		info, err := os.Stat(segmentPath(w.config.Dir, newest))
		if err != nil {
			return err
		}
		w.sealed = append(w.sealed, sealed{newest, info.Size(), info.ModTime()})
	}
	last, err := openSegment(segmentPath(w.config.Dir, newest))
	if errors.Is(err, wirepb.ErrNewer) {
		return err
	} else if err == nil {
		defer last.close()
		w.results = last.header.GetResultsBefore()
		for _, err = last.next(); err == nil; _, err = last.next() {
			w.results++
		}
	}
	w.index.Last, w.results = max(newest, w.index.Last), max(w.results, w.index.Results)
	if w.index.First == 0 {
		w.index.First = append(numbers, w.index.Last+1)[0]
	}
	return nil
}
