// Package store keeps explanations on disk, for tiebeam explain and for programs.
//
// A store is a directory of numbered files that are only appended to. So it can be
// read while a job writes it, a crash costs at most the last results, and the
// retention limit removes whole files, oldest first:
//
//	0000000007.prov  0000000008.prov  0000000009.prov
//	next to go                        being written
//
// A small index.json says which files and how many results there should be. Each
// run adds to what earlier runs have stored.
package store

import (
	"bufio"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"google.golang.org/protobuf/proto"

	"github.com/tiebeam/tiebeam/genealog"
	"github.com/tiebeam/tiebeam/genealog/internal/wirepb"
)

// DefaultMaxBytes is the size that a store keeps to unless it is given another.
const DefaultMaxBytes = 1 << 30

// Config describes a store.
type Config struct {
	// Dir is made if it does not exist.
	Dir string
	// MaxBytes is the size to keep to, though the latest result always stays. Zero
	// means [DefaultMaxBytes].
	MaxBytes int64
	// MaxAge, if not 0, removes results some time after they were written: at the
	// earliest after MaxAge, and only while a job is writing.
	MaxAge time.Duration
	// Labels describe the run to whoever reads the store.
	Labels map[string]string
}

// The retention limit moves in steps of one segment.
const (
	segmentsPerLimit = 16
	maxSegmentBytes  = 64 << 20
)

// Writer adds to a store. It is safe for concurrent use.
type Writer struct {
	config Config
	lock   *flock.Flock
	job    *jobTally // nil unless the job takes checkpoints

	mu      sync.Mutex
	sealed  []sealed
	file    *os.File
	buffer  *bufio.Writer
	opened  time.Time
	size    int64
	empty   bool
	results int64
	index   index // its Last is the open segment
	sealErr error
}

type sealed struct {
	number, size int64
	written      time.Time
}

func (w *Writer) describe(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("provenance store %s: %w", w.config.Dir, err)
}

func (w *Writer) startSegment() error {
	header, err := proto.MarshalOptions{Deterministic: true}.Marshal(&wirepb.Segment{Version: wirepb.Version, ResultsBefore: w.results, Labels: w.job.label(w.config.Labels)})
	if err != nil {
		return err
	}
	w.index.Last++
	start, path := appendFrame([]byte(magic), header), segmentPath(w.config.Dir, w.index.Last)
	if err = w.job.settle(w.config.Dir, writeWhole(path, start)); err != nil {
		return err
	}
	w.index.Results = w.results
	if err = w.index.write(w.config.Dir); err != nil {
		return err
	}
	if w.file, err = os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0); err != nil {
		return err
	}
	w.buffer, w.opened, w.size, w.empty = bufio.NewWriterSize(w.file, 64<<10), time.Now(), int64(len(start)), true
	return nil
}

func (w *Writer) seal() error {
	file := w.file
	w.file, w.sealed = nil, append(w.sealed, sealed{w.index.Last, w.size, time.Now()})
	w.sealErr = errors.Join(w.buffer.Flush(), file.Sync(), file.Close())
	return w.sealErr
}

func (w *Writer) roll() error {
	if err := w.seal(); err != nil {
		return err
	}
	return w.startSegment()
}

// Add stores e. Readers see it after the next Flush at the latest.
func (w *Writer) Add(e genealog.Explanation) error {
	payload, err := e.MarshalBinary()
	if err == nil && uint64(len(payload)) > math.MaxUint32 {
		err = fmt.Errorf("result %s is larger than 4 GiB; lower the provenance limit", e.ID)
	}
	if err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		err = w.add(e.Output, appendFrame(nil, payload))
	}
	return w.describe(err)
}

func (w *Writer) add(output string, frame []byte) error {
	if w.file == nil {
		return os.ErrClosed
	}
	full := w.size+int64(len(frame)) > min(w.config.MaxBytes/segmentsPerLimit, maxSegmentBytes)
	if !w.empty && (full || w.config.MaxAge > 0 && time.Since(w.opened) > w.config.MaxAge/segmentsPerLimit) {
		if err := w.roll(); err != nil {
			return err
		}
	}
	w.size, w.empty, w.results = w.size+int64(len(frame)), false, w.results+1
	w.job.count(output)
	if err := w.prune(); err != nil {
		return err
	}
	_, err := w.buffer.Write(frame)
	return err
}

func (w *Writer) prune() error {
	total := w.size
	for _, s := range w.sealed {
		total += s.size
	}
	for len(w.sealed) > 0 && (total > w.config.MaxBytes || w.config.MaxAge > 0 && time.Since(w.sealed[0].written) > w.config.MaxAge) {
		w.index.First = max(w.index.First, w.sealed[0].number+1)
		if err := w.job.settle(w.config.Dir, w.index.write(w.config.Dir)); err != nil {
			return err
		}
		if err := os.Remove(segmentPath(w.config.Dir, w.sealed[0].number)); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		total, w.sealed = total-w.sealed[0].size, slices.Delete(w.sealed, 0, 1)
	}
	return nil
}

// Flush makes what has been added visible to readers.
func (w *Writer) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.describe(w.buffer.Flush())
}

// Close puts what has been added on disk, and lets the next writer in.
func (w *Writer) Close() (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.file != nil {
		if err, w.index.Results = w.seal(), w.results; err == nil {
			err = w.index.write(w.config.Dir)
		}
	}
	return w.describe(errors.Join(err, w.lock.Close()))
}
