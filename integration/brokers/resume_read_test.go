package brokers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/testkit"
)

// withPartition gives use the only partition of a topic, on a connection of its own.
func withPartition(t *testing.T, url string, use func(context.Context, broker.Partition) error) error {
	ctx, address := patience(t), must(broker.Parse(url, broker.Reading))(t)
	source := must(address.Open(ctx, address))(t)
	defer source.Close()
	return use(ctx, source.Partitions[0])
}

// testSeek is for brokers that keep their messages.
func testSeek(t *testing.T, s *server) {
	from, to := s.topic(t, "seek", 1)
	sender(t, to[0])("a", "b", "c", "d", "e")
	read := func(span broker.Span) (got testkit.Lines, err error) {
		err = withPartition(t, with(from, "until=end"), func(ctx context.Context, p broker.Partition) error {
			if err := p.Seek(ctx, span); err != nil {
				return err
			}
			return p.Read(ctx, func(m broker.Message) { got = append(got, fmt.Sprint(m.Number, string(m.Data))) })
		})
		return got, err
	}
	got := must(read(broker.Span{After: 1, Last: 4}))(t)
	got.Expect(t, "2b", "3c", "4d")

	dropMessages(t, s, "seek", 3)
	got = must(read(broker.Span{After: 3, Last: 5}))(t)
	got.Expect(t, "4d", "5e")
	_, err := read(broker.Span{After: 2, Last: 5})
	testkit.ExpectError(t, err, "no longer has")
}

func dropMessages(t *testing.T, s *server, topic string, count int64) {
	if s.scheme == "kafka" {
		admin := must(kadm.NewOptClient(kgo.SeedBrokers(s.open)))(t)
		defer admin.Close()
		var before kadm.Offsets
		before.AddOffset(topic, 0, count, -1)
		must(0, must(admin.DeleteRecords(t.Context(), before))(t).Error())(t)
		return
	}
	conn := must(nats.Connect(s.open))(t)
	defer conn.Close()
	stream := must(must(jetstream.New(conn))(t).Stream(t.Context(), topic))(t)
	must(0, stream.Purge(t.Context(), jetstream.WithPurgeSequence(uint64(count+1))))(t)
}

// testHandover crashes between keeping MQTT's messages and acknowledging them.
func testHandover(t *testing.T, s *server) {
	from, to := s.topic(t, "handover", 1)
	send, errCrash := sender(t, to[0]), errors.New("crash")
	var past broker.Past
	var kept testkit.Lines
	handOver := func(url string, outcome error) error {
		return withPartition(t, url, func(ctx context.Context, p broker.Partition) error {
			return p.Handover(ctx, broker.Past{Number: past.Number, Receipts: slices.Clone(past.Receipts)}, func(messages []broker.Message) error {
				for _, m := range messages {
					past.Add(m)
					kept = append(kept, fmt.Sprint(m.Number, string(m.Data)))
				}
				return outcome
			})
		})
	}
	send("a", "a", "b")
	if err := handOver(from, errCrash); !errors.Is(err, errCrash) {
		t.Fatal(err)
	}
	send("a", "c")
	must(0, handOver(with(from, "limit=5"), nil))(t)
	kept.Expect(t, "1a", "2a", "3b", "4a", "5c")
}

// testReaderRecovery has all tests of this kind that apply to a broker.
func testReaderRecovery(t *testing.T, s *server) {
	run := func(name string, test func(*testing.T, *server)) { t.Run(name, func(t *testing.T) { test(t, s) }) }
	run("a reader resumes", testReaderResumes)
	if s.scheme == "mqtt" {
		run("a message that was kept does not count again", testHandover)
		run("the session outlasts a crash", testLastingSession)
		return
	}
	run("a partition seeks", testSeek)
	run("a replay needs no broker", testReplayWithoutBroker)
	run("a replica follows the other's idleness", testReplicaFollowsIdleness)
}
