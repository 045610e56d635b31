// Package jetstream lets Beam pipelines read and write NATS JetStream. Importing it
// also makes the readers and writers of package transforms take
//
//	nats://[user:password@|token@]host[:port][,host…]/subject[,subject…][?options]
//
// A stream must hold each subject. To a reader each is a partition, even if it has
// wildcards. docs/brokers.md lists the options.
package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/transforms"
)

const scheme = "nats"

func init() {
	broker.Register(scheme, broker.Driver{
		Port: "4222", ReadOptions: []string{"from", "until", "idle", "creds"}, WriteOptions: []string{"creds"},
		Open: open, Create: create, Continue: openLedger, Join: join,
	})
}

// Read is [transforms.Read] for some subjects. It panics if url is not a valid nats:// URL.
func Read[T any, F transforms.Format[T]](s beam.Scope, format F, options transforms.ReadOptions, url string) (records, rejects beam.PCollection) {
	return transforms.Read[T](s.Scope("jetstream.Read"), format, options, broker.Require(scheme, url, broker.Reading))
}

// Write sends each string of col as a message. It panics if url is not a valid nats:// URL.
func Write(s beam.Scope, url string, col beam.PCollection) {
	transforms.WriteLines(s.Scope("jetstream.Write"), broker.Require(scheme, url, broker.Writing), col)
}

type connection struct {
	jetstream.JetStream
	// alive ends, with the cause, when waiting cannot help any more.
	alive context.Context
}

func connect(ctx context.Context, a *broker.Address) (*connection, error) {
	outage := &broker.Outage{Context: ctx, Name: a.Name}
	alive, end := context.WithCancelCause(context.WithoutCancel(ctx))
	options := []nats.Option{
		nats.Name("tiebeam"), nats.Timeout(broker.ConnectTimeout), nats.MaxReconnects(-1), nats.ReconnectWait(broker.RetryDelay),
		nats.ReconnectBufSize(-1), // a buffered message would overtake one that was lost
		nats.ReconnectHandler(func(*nats.Conn) { outage.Up() }),
		nats.DisconnectErrHandler(func(c *nats.Conn, err error) {
			if !c.IsClosed() {
				outage.Down(err)
			}
		}),
		nats.ClosedHandler(func(c *nats.Conn) { end(cmp.Or(c.LastError(), nats.ErrConnectionClosed)) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) {
				end(err)
			}
		}),
	}
	if a.TLS != nil {
		options = append(options, nats.Secure(a.TLS))
	}
	switch {
	case a.Options.Has("creds"):
		options = append(options, nats.UserCredentials(a.Options.Get("creds")))
	case a.User != "" && a.Password != "":
		options = append(options, nats.UserInfo(a.User, a.Password))
	case a.User+a.Password != "":
		options = append(options, nats.Token(a.User+a.Password))
	}
	conn, err := nats.Connect(strings.Join(a.Servers, ","), options...)
	if err != nil {
		end(err)
		return nil, fmt.Errorf("cannot connect: %w", err)
	}
	js, err := jetstream.New(conn, jetstream.WithPublishAsyncTimeout(broker.ConnectTimeout))
	if err != nil {
		conn.Close()
	}
	return &connection{js, alive}, err
}

// ask makes a request that will be tried again. A server that stops never answers, and
// the client limits the wait only for a context without a deadline.
func ask[Q, A any](ctx context.Context, request func(context.Context, Q) (A, error), question Q) (A, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	return request(ctx, question)
}

// streamOf returns the stream that holds a subject.
func (c *connection) streamOf(ctx context.Context, subject string) (jetstream.Stream, error) {
	var names []string
	list := c.StreamNames(ctx, jetstream.WithStreamListSubject(subject))
	for name := range list.Name() {
		names = append(names, name)
	}
	switch err := list.Err(); {
	case errors.Is(err, nats.ErrNoResponders):
		return nil, errors.New("the server does not have JetStream turned on")
	case err != nil:
		return nil, cmp.Or(context.Cause(c.alive), err)
	case len(names) == 0:
		return nil, fmt.Errorf("no stream holds the subject %s; add one first", subject)
	case len(names) > 1:
		return nil, fmt.Errorf("%s is spread over the streams %s; give a subject for each", subject, strings.Join(names, ", "))
	}
	return c.Stream(ctx, names[0])
}
