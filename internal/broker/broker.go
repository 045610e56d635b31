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
	// Continue and Join are nil if the broker keeps no log.
	Continue func(ctx context.Context, a *Address, replicated bool) (Ledger, error)
	Join     func(ctx context.Context, a *Address) (Board, error)
}

var drivers = map[string]Driver{}

// Register adds the driver of a URL scheme. Call it from an init function.
func Register(scheme string, d Driver) { drivers[scheme] = d }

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
