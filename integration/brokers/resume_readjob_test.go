package brokers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/eclipse/paho.golang/paho"

	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/pipelines/smartgrid"
	"github.com/tiebeam/tiebeam/runner"
	"github.com/tiebeam/tiebeam/transforms"
)

// listReadings runs a job whose one result has all values and bad lines of a topic, each
// in the order of their reading. Seen is told of the values on their way.
func listReadings(ctx context.Context, url string, seen func(value float64), options ...runner.Option) (string, error) {
	p, s := beam.NewPipelineWithRoot()
	readings, rejects := transforms.Read[smartgrid.Reading](s, smartgrid.Format{}, transforms.ReadOptions{KeepGoing: true}, url)
	values := beam.ParDo(s, func(r smartgrid.Reading) string { seen(r.Value); return fmt.Sprint(r.Value) }, readings)
	bad := beam.ParDo(s, func(r transforms.Reject) string { return "(" + r.Text + ")" }, rejects)
	list := testkit.Collect(s, beam.ParDo(s, func(_ int, values, bad func(*string) bool) string {
		var all []string
		for text := ""; values(&text) || bad(&text); {
			all = append(all, text)
		}
		return strings.Join(all, " ")
	}, beam.CoGroupByKey(s, beam.AddFixedKey(s, values), beam.AddFixedKey(s, bad))))
	_, err := runner.Run(ctx, p, append(options, runner.EpochSize(3))...)
	return strings.Join(*list, "\n"), err
}

func readingOf(value int) string { return fmt.Sprintf("%d,meter,%[1]d", value) }

// testReaderResumes sends more messages while the job is down.
func testReaderResumes(t *testing.T, s *server) {
	const rounds, each = 3, 20
	from, partitions := s.topic(t, "resumed", 2)
	if from = with(from, fmt.Sprint("limit=", rounds*each)); len(partitions) > 1 {
		from = with(from, "idle=1h")
	}
	var senders []func(...string)
	for _, url := range partitions {
		senders = append(senders, sender(t, url))
	}
	var want []string
	dir := t.TempDir()
	for round := 1; round <= rounds; round++ {
		for value := len(want); value < round*each; value++ {
			senders[value%len(senders)](readingOf(value))
			want = append(want, fmt.Sprint(value))
		}
		if round == rounds && len(senders) > 1 {
			senders[0](readingOf(1000)) // the merge waits for the partition that is behind
			senders[1](readingOf(1000))
		}
		ctx, crash := context.WithCancel(patience(t))
		got, err := listReadings(ctx, from, func(value float64) {
			if round < rounds && value == float64(round*each-5) {
				crash()
			}
		}, runner.Checkpoints(dir), runner.CheckpointInterval(0))
		if crash(); round < rounds && !errors.Is(err, context.Canceled) || round == rounds && (err != nil || got != strings.Join(want, " ")) {
			t.Fatalf("run %d gave %q: %v", round, got, err)
		}
	}
}

// withIdlePartition returns a topic whose second partition speaks too late, once seen is told of a value.
func withIdlePartition(t *testing.T, s *server, name string) (url string, seen func(float64), want string) {
	from, partitions := s.topic(t, name, 2)
	sender(t, partitions[0])(readingOf(5), readingOf(6))
	late, once := sender(t, partitions[1]), new(sync.Once)
	return with(from, "idle=50ms&limit=3"), func(float64) { once.Do(func() { late(readingOf(1)) }) }, "5 6 (" + readingOf(1) + ")"
}

// testReplayWithoutBroker is for brokers that have partitions.
func testReplayWithoutBroker(t *testing.T, s *server) {
	url, seen, want := withIdlePartition(t, s, "recorded")
	dir := t.TempDir()
	recorded := must(listReadings(patience(t), url, seen, runner.Record(dir)))(t)
	// No connection could be made with this, and the broker would now merge without a late message.
	replayed := must(listReadings(patience(t), with(url, "ca="+dir+"/absent.pem"), seen, runner.Replay(dir)))(t)
	if recorded != want || replayed != want {
		t.Errorf("recorded %q and replayed %q, want %q", recorded, replayed, want)
	}
}

// testReplicaFollowsIdleness starts the second replica when no partition is empty any more.
func testReplicaFollowsIdleness(t *testing.T, s *server) {
	url, seen, want := withIdlePartition(t, s, "replicated")
	board, _ := s.topic(t, "idleness", 1)
	for replica := range 2 {
		if got, err := listReadings(patience(t), url, seen, runner.Checkpoints(t.TempDir()), runner.Replica(board)); got != want || err != nil {
			t.Errorf("replica %d gave %q, want %q: %v", replica, got, want, err)
		}
	}
}

// testLastingSession is for MQTT without a client id.
func testLastingSession(t *testing.T, s *server) {
	url, send, dir := s.url("lasting?limit=3"), sender(t, s.url("lasting")), t.TempDir()
	retain(t, s, "lasting", readingOf(1))
	ctx, crash := context.WithCancel(patience(t))
	defer crash()
	if _, err := listReadings(ctx, url, func(float64) { crash() }, runner.Checkpoints(dir)); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	send(readingOf(2), readingOf(3))
	if got, err := listReadings(patience(t), url, func(float64) {}, runner.Checkpoints(dir)); got != "1 2 3" || err != nil {
		t.Errorf("got %q: %v", got, err)
	}
}

// retain leaves a message for whoever subscribes, so that a test need not know when that is.
func retain(t *testing.T, s *server, topic, message string) {
	client := paho.NewClient(paho.ClientConfig{Conn: must(new(net.Dialer).DialContext(t.Context(), "tcp", s.open))(t)})
	must(client.Connect(t.Context(), &paho.Connect{ClientID: "retainer", CleanStart: true}))(t)
	must(client.Publish(t.Context(), &paho.Publish{Topic: topic, QoS: 1, Retain: true, Payload: []byte(message)}))(t)
	must(0, client.Disconnect(new(paho.Disconnect)))(t)
}
