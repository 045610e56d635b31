package operator

import (
	"cmp"
	"iter"
	"slices"

	"github.com/tiebeam/tiebeam/runner/internal/clone"
	"github.com/tiebeam/tiebeam/runner/internal/model"
	"github.com/tiebeam/tiebeam/runner/internal/pqueue"
	"github.com/tiebeam/tiebeam/runner/internal/spill"
)

// chunk is some of a strand's values on disk, each after its arrival number.
type chunk struct {
	spill.Extent
	first uint64 // the lowest arrival number
}

const chunkBytes = 32

// spill moves the strand's values to a new chunk.
func (s *strand) spill(w *spill.Writer, codec spill.Codec) error {
	if len(s.values) == 0 {
		return nil
	}
	s.sort()
	start := w.Offset()
	for i, v := range s.values {
		w.Number(s.arrivals[i])
		if err := w.Value(codec, v); err != nil {
			return err
		}
	}
	*s = strand{chunks: append(s.chunks, chunk{w.Since(start), s.arrivals[0]})}
	return nil
}

// opener returns a way to read the strand, any number of times, in order of arrival.
func (s strand) opener(codec spill.Codec, duplicate clone.Func) func() func() (any, bool) {
	s.sortChunks()
	return func() func() (any, bool) { return s.newReader(codec, duplicate).next }
}

func (s *strand) sortChunks() {
	s.chunks = slices.SortedFunc(slices.Values(s.chunks), func(a, b chunk) int { return cmp.Compare(a.first, b.first) })
}

func (s strand) newReader(codec spill.Codec, duplicate clone.Func) *strandReader {
	open := pqueue.New(func(a, b *openChunk) bool { return a.arrival < b.arrival }, func(c *openChunk) *int { return &c.place })
	return &strandReader{rest: s, codec: codec, duplicate: duplicate, open: open}
}

// after yields the values that came after an arrival, with their numbers. Without numbers
// it yields those that are not saved. If arrival is not 0, the strand must never have been joined.
func (s strand) after(arrival uint64, codec spill.Codec) iter.Seq2[uint64, any] {
	return func(yield func(uint64, any) bool) {
		if len(s.chunks) > 0 {
			s.yieldSpilled(arrival, codec, yield)
			return
		}
		from := s.saved
		if len(s.arrivals) > 0 {
			if from = 0; arrival > 0 {
				from, _ = slices.BinarySearch(s.arrivals, arrival+1)
			}
		}
		for i := from; i < len(s.values); i++ {
			var number uint64
			if len(s.arrivals) > 0 {
				number = s.arrivals[i]
			}
			if !yield(number, s.values[i]) {
				return
			}
		}
	}
}

func (s strand) yieldSpilled(arrival uint64, codec spill.Codec, yield func(uint64, any) bool) {
	s.sort()
	s.sortChunks()
	for arrival > 0 && len(s.chunks) > 1 && s.chunks[1].first <= arrival+1 {
		s.chunks = s.chunks[1:]
	}
	r := s.newReader(codec, nil)
	for v, ok := r.next(); ok && (r.arrival <= arrival || yield(r.arrival, v)); {
		v, ok = r.next()
	}
}

// strandReader opens a chunk only when its first value is due, so it holds one
// buffer unless chunks overlap.
type strandReader struct {
	rest      strand
	open      *pqueue.Queue[openChunk]
	codec     spill.Codec
	duplicate clone.Func
	arrival   uint64 // of the last value
}

type openChunk struct {
	*spill.Reader
	arrival uint64 // of the value that is read next
	place   int
}

func (r *strandReader) next() (v any, ok bool) {
	c := r.open.First()
	if len(r.rest.chunks) > 0 && (c == nil || r.rest.chunks[0].first < c.arrival) {
		c = &openChunk{Reader: r.rest.chunks[0].Open()}
		c.arrival, r.rest.chunks = c.Number(), r.rest.chunks[1:]
		r.open.Put(c)
	}
	if len(r.rest.values) > 0 && (c == nil || r.rest.arrivals[0] < c.arrival) {
		v, r.arrival = r.rest.values[0], r.rest.arrivals[0]
		r.rest.values, r.rest.arrivals = r.rest.values[1:], r.rest.arrivals[1:]
		return r.duplicate.Of(v), true
	}
	if c == nil {
		return nil, false
	}
	if v, r.arrival = c.Value(r.codec), c.arrival; c.More() {
		c.arrival = c.Number()
		r.open.Put(c)
	} else {
		r.open.Remove(c)
	}
	if c.Err != nil {
		panic(model.Violation{Err: c.Err})
	}
	return v, true
}
