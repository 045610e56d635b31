package transforms

import (
	"errors"
	"io"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/tiebeam/tiebeam/internal/native"
	"github.com/tiebeam/tiebeam/internal/textfile"
	"github.com/tiebeam/tiebeam/internal/timeorder"
)

const (
	// sortMemory is the records that the files of one Read keep in memory together
	// while they are sorted, unless that leaves a file less than minRun.
	sortMemory, minRun = 1 << 17, 1 << 10
	enoughTies         = 100_000
)

func (r *reading[T]) readFile(path string) error {
	input := Input{Name: textfile.NameIn(r.ctx, path)}
	if !textfile.IsStream(path) {
		input.Lines = textfile.Again(r.ctx, path)
		if r.clock == nil {
			native.Rush(r.job)
		}
	}
	in := r.newLane(input)
	switch {
	case r.Sort == SortAlways || r.Sort == SortAuto && input.Lines != nil && r.goesBack(input):
		return r.sortFile(path, in)
	case in.disorder > 0:
		merger, emit := timeorder.NewMerger[T](1, in.disorder), r.emit
		err := r.scan(path, in, func(item *timeorder.Item[T]) error { merger.Add(item); merger.Release(emit); return nil })
		if err == nil {
			merger.Flush(emit)
		}
		return err
	}
	return r.scan(path, in, func(item *timeorder.Item[T]) error { r.emit(item); return nil })
}

// scan gives take the records of the file, up to its end or a drain.
func (r *reading[T]) scan(path string, in *intake[T], take func(*timeorder.Item[T]) error) error {
	lines, err := textfile.Open(r.ctx, path)
	if err != nil {
		return &LineError{File: in.name, Err: err}
	}
	defer lines.Close()
	for number := int64(1); ; number++ {
		text, err := lines.Next()
		switch {
		case err == nil:
		case errors.Is(err, io.EOF):
			return in.finish()
		case r.drained(err):
			return nil
		default:
			return &LineError{File: in.name, Line: number, Err: err}
		}
		items, err := in.parse(number, text)
		for i := 0; i < len(items) && err == nil; i++ {
			err = take(&items[i])
		}
		if err != nil {
			return err
		}
	}
}

// goesBack looks at the start of a file, as [SortAuto] describes. It leaves faults
// for the real reading to report.
func (r *reading[T]) goesBack(input Input) bool {
	in, ties, previous := r.newIntake(input), 0, int64(0)
	for text := range input.Lines {
		items, err := in.parse(in.lines+1, text)
		if errors.Is(err, errOutOfOrder) {
			return true
		}
		for i := range items {
			if items[i].Time == previous {
				ties++
			}
			previous = items[i].Time
		}
		if _, whole := errors.AsType[InputError](err); whole || ties >= enoughTies || err != nil && !r.KeepGoing {
			break
		}
	}
	return false
}

func (r *reading[T]) sortFile(path string, in *intake[T]) error {
	encoder, decoder := beam.NewElementEncoder(reflect.TypeFor[T]()), beam.NewElementDecoder(reflect.TypeFor[T]())
	sorter := &timeorder.Sorter[T]{
		RunSize: max(sortMemory/r.inputs, minRun), Dir: r.TempDir,
		Encode: func(v T, w io.Writer) error { return encoder.Encode(v, w) },
		Decode: func(r io.Reader) (T, error) {
			decoded, err := decoder.Decode(r)
			v, _ := decoded.(T)
			return v, err
		},
	}
	defer sorter.Close()
	in.disorder = anyDisorder
	if err := r.scan(path, in, sorter.Add); err != nil {
		return err
	}
	// After a drain, the part of a file that has been read may lack whole sensors.
	isStream := textfile.IsStream(path)
	return sorter.Drain(func(item *timeorder.Item[T]) {
		if isStream || r.ctx.Err() == nil {
			r.emit(item)
		}
	})
}
