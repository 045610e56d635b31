package jetstream

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tiebeam/tiebeam/internal/broker"
)

// writer gives each message an id, by which the server drops one that it sends again.
type writer struct {
	*connection
	subject, id string
	stored      int
}

func newWriter(c *connection, subject string) *writer {
	return &writer{connection: c, subject: subject, id: rand.Text() + "-"}
}

func create(ctx context.Context, a *broker.Address) (broker.Sink, error) {
	c, _, err := connectToWrite(ctx, a)
	if err != nil {
		return broker.Sink{}, err
	}
	return broker.Sink{Send: newWriter(c, a.Topic).send, Close: c.Conn().Close}, nil
}

// connectToWrite also returns the settings of the stream that holds the subject.
func connectToWrite(ctx context.Context, a *broker.Address) (_ *connection, config jetstream.StreamConfig, err error) {
	if strings.ContainsAny(a.Topic, ",*>") {
		return nil, config, errors.New("an output takes one subject, without wildcards")
	}
	c, err := connect(ctx, a)
	if err != nil {
		return nil, config, err
	}
	ctx, cancel := context.WithTimeout(ctx, broker.ConnectTimeout)
	defer cancel()
	stream, err := c.streamOf(ctx, a.Topic)
	if err != nil {
		c.Conn().Close()
		return nil, config, err
	}
	return c, stream.CachedInfo().Config, nil
}

func (w *writer) send(ctx context.Context, messages [][]byte) error {
	for atOnce := len(messages); len(messages) > 0; {
		stored, err := w.try(ctx, messages[:min(atOnce, len(messages))])
		w.stored, messages, atOnce = w.stored+stored, messages[stored:], len(messages)
		switch {
		case err == nil:
		case isPermanent(err) || errors.Is(err, nats.ErrMaxPayload):
			return err
		case w.alive.Err() != nil || !broker.Pause(ctx):
			return cmp.Or(context.Cause(w.alive), ctx.Err())
		default:
			atOnce = 1 // or a stream that comes back midway would take the later ones first
		}
	}
	return nil
}

// try returns how many messages from the first on the server has stored.
func (w *writer) try(ctx context.Context, messages [][]byte) (stored int, err error) {
	var acks []jetstream.PubAckFuture
	for reconnects := w.Conn().Stats().Reconnects; len(acks) < len(messages) && w.Conn().Stats().Reconnects == reconnects; {
		var ack jetstream.PubAckFuture
		id := jetstream.WithMsgID(w.id + strconv.Itoa(w.stored+len(acks)))
		if ack, err = w.PublishAsync(w.subject, messages[len(acks)], id, jetstream.WithRetryAttempts(0)); err != nil {
			break
		}
		acks = append(acks, ack)
	}
	for i, ack := range acks {
		if _, err := w.await(ctx, ack); err != nil {
			return i, err
		}
	}
	return len(acks), err
}
