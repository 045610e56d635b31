// Package trigger evaluates Beam's triggers.
//
// A trigger is a tree. Its nodes are numbered depth first, so the state of one
// window is a flat list of cells, and a subtree is a range of it.
package trigger

import (
	"math"
	"slices"

	beam "github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window/trigger"

	"github.com/tiebeam/tiebeam/internal/pack"
	"github.com/tiebeam/tiebeam/runner/internal/model"
	"github.com/tiebeam/tiebeam/runner/internal/window"
)

// Never is the deadline of a trigger that does not wait for processing time.
const Never = math.MaxInt64

type kind uint8

const (
	endOfWindowOrLate kind = iota // the default trigger
	always
	never
	count
	clock
	repeat
	afterAny
	afterAll
	afterEach
	orFinally
	endOfWindow
)

// Node is a trigger.
type Node struct {
	kind       kind
	index, end int // its cell, and the end of its subtree's cells
	parts      []*Node
	count      int64
	transforms []beam.TimestampTransform
}

// State is a trigger's memory of one window.
type State []cell

type cell struct {
	elements int64
	deadline int64 // of a clock trigger that has elements
	// passed says that the deadline has elapsed, or that the on-time pane has fired.
	passed   bool
	finished bool
}

// Compile returns the tree of t.
func Compile(t beam.Trigger) *Node { return compile(t, 0) }

func compile(t beam.Trigger, index int) *Node {
	n := &Node{index: index, end: index + 1}
	switch t := t.(type) {
	case *beam.AlwaysTrigger:
		n.kind = always
	case *beam.NeverTrigger:
		n.kind = never
	case *beam.AfterCountTrigger:
		n.kind, n.count = count, int64(t.ElementCount())
	case *beam.AfterProcessingTimeTrigger:
		n.kind, n.transforms = clock, t.TimestampTransforms()
	case *beam.AfterSynchronizedProcessingTimeTrigger:
		n.kind = clock // every step sees an epoch at the same processing time
	case *beam.RepeatTrigger:
		n.kind = repeat
	case *beam.AfterAnyTrigger:
		n.kind = afterAny
	case *beam.AfterAllTrigger:
		n.kind = afterAll
	case *beam.AfterEachTrigger:
		n.kind = afterEach
	case *beam.OrFinallyTrigger:
		n.kind = orFinally
	case *beam.AfterEndOfWindowTrigger:
		n.kind = endOfWindow
	}
	for _, sub := range model.SubTriggers(t) {
		part := compile(sub, n.end)
		n.parts, n.end = append(n.parts, part), part.end
	}
	return n
}

// NewState returns the state of a window without elements.
func (n *Node) NewState() State { return make(State, n.end) }

// Finished reports whether the trigger will never fire again.
func (n *Node) Finished(s State) bool { return s[n.index].finished }

// active returns the parts that see elements and can make n ready.
func (n *Node) active(s State) []*Node {
	switch n.kind {
	case afterEach:
		i := slices.IndexFunc(n.parts, func(part *Node) bool { return !part.Finished(s) })
		if i < 0 {
			return nil
		}
		return n.parts[i : i+1]
	case endOfWindow:
		if s[n.index].passed {
			return n.parts[1:]
		}
		return n.parts[:1]
	}
	return n.parts
}

// OnElement notes an element that arrived at processing time now.
func (n *Node) OnElement(s State, now int64) {
	c := &s[n.index]
	if c.finished {
		return
	}
	if c.elements++; n.kind == clock && c.elements == 1 {
		c.deadline = n.deadlineFrom(now)
	}
	for _, part := range n.active(s) {
		part.OnElement(s, now)
	}
}

func (n *Node) deadlineFrom(time int64) int64 {
	for _, transform := range n.transforms {
		switch t := transform.(type) {
		case beam.DelayTransform:
			time += t.Delay
		case beam.AlignToTransform:
			time = t.Offset - window.Floor(t.Offset-time, t.Period)
		}
	}
	return time
}

// OnClock notes that an epoch has ended at processing time now.
func (n *Node) OnClock(s State, now int64) {
	if c := &s[n.index]; n.kind == clock && c.elements > 0 && c.deadline <= now {
		c.passed = true
	}
	for _, part := range n.parts {
		part.OnClock(s, now)
	}
}

// Deadline returns the earliest processing time at which OnClock would matter.
func (n *Node) Deadline(s State) int64 {
	deadline := int64(Never)
	if c := s[n.index]; n.kind == clock && c.elements > 0 && !c.passed {
		deadline = c.deadline
	}
	for _, part := range n.parts {
		deadline = min(deadline, part.Deadline(s))
	}
	return deadline
}

// Ready reports whether the trigger fires now. Ended says that the watermark
// has passed the window.
func (n *Node) Ready(s State, ended bool) bool {
	c := s[n.index]
	switch {
	case c.finished:
		return false
	case n.kind == endOfWindowOrLate:
		return ended
	case n.kind == always:
		return c.elements > 0
	case n.kind == count:
		return c.elements >= n.count
	case n.kind == clock:
		return c.passed
	case n.kind == afterAll:
		return !slices.ContainsFunc(n.parts, func(part *Node) bool { return !part.Finished(s) && !part.Ready(s, ended) })
	case n.kind == endOfWindow && ended && !c.passed:
		return true
	}
	return slices.ContainsFunc(n.active(s), func(part *Node) bool { return part.Ready(s, ended) })
}

// Fire notes that the trigger, which is ready, has fired.
func (n *Node) Fire(s State, ended bool) {
	c := &s[n.index]
	switch n.kind {
	case endOfWindowOrLate, always:
		c.elements = 0
	case repeat:
		n.parts[0].fireAgain(s, ended)
	case afterEach:
		n.active(s)[0].Fire(s, ended)
		c.finished = n.active(s) == nil
	case orFinally:
		if c.finished = n.parts[1].Ready(s, ended); !c.finished {
			n.parts[0].Fire(s, ended)
			c.finished = n.parts[0].Finished(s)
		}
	case endOfWindow:
		if ended && !c.passed {
			c.passed, c.finished = true, len(n.parts) == 1
			n.parts[0].reset(s)
		} else {
			n.active(s)[0].fireAgain(s, ended)
		}
	default:
		c.finished = true
	}
}

func (n *Node) fireAgain(s State, ended bool) {
	if n.Fire(s, ended); n.Finished(s) {
		n.reset(s)
	}
}

func (n *Node) reset(s State) { clear(s[n.index:n.end]) }

// Merge makes s the state of a new window that takes in the one of other, which
// may be nil. Counts add up, and the earliest deadline holds. The new window
// has a new end, so its on-time pane is still to come.
func (n *Node) Merge(s, other State) {
	c := &s[n.index]
	if other != nil {
		o := other[n.index]
		if o.elements > 0 && (c.elements == 0 || o.deadline < c.deadline) {
			c.deadline = o.deadline
		}
		c.elements, c.passed, c.finished = c.elements+o.elements, c.passed || o.passed, c.finished || o.finished
	}
	for _, part := range n.parts {
		part.Merge(s, other)
	}
	switch n.kind {
	case endOfWindow:
		c.passed, c.finished = false, false
		for _, late := range n.parts[1:] {
			late.reset(s)
		}
	case afterEach:
		c.finished = n.active(s) == nil
	}
}

// Save writes s for a checkpoint.
func (s State) Save(e *pack.Encoder) {
	for _, c := range s {
		e.Int(c.elements)
		e.Int(c.deadline)
		e.Bool(c.passed)
		e.Bool(c.finished)
	}
}

// Restore reads what [State.Save] wrote.
func (n *Node) Restore(d *pack.Decoder) State {
	s := n.NewState()
	for i := range s {
		s[i] = cell{d.Int(), d.Int(), d.Bool(), d.Bool()}
	}
	return s
}
