package kafka

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tiebeam/tiebeam/internal/broker"
)

// output is the one partition that a URL's messages go to.
type output struct {
	*broker.Address
	client *kgo.Client
	outage *broker.Outage
	number int32
}

func connectToWrite(ctx context.Context, a *broker.Address, more ...kgo.Opt) (*output, error) {
	count, err := connect(ctx, a, broker.Writing)
	if err != nil {
		return nil, err
	}
	number, err := strconv.ParseUint(cmp.Or(a.Options.Get("partition"), "0"), 10, 31)
	if err != nil || int(number) >= count {
		return nil, fmt.Errorf("partition must be 0 to %d", count-1)
	}
	const unknownTopicRetries = 240 // a minute, for a broker that has only just come back
	o := &output{Address: a, outage: &broker.Outage{Context: ctx, Name: a.Name}, number: int32(number)}
	o.client, err = newClient(a, o.outage, append(more, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.UnknownTopicRetries(unknownTopicRetries))...)
	return o, err
}

func create(ctx context.Context, a *broker.Address) (broker.Sink, error) {
	o, err := connectToWrite(ctx, a)
	if err != nil {
		return broker.Sink{}, err
	}
	return broker.Sink{Close: o.client.Close, Send: func(ctx context.Context, messages [][]byte) error {
		// An idempotent producer does not give up on what it has sent, until it is closed.
		defer context.AfterFunc(ctx, o.client.Close)()
		return o.client.ProduceSync(ctx, o.records(messages)...).FirstErr()
	}}, nil
}

func (o *output) records(messages [][]byte) []*kgo.Record {
	records := make([]*kgo.Record, len(messages))
	for i, message := range messages {
		records[i] = &kgo.Record{Topic: o.Topic, Partition: o.number, Value: message}
	}
	return records
}
