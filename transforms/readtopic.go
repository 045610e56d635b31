package transforms

import (
	"bytes"
	"context"
	"slices"
	"sync"
	"sync/atomic"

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
	// wake ends a wait for partitions. It is nil in a plain run.
	wake    chan struct{}
	release func(*timeorder.Item[T])
	taken   int64 // messages
}

type partition[T any] struct {
	broker.Partition
	*intake[T]
	inbox  chan broker.Message // closed at its end
	closed atomic.Bool
	// hand has the messages that have left the inbox to be counted for a plan.
	hand []broker.Message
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
	t := r.newTopicReader(address, source.Partitions)
	// A drain ends only the fetching. What has been fetched may have been
	// acknowledged, and is still read.
	return t.run(r.ctx, t.merge)
}

func (r *reading[T]) newTopicReader(address *broker.Address, partitions []broker.Partition) *topicReader[T] {
	t := &topicReader[T]{
		reading: r, address: address, news: make(chan struct{}, 1), release: r.emit,
		merger: timeorder.NewMerger[T](len(partitions), r.MaxDisorder.Milliseconds()),
	}
	for _, from := range partitions {
		in := r.newLane(Input{Name: address.Name + from.Suffix})
		t.partitions = append(t.partitions, &partition[T]{Partition: from, intake: in, inbox: make(chan broker.Message, inboxSize)})
	}
	return t
}

// run fills the inboxes until fetching ends, while merge empties them.
func (t *topicReader[T]) run(fetching context.Context, merge func(context.Context) error) error {
	merging, stopMerging := context.WithCancelCause(t.job)
	fetching, stopFetching := context.WithCancel(fetching)
	var fetchers sync.WaitGroup
	defer func() { stopMerging(nil); stopFetching(); fetchers.Wait() }()
	for _, p := range t.partitions {
		fetchers.Go(func() {
			defer signal(t.news)
			if err := p.Read(fetching, func(m broker.Message) { t.deliver(merging, p, m) }); err != nil {
				stopMerging(&LineError{File: p.name, Err: err})
			} else if merging.Err() == nil {
				close(p.inbox)
				p.closed.Store(true)
			}
		})
	}
	err := merge(merging)
	if err == nil {
		t.merger.Flush(t.release)
	}
	return err
}

func (t *topicReader[T]) deliver(ctx context.Context, p *partition[T], m broker.Message) {
	if ctx.Err() != nil {
		return // none may follow one that was dropped
	}
	select {
	case p.inbox <- m:
		signal(t.news)
	case <-ctx.Done():
	}
}

func signal(to chan struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// goesOn reports whether a partition is open, and the limit allows another message.
func (t *topicReader[T]) goesOn() bool {
	return (t.address.Limit == 0 || t.taken < t.address.Limit) &&
		slices.ContainsFunc(t.partitions, func(p *partition[T]) bool { return !t.merger.Ended(p.lane) })
}

func (t *topicReader[T]) merge(ctx context.Context) error {
	for t.goesOn() {
		p, _, err := t.await(ctx)
		if p != nil {
			if m, more := <-p.inbox; more {
				err = t.take(p, m)
			} else if t.merger.End(p.lane); t.ctx.Err() == nil {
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
	t.taken++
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
