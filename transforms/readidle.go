package transforms

import (
	"context"
	"slices"
	"time"

	"github.com/tiebeam/tiebeam/internal/broker"
)

func (t *topicReader[T]) mayIdle() bool {
	return t.address.IdleAfter > 0 && !t.address.UntilEnd && len(t.partitions) > 1
}

// await returns the partition that is furthest behind, once it has a message or has
// ended. It returns none if it is woken, or if partitions have become idle, which may
// free some records. It emits nothing.
//
// Once records have waited for IdleAfter, the partitions that the broker says are
// empty become idle. Once nothing at all has come for that long, as in an outage,
// none is idle any more: whichever came back first would make the others late.
func (t *topicReader[T]) await(ctx context.Context) (behind *partition[T], woken bool, err error) {
	var patience <-chan time.Time
	wasHeldUp := false
	for {
		someIdle := t.recall(t.merger.Behind() < 0)
		if p := t.partitions[t.merger.Behind()]; p.hasMail() || p.closed.Load() {
			return p, false, nil
		}
		heldUp := t.mayIdle() && (t.merger.Blocked() || slices.ContainsFunc(t.partitions, (*partition[T]).hasMail))
		if heldUp && !wasHeldUp || patience == nil && (heldUp || someIdle) {
			patience = time.After(t.address.IdleAfter)
		}
		wasHeldUp = heldUp
		select {
		case <-t.news:
		case <-t.wake:
			return nil, true, nil
		case <-ctx.Done():
			return nil, false, context.Cause(ctx)
		case <-patience:
			if patience = nil; !heldUp {
				t.recall(true)
			} else if t.excuse(ctx) {
				return nil, false, nil
			}
		}
	}
}

func (p *partition[T]) hasMail() bool { return len(p.inbox) > 0 || len(p.hand) > 0 }

// recall ends the idleness of all partitions, or of those that have spoken.
func (t *topicReader[T]) recall(all bool) (someIdle bool) {
	for i, p := range t.partitions {
		if t.merger.Idle(i) {
			t.merger.SetIdle(i, !all && !p.hasMail())
			someIdle = someIdle || t.merger.Idle(i)
		}
	}
	return someIdle
}

// excuse makes the empty partitions idle, and reports whether it has found one.
func (t *topicReader[T]) excuse(ctx context.Context) (found bool) {
	ctx, cancel := context.WithTimeout(ctx, broker.ConnectTimeout)
	defer cancel()
	for i, p := range t.partitions {
		if !t.merger.Idle(i) && !t.merger.Ended(i) && !p.hasMail() && p.CaughtUp(ctx) {
			t.merger.SetIdle(i, true)
			found = true
		}
	}
	t.recall(false)
	return found
}
