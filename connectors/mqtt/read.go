package mqtt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"
	"github.com/cespare/xxhash/v2"
	"github.com/eclipse/paho.golang/paho"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/native"
)

const ackInterval = 50 * time.Millisecond

// reader acknowledges a message only once the job has taken it.
type reader struct {
	*connection
	address  *broker.Address
	messages chan paho.PublishReceived
	number   int64 // of the last message
	// seen has the hash of the last message with each packet id.
	seen [math.MaxUint16 + 1]uint64
	// settled is the last connection that has brought a new message.
	settled *paho.Client
}

func open(ctx context.Context, a *broker.Address) (source broker.Source, err error) {
	if recovery := native.RecoveryOf(ctx); recovery != nil {
		if recovery.Log.Replicated() {
			return source, errors.New("replicas cannot share MQTT input, which each would get in another order; use Kafka or NATS")
		}
		a = withLastingID(a, recovery)
	}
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
	source.Partitions, source.Close = []broker.Partition{{Read: r.read, Handover: r.handover}}, func() {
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

// withLastingID makes the broker keep the session of a job that may come back.
func withLastingID(a *broker.Address, recovery *native.Recovery) *broker.Address {
	if recovery.Job == "" || a.Options.Get("client-id") != "" {
		return a
	}
	named := *a
	named.Options = maps.Clone(a.Options)
	// A broker need not take more than 23 letters and digits.
	named.Options.Set("client-id", fmt.Sprintf("tiebeam%016x", xxhash.Sum64String(recovery.Job+"\x00"+recovery.Step+"\x00"+a.Name)))
	return &named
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
	return r.receive(ctx, 1, func(messages []broker.Message) error { deliver(messages[0]); return nil })
}

func (r *reader) handover(ctx context.Context, past broker.Past, keep func([]broker.Message) error) error {
	switch r.number = past.Number; {
	case r.hadSession:
		for _, receipt := range past.Receipts {
			r.seen[receipt.ID] = receipt.Hash
		}
	case past.Number > 0:
		log.Warnf(ctx, "tiebeam: %s: the broker has forgotten the session, so the messages since the job stopped are lost; turn on its persistence", r.address.Name)
	}
	return r.receive(ctx, inFlight, keep)
}

func (r *reader) wantsMore() bool { return r.address.Limit == 0 || r.number < r.address.Limit }

// receive gives keep the messages that are there, up to most at a time.
func (r *reader) receive(ctx context.Context, most int, keep func([]broker.Message) error) error {
	var packets []paho.PublishReceived
	var messages []broker.Message
	for r.wantsMore() {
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
		case first := <-r.messages:
			packets, messages = append(packets[:0], first), r.appendIfNew(messages[:0], first)
			for len(packets) < most && len(r.messages) > 0 && r.wantsMore() {
				next := <-r.messages
				packets, messages = append(packets, next), r.appendIfNew(messages, next)
			}
			if len(messages) > 0 {
				if err := keep(messages); err != nil {
					return err
				}
			}
			for _, m := range packets {
				_ = m.Client.Ack(m.Packet) // if its connection has gone, the broker sends it again
			}
		}
	}
	return nil
}

// appendIfNew knows a message whose acknowledgement the broker has missed. It comes again
// under the same id, before any new one, and after a restart not always marked.
func (r *reader) appendIfNew(messages []broker.Message, m paho.PublishReceived) []broker.Message {
	var receipt broker.Receipt
	if m.Packet.QoS > 0 {
		receipt = broker.Receipt{ID: m.Packet.PacketID, Hash: xxhash.Sum64(m.Packet.Payload)}
		if r.seen[receipt.ID] == receipt.Hash && (m.Packet.Duplicate() || m.Client != r.settled) {
			return messages
		}
		r.seen[receipt.ID], r.settled = receipt.Hash, m.Client
	}
	r.number++
	return append(messages, broker.Message{Number: r.number, Data: bytes.Clone(m.Packet.Payload), Receipt: receipt})
}
