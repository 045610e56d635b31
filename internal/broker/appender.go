package broker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"
)

const (
	// A broker forgets a series that has long been silent, and then takes anything. So
	// a replica that has been paused looks before it writes.
	trustFor = 5 * time.Second
	// A refusal may come before the message that caused it can be read.
	refusalPatience = time.Minute
)

// Progress is how far a series has got. It is stored data.
type Progress struct {
	Origin Origin `json:"origin"`
	// Sent counts the messages that the job has brought so far. The topic may be ahead.
	Sent   uint64 `json:"sent"`
	Stored Mark   `json:"stored"`
}

// Appender sends those messages of a series that the topic does not have yet.
type Appender struct {
	Progress
	Ledger Ledger
	// Name is the topic's, for messages.
	Name, Job, Step string
	Replicated      bool
	// Noted is a count that an earlier process has reached, for when the topic cannot tell.
	Noted uint64

	series  Series
	tail    Tail
	settled time.Time // when the series last was where this process expected, or zero
	wary    bool      // another process may have sent messages that have been removed unseen
}

// Start finds out what other processes have written. Resumed says that there may have been some.
func (a *Appender) Start(ctx context.Context, resumed bool) error {
	a.series, a.wary = NewSeries(a.Job, a.Step, a.Origin), resumed || a.Replicated
	for retry := new(backoff); ; {
		if err := a.look(ctx); err == nil {
			a.wary = a.wary && a.Replicated
			return nil
		} else if err = retry.after(ctx, err); err != nil {
			return err
		}
	}
}

func (a *Appender) look(ctx context.Context) error {
	began := time.Now()
	tail, err := a.Ledger.Last(ctx, a.series, a.Stored)
	if err != nil {
		return a.explain(err)
	}
	if tail.Obscured && !tail.Found && a.wary {
		a.wary = false
		log.Warnf(ctx, "tiebeam: %s: the broker has removed the latest messages, so results after number %d may be repeated", a.Name, max(tail.Count, a.Noted))
	}
	if tail.Obscured && a.Noted > tail.Count {
		tail = Tail{Mark: Mark{a.Noted, tail.Place}}
	}
	// Whoever was ahead probably still is, and looking costs less than being refused.
	if a.settled = began; tail.Count > a.Stored.Count {
		a.settled = time.Time{}
	}
	a.Stored, a.tail = tail.Mark, tail
	return nil
}

func (a *Appender) explain(err error) error {
	if errors.Is(err, ErrLost) {
		return fmt.Errorf("the topic lacks some of the %d results that the job has sent, since %w; to send them again, start a new job", a.Stored.Count, err)
	}
	return err
}

// Send returns once the topic has the series' next messages. It waits out a lost connection.
func (a *Appender) Send(ctx context.Context, messages [][]byte) error {
	first := a.Sent
	for retry := new(backoff); ; {
		stored := min(a.Stored.Count, first+uint64(len(messages)))
		if t := a.tail; t.Found && a.Sent < t.Count && t.Count <= stored && !bytes.Equal(t.Message, messages[t.Count-first-1]) {
			return fmt.Errorf("result %d is not the one that the topic has under that number, in message %d: the input has changed, or the pipeline is not deterministic", t.Count, t.Place)
		}
		if stored > a.Sent {
			a.Sent, *retry = stored, backoff{}
		}
		rest := messages[a.Sent-first:]
		if len(rest) == 0 {
			return nil
		}
		if err := a.advance(ctx, rest); err != nil {
			if err = retry.after(ctx, err); err != nil {
				return err
			}
		}
	}
}

func (a *Appender) advance(ctx context.Context, messages [][]byte) (err error) {
	now := time.Now()
	// The monotonic clock stands still while a machine is suspended, and the other can be set back.
	if a.settled.IsZero() || a.Replicated && max(now.Sub(a.settled), now.Round(0).Sub(a.settled)) > trustFor {
		if err := a.look(ctx); err != nil || a.settled.IsZero() {
			return err
		}
	}
	if a.Stored, err = a.Ledger.Append(ctx, a.series, a.Stored, messages); err != nil {
		now = time.Time{}
	}
	a.settled = now
	return a.explain(err)
}

// backoff starts without a pause, since most refusals only say that a replica was first.
type backoff struct{ delay, refused time.Duration }

// after waits and returns nil if err is worth another attempt.
func (b *backoff) after(ctx context.Context, err error) error {
	if errors.Is(err, ErrRefused) {
		b.refused += b.delay
	}
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case b.refused > refusalPatience || !errors.Is(err, ErrRefused) && !errors.Is(err, ErrAway):
		return err
	}
	select {
	case <-time.After(b.delay):
		b.delay = min(2*b.delay+time.Millisecond, RetryDelay)
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
