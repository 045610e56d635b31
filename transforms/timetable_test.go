package transforms_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/journal"
)

// timetable is a topic that keeps its messages. Each appears at its time, and reaches
// each reader after a delay of its own.
type timetable [][]timedMessage

type timedMessage struct {
	at   time.Time
	text string // empty once the broker has lost it
}

type timetableKey struct{}

func (tt timetable) in(ctx context.Context) context.Context {
	return context.WithValue(ctx, timetableKey{}, tt)
}

// newTimetable takes partitions as a script:// topic does.
func newTimetable(scripts string) (tt timetable) {
	for script := range strings.SplitSeq(scripts, ";") {
		var messages []timedMessage
		at := time.Now()
		for word := range strings.SplitSeq(script, ",") {
			if pause, err := time.ParseDuration(word); err == nil {
				at = at.Add(pause)
			} else {
				messages = append(messages, timedMessage{at, word})
			}
		}
		tt = append(tt, messages)
	}
	return tt
}

// randomTimetable has three partitions of 30 messages, with pauses that make them idle.
func randomTimetable(seed uint64) timetable {
	random, scripts := rand.New(rand.NewPCG(seed, 0)), make([]string, 3)
	for i := range scripts {
		var words []string
		for n := range 30 {
			if random.IntN(5) == 0 {
				words = append(words, fmt.Sprint(random.IntN(12_000), "ms"))
			}
			words = append(words, fmt.Sprint(1+n+random.IntN(3), "\n", n+3))
		}
		scripts[i] = strings.Join(words, ",")
	}
	return newTimetable(strings.Join(scripts, ";"))
}

func init() {
	broker.Register("timetable", broker.Driver{Port: "1", ReadOptions: []string{"idle", "from", "until"}, Open: func(ctx context.Context, a *broker.Address) (broker.Source, error) {
		tt, reachable := ctx.Value(timetableKey{}).(timetable)
		if !reachable {
			return broker.Source{}, errors.New("there is no broker")
		}
		source := broker.Source{Close: func() {}}
		for i, messages := range tt {
			source.Partitions = append(source.Partitions, timedPartition(a, fmt.Sprint("[", i, "]"), messages))
		}
		return source, nil
	}})
}

func timedPartition(a *broker.Address, suffix string, messages []timedMessage) broker.Partition {
	there := func() (n int64) {
		for n < int64(len(messages)) && !messages[n].at.After(time.Now()) {
			n++
		}
		return n
	}
	var delivered atomic.Int64
	end := there()
	if a.FromNow {
		delivered.Store(end)
	}
	return broker.Partition{
		Suffix: suffix, Span: broker.Span{After: delivered.Load(), Last: end},
		Seek:     func(_ context.Context, to broker.Span) error { delivered.Store(to.After); end = to.Last; return nil },
		CaughtUp: func(context.Context) bool { return delivered.Load() >= there() },
		Read: func(ctx context.Context, deliver func(broker.Message)) error {
			for n := delivered.Load(); !a.UntilEnd || n < end; n = delivered.Add(1) {
				var due <-chan time.Time
				if n < int64(len(messages)) {
					due = time.After(max(time.Until(messages[n].at), 0) + rand.N(50*time.Millisecond))
				}
				select {
				case <-due:
				case <-ctx.Done():
					return nil
				}
				if messages[n].text != "" {
					deliver(broker.Message{Number: n + 1, Data: []byte(messages[n].text)})
				}
			}
			return nil
		},
	}
}

// board is the topic of some replicas.
type board struct {
	mu       sync.Mutex
	messages [][]byte
	readers  []chan struct{}
}

func (b *board) join(t *testing.T) func(*journal.Log) {
	return func(log *journal.Log) {
		log.Share(t.Context(), journal.Sharing{Name: "board", Board: broker.Board{Post: b.post, Follow: b.follow, Close: func() {}}})
	}
}

func (b *board) post(_ context.Context, messages [][]byte) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, news := range b.readers {
		close(news)
	}
	b.messages, b.readers = append(b.messages, messages...), nil
	return nil
}

func (b *board) follow(ctx context.Context, offset uint64, take func(uint64, []byte) error) error {
	for ctx.Err() == nil {
		news := make(chan struct{})
		b.mu.Lock()
		messages := b.messages
		b.readers = append(b.readers, news)
		b.mu.Unlock()
		for ; offset < uint64(len(messages)); offset++ {
			if err := take(offset, messages[offset]); err != nil {
				return err
			}
		}
		select {
		case <-news:
		case <-ctx.Done():
		}
	}
	return nil
}
