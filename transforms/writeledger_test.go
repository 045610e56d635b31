package transforms

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/disk/faulty"
	"github.com/tiebeam/tiebeam/internal/journal"
	"github.com/tiebeam/tiebeam/internal/native"
	"github.com/tiebeam/tiebeam/internal/testkit"
)

// forgetfulLedger takes anything, as Kafka does once it has forgotten a producer.
type forgetfulLedger struct {
	messages  []string
	removed   bool
	refusing  bool
	awayUntil time.Time
	proposals int64
	producers map[int64]bool
}

func newLedger() *forgetfulLedger {
	l := &forgetfulLedger{producers: map[int64]bool{}}
	broker.Register("ledger", broker.Driver{Port: "1", WriteOptions: []string{"partition"}, Continue: func(context.Context, *broker.Address, bool) (broker.Ledger, error) { return l, nil }})
	return l
}

func (l *forgetfulLedger) Close() {}

func (l *forgetfulLedger) Propose(context.Context) (broker.Origin, error) {
	l.proposals++
	return broker.Origin{Producer: l.proposals}, nil
}

func (l *forgetfulLedger) Last(_ context.Context, _ broker.Series, known broker.Mark) (broker.Tail, error) {
	count := uint64(len(l.messages))
	if count == 0 || l.removed {
		return broker.Tail{Mark: known, Obscured: l.removed}, nil
	}
	return broker.Tail{Mark: broker.Mark{Count: count, Place: count}, Found: true, Message: []byte(l.messages[count-1])}, nil
}

func (l *forgetfulLedger) Append(_ context.Context, series broker.Series, after broker.Mark, messages [][]byte) (broker.Mark, error) {
	if l.refusing {
		return after, broker.ErrRefused
	} else if time.Now().Before(l.awayUntil) {
		return after, broker.ErrAway
	}
	l.messages, l.producers[series.Origin.Producer] = append(l.messages, string(messages[0])), true
	return broker.Mark{Count: after.Count + 1, Place: uint64(len(l.messages))}, nil
}

func (l *forgetfulLedger) expect(t *testing.T, want string) {
	t.Helper()
	if got := strings.Join(l.messages, " "); got != want || len(l.producers) != 1 {
		t.Errorf("got %q from the producers %v", got, l.producers)
	}
}

func recoveryOn(t *testing.T, d *faulty.Disk, saved string) *native.Recovery {
	log, err := journal.Open(journal.Config{FS: d.Boot(), Dir: ".", Warn: func(string) {}})
	succeed(t, err)
	r := &native.Recovery{Job: "job", Step: "step", Resumed: true, Log: log}
	if saved != "" {
		r.Saved = []byte(saved)
	}
	return r
}

func sendLines(t *testing.T, r *native.Recovery, lines ...string) lineWriter {
	t.Helper()
	out, err := resumeSink(t.Context(), "ledger://host/topic", r)
	succeed(t, err)
	succeed(t, writeBundle(out, lines...))
	return out
}

// replicate gives a log a board on which it is alone.
func replicate(t *testing.T, r *native.Recovery) *native.Recovery {
	posts := make(chan []byte, 1)
	r.Log.Share(t.Context(), journal.Sharing{Used: journal.Cursors{}, Board: broker.Board{
		Post: func(_ context.Context, messages [][]byte) error { posts <- messages[0]; return nil },
		Follow: func(ctx context.Context, _ uint64, take func(uint64, []byte) error) error {
			select {
			case message := <-posts:
				return take(0, message)
			case <-ctx.Done():
				return nil
			}
		},
	}})
	return r
}

// savedAfterA is stored data: later releases must resume from it.
const savedAfterA = `{"version":1,"topic":{"origin":{"place":0,"producer":1},"sent":1,"stored":{"count":1,"place":1}}}`

func TestATopicKeepsItsOriginAcrossCrashes(t *testing.T) {
	l, d := newLedger(), faulty.New(1)
	sendLines(t, recoveryOn(t, d, ""), "a\n")
	d.LosePower()
	sendLines(t, recoveryOn(t, d, ""), "a\n", "b\n")
	sendLines(t, recoveryOn(t, faulty.New(1), savedAfterA), "b\n", "c\n")
	l.expect(t, "a b c")

	r := recoveryOn(t, d, savedAfterA)
	sendLines(t, r, "b\n")
	_, err := r.Save(true)
	testkit.ExpectError(t, err, "ledger://host/topic: the job ends after 2 results, but the topic has 3")
}

func TestNotesStandInForRemovedMessages(t *testing.T) {
	l, d := newLedger(), faulty.New(1)
	sendLines(t, recoveryOn(t, d, ""), "a\n", "b\n")
	l.removed = true
	sendLines(t, recoveryOn(t, d, savedAfterA), "b\n", "c\n")
	l.expect(t, "a b c")
}

func TestAPausedReplicaLooksBeforeItWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLedger()
		paused := sendLines(t, replicate(t, recoveryOn(t, faulty.New(1), "")), "a\n")
		sendLines(t, recoveryOn(t, faulty.New(1), savedAfterA), "b\n")
		time.Sleep(48 * time.Hour)
		succeed(t, writeBundle(paused, "b\n", "c\n"))
		l.expect(t, "a b c")
	})
}

func TestAnOutageIsWaitedOutButNotARefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLedger()
		out := sendLines(t, recoveryOn(t, faulty.New(1), ""))
		l.awayUntil = time.Now().Add(time.Hour)
		succeed(t, writeBundle(out, "a\n"))
		l.refusing = true
		testkit.ExpectError(t, writeBundle(out, "b\n"), "does not take the next result")
	})
}

func TestReplicasRefuseABrokerWithoutALog(t *testing.T) {
	broker.Register("nolog", broker.Driver{Port: "1"})
	_, err := resumeSink(t.Context(), "nolog://host/topic", replicate(t, recoveryOn(t, faulty.New(1), "")))
	testkit.ExpectError(t, err, "nolog://host/topic: replicas cannot share this output")
}

func TestASinksIdentityIsWhatDecidesItsOutput(t *testing.T) {
	newLedger()
	identity := func(path string) string {
		settings, _ := (&writeFn{Path: path}).Identity(t.Context())
		return settings
	}
	plain := identity("ledger://host/topic")
	if identity("ledger://user:secret@other:2/topic?tls=true&partition=0") != plain || identity("mine.jsonl") != identity("yours.jsonl") {
		t.Error("what may differ between replicas counts")
	}
	if identity("ledger://host/other") == plain || identity("ledger://host/topic?partition=1") == plain {
		t.Error("the topic or partition does not count")
	}
}
