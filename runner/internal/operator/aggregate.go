package operator

import (
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/typex"

	"github.com/tiebeam/tiebeam/genealog/meta"
	"github.com/tiebeam/tiebeam/runner/internal/clone"
	"github.com/tiebeam/tiebeam/runner/internal/element"
	"github.com/tiebeam/tiebeam/runner/internal/engine"
	"github.com/tiebeam/tiebeam/runner/internal/pqueue"
	"github.com/tiebeam/tiebeam/runner/internal/spill"
	"github.com/tiebeam/tiebeam/runner/internal/window"
)

// folder is the part of an aggregation that differs between GroupByKey and Combine.
type folder interface {
	// add returns the partial result with e added. Partial is nil at first.
	add(partial any, input int, e *element.Element) any
	// merge joins the partial results of two sessions, because of e.
	merge(earlier, later any, e *element.Element) any
	// result returns the value for one key and window.
	result(out *element.Element, parts []part) any
}

// part is a key's partial result in one slice or window.
type part struct {
	value  any
	shared bool // a later firing needs it unchanged
	chain  *meta.Node
}

// aggregation returns the head of a Combine, or without a combiner of a GroupByKey.
func (s *Site) aggregation(c *combiner, output element.Receiver) engine.Head {
	input, account := s.step.Inputs[0], s.job.Budget.NewAccount()
	g := s.newGrouper(account)
	var f folder = g
	if c != nil {
		f, c.overflow = c, g
	}
	if !input.FiresOnce() {
		t := s.newTriggered(input, input.Strategy(), f, account, output)
		if s.recovery.Saves() {
			t.keepState("windows")
		}
		return t
	}
	a := &aggregator{
		Site: s, folder: f, combiner: c, grouper: g, account: account, output: output,
		windows: WindowFn(input), copyKey: clone.For(input.Types()[0]), watermark: element.MinTime,
		slices: map[element.Span]*slice{}, due: pqueue.New((*slice).firesFirst, func(s *slice) *int { return &s.place }),
	}
	if s.recovery.Saves() {
		a.keepState()
	}
	return a
}

var onTimePane = &element.Pane{Timing: byte(typex.PaneOnTime), IsFirst: true, IsLast: true}

// aggregator groups or combines by key and window, where each window fires once.
//
// Elements that are in the same set of windows form a slice, which keeps one
// partial result per key. An element is so folded once, however many sliding
// windows it is in. A window fires by merging its slices in time order.
type aggregator struct {
	*Site
	folder   folder
	combiner *combiner // nil for a GroupByKey
	grouper  *grouper
	output   element.Receiver
	windows  window.Fn
	copyKey  clone.Func

	slices    map[element.Span]*slice
	recent    *slice
	due       *pqueue.Queue[slice]
	watermark int64
	spare     []*slice
	out       element.Element

	account          *spill.Account // nil without a memory limit
	accumulatorBytes int64

	saving        bool // the job takes checkpoints
	savedArrivals uint64
}

// Consume implements engine.Head.
func (a *aggregator) Consume(input int, b *engine.Batch, from, to int) {
	for i := from; i < to; i++ {
		a.task.Tick()
		e := &b.Elements[i]
		next := a.windows.First(e.Windows)
		if next.End <= a.watermark {
			var open bool
			if next, open = a.skipClosed(a.task.Take(b, i), next); !open {
				continue
			}
		}
		if a.recent == nil || a.recent.span != e.Windows {
			a.recent = a.sliceOf(e.Windows, next)
		}
		if a.account != nil {
			a.task.Take(b, i)
			a.addWithinBudget(a.recent, b.Key(i), input, e)
			continue
		}
		t := a.tableOf(a.recent)
		at := t.find(b.Key(i), e.Key, true)
		if entry := &t.entries[at]; a.combiner != nil {
			entry.value = a.combiner.add(entry.value, input, e)
		} else {
			entry.value = a.grouper.add(entry.value, input, e)
		}
		if a.saving {
			t.touch(at)
		}
		if a.trace != nil {
			a.trace.log(t, at, input, e, &b.Causes[i])
		}
	}
}

func (a *aggregator) tableOf(s *slice) *table {
	if a.combiner != nil {
		return &s.accumulators
	}
	return &s.bags
}

// skipClosed drops e from the windows that have fired, and returns the first
// that has not.
func (a *aggregator) skipClosed(e *element.Element, w element.Span) (_ element.Span, open bool) {
	for open = true; open && w.End <= a.watermark; w, open = a.windows.Next(e.Windows, w) {
		late := *e
		late.Windows = w
		a.dropLate(&late)
	}
	return w, open
}

func (a *aggregator) sliceOf(span, next element.Span) *slice {
	s := a.slices[span]
	if s == nil {
		if n := len(a.spare); n > 0 {
			s, a.spare = a.spare[n-1], a.spare[:n-1]
		} else {
			s = new(slice)
		}
		s.span, s.next, a.slices[span] = span, next, s
		a.due.Put(s)
	}
	return s
}

// EndEpoch implements engine.Head.
func (a *aggregator) EndEpoch(watermark int64) {
	a.watermark, a.recent = max(a.watermark, watermark), nil
	var members []*slice
	for s := a.due.First(); s != nil && s.next.End <= a.watermark; s = a.due.First() {
		w, spilled := s.next, false
		for members = members[:0]; s != nil && s.next == w; s = a.due.First() {
			a.due.Remove(s)
			members, spilled = append(members, s), spilled || s.full || len(s.runs) > 0
		}
		if spilled {
			a.fireSpilled(w, members)
		} else {
			a.fire(w, members)
		}
		for _, s := range members {
			a.advance(s)
		}
	}
	a.output.EndEpoch(a.watermark)
}

func (a *aggregator) advance(s *slice) {
	const maxSpare = 4
	var more bool
	if s.next, more = a.windows.Next(s.span, s.next); more {
		a.due.Put(s)
		return
	}
	delete(a.slices, s.span)
	if a.account != nil {
		a.account.Add(-s.bagBytes)
		a.accumulatorBytes -= s.accumulatorBytes
	} else if len(a.spare) < maxSpare {
		s.accumulators.reset()
		s.bags.reset()
		a.spare = append(a.spare, s)
	}
}

// fire emits window w for each key, in order of encoded key.
func (a *aggregator) fire(w element.Span, members []*slice) {
	tables, rest := make([]*table, len(members)), make([][]rank, len(members))
	for i, s := range members {
		tables[i] = a.tableOf(s)
		rest[i] = tables[i].sorted()
	}
	var firing *meta.Firing
	if t := tables[0]; len(t.chains) > 0 && len(members) == 1 && members[0].span.End == w.End {
		firing = t.log.Fire(a.trace.Links, w.End-1, len(t.chains))
	}
	parts := make([]part, 0, len(members))
	var cause meta.Meta
	for {
		var first *entry
		var prefix uint64
		for i, t := range tables {
			if len(rest[i]) > 0 && (first == nil || t.precedes(rest[i][0], prefix, first)) {
				first, prefix = &t.entries[rest[i][0].index], rest[i][0].prefix
			}
		}
		if first == nil {
			return
		}
		parts = parts[:0]
		for i, t := range tables {
			if len(rest[i]) > 0 && t.matches(rest[i][0], prefix, first) {
				at := rest[i][0].index
				p := members[i].partOf(&t.entries[at], w)
				if firing != nil {
					cause = firing.Aggregate(a.copyKey.Of(first.key), t.chains[at])
				} else if at < len(t.chains) {
					p.chain = t.log.Node(a.trace.Links, &t.chains[at])
				}
				parts, rest[i] = append(parts, p), rest[i][1:]
			}
		}
		if firing == nil {
			cause = a.causeOf(w, first, parts)
		}
		a.emit(w, first, parts, cause)
	}
}

func (a *aggregator) causeOf(w element.Span, key *entry, parts []part) meta.Meta {
	if a.trace == nil {
		return meta.Meta{}
	}
	var chain *meta.Node
	for _, p := range parts {
		chain = a.trace.Links.Join(p.chain, chain)
	}
	return a.trace.Links.Aggregate(a.copyKey.Of(key.key), w.End-1, chain).Meta()
}

func (a *aggregator) emit(w element.Span, key *entry, parts []part, cause meta.Meta) {
	a.task.Mark = engine.Mark{Phase: engine.Firings, At: w.End, Key: key.encoded}
	a.out = element.Element{Key: a.copyKey.Of(key.key), Time: w.End - 1, Windows: w, Pane: onTimePane}
	a.out.Value = a.folder.result(&a.out, parts)
	if a.trace == nil {
		a.output.Process(&a.out)
	} else {
		a.trace.pass(a.output, &a.out, cause)
	}
	a.task.Tick()
}
