package source

import (
	"slices"
	"time"

	"github.com/tiebeam/tiebeam/runner/internal/pqueue"
)

// A split with nothing to say must not hold up the others, although it keeps
// holding the watermark. It steps aside in one of three ways.
const (
	// It rests during a resume delay of longPause or more, or of idlePause or
	// more after a call that brought nothing. Its return depends on the clock.
	longPause, idlePause = time.Second, 20 * time.Millisecond
	// It is absent from when a live call has been silent for this long until it
	// speaks again. That depends on the clock too.
	silenceLimit = time.Second
	// After any other call that brought nothing, it passes until another split
	// has brought something. That keeps the order free of the clock.
)

// aside holds the splits that cannot be chosen for now.
type aside struct {
	resting         *pqueue.Queue[split]
	passing, absent []*split
	drained         bool // a drain has ended the rests that were under way
}

func newAside() aside {
	return aside{resting: pqueue.New(func(a, b *split) bool { return a.resumeAt.Before(b.resumeAt) }, func(a *split) *int { return &a.restPlace })}
}

func (a *split) compete()  { a.source.splits.Put(a) }
func (a *split) withdraw() { a.source.splits.Remove(a) }

// recall lets the splits whose rest or absence is over compete again.
func (q *Sequencer) recall() {
	drain := !q.drained && q.Drain.Err() != nil
	q.drained = q.drained || drain
	for a := q.resting.First(); a != nil && (drain || !time.Now().Before(a.resumeAt)); a = q.resting.First() {
		q.resting.Remove(a)
		a.resumeAt = time.Time{}
		a.compete()
	}
	q.absent = slices.DeleteFunc(q.absent, func(a *split) bool {
		back := a.hasSpoken()
		if back {
			a.compete()
		}
		return back
	})
}

// recallOne lets a split compete that the log has chosen.
func (q *Sequencer) recallOne(a *split) {
	if a.passes {
		q.endPasses()
	}
	q.resting.Remove(a)
	q.absent, a.resumeAt = slices.DeleteFunc(q.absent, func(other *split) bool { return other == a }), time.Time{}
	a.compete()
}

func (a *split) hasSpoken() bool { return len(a.hand) > 0 || !a.feed.lane.Empty() }

func (q *Sequencer) endPasses() {
	for _, a := range q.passing {
		a.passes = false
		a.compete()
	}
	q.passing = nil
}

// excuse marks a split absent, and has its next batch wake the sequencer.
func (q *Sequencer) excuse(a *split) {
	a.withdraw()
	q.absent = append(q.absent, a)
	if a.feed.lane.InterruptOnPush(); a.hasSpoken() {
		q.Task.Interrupt()
	}
}
