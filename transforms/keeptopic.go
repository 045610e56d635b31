package transforms

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/journal"
)

// partitionLayout is where a partition starts, and with until=end where it ends. It is stored.
type partitionLayout struct {
	Suffix      string
	After, Last int64
}

// topicMark is stored.
type topicMark struct {
	Layout     []partitionLayout
	Partitions []partitionMark
	Plans      uint64 // those that have been begun
	Plan       plan
}

type partitionMark struct {
	Taken, Number int64
	Receipts      []receiptMark
}

type receiptMark struct {
	ID   uint16
	Hash uint64
}

// topicKeeper reads a topic for a job that takes checkpoints, records or replays.
type topicKeeper[T any] struct {
	*topicReader[T]
	layout       []partitionLayout
	feeds        []*feed // by lane
	plans        decisions[plan]
	plan         plan
	wanted       *atomic.Bool
	stopFetching context.CancelFunc
}

func (r *reading[T]) readTopicByPlans(url string) error {
	address, err := broker.ParseOffline(url)
	if err == nil && !r.replaying() {
		address, err = broker.Parse(url, broker.Reading)
	}
	if err != nil {
		return err
	}
	var source broker.Source
	if !r.replaying() {
		if source, err = address.Open(r.job, address); err != nil {
			return &LineError{File: address.Name, Err: err}
		}
		defer source.Close()
	}
	merging, stopMerging := context.WithCancel(r.job)
	defer stopMerging()
	k, err := r.newTopicKeeper(merging, address, source.Partitions)
	if err != nil {
		return &LineError{File: address.Name, Err: err}
	}
	fetching, stopFetching := context.WithCancel(r.job)
	defer stopFetching()
	k.stopFetching, k.wake = stopFetching, make(chan struct{}, 1)
	wake := func() { signal(k.wake) }
	k.plans.OnNews(wake)
	defer context.AfterFunc(r.ctx, wake)()
	return k.run(fetching, func(ctx context.Context) error {
		defer stopMerging()
		return k.follow(ctx)
	})
}

// newTopicKeeper takes the partitions that the broker has now, which in a replay are none.
func (r *reading[T]) newTopicKeeper(merging context.Context, address *broker.Address, live []broker.Partition) (*topicKeeper[T], error) {
	from, err := r.startOfTopic(live)
	if err != nil {
		return nil, err
	}
	if was := len(from.Layout); !r.replaying() && (len(live) < was || len(live) > was && !address.UntilEnd) {
		return nil, fmt.Errorf("the topic has %d partitions, but had %d when the job began; start it anew", len(live), was)
	}
	k := &topicKeeper[T]{layout: from.Layout, plans: decisions[plan]{r.stream(planStream, from.Plans)}, plan: from.Plan}
	var partitions []broker.Partition
	for i, layout := range from.Layout {
		m := from.Partitions[i]
		f := &feed{job: merging, log: r.recovery.Log, last: layout.Last, taken: m.Taken, past: broker.Past{Number: m.Number}, reach: r.reach(layout.Suffix)}
		for _, receipt := range m.Receipts {
			f.past.Receipts = append(f.past.Receipts, broker.Receipt(receipt))
		}
		if !r.replaying() {
			f.live = live[i]
		}
		if f.live.Seek == nil || f.log.Mode() == journal.Recording {
			f.messages.Stream = r.stream(messagesStream+layout.Suffix, uint64(m.Taken))
		}
		k.feeds, partitions = append(k.feeds, f), append(partitions, f.partition(layout.Suffix))
	}
	k.topicReader = r.newTopicReader(address, partitions)
	return k, k.resume()
}

func (k *topicKeeper[T]) resume() error {
	k.wanted = k.bookmarkWanted()
	err := k.restore(k.merger)
	if err == nil && k.plan == nil && !k.mayIdle() {
		err = k.adopt(k.plans.next())
	}
	for lane, f := range k.feeds {
		k.taken += f.taken
		// What came after a logged drain would be acknowledged, but never read.
		isLogged := k.plan != nil && k.plan[lane].Ends && f.messages.Stream != nil
		f.offline = k.replaying() || k.merger.Ended(lane) || isLogged
	}
	return err
}

// startOfTopic returns the bookmark's place, or else the start that the first process found.
func (r *reading[T]) startOfTopic(live []broker.Partition) (start topicMark, err error) {
	if r.from != nil {
		return r.from.Topic, nil
	}
	for _, p := range live {
		start.Layout = append(start.Layout, partitionLayout{Suffix: p.Suffix, After: p.Span.After, Last: p.Span.Last})
	}
	layout, err := decisions[[]partitionLayout]{r.stream(layoutStream, 0)}.decide(r.job, start.Layout)
	if err != nil {
		return start, err
	}
	start.Layout = *layout
	for _, p := range start.Layout {
		start.Partitions = append(start.Partitions, partitionMark{Number: p.After})
	}
	return start, nil
}

func (k *topicKeeper[T]) markIfWanted() error {
	if !k.wanted.Load() {
		return nil
	}
	b := &bookmark[T]{Topic: topicMark{Layout: k.layout, Plans: k.plans.Position(), Plan: k.plan}}
	cursors := journal.Cursors{streamName(k.recovery, k.label, layoutStream): 1, k.plans.Name(): k.plans.Position()}
	for _, f := range k.feeds {
		m := partitionMark{Taken: f.taken, Number: f.past.Number}
		for _, receipt := range f.past.Receipts[max(len(f.past.Receipts)-broker.MaxUnacknowledged, 0):] {
			m.Receipts = append(m.Receipts, receiptMark(receipt))
		}
		if b.Topic.Partitions = append(b.Topic.Partitions, m); f.messages.Stream != nil {
			cursors[f.messages.Name()] = uint64(f.taken)
		}
	}
	return k.named(k.mark(b, k.merger, cursors))
}

// named says which topic an error is of.
func (k *topicKeeper[T]) named(err error) error {
	if _, has := errors.AsType[*LineError](err); has || err == nil {
		return err
	}
	return &LineError{File: k.address.Name, Err: err}
}
