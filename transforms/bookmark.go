package transforms

import (
	"encoding"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/tiebeam/tiebeam/internal/journal"
	"github.com/tiebeam/tiebeam/internal/native"
	"github.com/tiebeam/tiebeam/internal/pack"
	"github.com/tiebeam/tiebeam/internal/timeorder"
)

// storedVersion leads each bookmark, and each entry that a reader logs. The types that
// go through store are a file format: other fields need another version.
const storedVersion = 1

func store[S any](value *S) ([]byte, error) {
	var e pack.Encoder
	e.Uint(storedVersion)
	pack.Put(&e, value)
	return e.Buf, e.Err
}

func load[S any](data []byte) (*S, error) {
	d := pack.Decoder{Buf: data}
	if version := d.Uint(); version != storedVersion {
		return nil, fmt.Errorf("it has version %d, and this release reads %d", version, storedVersion)
	}
	value := pack.Get[S](&d)
	if d.More() {
		d.Fail(errors.New("the data goes on after its end"))
	}
	return &value, d.Err
}

// bookmark is all that it takes to go on from between two lines or messages. It is stored.
type bookmark[T any] struct {
	Watermark int64
	Lanes     []intakeMark
	Merger    *timeorder.Snapshot[T]
	File      fileMark
	Topic     topicMark
}

type intakeMark struct {
	Lines            int64
	Position         uint64
	Begun            bool
	Previous, Latest int64
	Jumps            int
	Parser           []byte
}

type resumable interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

func (r *reading[T]) loadBookmark() (err error) {
	if r.recovery == nil || r.recovery.Source == nil {
		return nil
	}
	if data := r.recovery.Source.Bookmark(); data != nil {
		if r.from, err = load[bookmark[T]](data); err != nil {
			return fmt.Errorf("the checkpoint's bookmark: %w", err)
		}
	}
	return nil
}

// restore brings new lanes and their merger, which may be nil, to the bookmark.
func (r *reading[T]) restore(merger *timeorder.Merger[T]) error {
	if r.from == nil {
		return nil
	}
	if r.latest.time = beam.EventTime(r.from.Watermark); merger != nil {
		merger.Restore(r.from.Merger)
	}
	for i, in := range r.lanes {
		m := r.from.Lanes[i]
		in.lines, in.position, in.times, in.jumps = m.Lines, m.Position, progress{m.Begun, m.Previous, m.Latest}, m.Jumps
		parser, ok := in.parser.(resumable)
		if !ok {
			return fmt.Errorf("the checkpoint has the state of a parser, but %T has no UnmarshalBinary", in.parser)
		}
		if err := parser.UnmarshalBinary(m.Parser); err != nil {
			return fmt.Errorf("restoring the parser from the checkpoint: %w", err)
		}
	}
	return nil
}

// bookmarkWanted returns a flag that is never set if there can be no bookmark.
func (r *reading[T]) bookmarkWanted() *atomic.Bool {
	possible := r.recovery.Source != nil
	for _, in := range r.lanes {
		_, ok := in.parser.(resumable)
		possible = possible && ok
	}
	if !possible {
		return new(atomic.Bool)
	}
	return r.recovery.Source.Wanted()
}

// mark completes b with what files and topics have in common, and leaves it.
func (r *reading[T]) mark(b *bookmark[T], merger *timeorder.Merger[T], cursors journal.Cursors) error {
	if b.Watermark = int64(r.latest.time); merger != nil {
		b.Merger = merger.Snapshot()
	}
	for _, in := range r.lanes {
		parser, err := in.parser.(resumable).MarshalBinary()
		if err != nil {
			return fmt.Errorf("saving the parser for a checkpoint: %w", err)
		}
		b.Lanes = append(b.Lanes, intakeMark{
			Lines: in.lines, Position: in.position, Begun: in.times.begun, Previous: in.times.previous, Latest: in.times.latest, Jumps: in.jumps, Parser: parser,
		})
	}
	data, err := store(b)
	if err != nil {
		return fmt.Errorf("saving the waiting records for a checkpoint: %w", err)
	}
	r.flushCount()
	r.recovery.Source.Mark(data, cursors)
	return nil
}

func (r *reading[T]) repeating() bool {
	return r.recovery != nil && r.recovery.Source != nil && r.recovery.Source.Repeating()
}

func (r *reading[T]) replaying() bool { return r.recovery.Log.Mode() == journal.Replaying }

// heedsDrain reports whether a drain may end the input here. It may not before the
// place that the checkpoint has reached, nor in a replay, which ends as its recording did.
func (r *reading[T]) heedsDrain() bool { return !r.replaying() && !r.repeating() }

func (r *reading[T]) draining() bool {
	return r.ctx.Err() != nil && r.job.Err() == nil && r.heedsDrain()
}

// The streams that an input may have in the log.
const (
	textStream     = "text"     // of a pipe
	drainStream    = "drain"    // one fileStop
	layoutStream   = "layout"   // one list of partitionLayout
	planStream     = "plans"    // lists of allowance
	messagesStream = "messages" // loggedMessage, followed by the partition's suffix
)

func streamName(recovery *native.Recovery, label, kind string) string {
	return recovery.Step + " " + label + " " + kind
}

func (r *reading[T]) stream(kind string, from uint64) *journal.Stream {
	return r.recovery.Log.Stream(streamName(r.recovery, r.label, kind), from)
}
