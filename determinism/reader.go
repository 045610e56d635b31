package determinism

import (
	"context"
	"io"
	"iter"
	"math"
	"sync/atomic"
)

// Reader is one output of a gate. One goroutine uses it at a time.
type Reader[T any] struct {
	gate    *Gate[T]
	cursors []cursor[T]
	wake    signal

	// Records of current that are earlier than clearUntil precede anything the
	// other writers hold or may add, so a run of them needs no comparisons.
	current    *cursor[T]
	clearUntil int64
}

// cursor is a reader's place in one writer's log.
type cursor[T any] struct {
	writer  *Writer[T]
	segment *segment[T]
	taken   int64
	visible int64 // records known to be published
	floor   int64 // records beyond visible are no earlier
	ended   bool  // there are no records beyond visible

	reported atomic.Int64 // taken, for the writer's backpressure
	_        cacheLine
}

// Next returns the next record, and waits until one is ready. It returns
// [io.EOF] when all writers have closed and every record has been read.
func (r *Reader[T]) Next(ctx context.Context) (Record[T], error) {
	var announced *Writer[T]
	for {
		ready, laggard := r.find()
		switch {
		case ready != nil:
			return r.take(ready), nil
		case laggard == nil:
			return Record[T]{}, io.EOF
		case laggard != announced:
			// Look once more after announcing, or a write in between is missed.
			announced = laggard
			laggard.awaited.Store(true)
			continue
		}
		select {
		case <-r.wake:
			announced = nil
		case <-ctx.Done():
			return Record[T]{}, ctx.Err()
		}
	}
}

// TryNext returns the next record if one is ready. It never waits.
func (r *Reader[T]) TryNext() (Record[T], bool) {
	if ready, _ := r.find(); ready != nil {
		return r.take(ready), true
	}
	return Record[T]{}, false
}

// Peek returns the time of the record that TryNext would return.
func (r *Reader[T]) Peek() (time int64, ready bool) {
	if c, _ := r.find(); c != nil {
		return c.head().Time, true
	}
	return 0, false
}

// Unread yields what one writer has added and this reader has yet to take, without
// taking it. The records must not be changed.
func (r *Reader[T]) Unread(writer int) iter.Seq[*Record[T]] {
	return func(yield func(*Record[T]) bool) {
		c := &r.cursors[writer]
		for at, segment, end := c.taken, c.segment, c.writer.published.Load(); at < end && yield(&segment.records[at%segmentLen]); {
			if at++; at%segmentLen == 0 {
				segment = segment.next.Load()
			}
		}
	}
}

// find returns the cursor whose head is next, or else the writer that holds the
// reader back. Both are nil at the end.
//
// Invariant: a head is ready when it precedes every other head, and no writer
// without a head could still add a record that precedes it.
func (r *Reader[T]) find() (ready *cursor[T], laggard *Writer[T]) {
	if c := r.current; c.taken < c.visible && c.head().Time < r.clearUntil {
		return c, nil
	}
	var first, silent *cursor[T]
	others := int64(math.MaxInt64)
	for i := range r.cursors {
		c := &r.cursors[i]
		if c.taken == c.visible {
			c.refresh()
		}
		switch {
		case c.taken == c.visible:
			if !c.ended && (silent == nil || c.floor < silent.floor) {
				silent = c
			}
		case first == nil:
			first = c
		case r.precedes(c.head(), first.head()):
			first, others = c, first.head().Time
		default:
			others = min(others, c.head().Time)
		}
	}
	if silent != nil {
		if first == nil || r.mayUndercut(silent, first) {
			return nil, silent.writer
		}
		others = min(others, silent.floor)
	}
	if first != nil {
		r.current, r.clearUntil = first, others
	}
	return first, nil
}

// precedes is strict, so of two equal heads the lower writer stays first.
func (r *Reader[T]) precedes(a, b *Record[T]) bool {
	if a.Time != b.Time || r.gate.tie == nil {
		return a.Time < b.Time
	}
	return r.gate.tie(a.Value, b.Value) < 0
}

func (r *Reader[T]) mayUndercut(silent, first *cursor[T]) bool {
	if time := first.head().Time; silent.floor != time {
		return silent.floor < time
	}
	return r.gate.tie != nil || silent.writer.index < first.writer.index
}

func (r *Reader[T]) take(c *cursor[T]) Record[T] {
	record := *c.head()
	c.floor = max(c.floor, record.Time)
	c.taken++
	if c.taken%segmentLen == 0 {
		c.segment = c.segment.next.Load()
	}
	// Reporting in halves of the capacity spares an atomic write per record. A
	// full writer is at least that far ahead, so a report always comes.
	if capacity := r.gate.capacity; capacity > 0 && 2*(c.taken-c.reported.Load()) >= capacity {
		c.reported.Store(c.taken)
		if w := c.writer; w.starved.Load() {
			w.starved.Store(false)
			w.wake.send()
		}
	}
	return record
}

func (c *cursor[T]) head() *Record[T] { return &c.segment.records[uint64(c.taken)%segmentLen] }

// refresh loads the promises before the count: every record added before a
// promise is then among those counted.
func (c *cursor[T]) refresh() {
	if c.ended {
		return
	}
	c.ended = c.writer.closed.Load()
	c.floor = max(c.floor, c.writer.promised.Load())
	c.visible = c.writer.published.Load()
}
