package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tiebeam/tiebeam/internal/broker"
)

type topic struct {
	*broker.Address
	admin      *kgo.Client
	outage     *broker.Outage
	partitions int
}

type partition struct {
	*topic
	number int32
	next   atomic.Int64 // the offset after the last that was delivered
	end    int64        // when the topic was opened
}

func open(ctx context.Context, a *broker.Address) (source broker.Source, err error) {
	t := &topic{Address: a, outage: &broker.Outage{Context: ctx, Name: a.Name}}
	if t.partitions, err = connect(ctx, a, broker.Reading); err != nil {
		return source, err
	}
	if t.admin, err = newClient(a, nil); err != nil {
		return source, err
	}
	ctx, cancel := context.WithTimeout(ctx, broker.ConnectTimeout)
	defer cancel()
	starts, ends, err := t.offsets(ctx)
	if err != nil {
		t.admin.Close()
		return source, err
	}
	if source.Close = t.admin.Close; a.FromNow {
		starts = ends
	}
	for number := range int32(t.partitions) {
		p := &partition{topic: t, number: number, end: ends[a.Topic][number].Offset}
		p.next.Store(starts[a.Topic][number].Offset)
		source.Partitions = append(source.Partitions, broker.Partition{
			Suffix: fmt.Sprintf("[%d]", number), Read: p.read, CaughtUp: p.caughtUp,
			Span: broker.Span{After: p.next.Load(), Last: p.end}, Seek: p.seek,
		})
	}
	return source, nil
}

// offsets waits for partitions that are without a leader.
func (t *topic) offsets(ctx context.Context) (starts, ends kadm.ListedOffsets, err error) {
	for admin := kadm.NewClient(t.admin); ; {
		var startErr, endErr error
		starts, startErr = admin.ListStartOffsets(ctx, t.Topic)
		ends, endErr = admin.ListCommittedOffsets(ctx, t.Topic)
		if err = cmp.Or(startErr, endErr, starts.Error(), ends.Error()); !kerr.IsRetriable(err) || !broker.Pause(ctx) {
			return starts, ends, err
		}
	}
}

// seek leaves it to the first fetch to find that the offset is gone. A message's
// number is the offset of the next.
func (p *partition) seek(_ context.Context, to broker.Span) error {
	p.next.Store(to.After)
	p.end = to.Last
	return nil
}

func (p *partition) caughtUp(ctx context.Context) bool {
	ends, err := kadm.NewClient(p.admin).ListCommittedOffsets(ctx, p.Topic)
	end, listed := ends.Lookup(p.Topic, p.number)
	return err == nil && listed && end.Err == nil && p.next.Load() >= end.Offset
}

// read has a client of its own, so that a partition that is ahead can wait alone.
func (p *partition) read(ctx context.Context, deliver func(broker.Message)) error {
	const fetchBytes = 1 << 20
	client, err := newClient(p.Address, p.outage,
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{p.Topic: {p.number: kgo.NewOffset().At(p.next.Load())}}),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxBytes(fetchBytes),
		kgo.KeepControlRecords()) // a transaction's marker may be the last offset
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	if p.number == 0 && !p.UntilEnd {
		go p.watchPartitions(ctx, stop)
	}
	for !p.UntilEnd || p.next.Load() < p.end {
		fetches := client.PollFetches(ctx)
		for record := range fetches.RecordsAll() {
			if !record.Attrs.IsControl() && (!p.UntilEnd || record.Offset < p.end) {
				deliver(broker.Message{Number: record.Offset + 1, Data: record.Value})
			}
			p.next.Store(record.Offset + 1)
		}
		switch err := fetches.Err(); {
		case errors.Is(context.Cause(ctx), errGrown):
			return context.Cause(ctx)
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, kerr.OffsetOutOfRange):
			return fmt.Errorf("the broker no longer has offset %d, so messages are lost: %w", p.next.Load(), err)
		case isPermanent(err):
			return err
		case err != nil:
			p.outage.Down(err)
		}
	}
	return nil
}

func isPermanent(err error) bool {
	_, lost := errors.AsType[*kgo.ErrDataLoss](err)
	_, fromBroker := errors.AsType[*kerr.Error](err)
	return lost || fromBroker && !kerr.IsRetriable(err) || errors.Is(err, kerr.UnknownTopicID)
}

var errGrown = errors.New("the topic has gained partitions, which this job does not read; start it again")

func (t *topic) watchPartitions(ctx context.Context, fail func(error)) {
	const period = 10 * time.Second
	for ticks := time.Tick(period); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			if count, err := countPartitions(ctx, t.admin, t.Topic, false); err == nil && count > t.partitions {
				fail(errGrown)
			}
		}
	}
}
