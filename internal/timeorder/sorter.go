package timeorder

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
)

const (
	// fanIn is the most runs that are merged at once, each through a buffer.
	fanIn      = 64
	bufferSize = 8 << 10
)

// Sorter is an external merge sort of the records of one lane. Its file lasts no
// longer than it does, so the format has no version.
type Sorter[T any] struct {
	// RunSize is the most records that it keeps in memory.
	RunSize int
	Dir     string
	Encode  func(T, io.Writer) error
	Decode  func(io.Reader) (T, error)

	items []Item[T]
	file  *os.File
	runs  []run
}

type run struct{ start, end, count int64 }

// Add takes a record.
func (s *Sorter[T]) Add(item *Item[T]) error {
	if s.items = append(s.items, *item); len(s.items) < s.RunSize {
		return nil
	}
	return describe(s.spill())
}

// Drain emits all records in order.
func (s *Sorter[T]) Drain(emit func(*Item[T])) error {
	if s.file == nil {
		return s.sorted(emit)
	}
	err := s.spill()
	for s.items = nil; err == nil && len(s.runs) > fanIn; s.runs = s.runs[fanIn:] {
		first := s.runs[:fanIn]
		err = s.writeRun(func(write func(*Item[T])) error { return s.merge(first, write) })
	}
	if err == nil {
		err = s.merge(s.runs, emit)
	}
	return describe(err)
}

// Close removes the file.
func (s *Sorter[T]) Close() {
	if s.file != nil {
		_, _ = s.file.Close(), os.Remove(s.file.Name())
	}
}

func describe(err error) error {
	if err != nil {
		return fmt.Errorf("sorting by time on disk: %w", err)
	}
	return nil
}

func (s *Sorter[T]) sorted(emit func(*Item[T])) error {
	order := make([]*Item[T], len(s.items))
	for i := range order {
		order[i] = &s.items[i]
	}
	slices.SortFunc(order, compare)
	for _, item := range order {
		emit(item)
	}
	s.items = s.items[:0]
	return nil
}

func (s *Sorter[T]) spill() (err error) {
	if s.file == nil {
		if s.file, err = os.CreateTemp(s.Dir, "tiebeam-sort-*"); err != nil {
			return err
		}
		_ = os.Remove(s.file.Name()) // where the system allows it, a crash then leaves nothing
	}
	return s.writeRun(s.sorted)
}

func (s *Sorter[T]) writeRun(produce func(write func(*Item[T])) error) (err error) {
	var r run
	if n := len(s.runs); n > 0 {
		r.start = s.runs[n-1].end
	}
	out := bufio.NewWriterSize(s.file, 64<<10)
	produceErr := produce(func(item *Item[T]) {
		r.count++
		// The buffer keeps its first error.
		_, _ = out.Write(binary.AppendUvarint(binary.AppendVarint(out.AvailableBuffer(), item.Time), item.Position))
		err = cmp.Or(err, s.Encode(item.Value, out))
	})
	if err = cmp.Or(produceErr, err, out.Flush()); err == nil {
		r.end, err = s.file.Seek(0, io.SeekCurrent)
	}
	s.runs = append(s.runs, r)
	return err
}

func (s *Sorter[T]) merge(runs []run, emit func(*Item[T])) error {
	type cursor struct {
		in    *bufio.Reader
		left  int64
		value T
	}
	var heads heap[*cursor]
	advance := func(c *cursor) (err error) {
		if c.left--; c.left < 0 {
			return nil
		}
		time, timeErr := binary.ReadVarint(c.in)
		position, positionErr := binary.ReadUvarint(c.in)
		c.value, err = s.Decode(c.in)
		heads.push(&Item[*cursor]{Time: time, Position: position, Value: c})
		return errors.Join(timeErr, positionErr, err)
	}
	var err error
	for _, r := range runs {
		err = cmp.Or(err, advance(&cursor{in: bufio.NewReaderSize(io.NewSectionReader(s.file, r.start, r.end-r.start), bufferSize), left: r.count}))
	}
	var item Item[T]
	for err == nil && len(heads) > 0 {
		first := heads[0]
		item = Item[T]{Time: first.Time, Position: first.Position, Value: first.Value.value}
		emit(&item)
		heads.dropFirst()
		err = advance(first.Value)
	}
	return err
}
