package jetstream

import (
	"cmp"
	"context"
	"crypto/rand"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tiebeam/tiebeam/internal/broker"
)

const mostAtOnce = 1000 // a server's default limit for an atomic batch

// Append makes the first message depend on the subject's last, and the others on the first.
func (l *ledger) Append(ctx context.Context, series broker.Series, after broker.Mark, messages [][]byte) (broker.Mark, error) {
	batch := make([]*nats.Msg, min(len(messages), l.atOnce))
	for i := range batch {
		batch[i] = &nats.Msg{Subject: l.subject, Data: messages[i], Header: nats.Header{jetstream.MsgIDHeader: {series.Label(after.Count + uint64(i) + 1)}}}
	}
	if l.config.Retention == jetstream.LimitsPolicy { // or consumers keep changing which is the last
		batch[0].Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(l.latest, 10))
	}
	send := l.sendChain
	if l.config.AllowAtomicPublish && len(batch) > 1 {
		send = l.sendAtomically
	} else if l.config.Replicas > 1 {
		// Each server checks a chain for itself, and one that has just caught up does not know the last id.
		batch = batch[:1]
	}
	stored, place, err := send(ctx, batch)
	if l.atOnce = min(2*l.atOnce, mostAtOnce); err != nil {
		l.atOnce = 2*stored + 1 // in a busy stream, long chains only break
	}
	if stored > 0 {
		after, l.latest = broker.Mark{Count: after.Count + uint64(stored), Place: place}, place
	}
	return after, l.classify(err)
}

// sendChain has each message name the one before it, which must be the stream's last.
// It returns how many the stream has, and the place of the last.
func (l *ledger) sendChain(ctx context.Context, batch []*nats.Msg) (stored int, place uint64, err error) {
	var answers []jetstream.PubAckFuture
	for i, m := range batch {
		if i > 0 {
			m.Header.Set(jetstream.ExpectedLastMsgIDHeader, batch[i-1].Header.Get(jetstream.MsgIDHeader))
		}
		var answer jetstream.PubAckFuture
		if answer, err = l.PublishMsgAsync(m, jetstream.WithRetryAttempts(0)); err != nil {
			break
		}
		answers = append(answers, answer)
	}
	var refusal error // the first, which is the cause of the others
	for i, answer := range answers {
		if at, failure := l.await(ctx, answer); failure != nil {
			refusal = cmp.Or(refusal, failure)
		} else if refusal == nil {
			stored, place = i+1, at
		}
	}
	return stored, place, cmp.Or(refusal, err)
}

func (l *ledger) sendAtomically(ctx context.Context, batch []*nats.Msg) (stored int, place uint64, err error) {
	id, last := rand.Text(), batch[len(batch)-1]
	last.Header.Set("Nats-Batch-Commit", "1")
	for i, m := range batch {
		m.Header.Set("Nats-Batch-Id", id)
		if m.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1)); m == last {
			break
		}
		if err := l.Conn().PublishMsg(m); err != nil {
			return 0, 0, err
		}
	}
	answer, err := l.PublishMsgAsync(last, jetstream.WithRetryAttempts(0))
	if err == nil {
		place, err = l.await(ctx, answer)
	}
	if err != nil {
		return 0, 0, err
	}
	return len(batch), place, nil
}

func (c *connection) await(ctx context.Context, answer jetstream.PubAckFuture) (place uint64, err error) {
	select {
	case ack := <-answer.Ok():
		return ack.Sequence, nil
	case err := <-answer.Err():
		return 0, err
	case <-c.alive.Done():
		return 0, c.alive.Err()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}
