package mqtt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/eclipse/paho.golang/paho"

	"github.com/tiebeam/tiebeam/internal/broker"
)

const ackInterval = 50 * time.Millisecond

// reader acknowledges a message only once the job has taken it.
type reader struct {
	*connection
	address  *broker.Address
	messages chan paho.PublishReceived
	// seen has the hash of the last message with each packet id.
	seen [math.MaxUint16 + 1]uint64
	// settled is the last connection that has brought a new message.
	settled *paho.Client
}

func open(ctx context.Context, a *broker.Address) (source broker.Source, err error) {
	// The room keeps the client's handler from waiting, which would stop it from reconnecting.
	r, closed := &reader{address: a, messages: make(chan paho.PublishReceived, inFlight)}, make(chan struct{})
	keep := a.Options.Get("client-id") != ""
	r.connection, err = connect(ctx, a, paho.ClientConfig{
		EnableManualAcknowledgment: true, SendAcksInterval: ackInterval,
		OnPublishReceived: []func(paho.PublishReceived) (bool, error){func(m paho.PublishReceived) (bool, error) {
			select {
			case r.messages <- m:
			case <-closed:
			}
			return true, nil
		}},
	}, keep)
	if err != nil {
		return source, err
	}
	source.Partitions, source.Close = []broker.Partition{{Read: r.read}}, func() {
		if close(closed); keep {
			time.Sleep(3 * ackInterval) // the client has no way to flush its acknowledgements
		}
		r.close()
	}
	if err = r.subscribe(ctx); err != nil {
		source.Close()
	}
	return source, err
}

var errRefused = errors.New("the broker refuses the subscription")

func (r *reader) subscribe(ctx context.Context) error {
	const retainedOnlyIfNew, firstRefusal = 1, 0x80
	ack, err := r.Subscribe(ctx, &paho.Subscribe{Subscriptions: []paho.SubscribeOptions{{Topic: r.address.Topic, QoS: 1, RetainHandling: retainedOnlyIfNew}}})
	if ack != nil && len(ack.Reasons) > 0 && ack.Reasons[0] >= firstRefusal {
		return fmt.Errorf("%w: %s", errRefused, ack.Packet().Reason(0))
	}
	return err
}

func (r *reader) read(ctx context.Context, deliver func(broker.Message)) error {
	for number := int64(0); r.address.Limit == 0 || number < r.address.Limit; {
		select {
		case <-ctx.Done():
			return nil
		case <-r.renewed:
			clear(r.seen[:])
			if err := r.subscribe(ctx); errors.Is(err, errRefused) {
				return err
			} else if err != nil && broker.Pause(ctx) {
				offer(r.renewed, struct{}{})
			}
		case m := <-r.messages:
			if !r.isRepeat(m) {
				number++
				deliver(broker.Message{Number: number, Data: bytes.Clone(m.Packet.Payload)})
			}
			_ = m.Client.Ack(m.Packet) // if its connection has gone, the broker sends it again
		}
	}
	return nil
}

// isRepeat knows a message whose acknowledgement the broker has missed. It comes again
// under the same id, before any new one, and after a restart not always marked.
func (r *reader) isRepeat(m paho.PublishReceived) bool {
	hash, id := xxhash.Sum64(m.Packet.Payload), m.Packet.PacketID
	if m.Packet.QoS == 0 {
		return false
	} else if r.seen[id] == hash && (m.Packet.Duplicate() || m.Client != r.settled) {
		return true
	}
	r.seen[id], r.settled = hash, m.Client
	return false
}
