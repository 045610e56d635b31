package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tiebeam/tiebeam/internal/broker"
)

// ledger has the server take a message only if the subject still ends where it was
// seen to. That holds after any pause. The labels are also the messages' ids, so for
// its duplicate window the server knows even those that it has removed.
type ledger struct {
	*connection
	subject string
	config  jetstream.StreamConfig
	latest  uint64 // the subject's last message, whoever sent it
	atOnce  int
}

func openLedger(ctx context.Context, a *broker.Address, replicated bool) (broker.Ledger, error) {
	c, config, err := connectToWrite(ctx, a)
	if err != nil {
		return nil, err
	}
	if replicated && config.Retention != jetstream.LimitsPolicy {
		c.Conn().Close()
		return nil, fmt.Errorf("the stream %s removes what has been consumed, so a replica cannot see what the other has sent; give it the retention policy limits", config.Name)
	}
	if config.Replicas > 1 && !config.AllowAtomicPublish {
		log.Warnf(ctx, "tiebeam: %s: results go one at a time, since the stream %s is replicated but does not have allow_atomic", a.Name, config.Name)
	}
	return &ledger{connection: c, subject: a.Topic, config: config, atOnce: mostAtOnce}, nil
}

func (l *ledger) Close() { l.Conn().Close() }

func (l *ledger) Propose(ctx context.Context) (broker.Origin, error) {
	ctx, cancel := context.WithTimeout(ctx, broker.ConnectTimeout)
	defer cancel()
	stream, err := l.Stream(ctx, l.config.Name)
	if err != nil {
		return broker.Origin{}, cmp.Or(context.Cause(l.alive), err)
	}
	return broker.Origin{Place: stream.CachedInfo().State.LastSeq}, nil
}

func (l *ledger) Last(ctx context.Context, series broker.Series, known broker.Mark) (broker.Tail, error) {
	tail, err := l.last(ctx, series, known)
	return tail, l.classify(err)
}

func (l *ledger) last(ctx context.Context, series broker.Series, known broker.Mark) (tail broker.Tail, err error) {
	stream, err := ask(ctx, l.Stream, l.config.Name)
	if err != nil {
		return tail, err
	}
	info := stream.CachedInfo()
	l.config, info.Config.AllowDirect = info.Config, false // only the leader is sure to be up to date
	latest, err := orNone(ask(ctx, stream.GetLastMsgForSubject, l.subject))
	if err != nil {
		return tail, err
	}
	if l.latest, tail = latest.Sequence, tailAt(series, latest); !tail.Found {
		tail, err = broker.SearchBack(max(known.Place, info.State.FirstSeq), l.latest, func(first, last uint64) (broker.Tail, error) { return l.lastIn(ctx, stream, series, first, last) })
	}
	if err != nil {
		return tail, err
	}
	if !tail.Found || tail.Count < known.Count {
		if tail, err = (broker.Tail{Mark: known}), checkRemoved(ctx, stream, known, series); err != nil {
			return tail, err
		}
	}
	inOrder := l.config.Retention == jetstream.LimitsPolicy
	tail.Obscured = info.State.LastSeq > tail.Place && (!inOrder || info.State.FirstSeq > tail.Place+1)
	return tail, nil
}

// checkRemoved tells a message that has been removed from one that the stream has forgotten it ever had.
func checkRemoved(ctx context.Context, stream jetstream.Stream, known broker.Mark, series broker.Series) error {
	if stream.CachedInfo().State.LastSeq < known.Place {
		return broker.ErrLost
	} else if known.Count == 0 || known.Place == 0 {
		return nil
	}
	m, err := messageAt(ctx, stream, known.Place)
	if err == nil && m.Sequence > 0 && series.Number(m.Header.Get(jetstream.MsgIDHeader)) == 0 {
		return broker.ErrLost
	}
	return err
}

func (l *ledger) lastIn(ctx context.Context, stream jetstream.Stream, series broker.Series, first, last uint64) (tail broker.Tail, _ error) {
	for first <= last {
		m, err := messageAt(ctx, stream, first, jetstream.WithGetMsgSubject(l.subject))
		if err != nil || m.Sequence == 0 || m.Sequence > last {
			return tail, err
		}
		if at := tailAt(series, m); at.Found {
			tail = at
		}
		first = m.Sequence + 1
	}
	return tail, nil
}

func tailAt(series broker.Series, m *jetstream.RawStreamMsg) broker.Tail {
	number := series.Number(m.Header.Get(jetstream.MsgIDHeader))
	return broker.Tail{Mark: broker.Mark{Count: number, Place: m.Sequence}, Found: number > 0, Message: m.Data}
}

func messageAt(ctx context.Context, stream jetstream.Stream, place uint64, options ...jetstream.GetMsgOpt) (*jetstream.RawStreamMsg, error) {
	return orNone(ask(ctx, func(ctx context.Context, place uint64) (*jetstream.RawStreamMsg, error) {
		return stream.GetMsg(ctx, place, options...)
	}, place))
}

// orNone gives a message that is not there the sequence number 0.
func orNone(m *jetstream.RawStreamMsg, err error) (*jetstream.RawStreamMsg, error) {
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return new(jetstream.RawStreamMsg), nil
	}
	return m, err
}

func (l *ledger) classify(err error) error {
	const (
		wrongLastID, wrongLastSequence, lastInFlight = 10070, 10071, 10164
		idInFlight, idInBatch                        = 10158, 10201
		batchIncomplete, tooManyBatches              = 10176, 10210
	)
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		switch refusal.ErrorCode {
		case wrongLastID, wrongLastSequence, lastInFlight, idInFlight, idInBatch, batchIncomplete, tooManyBatches:
			return fmt.Errorf("%w: %w", broker.ErrRefused, err)
		}
	}
	switch {
	case err == nil || errors.Is(err, broker.ErrLost) || errors.Is(err, nats.ErrMaxPayload) || isPermanent(err):
		return err
	case l.alive.Err() != nil:
		return context.Cause(l.alive)
	}
	return fmt.Errorf("%w: %w", broker.ErrAway, err)
}
