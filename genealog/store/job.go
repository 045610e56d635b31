package store

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"
	"github.com/cespare/xxhash/v2"

	"github.com/tiebeam/tiebeam/genealog"
	"github.com/tiebeam/tiebeam/internal/disk"
)

// jobLabel has a segment's jobTally as JSON, as of its start. So the job's last
// segment alone tells how far each output has got, whatever the retention limit has taken.
const jobLabel = "tiebeam.job.v1"

// jobTally counts the results that a job has stored. Its methods do nothing on nil.
type jobTally struct {
	Name string `json:"name"`
	// Stored goes by the hash of an output, whose name need not be UTF-8. The empty name has the sum.
	Stored map[uint64]uint64 `json:"stored"`
}

func (j *jobTally) count(output string) {
	if j == nil {
		return
	}
	if j.Stored[xxhash.Sum64String("")]++; output != "" {
		j.Stored[xxhash.Sum64String(output)]++
	}
}

func (j *jobTally) label(labels map[string]string) map[string]string {
	if j == nil {
		return labels
	}
	text, _ := json.Marshal(j) // strings and numbers
	all := map[string]string{}
	maps.Copy(all, labels)
	all[jobLabel] = string(text)
	return all
}

// settle makes a renaming in dir durable before the next, unless it has failed with err.
func (j *jobTally) settle(dir string, err error) error {
	if j == nil || err != nil {
		return err
	}
	return disk.Of(context.Background()).SyncDir(dir)
}

func recoverJob(dir string, segments []int64, name string) (*jobTally, error) {
	for _, number := range slices.Backward(segments) {
		s, err := openSegment(segmentPath(dir, number))
		if err != nil {
			continue // a reader reports it
		}
		j := &jobTally{Stored: map[uint64]uint64{}}
		if json.Unmarshal([]byte(s.header.GetLabels()[jobLabel]), j) == nil && j.Name == name {
			defer s.close()
			return j, j.recount(s)
		}
		s.close()
	}
	return &jobTally{name, map[uint64]uint64{}}, nil
}

// recount cuts a segment after its last whole result, and syncs it: what is left will not come again.
func (j *jobTally) recount(s *segment) error {
	whole := s.offset
	for {
		var e genealog.Explanation
		payload, err := s.next()
		if _, unreadable := errors.AsType[*os.PathError](err); unreadable {
			return err
		} else if err != nil || e.UnmarshalBinary(payload) != nil {
			break
		}
		j.count(e.Output)
		whole = s.offset
	}
	file, err := os.OpenFile(s.file.Name(), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if whole < s.size {
		err = file.Truncate(whole)
	}
	return errors.Join(err, file.Sync(), file.Close())
}

// Continue returns [Writer.Add] for the results of one output, or of all if output is
// empty. They must come in the same order after a crash, starting after the number
// that a checkpoint has counted, and those that the store has are left out. It warns
// if the store lacks some of those counted.
func (w *Writer) Continue(ctx context.Context, output string, counted uint64) (add func(genealog.Explanation) error, err error) {
	if w.job == nil {
		return w.Add, nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	key := xxhash.Sum64String(output)
	if stored := w.job.Stored[key]; w.file == nil {
		err = os.ErrClosed
	} else if stored < counted {
		log.Warnf(ctx, "tiebeam: provenance store %s: %d results that the job has stored have been removed or damaged since, and cannot be explained", w.config.Dir, counted-stored)
		w.job.Stored[key] = counted
		err = w.roll()
	}
	repeats := w.job.Stored[key] - counted
	return func(e genealog.Explanation) error {
		if repeats > 0 {
			repeats--
			return nil
		}
		return w.Add(e)
	}, w.describe(err)
}

// Sync puts on disk what has been added. Others may go on adding meanwhile.
func (w *Writer) Sync() error {
	w.mu.Lock()
	file, err := w.file, w.buffer.Flush()
	w.mu.Unlock()
	if err == nil && file != nil {
		if err = file.Sync(); errors.Is(err, os.ErrClosed) {
			err = nil // sealing has synced it
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.describe(errors.Join(err, w.sealErr))
}
