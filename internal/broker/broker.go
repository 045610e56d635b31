// Package broker is what the readers and writers know of message brokers. Each
// connector registers a driver here, so a job links only the clients that it imports.
package broker

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"
)

// ConnectTimeout limits the first connection. A mistyped address must fail, but a
// connection that has once worked is tried again for ever.
const ConnectTimeout = 10 * time.Second

// RetryDelay is the pause between two attempts to reach a broker that has gone.
const RetryDelay = 250 * time.Millisecond

// Driver speaks one protocol.
type Driver struct {
	Port string // the default
	// ReadOptions and WriteOptions list the URL parameters that it takes, besides
	// those that all do.
	ReadOptions, WriteOptions []string

	Open   func(ctx context.Context, a *Address) (Source, error)
	Create func(ctx context.Context, a *Address) (Sink, error)
}

var drivers = map[string]Driver{}

// Register adds the driver of a URL scheme. Call it from an init function.
func Register(scheme string, d Driver) { drivers[scheme] = d }

// Source is an open topic.
type Source struct {
	Partitions []Partition
	// Close follows the end of every Read.
	Close func()
}

// Partition is a sequence of messages.
type Partition struct {
	// Suffix tells its name from those of the others.
	Suffix string
	// Read delivers each message once, in order, across reconnections. It returns
	// nil when ctx ends, or at the end that the address asks for.
	Read func(ctx context.Context, deliver func(Message)) error
	// CaughtUp asks the broker whether all that it has has been delivered. No
	// answer means no. A topic of one partition needs none.
	CaughtUp func(ctx context.Context) bool
}

// Message is a payload, which the receiver may keep and change.
type Message struct {
	Number int64 // rises within a partition, from 1
	Data   []byte
}

// Sink is a topic that takes messages.
type Sink struct {
	// Send returns once the broker has acknowledged all of them, in order. It waits
	// out a lost connection.
	Send  func(ctx context.Context, messages [][]byte) error
	Close func()
}

// Outage logs the loss and the return of a connection, once each.
type Outage struct {
	Context context.Context
	Name    string
	down    atomic.Bool
}

// Down reports a failure, whose cause may be nil.
func (o *Outage) Down(cause error) {
	if o.Context.Err() != nil || o.down.Swap(true) {
		return
	}
	reason := ""
	if cause != nil {
		reason = " (" + cause.Error() + ")"
	}
	log.Warnf(o.Context, "tiebeam: %s: the connection is lost%s; trying again", o.Name, reason)
}

// Up reports a success.
func (o *Outage) Up() {
	if o.down.Swap(false) {
		log.Warnf(o.Context, "tiebeam: %s: connected again", o.Name)
	}
}

// Pause waits for RetryDelay, and reports whether ctx is still alive.
func Pause(ctx context.Context) bool {
	select {
	case <-time.After(RetryDelay):
		return true
	case <-ctx.Done():
		return false
	}
}
