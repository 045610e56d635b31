package brokers

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/testkit"
)

// startCluster returns the address of one of three NATS servers.
func startCluster(t *testing.T) string {
	routes, address := []string{freeAddress(t), freeAddress(t), freeAddress(t)}, ""
	for i, route := range routes {
		address = freeAddress(t)
		settings := fmt.Sprintf("listen: %s\nserver_name: s%d\ncluster { name: c, listen: %s, routes: [%s] }", address, i, route, `"nats://`+strings.Join(routes, `", "nats://`)+`"`)
		options := must(natsserver.ProcessConfigFile(testkit.File(t, "nats.conf", settings)))(t)
		options.JetStream, options.StoreDir, options.NoSigs = true, t.TempDir(), true
		one := must(natsserver.NewServer(options))(t)
		t.Cleanup(func() { one.Shutdown(); one.WaitForShutdown() })
		if one.Start(); !one.ReadyForConnections(time.Minute) {
			t.Fatal("NATS did not start")
		}
	}
	return address
}

// addStream returns the URL of a subject of a new stream. It waits for a cluster to elect its leader.
func addStream(t *testing.T, address string, config jetstream.StreamConfig) string {
	config.Subjects, config.Duplicates = []string{config.Name + ".*"}, max(config.Duplicates, 100*time.Millisecond)
	for admin, ctx := natsAdmin(t, address), patience(t); ; {
		attempt, cancel := context.WithTimeout(ctx, time.Second)
		_, err := admin.CreateStream(attempt, config)
		if cancel(); err == nil {
			return "nats://" + address + "/" + config.Name + ".results"
		} else if !broker.Pause(ctx) {
			t.Fatal(err)
		}
	}
}

// stored asks for a stream's results one by one, since a young cluster can take long to make a consumer.
func stored(t *testing.T, address, name string) (messages []string) {
	stream := must(natsAdmin(t, address).Stream(t.Context(), name))(t)
	for next := uint64(1); ; {
		m, err := stream.GetMsg(t.Context(), next, jetstream.WithGetMsgSubject(name+".results"))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return messages
		}
		must(0, err)(t)
		messages, next = append(messages, string(m.Data)), m.Sequence+1
	}
}

func (s suite) testKindsOfStream(t *testing.T) {
	cluster := startCluster(t)
	for address, configs := range map[string][]jetstream.StreamConfig{
		s.open:  {{Name: "busy"}, {Name: "atomic", AllowAtomicPublish: true}},
		cluster: {{Name: "replicated", Replicas: 3}, {Name: "replicated-atomic", Replicas: 3, AllowAtomicPublish: true}},
	} {
		for _, config := range configs {
			t.Run(config.Name, func(t *testing.T) {
				url := addStream(t, address, config)
				ctx, stop := context.WithCancel(t.Context())
				neighbour, stopped := sender(t, url+"-of-another"), make(chan struct{})
				defer func() { stop(); <-stopped }()
				go func() {
					defer close(stopped)
					for ctx.Err() == nil {
						neighbour("noise")
					}
				}()
				newSeries(t, url).race(t, numbered(1, 500))
				stop()
				expectMessages(t, stored(t, address, config.Name), numbered(1, 500))
			})
		}
	}
	t.Run("work queue", func(t *testing.T) {
		url := addStream(t, s.open, jetstream.StreamConfig{Name: "queue", Retention: jetstream.WorkQueuePolicy, Duplicates: time.Minute})
		consumer := must(natsAdmin(t, s.open).CreateConsumer(t.Context(), "queue", jetstream.ConsumerConfig{Durable: "worker"}))(t)
		work := func(count int) (got []string) {
			for m := range must(consumer.Fetch(count))(t).Messages() {
				got = append(got, string(m.Data()))
				must(0, m.DoubleAck(t.Context()))(t)
			}
			return got
		}
		job := newSeries(t, url)
		job.resume(t, job.start, numbered(1, 5))
		got := work(5)
		job.resume(t, job.start, numbered(1, 8))
		expectMessages(t, append(got, work(3)...), numbered(1, 8))
		expectMessages(t, stored(t, s.open, "queue"))

		address := must(broker.Parse(url, broker.Writing))(t)
		_, err := address.Continue(t.Context(), address, true)
		testkit.ExpectError(t, err, "a replica cannot see")
		_, err = address.Join(t.Context(), address)
		testkit.ExpectError(t, err, "needs the retention policy limits")
	})
}
