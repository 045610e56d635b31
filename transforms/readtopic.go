package transforms

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/timeorder"
)

// inboxSize is the messages of one partition that wait for their turn.
const inboxSize = 256

// topicReader merges the partitions of a topic. It always takes from the one that
// is furthest behind, so the speed at which they arrive changes nothing.
type topicReader[T any] struct {
	*reading[T]
	address    *broker.Address
	partitions []*partition[T]
	merger     *timeorder.Merger[T]
	news       chan struct{}
	release    func(*timeorder.Item[T])
}

type partition[T any] struct {
	broker.Partition
	*intake[T]
	inbox chan broker.Message // closed at its end
}

func (r *reading[T]) readTopic(url string) error {
	address, err := broker.Parse(url, broker.Reading)
	if err != nil {
		return err
	}
	source, err := address.Open(r.ctx, address)
	if err != nil {
		return &LineError{File: address.Name, Err: err}
	}
	defer source.Close()

	// A drain ends only the fetching. What has been fetched may have been
	// acknowledged, and is still read.
	merging, stopMerging := context.WithCancelCause(r.job)
	fetching, stopFetching := context.WithCancel(r.ctx)
	var fetchers sync.WaitGroup
	defer func() { stopMerging(nil); stopFetching(); fetchers.Wait() }()

	t := &topicReader[T]{
		reading: r, address: address, news: make(chan struct{}, 1), release: r.emit,
		merger: timeorder.NewMerger[T](len(source.Partitions), r.MaxDisorder.Milliseconds()),
	}
	for _, from := range source.Partitions {
		p := &partition[T]{from, r.newLane(Input{Name: address.Name + from.Suffix}), make(chan broker.Message, inboxSize)}
		t.partitions = append(t.partitions, p)
		fetchers.Go(func() {
			defer t.announce()
			if err := p.Read(fetching, func(m broker.Message) { t.deliver(merging, p, m) }); err != nil {
				stopMerging(&LineError{File: p.name, Err: err})
			} else {
				close(p.inbox)
			}
		})
	}
	if err = t.merge(merging); err == nil {
		t.merger.Flush(t.release)
	}
	return err
}

func (t *topicReader[T]) deliver(ctx context.Context, p *partition[T], m broker.Message) {
	select {
	case p.inbox <- m:
		t.announce()
	case <-ctx.Done():
	}
}

func (t *topicReader[T]) announce() {
	select {
	case t.news <- struct{}{}:
	default:
	}
}

func (t *topicReader[T]) merge(ctx context.Context) error {
	for open, taken := len(t.partitions), int64(0); open > 0 && (t.address.Limit == 0 || taken < t.address.Limit); {
		p, m, more, err := t.next(ctx)
		switch {
		case err != nil:
		case more:
			taken++
			err = t.take(p, m)
		default:
			open--
			if t.merger.End(p.lane); t.ctx.Err() == nil {
				err = p.finish()
			}
		}
		if err != nil {
			return err
		}
		t.merger.Release(t.release)
	}
	return nil
}

func (t *topicReader[T]) take(p *partition[T], m broker.Message) error {
	p.floor = t.merger.Released()
	for rest, more := m.Data, len(m.Data) > 0; more; more = len(rest) > 0 {
		line := rest
		if rest = nil; !t.WholeMessages {
			line, rest, _ = bytes.Cut(line, []byte("\n"))
			line = bytes.TrimPrefix(bytes.TrimSuffix(line, []byte("\r")), []byte("\ufeff"))
		}
		items, err := p.parse(m.Number, line)
		if err != nil {
			return err
		}
		for i := range items {
			t.merger.Add(&items[i])
		}
	}
	return nil
}

// next waits for a message of the partition that is furthest behind, or for its end.
//
// Once records have waited for IdleAfter, the partitions that the broker says are
// empty become idle. Once nothing at all has come for that long, as in an outage,
// none is idle any more: whichever came back first would make the others late.
func (t *topicReader[T]) next(ctx context.Context) (p *partition[T], m broker.Message, more bool, err error) {
	var patience <-chan time.Time
	wasHeldUp := false
	for {
		someIdle := t.recall(t.merger.Behind() < 0)
		p = t.partitions[t.merger.Behind()]
		select {
		case m, more = <-p.inbox:
			return p, m, more, nil
		default:
		}
		heldUp := t.address.IdleAfter > 0 && !t.address.UntilEnd && len(t.partitions) > 1 &&
			(t.merger.Blocked() || slices.ContainsFunc(t.partitions, (*partition[T]).hasMail))
		if heldUp && !wasHeldUp || patience == nil && (heldUp || someIdle) {
			patience = time.After(t.address.IdleAfter)
		}
		wasHeldUp = heldUp
		select {
		case <-t.news:
		case <-ctx.Done():
			return nil, m, false, context.Cause(ctx)
		case <-patience:
			if patience = nil; heldUp {
				t.excuse(ctx)
			} else {
				t.recall(true)
			}
		}
	}
}

func (p *partition[T]) hasMail() bool { return len(p.inbox) > 0 }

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

func (t *topicReader[T]) excuse(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, broker.ConnectTimeout)
	defer cancel()
	for i, p := range t.partitions {
		if !t.merger.Idle(i) && !p.hasMail() && p.CaughtUp(ctx) {
			t.merger.SetIdle(i, true)
		}
	}
	t.recall(false)
	t.merger.Release(t.release)
}
