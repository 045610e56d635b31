// Package kafka lets Beam pipelines read and write Apache Kafka without a JVM.
// Importing it also makes the readers and writers of package transforms take
//
//	kafka://[user:password@]host[:port][,host…]/topic[?options]
//
// A reader takes every partition, and only committed messages. It joins no consumer
// group. A writer sends to one partition, so that the order holds, and is
// idempotent. docs/brokers.md lists the options.
package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/transforms"
)

const scheme = "kafka"

func init() {
	broker.Register(scheme, broker.Driver{
		Port: "9092", ReadOptions: []string{"from", "until", "idle", "sasl"}, WriteOptions: []string{"partition", "sasl"},
		Open: open, Create: create, Continue: openLedger, Join: join,
	})
}

// Read is [transforms.Read] for one topic. It panics if url is not a valid kafka:// URL.
func Read[T any, F transforms.Format[T]](s beam.Scope, format F, options transforms.ReadOptions, url string) (records, rejects beam.PCollection) {
	return transforms.Read[T](s.Scope("kafka.Read"), format, options, broker.Require(scheme, url, broker.Reading))
}

// Write sends each string of col as a message. It panics if url is not a valid kafka:// URL.
func Write(s beam.Scope, url string, col beam.PCollection) {
	transforms.WriteLines(s.Scope("kafka.Write"), broker.Require(scheme, url, broker.Writing), col)
}

func newClient(a *broker.Address, outage *broker.Outage, more ...kgo.Opt) (*kgo.Client, error) {
	options := []kgo.Opt{
		kgo.SeedBrokers(a.Servers...), kgo.ClientID("tiebeam"), kgo.WithHooks(connections{outage}),
		kgo.RetryBackoffFn(func(int) time.Duration { return broker.RetryDelay }), kgo.MetadataMinAge(broker.RetryDelay),
	}
	if a.TLS != nil {
		options = append(options, kgo.DialTLSConfig(a.TLS))
	}
	mechanism, err := a.Choice("sasl", "plain", "scram-sha-256", "scram-sha-512")
	switch secret := (scram.Auth{User: a.User, Pass: a.Password}); {
	case err != nil:
		return nil, err
	case a.User == "":
	case mechanism == "plain":
		options = append(options, kgo.SASL(plain.Auth{User: a.User, Pass: a.Password}.AsMechanism()))
	case mechanism == "scram-sha-256":
		options = append(options, kgo.SASL(secret.AsSha256Mechanism()))
	default:
		options = append(options, kgo.SASL(secret.AsSha512Mechanism()))
	}
	return kgo.NewClient(append(options, more...)...)
}

// connections tells of outages, which the client waits out in silence.
type connections struct{ outage *broker.Outage }

func (c connections) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	switch {
	case c.outage == nil || errors.Is(err, context.Canceled):
	case err != nil:
		c.outage.Down(err)
	default:
		c.outage.Up()
	}
}

// connect makes the first contact, and returns the topic's number of partitions.
func connect(ctx context.Context, a *broker.Address, use broker.Use) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, broker.ConnectTimeout)
	defer cancel()
	client, err := newClient(a, nil)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	if err := client.Ping(ctx); err != nil {
		return 0, fmt.Errorf("cannot connect: %w", err)
	}
	for {
		// A topic that the broker makes on request takes a moment to appear.
		count, err := countPartitions(ctx, client, a.Topic, use == broker.Writing)
		if use == broker.Reading || !kerr.IsRetriable(err) || !broker.Pause(ctx) {
			return count, err
		}
	}
}

func countPartitions(ctx context.Context, client *kgo.Client, topic string, mayCreate bool) (int, error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics, request.AllowAutoTopicCreation = []kmsg.MetadataRequestTopic{{Topic: &topic}}, mayCreate
	response, err := request.RequestWith(ctx, client)
	if err != nil {
		return 0, err
	}
	if len(response.Topics) != 1 {
		return 0, fmt.Errorf("the broker described %d topics when asked for one", len(response.Topics))
	}
	if err = kerr.ErrorForCode(response.Topics[0].ErrorCode); errors.Is(err, kerr.UnknownTopicOrPartition) {
		err = fmt.Errorf("there is no such topic (%w)", err)
	}
	return len(response.Topics[0].Partitions), err
}
