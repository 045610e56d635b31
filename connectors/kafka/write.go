package kafka

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tiebeam/tiebeam/internal/broker"
)

func create(ctx context.Context, a *broker.Address) (broker.Sink, error) {
	count, err := connect(ctx, a, broker.Writing)
	if err != nil {
		return broker.Sink{}, err
	}
	number, err := strconv.ParseUint(cmp.Or(a.Options.Get("partition"), "0"), 10, 31)
	if err != nil || int(number) >= count {
		return broker.Sink{}, fmt.Errorf("partition must be 0 to %d", count-1)
	}
	const unknownTopicRetries = 240 // a minute, for a broker that has only just come back
	client, err := newClient(a, &broker.Outage{Context: ctx, Name: a.Name},
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.UnknownTopicRetries(unknownTopicRetries))
	if err != nil {
		return broker.Sink{}, err
	}
	return broker.Sink{Close: client.Close, Send: func(ctx context.Context, messages [][]byte) error {
		// An idempotent producer does not give up on what it has sent, until it is closed.
		defer context.AfterFunc(ctx, client.Close)()
		records := make([]*kgo.Record, len(messages))
		for i, message := range messages {
			records[i] = &kgo.Record{Topic: a.Topic, Partition: int32(number), Value: message}
		}
		return client.ProduceSync(ctx, records...).FirstErr()
	}}, nil
}
