package journal

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/tiebeam/tiebeam/internal/recoverypb"
)

var segmentName = regexp.MustCompile(`^(\d{10})\.log$`)

// Open reads the log in a directory, which may have none yet.
func Open(config Config) (*Log, error) {
	config.SegmentBytes = cmp.Or(config.SegmentBytes, 16<<20)
	f := &files{Config: config, streams: map[string]*index{}, notes: map[string]uint64{}}
	names, err := f.FS.List(f.Dir)
	if err != nil {
		return nil, err
	}
	for _, name := range names {
		if m := segmentName.FindStringSubmatch(name); m != nil {
			f.number, _ = strconv.ParseUint(m[1], 10, 64) // ten digits
			f.segments = append(f.segments, &segment{path: filepath.Join(f.Dir, name), lengths: Cursors{}})
		}
	}
	f.mayBePruned = f.Mode == Recovering && uint64(len(f.segments)) < f.number
	for i, s := range f.segments {
		if err := f.scan(s, i == len(f.segments)-1); err != nil {
			return nil, fmt.Errorf("%s: %w", s.path, err)
		}
	}
	return &Log{mode: config.Mode, local: f, released: Cursors{}}, nil
}

// scan indexes a segment. It cuts the last one after its last whole entry and syncs
// it: what is left is about to be acted on.
func (f *files) scan(s *segment, last bool) (err error) {
	mends, flag := last && f.Mode != Replaying, os.O_RDONLY
	if mends {
		flag = os.O_RDWR
	}
	if s.file, err = f.FS.Open(s.path, flag); err != nil {
		return err
	}
	defer s.close()
	r := &recoverypb.Reader{File: s.file}
	if r.Size, err = s.file.Size(); err != nil {
		return err
	}
	if _, err = r.Header(); err != nil {
		return err
	}
	err = f.scanEntries(s, r)
	if s.size = r.Offset; errors.Is(err, recoverypb.ErrDamaged) {
		if !last || wasSynced(*r) {
			return fmt.Errorf("%w; restore the file, or cut it to %d bytes to go on without the rest of it", err, s.size)
		}
		f.Warn(fmt.Sprintf("%s: ignoring the last %d bytes, which a crash has left incomplete", s.path, r.Size-r.Offset))
		if err = nil; mends {
			err = s.file.Truncate(s.size)
		}
	}
	if err == nil && mends {
		err = s.file.Sync()
	}
	return err
}

// wasSynced looks for an entry after the bad one at r that vouches for it. Any other whole
// entry proves nothing, since a disk reorders the writes between two syncs.
func wasSynced(r recoverypb.Reader) bool {
	const longestMark = 10
	bad, rest := r.Offset, make([]byte, r.Size-r.Offset)
	n, _ := r.File.ReadAt(rest, bad) // what cannot be read vouches for nothing
	r.File, r.Size = bytes.NewReader(rest), int64(n)
	var entry recoverypb.Entry
	for at := 0; at+4 <= n; at++ {
		if length := binary.LittleEndian.Uint32(rest[at:]); length > 0 && length <= longestMark {
			if r.Offset = int64(at); r.Next(&entry) == nil && entry.GetSynced() > bad {
				return true
			}
		}
	}
	return false
}

func (f *files) scanEntries(s *segment, r *recoverypb.Reader) error {
	var names []string
	var entry recoverypb.Entry
	for offset := r.Offset; r.More(); offset = r.Offset {
		if err := r.Next(&entry); err != nil {
			return err
		}
		if entry.GetSynced() > 0 {
			continue
		}
		if int(entry.GetStream()) == len(names)+1 {
			names = append(names, string(entry.GetName()))
		}
		if entry.GetStream() == 0 || int(entry.GetStream()) > len(names) {
			return fmt.Errorf("the entry at byte %d is of no stream", offset)
		}
		name := names[entry.GetStream()-1]
		if entry.GetNote() {
			f.notes[name] = entry.GetIndex()
			continue
		}
		x := f.stream(name)
		if entry.GetIndex() != x.length {
			x.first, x.places = entry.GetIndex(), nil // those between have been pruned
		}
		x.length, x.places = entry.GetIndex()+1, append(x.places, place{s, offset})
		s.lengths[name] = x.length
	}
	return nil
}
