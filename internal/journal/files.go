package journal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/tiebeam/tiebeam/internal/disk"
	"github.com/tiebeam/tiebeam/internal/recoverypb"
)

// Config describes the files of a log.
type Config struct {
	FS   disk.FS
	Dir  string
	Mode Mode
	// SegmentBytes is the size at which a new file begins. Zero means 16 MiB.
	SegmentBytes int64
	Warn         func(text string)
}

// files is a log in numbered segments, of which only the last can be torn.
type files struct {
	Config

	syncing sync.Mutex // comes before mu

	mu              sync.Mutex
	segments        []*segment
	number          uint64 // of the last segment that there has been
	mayBePruned     bool
	open            *segment // the one that is appended to
	streams         map[string]*index
	notes           map[string]uint64
	written, synced uint64
	frame           []byte
	err             error // after a failed write the end of the file is unknown
}

type segment struct {
	path    string
	file    disk.File // nil while it is not in use
	size    int64
	numbers map[string]uint32
	lengths Cursors // of the streams, up to its last entry of each
}

// index finds the entries of a stream that were there when the log was opened. A
// process never asks for those that it has added.
type index struct {
	first, length uint64
	places        []place
}

type place struct {
	*segment
	offset int64
}

func (f *files) stream(name string) *index {
	if f.streams[name] == nil {
		f.streams[name] = new(index)
	}
	return f.streams[name]
}

func (f *files) length(name string) uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.stream(name).length
}

func (f *files) get(name string, number uint64) (data []byte, found bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	x := f.stream(name)
	switch {
	case number == x.length:
		return nil, false, nil
	case number > x.length && f.mayBePruned:
		*x = index{first: number, length: number} // its last entries have been pruned
		return nil, false, nil
	case number < x.first || number-x.first >= uint64(len(x.places)):
		return nil, false, fmt.Errorf("%s lacks entry %d; has a file been removed?", f.Dir, number+1)
	}
	p := x.places[number-x.first]
	if p.file == nil {
		f.closeIdle()
		if p.file, err = f.FS.Open(p.path, os.O_RDONLY); err != nil {
			return nil, false, err
		}
	}
	var entry recoverypb.Entry
	if err := (&recoverypb.Reader{File: p.file, Offset: p.offset, Size: p.size}).Next(&entry); err != nil {
		return nil, false, fmt.Errorf("%s: %w", p.path, err)
	}
	return entry.GetData(), true, nil
}

// closeIdle keeps a long recording from using up the process's descriptors.
func (f *files) closeIdle() {
	const most = 16
	idle := slices.DeleteFunc(slices.Clone(f.segments), func(s *segment) bool { return s.file == nil || s == f.open })
	if len(idle) >= most {
		idle[0].close()
	}
}

func (s *segment) close() {
	if s.file != nil {
		_, s.file = s.file.Close(), nil // it is synced, or was only read
	}
}

func (f *files) add(name string, data []byte) error {
	return f.write(name, func(s *segment) *recoverypb.Entry {
		x := f.stream(name)
		x.length++
		s.lengths[name], f.written = x.length, f.written+1
		return &recoverypb.Entry{Index: x.length - 1, Data: data}
	})
}

func (f *files) note(name string, progress uint64) error {
	return f.write(name, func(*segment) *recoverypb.Entry {
		f.notes[name] = progress
		return &recoverypb.Entry{Index: progress, Note: true}
	})
}

func (f *files) noted(name string) uint64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.notes[name]
}

func (f *files) write(name string, makeEntry func(*segment) *recoverypb.Entry) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.err == nil && f.isFull() {
		f.mu.Unlock()
		f.syncing.Lock()
		if f.mu.Lock(); f.err == nil && f.isFull() {
			f.err = f.roll()
		}
		f.syncing.Unlock()
	}
	if f.err != nil {
		return f.err
	}
	s := f.open
	entry := makeEntry(s)
	if s.numbers[name] == 0 {
		s.numbers[name], entry.Name = uint32(len(s.numbers)+1), []byte(name)
	}
	entry.Stream = s.numbers[name]
	return f.append(entry)
}

func (f *files) append(entry *recoverypb.Entry) error {
	if f.frame, f.err = recoverypb.AppendFrame(f.frame[:0], entry); f.err == nil {
		_, f.err = f.open.file.WriteAt(f.frame, f.open.size)
		f.open.size += int64(len(f.frame))
	}
	return f.err
}

func (f *files) isFull() bool { return f.open == nil || f.open.size >= f.SegmentBytes }

func (f *files) roll() error {
	if f.open != nil {
		if err := f.open.file.Sync(); err != nil {
			return err
		}
		f.open.close()
		f.open, f.synced = nil, f.written
	}
	start, err := recoverypb.Start(&recoverypb.Header{Log: new(recoverypb.Log)})
	if err != nil {
		return err
	}
	f.number++
	s := &segment{path: filepath.Join(f.Dir, fmt.Sprintf("%010d.log", f.number)), size: int64(len(start)), numbers: map[string]uint32{}, lengths: Cursors{}}
	if err := disk.WriteWhole(f.FS, s.path, start); err != nil {
		return err
	}
	if s.file, err = f.FS.Open(s.path, os.O_RDWR); err == nil {
		f.open, f.segments = s, append(f.segments, s)
	}
	return err
}

// sync lets entries be added meanwhile, and one call serve all who wait.
func (f *files) sync() error {
	f.mu.Lock()
	wanted, done, err := f.written, f.synced >= f.written, f.err
	if f.mu.Unlock(); done || err != nil {
		return f.describe(err)
	}
	f.syncing.Lock()
	defer f.syncing.Unlock()
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.synced < wanted && f.err == nil {
		file, size, written := f.open.file, f.open.size, f.written
		f.mu.Unlock()
		err := file.Sync()
		f.mu.Lock()
		if f.synced, f.err = written, errors.Join(f.err, err); f.err == nil {
			_ = f.append(&recoverypb.Entry{Synced: size}) // sets f.err
		}
	}
	return f.describe(f.err)
}

func (f *files) describe(err error) error {
	if err != nil {
		return fmt.Errorf("the replay log: %w", err)
	}
	return nil
}

// prune keeps the last segment, whose number the next must follow.
func (f *files) prune(released Cursors) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for i := 0; i < len(f.segments)-1; {
		s, needed := f.segments[i], false
		for name, length := range s.lengths {
			needed = needed || released[name] < length
		}
		if needed {
			i++
			continue
		}
		s.close()
		if err := f.FS.Remove(s.path); err != nil {
			return f.describe(err)
		}
		f.segments = slices.Delete(f.segments, i, i+1)
	}
	return nil
}

func (f *files) close() error {
	err := f.sync()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.segments {
		s.close()
	}
	f.err = os.ErrClosed
	return err
}
