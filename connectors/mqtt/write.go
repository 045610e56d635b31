package mqtt

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"
	"github.com/eclipse/paho.golang/paho/session"
	"github.com/eclipse/paho.golang/paho/session/state"

	"github.com/tiebeam/tiebeam/internal/broker"
)

// outbox is the client's session, which sends messages again after an outage. The
// client would wait for the broker's answer to each message, so outbox gives it one
// at once, and keeps the real one for the writer.
type outbox struct {
	*state.State
	answer <-chan packets.ControlPacket // to the last message
}

func (o *outbox) AddToSession(ctx context.Context, p session.Packet) (_ <-chan packets.ControlPacket, err error) {
	kind, early := packets.PUBCOMP, make(chan packets.ControlPacket, 1)
	if publish, ok := p.(*packets.Publish); ok && publish.QoS == 1 {
		kind = packets.PUBACK
	}
	early <- *packets.NewControlPacket(kind)
	o.answer, err = o.State.AddToSession(ctx, p)
	return early, err
}

type writer struct {
	*connection
	outbox *outbox
	topic  string
	qos    byte
}

func create(ctx context.Context, a *broker.Address) (_ broker.Sink, err error) {
	if strings.ContainsAny(a.Topic, "+#") {
		return broker.Sink{}, errors.New("an output takes a topic without wildcards")
	}
	w := &writer{outbox: &outbox{State: state.NewInMemory()}, topic: a.Topic, qos: 2}
	if w.connection, err = connect(ctx, a, paho.ClientConfig{Session: w.outbox}, false); err != nil {
		return broker.Sink{}, err
	}
	if most := w.limits.MaximumQoS; most != nil {
		w.qos = max(*most, 1)
	}
	return broker.Sink{Send: w.send, Close: w.close}, nil
}

func (w *writer) send(ctx context.Context, messages [][]byte) (err error) {
	for len(messages) > 0 {
		answers := make([]<-chan packets.ControlPacket, len(messages))
		for i, message := range messages {
			if answers[i], err = w.publish(ctx, message); err != nil {
				return err
			}
		}
		var forgotten [][]byte // with a session that the broker has lost
		for i, answer := range answers {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case packet := <-answer:
				if err := refusalIn(packet); err != nil {
					return err
				} else if packet.Type == 0 {
					forgotten = append(forgotten, messages[i])
				}
			}
		}
		messages = forgotten
	}
	return nil
}

func (w *writer) publish(ctx context.Context, message []byte) (answer <-chan packets.ControlPacket, err error) {
	const header = 10
	if most := w.limits.MaximumPacketSize; most != nil && header+len(w.topic)+len(message) > int(*most) {
		return nil, fmt.Errorf("a message of %d bytes does not fit the broker's packets of %d", len(message), *most)
	}
	for {
		if err := w.AwaitConnection(ctx); err != nil {
			return nil, err
		}
		w.outbox.answer = nil
		_, err := w.Publish(ctx, &paho.Publish{Topic: w.topic, QoS: w.qos, Payload: message})
		switch {
		case w.outbox.answer != nil:
			return w.outbox.answer, nil
		case errors.Is(err, paho.ErrInvalidArguments) || !broker.Pause(ctx):
			return nil, err
		}
	}
}

func refusalIn(packet packets.ControlPacket) error {
	const firstRefusal = 0x80
	switch p := packet.Content.(type) {
	case *packets.Puback:
		if p.ReasonCode >= firstRefusal {
			return fmt.Errorf("the broker refuses a message: %s", p.Reason())
		}
	case *packets.Pubrec:
		return fmt.Errorf("the broker refuses a message: %s", p.Reason())
	}
	return nil
}
