package transforms

import (
	"context"
	"errors"
	"fmt"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/journal"
	"github.com/tiebeam/tiebeam/internal/native"
)

type topicPosition = broker.Progress

// exactTopic has each line once, whatever crashes and however many replicas write it.
type exactTopic struct {
	topicWriter
	appender broker.Appender
	recovery *native.Recovery
}

func resumeTopic(ctx context.Context, url string, r *native.Recovery) (lineWriter, error) {
	address, err := broker.Parse(url, broker.Writing)
	switch {
	case err != nil:
		return nil, err
	case address.Continue == nil && r.Log.Replicated():
		return nil, fmt.Errorf("%s: replicas cannot share this output, since the broker keeps no log and would deliver each result twice; use Kafka or NATS", address.Name)
	case address.Continue == nil:
		return resumeStream(ctx, url, r)
	}
	t := &exactTopic{recovery: r}
	if err := t.open(ctx, address); err != nil {
		return nil, fmt.Errorf("%s: %w", address.Name, err)
	}
	t.topicWriter = topicWriter{ctx: ctx, name: address.Name, sink: broker.Sink{Send: t.send, Close: t.appender.Ledger.Close}}
	r.Save = t.save
	return t, nil
}

func (t *exactTopic) open(ctx context.Context, address *broker.Address) (err error) {
	a, r := &t.appender, t.recovery
	*a = broker.Appender{Name: address.Name, Job: r.Job, Step: r.Step, Replicated: r.Log.Replicated(), Noted: r.Log.Noted(r.Step)}
	if a.Progress, err = restore(r.Saved, func(s savedSink) *topicPosition { return s.Topic }); err != nil {
		return err
	}
	if a.Ledger, err = address.Continue(ctx, address, a.Replicated); err != nil {
		return err
	}
	if r.Saved == nil {
		a.Origin, err = t.agreeOnOrigin(ctx)
		a.Stored.Place = a.Origin.Place
	}
	if err == nil {
		err = a.Start(ctx, r.Resumed)
	}
	if err != nil {
		a.Ledger.Close()
	}
	return err
}

func (t *exactTopic) originStream() string { return t.recovery.Step + "/origin" }

// agreeOnOrigin returns the origin of whichever process of the job was first.
func (t *exactTopic) agreeOnOrigin(ctx context.Context) (broker.Origin, error) {
	log := t.recovery.Log
	origin, err := t.appender.Ledger.Propose(ctx)
	if err != nil {
		return origin, err
	}
	entry, err := savedSink{Topic: &topicPosition{Origin: origin}}.encode()
	if err == nil {
		entry, err = log.Stream(t.originStream(), 0).Decide(ctx, entry)
	}
	if err != nil {
		return origin, err
	}
	agreed, err := restore(entry, func(s savedSink) *topicPosition { return s.Topic })
	return agreed.Origin, errors.Join(err, log.Sync())
}

func (t *exactTopic) send(ctx context.Context, messages [][]byte) error {
	before := t.appender.Stored.Count
	if err := t.appender.Send(ctx, messages); err != nil || t.appender.Stored.Count == before {
		return err
	}
	return t.recovery.Log.Note(t.recovery.Step, t.appender.Stored.Count)
}

func (t *exactTopic) save(final bool) (native.Kept, error) {
	if err := t.flush(); err != nil {
		return native.Kept{}, err
	}
	at := &t.appender.Progress
	if final && at.Stored.Count > at.Sent {
		return native.Kept{}, fmt.Errorf("%s: the job ends after %d results, but the topic has %d of it: the input has changed, or the pipeline is not deterministic", t.name, at.Sent, at.Stored.Count)
	}
	return savedSink{Topic: at}.keep(native.Kept{Cursors: journal.Cursors{t.originStream(): 1}})
}
