// Package replay plays recorded input back at the speed of its timestamps.
package replay

import (
	"context"
	"sync"
	"time"
)

// Clock ties event time to the wall clock. The readers of one job can share it.
type Clock struct {
	// Speed is the seconds of event time that pass in one second.
	Speed float64

	mu     sync.Mutex
	began  time.Time
	origin int64 // the event time then, in milliseconds
}

// Due returns when a record of event time t should enter the job. The first call
// starts the clock at t.
func (c *Clock) Due(t int64) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.began.IsZero() {
		c.began, c.origin = time.Now(), t
	}
	const century = float64(100 * 365 * 24 * time.Hour)
	return c.began.Add(time.Duration(min(float64(t-c.origin)*float64(time.Millisecond)/c.Speed, century)))
}

// Await returns when t is due, or ctx ends.
func (c *Clock) Await(ctx context.Context, t int64) {
	if wait := time.Until(c.Due(t)); wait > 0 {
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
}

type clockKey struct{}

// With returns a context in which paced readers follow c.
func With(ctx context.Context, c *Clock) context.Context {
	return context.WithValue(ctx, clockKey{}, c)
}

// In returns the clock of ctx, or else a new one of this speed.
func In(ctx context.Context, speed float64) *Clock {
	if c, ok := ctx.Value(clockKey{}).(*Clock); ok {
		return c
	}
	return &Clock{Speed: speed}
}
