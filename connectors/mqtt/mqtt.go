// Package mqtt lets Beam pipelines read and write a broker that speaks MQTT 5.
// Importing it also makes the readers and writers of package transforms take
//
//	mqtt[s]://[user:password@]host[:port][,host…]/topic[?options]
//
// A reader's topic may have wildcards. MQTT keeps no log, so it guarantees less
// than the other brokers; docs/brokers.md says what, and lists the options.
package mqtt

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"
	"github.com/eclipse/paho.golang/autopaho"
	"github.com/eclipse/paho.golang/packets"
	"github.com/eclipse/paho.golang/paho"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/transforms"
)

const scheme = "mqtt"

func init() {
	broker.Register(scheme, broker.Driver{Port: "1883", ReadOptions: []string{"client-id"}, WriteOptions: []string{"client-id"}, Open: open, Create: create})
}

// Read is [transforms.Read] for one topic filter. It panics if url is not a valid mqtt:// URL.
func Read[T any, F transforms.Format[T]](s beam.Scope, format F, options transforms.ReadOptions, url string) (records, rejects beam.PCollection) {
	return transforms.Read[T](s.Scope("mqtt.Read"), format, options, broker.Require(scheme, url, broker.Reading))
}

// Write sends each string of col as a message. It panics if url is not a valid mqtt:// URL.
func Write(s beam.Scope, url string, col beam.PCollection) {
	transforms.WriteLines(s.Scope("mqtt.Write"), broker.Require(scheme, url, broker.Writing), col)
}

const inFlight = broker.MaxUnacknowledged

type connection struct {
	*autopaho.ConnectionManager
	limits *paho.ConnackProperties
	// hadSession says that the broker knew the client id at the first connection.
	hadSession bool
	// renewed gets a signal when the broker has come back without the session.
	renewed chan struct{}
}

// connect keeps a session with the broker across outages. With keep, it takes up the
// session that the client id had, and leaves it for the next job.
func connect(ctx context.Context, a *broker.Address, client paho.ClientConfig, keep bool) (*connection, error) {
	c := &connection{renewed: make(chan struct{}, 1)}
	outage, first := &broker.Outage{Context: ctx, Name: a.Name}, make(chan error, len(a.Servers)+1)
	var began atomic.Bool

	config := configure(a, client, keep)
	config.OnConnectionDown = func() bool { outage.Down(nil); return true }
	config.OnConnectError = func(err error) { offer(first, inWords(err)) }
	config.OnConnectionUp = func(_ *autopaho.ConnectionManager, ack *paho.Connack) {
		if !began.Swap(true) {
			c.limits, c.hadSession = cmp.Or(ack.Properties, new(paho.ConnackProperties)), ack.SessionPresent
			offer(first, nil)
		} else if outage.Up(); !ack.SessionPresent {
			log.Warnf(ctx, "tiebeam: %s: the broker has forgotten the session, so messages may be lost or repeated; turn on its persistence", a.Name)
			offer(c.renewed, struct{}{})
		}
	}
	var err error
	if c.ConnectionManager, err = autopaho.NewConnection(context.WithoutCancel(ctx), config); err != nil {
		return nil, err
	}
	for range a.Servers {
		select {
		case err = <-first:
		case <-ctx.Done():
			err = ctx.Err()
		}
		if err == nil {
			return c, nil
		}
	}
	c.close()
	return nil, fmt.Errorf("cannot connect: %w", err)
}

func configure(a *broker.Address, client paho.ClientConfig, keep bool) autopaho.ClientConfig {
	const keepAlive, hour, week = 30, 3600, 7 * 24 * 3600
	client.ClientID = cmp.Or(a.Options.Get("client-id"), "tiebeam"+rand.Text()[:16])
	config := autopaho.ClientConfig{
		ClientConfig: client, TlsCfg: a.TLS, ConnectUsername: a.User, ConnectPassword: []byte(a.Password),
		KeepAlive: keepAlive, ConnectTimeout: broker.ConnectTimeout, SessionExpiryInterval: week,
		// A new id has no session to clear, and Mosquitto 2.0 does not save one that began clean.
		CleanStartOnInitialConnection: !keep && a.Options.Has("client-id"),
		ReconnectBackoff:              func(attempt int) time.Duration { return broker.RetryDelay * time.Duration(min(attempt, 1)) },
		ConnectPacketBuilder: func(c *paho.Connect, _ *url.URL) (*paho.Connect, error) {
			c.Properties.ReceiveMaximum = new(uint16(inFlight))
			return c, nil
		},
	}
	if !keep {
		config.SessionExpiryInterval, config.DisconnectPacketBuilder = hour, func() *paho.Disconnect {
			return &paho.Disconnect{Properties: &paho.DisconnectProperties{SessionExpiryInterval: new(uint32(0))}}
		}
	}
	for _, server := range a.Servers {
		u := &url.URL{Scheme: "mqtt", Host: server}
		if a.TLS != nil {
			u.Scheme = "mqtts"
		}
		config.ServerUrls = append(config.ServerUrls, u)
	}
	return config
}

func inWords(err error) error {
	if refusal, ok := errors.AsType[*autopaho.ConnackError](err); ok {
		return errors.New((&packets.Connack{ReasonCode: refusal.ReasonCode}).Reason())
	}
	return err
}

func offer[T any](to chan T, v T) {
	select {
	case to <- v:
	default:
	}
}

func (c *connection) close() {
	ctx, cancel := context.WithTimeout(context.Background(), broker.ConnectTimeout)
	defer cancel()
	_ = c.Disconnect(ctx) // all that matters has been acknowledged
}
