package engine

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/tiebeam/tiebeam/determinism"
	"github.com/tiebeam/tiebeam/genealog/meta"
	"github.com/tiebeam/tiebeam/runner/internal/element"
)

// TimeMerge is the edge that sorts collections by event time. The task that
// produces an input sorts it and writes it to a gate; the consuming task reads
// the gate. The gate is unbounded, because an input must never wait for another
// input's event time. A lane per input carries the watermarks, and keeps the
// producers from running more than a few epochs ahead.
type TimeMerge struct {
	gate     *determinism.Gate[caused]
	consumer *Task
	lanes    []*Lane
	released Batch
	traced   bool
}

// caused is an element with its provenance.
type caused struct {
	element.Element
	cause *meta.Node
}

// NewTimeMerge returns the edge into consumer. It takes one producer per input,
// which must see every epoch of that input whole.
func NewTimeMerge(producers []*Task, consumer *Task, traced bool) *TimeMerge {
	gate, err := determinism.NewGate(determinism.Config[caused]{Writers: len(producers), Readers: 1})
	if err != nil {
		panic(err) // Beam builds no step without inputs
	}
	m := &TimeMerge{gate: gate, consumer: consumer, traced: traced}
	for _, producer := range producers {
		m.lanes = append(m.lanes, NewLane(producer, consumer))
	}
	return m
}

// ReadEpoch implements Inlet. It releases the times that every input's
// watermark has passed by the end of the epoch, however far the writers are.
func (m *TimeMerge) ReadEpoch(_ int64, consume Consume) (int64, bool) {
	watermark := element.Done
	for _, lane := range m.lanes {
		b := lane.Pop()
		if b == nil {
			return 0, false
		}
		watermark = min(watermark, b.Watermark)
	}
	reader, b := m.gate.Reader(0), &m.released
	for more := true; more; {
		for len(b.Elements) < m.consumer.job.config.BatchSize {
			time, ready := reader.Peek()
			if more = ready && time < watermark; !more {
				break
			}
			record, _ := reader.TryNext()
			if b.Elements = append(b.Elements, record.Value.Element); m.traced {
				b.Causes = append(b.Causes, record.Value.cause.Meta())
			}
		}
		consume(b, 0, len(b.Elements))
		clear(b.Elements)
		clear(b.Causes)
		b.Elements, b.Causes = b.Elements[:0], b.Causes[:0]
	}
	return watermark, true
}

// SortRule orders the elements of one input that have equal times, and says
// what becomes of late ones.
type SortRule struct {
	// Sequence, if set, decides first.
	Sequence func(e *element.Element) uint64
	// Encode decides what is left.
	Encode func(dst []byte, e *element.Element) []byte
	// Detach, if set, replaces the references in an element with copies.
	Detach func(e *element.Element)
	// Late is told of an element that the input's watermark had already passed.
	Late func(e *element.Element)
}

// Input returns the receiver through which its producer feeds input i.
func (m *TimeMerge) Input(i int, rule SortRule) element.Receiver {
	s := &sorter{rule: rule, traced: m.traced, task: m.lanes[i].producer, writer: m.gate.Writer(i), lane: m.lanes[i], watermark: element.MinTime}
	s.pending.compare = s.compare
	return s
}

// sorter holds an input's elements until its watermark passes them.
type sorter struct {
	rule      SortRule
	traced    bool
	task      *Task
	writer    *determinism.Writer[caused]
	lane      *Lane
	watermark int64
	arrivals  uint64
	pending   sortedBuffer
}

type held struct {
	caused
	sequence, arrival uint64
	encoded           []byte // computed at the first tie that needs it
}

func (s *sorter) compare(a, b *held) int {
	if a.Time != b.Time {
		return cmp.Compare(a.Time, b.Time)
	}
	if a.sequence != b.sequence {
		return cmp.Compare(a.sequence, b.sequence)
	}
	return cmp.Or(bytes.Compare(s.encoding(a), s.encoding(b)), cmp.Compare(a.arrival, b.arrival))
}

func (s *sorter) encoding(h *held) []byte {
	if h.encoded == nil {
		h.encoded = s.rule.Encode(make([]byte, 0, 32), &h.Element)
	}
	return h.encoded
}

func (s *sorter) Process(e *element.Element) {
	if e.Time < s.watermark {
		s.rule.Late(e)
		return
	}
	s.arrivals++
	h := s.pending.append(held{caused: caused{Element: *e}, arrival: s.arrivals})
	if s.traced {
		h.cause = s.task.Cause.Node()
	}
	if s.rule.Detach != nil {
		s.rule.Detach(&h.Element)
	}
	if s.rule.Sequence != nil {
		h.sequence = s.rule.Sequence(e)
	}
	s.pending.settle()
}

func (s *sorter) EndEpoch(watermark int64) {
	s.watermark = max(s.watermark, watermark)
	released := 0
	s.pending.drain(s.watermark, func(h *held) {
		s.check(s.writer.TryAdd(h.Time, h.caused))
		released++
	})
	s.check(s.writer.Advance(s.watermark))
	s.lane.Push(&Batch{Control: Control{EndsEpoch: true, Watermark: s.watermark, Clock: s.task.Clock}, Arrival: s.task.arrival, apart: released})
}

func (s *sorter) check(err error) {
	if err != nil {
		s.task.Fail(fmt.Errorf("internal error: timestamp merge: %w", err))
	}
}
