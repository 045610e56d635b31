package transforms

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/journal"
)

// plan is a stretch of a merge in which the clock has no say. It is decided through
// the log before it is followed, and has an allowance for each partition.
//
// If partitions can be idle, each message is taken under a plan. Otherwise the only
// plan is that of a drain, and a merge that finds it in the log follows it from the start.
type plan []allowance

// allowance is stored.
type allowance struct {
	Idle bool
	// Taken counts the partition's messages up to the end of the plan. Number is that of the last.
	Taken, Number int64
	// Ends says that no message follows, and Complete that this is not for a drain.
	Ends, Complete bool
}

// follow is merge by plans.
func (k *topicKeeper[T]) follow(ctx context.Context) error {
	for k.goesOn() {
		if err := k.markIfWanted(); err != nil {
			return err
		}
		if err := k.step(ctx); err != nil {
			return k.named(err)
		}
		k.merger.Release(k.release)
	}
	return nil
}

// step takes a message, ends a partition or begins a plan.
func (k *topicKeeper[T]) step(ctx context.Context) error {
	lane := k.merger.Behind()
	switch {
	case k.plan == nil && !k.mayIdle():
		return k.stepFreely(ctx, lane)
	case k.plan == nil || lane < 0:
	case k.feeds[lane].taken < k.plan[lane].Taken:
		return k.takePlanned(ctx, lane)
	case k.plan[lane].Ends:
		return k.end(lane, k.plan[lane].Complete)
	}
	return k.adopt(k.nextPlan(ctx))
}

func (k *topicKeeper[T]) adopt(next *plan, err error) error {
	if next != nil {
		k.plan = *next
		for lane, a := range k.plan {
			k.merger.SetIdle(lane, a.Idle)
		}
	}
	return err
}

// stepFreely needs no plan, since only the messages decide.
func (k *topicKeeper[T]) stepFreely(ctx context.Context, lane int) error {
	if k.draining() {
		return k.adopt(k.planDrain(ctx))
	}
	p, _, err := k.await(ctx)
	if p == nil {
		return err
	}
	f := k.feeds[lane]
	switch m, more := <-p.inbox; {
	case more:
		if f.messages.Stream == nil {
			err = f.reach.extend(f.taken+1, int64(len(p.inbox)))
		}
		if err != nil {
			return err
		}
		return k.takeFrom(lane, m)
	case f.complete:
		return k.end(lane, true)
	}
	return k.cutShort()
}

// cutShort says why an inbox has closed before the end of its partition.
func (k *topicKeeper[T]) cutShort() error {
	return cmp.Or(context.Cause(k.job), journal.ErrEnded)
}

func (k *topicKeeper[T]) takePlanned(ctx context.Context, lane int) error {
	p, f, a := k.partitions[lane], k.feeds[lane], k.plan[lane]
	if err := p.draw(ctx, 1); err != nil {
		return err
	}
	if len(p.hand) == 0 && !f.complete {
		return k.cutShort()
	}
	if len(p.hand) == 0 || p.hand[0].Number > a.Number || (p.hand[0].Number == a.Number) != (f.taken+1 == a.Taken) {
		return &LineError{File: p.name, Err: fmt.Errorf("the broker no longer has the messages up to %d as the job has read them before", a.Number)}
	}
	m := p.hand[0]
	p.hand[0], p.hand = broker.Message{}, p.hand[1:]
	return k.takeFrom(lane, m)
}

// draw waits until so many messages are in hand, or the inbox has closed.
func (p *partition[T]) draw(ctx context.Context, messages int64) error {
	for int64(len(p.hand)) < messages {
		select {
		case m, more := <-p.inbox:
			if !more {
				return nil
			}
			p.hand = append(p.hand, m)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (k *topicKeeper[T]) takeFrom(lane int, m broker.Message) error {
	k.feeds[lane].taken++
	k.feeds[lane].past.Add(m)
	return k.take(k.partitions[lane], m)
}

func (k *topicKeeper[T]) end(lane int, complete bool) error {
	if k.merger.End(lane); complete {
		return k.partitions[lane].finish()
	}
	return nil
}

// nextPlan proposes one once there is something to do, unless the log has it by then.
// Meanwhile the merger's idle flags are only a draft, which the plan replaces.
func (k *topicKeeper[T]) nextPlan(ctx context.Context) (*plan, error) {
	for due := false; ; {
		switch next, err := k.plans.next(); {
		case next != nil || err != nil:
			return next, err
		case k.replaying():
			return nil, journal.ErrEnded
		case k.job.Err() != nil:
			return nil, context.Cause(k.job)
		case k.draining():
			return k.planDrain(ctx)
		case due:
			return k.plans.decide(ctx, k.inHand())
		}
		k.doubtIdleness(ctx)
		_, woken, err := k.await(ctx)
		if err != nil {
			return nil, err
		}
		due = !woken
	}
}

// doubtIdleness checks what another process has found. After a crash an idle partition may
// have a backlog, which would be late if the others' came first.
func (k *topicKeeper[T]) doubtIdleness(ctx context.Context) {
	for lane, p := range k.partitions {
		if k.merger.Idle(lane) && !k.feeds[lane].seenEmpty {
			ctx, cancel := context.WithTimeout(ctx, broker.ConnectTimeout)
			k.merger.SetIdle(lane, p.CaughtUp(ctx))
			cancel()
		}
	}
}

// inHand returns the plan for the messages that have arrived.
func (k *topicKeeper[T]) inHand() plan {
	next := make(plan, len(k.partitions))
	for lane, p := range k.partitions {
		f, closed := k.feeds[lane], p.closed.Load()
		for len(p.hand) < inboxSize && len(p.inbox) > 0 {
			p.hand = append(p.hand, <-p.inbox)
		}
		a := allowance{Idle: k.merger.Idle(lane), Taken: f.taken + int64(len(p.hand)), Number: f.past.Number}
		if len(p.hand) > 0 {
			a.Number = p.hand[len(p.hand)-1].Number
		}
		a.Complete = closed && len(p.inbox) == 0 && f.complete
		a.Ends = a.Complete
		next[lane] = a
	}
	return next
}

// planDrain ends the fetching. What has been fetched may have been acknowledged, and is still read.
func (k *topicKeeper[T]) planDrain(ctx context.Context) (*plan, error) {
	for lane, p := range k.partitions {
		if err := p.draw(ctx, k.feeds[lane].reach.before-k.feeds[lane].taken); err != nil {
			return nil, err
		}
	}
	k.stopFetching()
	for _, p := range k.partitions {
		if err := p.draw(ctx, math.MaxInt64); err != nil {
			return nil, err
		}
		p.closed.Store(true) // its fetcher may not have said so yet
	}
	last := k.inHand()
	for lane := range last {
		last[lane].Idle, last[lane].Ends = false, true
	}
	return k.plans.decide(ctx, last)
}
