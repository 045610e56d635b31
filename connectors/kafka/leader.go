package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tiebeam/tiebeam/internal/broker"
)

var errUnreadable = errors.New("the broker's answer makes no sense")

// leader makes single requests about one partition. None is tried again, since only
// the caller knows whether a batch is still due.
type leader struct {
	*output
	broker  *kgo.Broker
	topicID [16]byte
}

func (l *leader) locate(ctx context.Context) error {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &l.Topic}}
	response, err := request.RequestWith(ctx, l.client)
	if err != nil {
		return err
	} else if len(response.Topics) != 1 {
		return errUnreadable
	}
	topic := response.Topics[0]
	i := slices.IndexFunc(topic.Partitions, func(p kmsg.MetadataResponseTopicPartition) bool { return p.Partition == l.number })
	switch {
	case topic.ErrorCode != 0:
		return kerr.ErrorForCode(topic.ErrorCode)
	case i < 0:
		return kerr.UnknownTopicOrPartition
	case topic.Partitions[i].Leader < 0:
		return kerr.LeaderNotAvailable
	}
	l.broker, l.topicID = l.client.Broker(int(topic.Partitions[i].Leader)), topic.TopicID
	return nil
}

// onlyPartition returns the answer to a request about one partition.
func onlyPartition[T, P any](topics []T, partitions func(T) []P, code func(P) int16) (p P, err error) {
	if len(topics) != 1 || len(partitions(topics[0])) != 1 {
		return p, errUnreadable
	}
	p = partitions(topics[0])[0]
	return p, kerr.ErrorForCode(code(p))
}

// extent finds the leader anew, and returns how many messages have been removed and have ever been there.
func (l *leader) extent(ctx context.Context) (removed, end uint64, err error) {
	const earliest, latest = -2, -1
	if err = l.locate(ctx); err == nil {
		removed, err = l.offsetAt(ctx, earliest)
	}
	if err == nil {
		end, err = l.offsetAt(ctx, latest)
	}
	return removed, end, err
}

func (l *leader) offsetAt(ctx context.Context, timestamp int64) (uint64, error) {
	request, part := kmsg.NewPtrListOffsetsRequest(), kmsg.NewListOffsetsRequestTopicPartition()
	part.Partition, part.Timestamp = l.number, timestamp
	request.Topics = []kmsg.ListOffsetsRequestTopic{{Topic: l.Topic, Partitions: []kmsg.ListOffsetsRequestTopicPartition{part}}}
	response, err := request.RequestWith(ctx, l.broker)
	if err != nil {
		return 0, err
	}
	answer, err := onlyPartition(response.Topics,
		func(t kmsg.ListOffsetsResponseTopic) []kmsg.ListOffsetsResponseTopicPartition { return t.Partitions },
		func(p kmsg.ListOffsetsResponseTopicPartition) int16 { return p.ErrorCode })
	return uint64(answer.Offset), err
}

// fetch returns some records from an offset that exists, and the offset after them.
func (l *leader) fetch(ctx context.Context, offset int64) (records []*kgo.Record, next int64, err error) {
	request, part := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	part.Partition, part.FetchOffset, part.PartitionMaxBytes = l.number, offset, 1<<20
	request.Topics = []kmsg.FetchRequestTopic{{Topic: l.Topic, TopicID: l.topicID, Partitions: []kmsg.FetchRequestTopicPartition{part}}}
	response, err := request.RequestWith(ctx, l.broker)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if err != nil {
		return nil, 0, err
	}
	answer, err := onlyPartition(response.Topics,
		func(t kmsg.FetchResponseTopic) []kmsg.FetchResponseTopicPartition { return t.Partitions },
		func(p kmsg.FetchResponseTopicPartition) int16 { return p.ErrorCode })
	if err != nil {
		return nil, 0, err
	}
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: offset, Topic: l.Topic, Partition: l.number}, &answer, kgo.DefaultDecompressor(), nil)
	if fetched.Err != nil {
		return nil, 0, fmt.Errorf("%w at offset %d: %w", errUnreadable, offset, fetched.Err)
	} else if next <= offset {
		return nil, 0, kerr.OffsetOutOfRange
	}
	return fetched.Records, next, nil
}

// produce returns the offset of the batch's first record, once all copies in sync have it.
func (l *leader) produce(ctx context.Context, batch []byte) (offset int64, err error) {
	request := kmsg.NewPtrProduceRequest()
	request.Acks, request.TimeoutMillis = -1, int32(broker.ConnectTimeout.Milliseconds())
	request.Topics = []kmsg.ProduceRequestTopic{{Topic: l.Topic, TopicID: l.topicID, Partitions: []kmsg.ProduceRequestTopicPartition{{Partition: l.number, Records: batch}}}}
	response, err := request.RequestWith(ctx, l.broker)
	if err != nil {
		return 0, err
	}
	answer, err := onlyPartition(response.Topics,
		func(t kmsg.ProduceResponseTopic) []kmsg.ProduceResponseTopicPartition { return t.Partitions },
		func(p kmsg.ProduceResponseTopicPartition) int16 { return p.ErrorCode })
	return answer.BaseOffset, err
}

func (l *leader) lastSequence(ctx context.Context, producer int64) (sequence int32, remembered bool, err error) {
	request := kmsg.NewPtrDescribeProducersRequest()
	request.Topics = []kmsg.DescribeProducersRequestTopic{{Topic: l.Topic, Partitions: []int32{l.number}}}
	response, err := request.RequestWith(ctx, l.broker)
	if err != nil {
		return 0, false, err
	}
	answer, err := onlyPartition(response.Topics,
		func(t kmsg.DescribeProducersResponseTopic) []kmsg.DescribeProducersResponseTopicPartition {
			return t.Partitions
		},
		func(p kmsg.DescribeProducersResponseTopicPartition) int16 { return p.ErrorCode })
	for _, active := range answer.ActiveProducers {
		if active.ProducerID == producer && active.LastSequence >= 0 {
			return active.LastSequence, true, err
		}
	}
	return 0, false, err
}
