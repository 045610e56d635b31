package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tiebeam/tiebeam/internal/broker"
)

const (
	labelHeader  = "tiebeam-result"
	sequenceMask = 1<<31 - 1 // a producer's sequence numbers wrap around
)

// ledger has all writers of a series pose as one idempotent producer, with the
// series' numbers as its sequence numbers. The broker then appends a batch only if
// it is the next. It acknowledges one that has the very numbers of one of the last
// five, and refuses any other.
type ledger struct {
	leader
	encoder    batchEncoder
	batchBytes int
}

func openLedger(ctx context.Context, a *broker.Address, _ bool) (broker.Ledger, error) {
	compressor, err := kgo.DefaultCompressor(kgo.SnappyCompression())
	if err != nil {
		return nil, err
	}
	o, err := connectToWrite(ctx, a)
	if err != nil {
		return nil, err
	}
	return &ledger{leader: leader{output: o}, encoder: batchEncoder{compressor: compressor}, batchBytes: 512 << 10}, nil
}

func (l *ledger) Close() { l.client.Close() }

func (l *ledger) Propose(ctx context.Context) (origin broker.Origin, err error) {
	ctx, cancel := context.WithTimeout(ctx, broker.ConnectTimeout)
	defer cancel()
	for { // a new topic or cluster takes a moment
		if origin, err = l.propose(ctx); !kerr.IsRetriable(err) || !broker.Pause(ctx) {
			return origin, err
		}
	}
}

func (l *ledger) propose(ctx context.Context) (broker.Origin, error) {
	_, end, err := l.extent(ctx)
	if err != nil {
		return broker.Origin{}, err
	}
	producer, err := kmsg.NewPtrInitProducerIDRequest().RequestWith(ctx, l.broker)
	if err != nil {
		return broker.Origin{}, err
	}
	return broker.Origin{Place: end, Producer: producer.ProducerID, Epoch: producer.ProducerEpoch}, kerr.ErrorForCode(producer.ErrorCode)
}

func (l *ledger) Last(ctx context.Context, series broker.Series, known broker.Mark) (broker.Tail, error) {
	removed, end, err := l.extent(ctx)
	if err != nil {
		return broker.Tail{}, classify(err)
	}
	tail, err := broker.SearchBack(max(removed+1, known.Place), end, func(first, last uint64) (broker.Tail, error) { return l.lastIn(ctx, series, first, last) })
	switch {
	case err != nil:
		return tail, classify(err)
	case tail.Found && tail.Count >= known.Count:
		return tail, nil
	case end < known.Place || known.Count > 0 && removed < known.Place:
		return tail, broker.ErrLost
	case removed <= known.Place:
		return broker.Tail{Mark: known}, nil
	}
	// The broker remembers a producer for a while after its messages have gone.
	sequence, remembered, err := l.lastSequence(ctx, series.Origin.Producer)
	if !remembered {
		return broker.Tail{Mark: known, Obscured: true}, classify(err)
	}
	ahead := (uint64(sequence) + 1 - known.Count) & sequenceMask
	if ahead > sequenceMask/2 {
		return tail, broker.ErrLost
	}
	return broker.Tail{Mark: broker.Mark{Count: known.Count + ahead, Place: removed}}, nil
}

func (l *ledger) lastIn(ctx context.Context, series broker.Series, first, last uint64) (tail broker.Tail, err error) {
	for offset := int64(first - 1); offset < int64(last) && err == nil; {
		var records []*kgo.Record
		records, offset, err = l.fetch(ctx, offset)
		for _, record := range records {
			for _, header := range record.Headers {
				if number := series.Number(string(header.Value)); header.Key == labelHeader && number > 0 {
					tail = broker.Tail{Mark: broker.Mark{Count: number, Place: uint64(record.Offset) + 1}, Found: true, Message: record.Value}
				}
			}
		}
	}
	return tail, err
}

func (l *ledger) Append(ctx context.Context, series broker.Series, after broker.Mark, messages [][]byte) (broker.Mark, error) {
	batch, count := l.encoder.encode(series, after.Count, messages, l.batchBytes)
	offset, err := l.produce(ctx, batch)
	switch {
	case count > 1 && (errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge)):
		l.batchBytes /= 2
		return after, nil
	case err != nil:
		return after, classify(err)
	case offset < int64(after.Place):
		return after, broker.ErrLost
	}
	return broker.Mark{Count: after.Count + uint64(count), Place: uint64(offset) + uint64(count)}, nil
}

func classify(err error) error {
	var kind error
	switch refusal, _ := errors.AsType[*kerr.Error](err); refusal {
	case kerr.OutOfOrderSequenceNumber, kerr.DuplicateSequenceNumber, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID, kerr.OffsetOutOfRange, kerr.CorruptMessage:
		kind = broker.ErrRefused
	default:
		if err == nil || refusal != nil && !refusal.Retriable || errors.Is(err, errUnreadable) {
			return err
		}
	}
	return fmt.Errorf("%w: %w", cmp.Or(kind, broker.ErrAway), err)
}
