// Package source turns the sources of a connected pipeline into one sequence of
// epochs.
//
// Each split runs as a task of its own and may read ahead. The sequencer picks
// whose epoch comes next from what it has already passed on, never from what
// happens to be ready, so reading ahead cannot change the sequence. The wall
// clock has a say in two cases only: a deadline in processing time, and a live
// split that is idle.
package source

import (
	"context"
	"slices"
	"time"

	"github.com/tiebeam/tiebeam/runner/internal/element"
	"github.com/tiebeam/tiebeam/runner/internal/engine"
	"github.com/tiebeam/tiebeam/runner/internal/pqueue"
)

// Sequencer is the head of a pipeline's first stage.
type Sequencer struct {
	Task    *engine.Task
	Clock   *Clock
	Sources []*Source // in graph order
	// ClockFeeds lists the sources whose input the passing of time can change.
	ClockFeeds []*Source
	// Drain ends when the sources should stop.
	Drain     context.Context
	EpochSize int
	// Lookahead is how many splits may start before their turn.
	Lookahead int

	aside
	open      int // splits that have not ended
	epoch     int64
	created   int64
	unstarted []*split
	early     int
}

// Run passes on epochs until the sources end or one fails, whose error it
// returns after passing on all that came before.
func (q *Sequencer) Run() error {
	defer q.Clock.stop()
	defer context.AfterFunc(q.Drain, q.Task.Interrupt)()
	q.aside = newAside()
	for _, s := range q.Sources {
		s.all = pqueue.New(func(a, b *split) bool { return a.watermark < b.watermark }, func(a *split) *int { return &a.watermarkPlace })
		s.published, s.inputWatermark = element.MinTime, element.MinTime
		s.splits = pqueue.New((*split).goesFirst, func(a *split) *int { return &a.place })
		if s.Initial != nil {
			s.inputWatermark = element.Done
			q.add(s, s.Initial)
		}
	}
	for ; ; q.epoch++ {
		// A watermark that moved with a source's input gets an empty epoch, so
		// that it does not wait behind a split that is idle.
		s, serve := q.unpublished(), false
		if s == nil {
			q.recall()
			if s = q.choose(); s == nil && len(q.passing) > 0 {
				q.endPasses()
				s = q.choose()
			}
			if serve = s != nil; !serve && !q.idle() {
				return nil
			}
		}
		q.Task.BeginEpoch(q.epoch)
		var err error
		if serve {
			err = q.serve(s)
		}
		feeds := q.ClockFeeds
		if s != nil && err == nil {
			s.published, feeds = max(s.published, s.watermark()), s.Feeds
			s.explain()
		}
		q.endEpoch()
		if err != nil {
			return err
		}
		q.admitInputs(feeds)
	}
}

func (q *Sequencer) endEpoch() {
	q.Clock.issue()
	for _, s := range q.Sources {
		for _, output := range s.Outputs {
			output.EndEpoch(s.published)
		}
	}
	q.Task.Throttle()
}

func (q *Sequencer) unpublished() *Source {
	for _, s := range q.Sources {
		if s.watermark() > s.published {
			return s
		}
	}
	return nil
}

// choose returns the source whose first split is furthest behind in event time.
// A timeless source would always be that one, so it takes turns with it instead.
func (q *Sequencer) choose() *Source {
	var chosen *split
	for _, s := range q.Sources {
		if first := s.splits.First(); first != nil && !s.Timeless && (chosen == nil || first.furtherBehind(chosen)) {
			chosen = first
		}
	}
	for _, s := range q.Sources {
		if first := s.splits.First(); first != nil && s.Timeless && (chosen == nil || first.waitedLonger(chosen)) {
			chosen = first
		}
	}
	if chosen == nil {
		return nil
	}
	return chosen.source
}

// idle waits when no split can be served. It reports whether the pipeline goes
// on, in which case an empty epoch tells the steps the time.
func (q *Sequencer) idle() bool {
	if q.open > 0 {
		switch first := q.resting.First(); {
		case q.Clock.due():
		case first != nil:
			q.Task.AwaitUntil(first.resumeAt)
		default:
			q.Task.Await()
		}
		return true
	}
	// The sources have ended. Timers in processing time are still owed their turn.
	deadline := q.Clock.remaining(q.epoch)
	switch {
	case deadline == noDeadline:
		return false
	case q.Clock.Scripted || q.Drain.Err() != nil:
		q.Task.Clock = max(q.Task.Clock, deadline, element.MaxTime)
	default:
		q.Task.AwaitUntil(time.UnixMilli(deadline))
	}
	return true
}

// serve passes on one epoch of the source's first split, or the part of it that
// came before a deadline or a silence.
func (q *Sequencer) serve(s *Source) error {
	next := s.splits.First()
	if !next.midEpoch {
		q.prepare(next)
	}
	next.midEpoch = true
	for {
		b, gaveUp := q.receive(next)
		if gaveUp {
			return nil
		}
		if b == nil {
			return q.Task.Job().Context().Err() // only a failed job ends a split without a marker
		}
		q.Clock.stamp()
		end := b.Control
		if len(b.Elements) > 0 {
			q.Task.Pass(b, s.Outputs[b.Port])
		}
		if end.EndsEpoch {
			return q.endTurn(next, end)
		}
	}
}

// receive waits for the split's next batch, unless something else needs an epoch.
func (q *Sequencer) receive(from *split) (b *engine.Batch, gaveUp bool) {
	var patience time.Time
	// Another split of an exclusive source must not start while this one is in its call.
	mayLeave := !from.source.Exclusive || from.source.all.Len() == 1
	if q.open > 1 && !from.hasSpoken() {
		patience = time.Now().Add(silenceLimit)
		defer time.AfterFunc(silenceLimit, q.Task.Interrupt).Stop()
	}
	for {
		othersWait := slices.ContainsFunc(q.absent, (*split).hasSpoken) || !patience.IsZero() && !time.Now().Before(patience)
		if mayLeave && othersWait && from.feed.inLiveCall.Load() && !from.hasSpoken() {
			q.excuse(from)
			return nil, true
		}
		b, interrupted := from.feed.lane.PopUnlessInterrupted()
		if !interrupted || q.Clock.due() {
			return b, interrupted
		}
	}
}

func (q *Sequencer) endTurn(a *split, end engine.Control) error {
	a.withdraw()
	a.served, a.watermark, a.midEpoch = q.epoch, end.Watermark, false
	a.source.all.Put(a)
	var event engine.SplitEvent
	if end.Split != nil {
		event = *end.Split
	}
	if !event.Idle {
		q.endPasses()
	}
	q.Task.Clock = min(q.Task.Clock+event.ClockAdvance, max(q.Task.Clock, element.MaxTime))
	switch {
	case event.Ended:
		q.open--
		a.source.all.Remove(a)
	case !event.ResumeAt.IsZero() && !q.drained:
		a.resumeAt = event.ResumeAt
		q.resting.Put(a)
	case event.Idle:
		q.passing = append(q.passing, a)
	default:
		a.compete()
	}
	return event.Err
}

// admitInputs turns the new input of sources into splits. It waits for the
// sources that the epoch could reach, since they bear on the next choice. The
// others only have markers to clear.
func (q *Sequencer) admitInputs(reached []*Source) {
	for _, s := range reached {
		for s.inputEpochs <= q.epoch {
			q.admit(s)
		}
	}
	for _, s := range q.Sources {
		for s.Input != nil && s.inputEpochs <= q.epoch && !s.Input.Empty() {
			q.admit(s)
		}
	}
}

func (q *Sequencer) admit(s *Source) {
	b := s.Input.Pop()
	for i := range b.Elements {
		for _, run := range s.Expand(q.Task.Take(b, i)) {
			q.add(s, run)
		}
	}
	if len(b.Elements) > 0 {
		s.explain()
	}
	if b.EndsEpoch {
		s.inputEpochs++
		s.inputWatermark = b.Watermark
	}
	q.Task.Job().Recycle(b)
}
