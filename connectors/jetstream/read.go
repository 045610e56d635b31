package jetstream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tiebeam/tiebeam/internal/broker"
)

type partition struct {
	*connection
	address *broker.Address
	subject string
	stream  jetstream.Stream
	whole   bool // the stream has no other subject
	// Sequence numbers of the stream: the last delivered, and the last at the start.
	last atomic.Uint64
	end  uint64
	// stored is when the server took the last, and reconnects the connection's count then.
	stored     time.Time
	reconnects uint64
}

func open(ctx context.Context, a *broker.Address) (source broker.Source, err error) {
	c, err := connect(ctx, a)
	if err != nil {
		return source, err
	}
	ctx, cancel := context.WithTimeout(ctx, broker.ConnectTimeout)
	defer cancel()
	source.Close = c.Conn().Close
	subjects := strings.Split(a.Topic, ",")
	for i, subject := range subjects {
		p := &partition{connection: c, address: a, subject: subject}
		if err = p.locate(ctx); err == nil && slices.Contains(subjects[:i], subject) {
			err = fmt.Errorf("the subject %s is given twice", subject)
		}
		if err != nil {
			source.Close()
			return source, err
		}
		part := broker.Partition{Read: p.read, CaughtUp: p.caughtUp, Span: p.span(), Seek: p.seek}
		if len(subjects) > 1 {
			part.Suffix = "[" + subject + "]"
		}
		source.Partitions = append(source.Partitions, part)
	}
	return source, nil
}

func (p *partition) locate(ctx context.Context) (err error) {
	if p.stream, err = p.streamOf(ctx, p.subject); err != nil {
		return err
	}
	p.whole = slices.Equal(p.stream.CachedInfo().Config.Subjects, []string{p.subject})
	if p.end, err = p.latest(ctx); p.address.FromNow {
		p.last.Store(p.end)
	}
	return err
}

// span leaves out what the stream had dropped when it was opened.
func (p *partition) span() broker.Span {
	dropped := max(p.stream.CachedInfo().State.FirstSeq, 1) - 1
	return broker.Span{After: int64(max(p.last.Load(), dropped)), Last: int64(p.end)}
}

func (p *partition) seek(ctx context.Context, to broker.Span) error {
	if to == p.span() {
		return nil
	}
	after := uint64(to.After)
	p.last.Store(after)
	if p.end = uint64(to.Last); p.done() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, broker.ConnectTimeout)
	defer cancel()
	stream, err := p.Stream(ctx, p.stream.CachedInfo().Config.Name)
	if err != nil {
		return err
	}
	switch now := stream.CachedInfo().State; {
	case now.LastSeq < after:
		return errReplaced
	case now.FirstSeq <= after+1:
	case p.whole:
		return fmt.Errorf("the stream no longer has messages %d to %d, which the job needs to go on", after+1, now.FirstSeq-1)
	default:
		// They may all be of other subjects, and a quiet subject must not keep a job from resuming.
		log.Warnf(ctx, "tiebeam: %s: the stream no longer has messages %d to %d; any of %s among them are lost", p.address.Name, after+1, now.FirstSeq-1, p.subject)
	}
	return nil
}

func (p *partition) latest(ctx context.Context) (uint64, error) {
	m, err := ask(ctx, p.stream.GetLastMsgForSubject, p.subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	return m.Sequence, nil
}

func (p *partition) caughtUp(ctx context.Context) bool {
	latest, err := p.latest(ctx)
	return err == nil && p.last.Load() >= latest
}

func (p *partition) done() bool { return p.address.UntilEnd && p.last.Load() >= p.end }

func (p *partition) read(ctx context.Context, deliver func(broker.Message)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.alive, cancel)()
	for !p.done() && ctx.Err() == nil {
		if err := p.consume(ctx, deliver); isPermanent(err) {
			return err
		} else if err != nil {
			broker.Pause(ctx)
		}
	}
	return context.Cause(p.alive)
}

// consume goes on from the last message. An ordered consumer gets over most outages
// by itself, and the caller makes a new one after the others.
func (p *partition) consume(ctx context.Context, deliver func(broker.Message)) error {
	consumer, err := p.stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
		FilterSubjects: []string{p.subject}, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: p.last.Load() + 1,
		MaxResetAttempts: 1, // its own retries back off to ten seconds, and cannot be stopped
	})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	for !p.done() {
		patience, cancel := context.WithTimeout(ctx, broker.ConnectTimeout)
		m, err := messages.Next(jetstream.NextContext(patience))
		cancel()
		if err := p.checkStream(ctx); err != nil {
			return err
		}
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			if p.address.UntilEnd && p.caughtUp(ctx) {
				log.Warnf(ctx, "tiebeam: %s: the last messages were removed from the stream before they were read", p.address.Name)
				p.last.Store(p.end)
			}
			continue
		} else if err != nil {
			return err
		}
		place, err := m.Metadata()
		if err != nil {
			return err
		}
		number, last := place.Sequence.Stream, p.last.Load()
		if p.whole && last > 0 && number > last+1 {
			log.Warnf(ctx, "tiebeam: %s: messages %d to %d were removed from the stream before they were read", p.address.Name, last+1, number-1)
		}
		if number > last && (!p.address.UntilEnd || number <= p.end) {
			deliver(broker.Message{Number: int64(number), Data: m.Data()})
		}
		p.stored = place.Timestamp
		p.last.Store(max(number, last))
	}
	return nil
}

var errReplaced = errors.New("the stream has been made anew, or has lost messages that were read; start the job again")

// checkStream makes sure after an outage that sequence numbers still mean the same.
func (p *partition) checkStream(ctx context.Context) error {
	reconnects, last := p.Conn().Stats().Reconnects, p.last.Load()
	if reconnects == p.reconnects {
		return nil
	}
	stream, err := ask(ctx, p.Stream, p.stream.CachedInfo().Config.Name)
	if err != nil {
		return err
	}
	if now := stream.CachedInfo().State; now.LastSeq < last || !p.stored.IsZero() && now.FirstSeq <= last && now.FirstTime.After(p.stored) {
		return errReplaced
	}
	p.reconnects = reconnects
	return nil
}

// isPermanent tells a refusal from a server that is away or not yet ready.
func isPermanent(err error) bool {
	const storeFailed = 10077 // such as a full stream
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return errors.Is(err, errReplaced) || ok && (refusal.Code < 500 && refusal.ErrorCode != jetstream.JSErrCodeConsumerNotFound || refusal.ErrorCode == storeFailed)
}
