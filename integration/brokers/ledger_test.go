package brokers

import (
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/testkit"
)

func numbered(first, last int) (messages [][]byte) {
	for n := first; n <= last; n++ {
		messages = append(messages, fmt.Append(nil, "result ", n))
	}
	return messages
}

func expectMessages(t *testing.T, got []string, want ...[][]byte) {
	t.Helper()
	var lines []string
	for _, message := range slices.Concat(want...) {
		lines = append(lines, string(message))
	}
	if difference := testkit.FirstDifference(got, lines); difference != "" {
		t.Error("differs at", difference)
	}
}

// contents returns all that a topic of one partition holds now.
func contents(t *testing.T, url string) (messages []string) {
	ctx, address := patience(t), must(broker.Parse(with(url, "until=end"), broker.Reading))(t)
	source := must(address.Open(ctx, address))(t)
	defer source.Close()
	must(0, source.Partitions[0].Read(ctx, func(m broker.Message) { messages = append(messages, string(m.Data)) }))(t)
	return messages
}

// series is the output of a job whose processes the test plays.
type series struct {
	url   string
	start broker.Progress
}

func newSeries(t *testing.T, url string) series {
	s := series{url: url}
	origin := must(s.connect(t, s.start).Ledger.Propose(patience(t)))(t)
	s.start = broker.Progress{Origin: origin, Stored: broker.Mark{Place: origin.Place}}
	return s
}

func (s series) connect(t *testing.T, from broker.Progress) *broker.Appender {
	address := must(broker.Parse(s.url, broker.Writing))(t)
	ledger := must(address.Continue(t.Context(), address, false))(t)
	t.Cleanup(ledger.Close)
	return &broker.Appender{Progress: from, Job: "job", Step: "step", Ledger: ledger}
}

func (s series) resume(t *testing.T, from broker.Progress, messages [][]byte) *broker.Appender {
	a := s.connect(t, from)
	must(0, a.Start(patience(t), true))(t)
	must(0, a.Send(patience(t), messages))(t)
	return a
}

// race has three processes write the same messages, each in batches of another size.
func (s series) race(t *testing.T, messages [][]byte) {
	var racers sync.WaitGroup
	for _, size := range []int{17, 100, 101} {
		a, ctx := s.resume(t, s.start, nil), patience(t)
		racers.Go(func() {
			for batch := range slices.Chunk(messages, size) {
				if err := a.Send(ctx, batch); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	racers.Wait()
}

func (s suite) testLedger(t *testing.T) {
	t.Run("racing writers send each result once", func(t *testing.T) {
		read, write := s.topic(t, "raced", 1)
		newSeries(t, write[0]).race(t, numbered(1, 3000))
		expectMessages(t, contents(t, read), numbered(1, 3000))
	})
	t.Run("a late write is refused, and other messages are passed over", func(t *testing.T) {
		read, write := s.topic(t, "late", 1)
		stranger, strange := sender(t, write[0]), [][]byte{[]byte("strange")}
		stranger("strange")
		job := newSeries(t, write[0])
		dead := job.resume(t, job.start, numbered(1, 3))
		job.resume(t, job.start, numbered(1, 5))
		stranger(slices.Repeat([]string{"strange"}, 30)...)
		if _, err := dead.Ledger.Append(t.Context(), broker.NewSeries(dead.Job, dead.Step, dead.Origin), dead.Stored, numbered(4, 9)); !errors.Is(err, broker.ErrRefused) {
			t.Error("the late write gave", err)
		}
		job.resume(t, dead.Progress, numbered(4, 7))
		expectMessages(t, contents(t, read), strange, numbered(1, 5), slices.Repeat(strange, 30), numbered(6, 7))
	})
	t.Run("a job that starts over under its old name sends all again", func(t *testing.T) {
		read, write := s.topic(t, "over", 1)
		for range 2 {
			job := newSeries(t, write[0])
			job.resume(t, job.start, numbered(1, 3))
		}
		expectMessages(t, contents(t, read), numbered(1, 3), numbered(1, 3))
	})
	t.Run("other results and lost ones are errors", func(t *testing.T) {
		_, write := s.topic(t, "changed", 1)
		job := newSeries(t, write[0])
		saved := job.resume(t, job.start, numbered(1, 3)).Progress
		testkit.ExpectError(t, job.resume(t, job.start, nil).Send(t.Context(), numbered(2, 6)), "result 3 is not the one", "not deterministic")

		_, write = s.topic(t, "anew", 1)
		job.url = write[0]
		testkit.ExpectError(t, job.connect(t, saved).Start(patience(t), true), "lacks some of the 3 results")
		sender(t, job.url)("a", "b", "c", "d")
		testkit.ExpectError(t, job.connect(t, saved).Start(patience(t), true), "lacks some of the 3 results")
	})
	t.Run("retention is no error", func(t *testing.T) {
		read, write := s.topic(t, "expired", 1)
		job := newSeries(t, write[0])
		first := job.resume(t, job.start, numbered(1, 3))
		saved := first.Progress
		must(0, first.Send(t.Context(), numbered(4, 5)))(t)
		s.expire(t, "expired")
		job.resume(t, saved, numbered(4, 7))
		expectMessages(t, contents(t, read), numbered(6, 7))
	})
}

func (s suite) testWrapAround(t *testing.T) {
	const before = 1<<31 - 150
	read, write := s.topic(t, "wrapped", 1)
	job := newSeries(t, write[0])
	job.start.Sent, job.start.Stored.Count = before, before
	job.race(t, numbered(1, 400))
	expectMessages(t, contents(t, read), numbered(1, 400))
}

func (s suite) testSmallBatches(t *testing.T) {
	admin := must(kadm.NewOptClient(kgo.SeedBrokers(s.open)))(t)
	defer admin.Close()
	must(admin.CreateTopic(t.Context(), 1, 1, map[string]*string{"max.message.bytes": new("1000")}, "small"))(t)
	job := newSeries(t, s.url("small"))
	a := job.resume(t, job.start, numbered(1, 300))
	expectMessages(t, contents(t, job.url), numbered(1, 300))

	large := make([]byte, 2000)
	_, _ = rand.Read(large)
	testkit.ExpectError(t, a.Send(patience(t), [][]byte{large}), "MESSAGE_TOO_LARGE")
}

// startLedgerWriters keeps two writers and a board at work while the broker restarts.
// It returns what checks them afterwards.
func (s suite) startLedgerWriters(t *testing.T) (check func()) {
	if s.expire == nil { // the broker keeps no log
		return func() {}
	}
	read, write := s.topic(t, "restarted", 1)
	_, decisions := s.topic(t, "restarted-decisions", 1)
	job, board, ctx := newSeries(t, write[0]), joinBoard(t, decisions[0]), patience(t)
	restarted, sent := make(chan struct{}), [2]int{}
	var workers sync.WaitGroup
	for i, size := range []int{7, 10} {
		a := job.resume(t, job.start, nil)
		workers.Go(func() {
			for last := false; !last; sent[i] += size {
				select {
				case <-restarted:
					last = true
				default:
				}
				if err := a.Send(ctx, numbered(sent[i]+1, sent[i]+size)); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	must(0, board.Post(ctx, numbered(1, 1)))(t)
	var decided []string
	workers.Go(func() {
		err := board.Follow(ctx, 0, func(_ uint64, message []byte) error {
			if decided = append(decided, string(message)); len(decided) < 2 {
				return nil
			}
			return errEnough
		})
		if !errors.Is(err, errEnough) {
			t.Error("the board gave", err)
		}
	})
	return func() {
		close(restarted)
		must(0, board.Post(ctx, numbered(2, 2)))(t)
		workers.Wait()
		expectMessages(t, decided, numbered(1, 2))
		expectMessages(t, contents(t, read), numbered(1, max(sent[0], sent[1])))
	}
}
