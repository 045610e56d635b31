package transforms_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/journal"
	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/transforms"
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

func topicReader(options string) caller {
	return secondsReader("timetable://here/topic?"+options, transforms.ReadOptions{MaxDisorder: 2 * time.Second})
}

func isLate(value string) bool { return strings.HasPrefix(value, "late") }

func TestTopicResumesAndReplays(t *testing.T) {
	for name, c := range map[string]struct {
		options string
		drains  bool
	}{
		"with idle partitions": {"idle=1s&limit=90", false}, "without": {"idle=0&limit=70", false},
		"drained with": {"idle=1s", true}, "drained without": {"idle=0", true},
		"from now": {"from=now&limit=50", false}, "until the end": {"until=end", false},
	} {
		for _, mode := range []journal.Mode{journal.Recovering, journal.Recording} {
			t.Run(fmt.Sprint(name, " in mode ", mode), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					ctx, dir, reader := randomTimetable(1).in(t.Context()), t.TempDir(), topicReader(c.options)
					time.Sleep(10 * time.Second)
					first := &process{dir: dir, mode: mode, every: 17}
					if c.drains {
						first.after = map[int]func(*process){60: drain}
					}
					if first.run(ctx, t, reader); first.err != nil || len(first.marks) < 3 || c.options == "idle=1s&limit=90" && !slices.ContainsFunc(first.values, isLate) {
						t.Fatalf("%d bookmarks in %v: %v", len(first.marks), first.values, first.err)
					}
					time.Sleep(time.Hour)
					if mode == journal.Recording {
						(&process{dir: dir, mode: journal.Replaying}).run(t.Context(), t, topicReader(c.options+"&ca=absent")).expectRest(t, first)
					}
					for _, from := range slices.Insert(first.marks, 0, mark{}) {
						(&process{dir: dir, mode: mode, from: from}).run(ctx, t, reader).expectRest(t, first)
					}
				})
			})
		}
	}
}

func TestCrashedRecordingOfATopic(t *testing.T) {
	for _, options := range []string{"idle=1s&limit=90", "idle=0&limit=70"} {
		synctest.Test(t, func(t *testing.T) {
			ctx, dir, reader := randomTimetable(2).in(t.Context()), t.TempDir(), topicReader(options)
			first := (&process{dir: dir, mode: journal.Recording, every: 25, after: map[int]func(*process){60: crash}}).run(ctx, t, reader)
			partly := (&process{dir: dir, mode: journal.Replaying}).run(t.Context(), t, reader)
			if !errors.Is(partly.err, journal.ErrEnded) || len(partly.out) < len(first.out) || !slices.Equal(partly.out[:len(first.out)], first.out) {
				t.Fatalf("replayed %v, recorded %v: %v", partly.values, first.values, partly.err)
			}
			second := (&process{dir: dir, mode: journal.Recording, from: first.marks[len(first.marks)-1]}).run(ctx, t, reader)
			whole := (&process{dir: dir, mode: journal.Replaying}).run(t.Context(), t, reader)
			if second.expectRest(t, whole); whole.err != nil || !slices.Equal(whole.out[:len(first.out)], first.out) {
				t.Errorf("replayed %v, recorded %v: %v", whole.values, first.values, whole.err)
			}
		})
	}
}

func TestReplicasAgreeOnIdlePartitions(t *testing.T) {
	for seed := range uint64(5) {
		synctest.Test(t, func(t *testing.T) {
			ctx, shared, reader := randomTimetable(seed).in(t.Context()), new(board), topicReader("idle=1s&limit=90")
			var running sync.WaitGroup
			replicas := make([]*process, 3)
			for i := range replicas {
				replicas[i] = &process{dir: t.TempDir(), share: shared.join(t)}
				running.Go(func() {
					time.Sleep(time.Duration(i/2) * 20 * time.Second)
					replicas[i].run(ctx, t, reader)
				})
			}
			if running.Wait(); replicas[0].err != nil || !slices.ContainsFunc(replicas[0].values, isLate) {
				t.Fatalf("no partition was idle in %v: %v", replicas[0].values, replicas[0].err)
			}
			replicas[1].expectRest(t, replicas[0])
			replicas[2].expectRest(t, replicas[0])
		})
	}
}

func TestBacklogOfAnIdlePartitionIsNotLateAfterACrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tt, dir := newTimetable("1,2,1m,8,9;1m,3"), t.TempDir()
		reader := secondsReader("timetable://here/topic?limit=5", transforms.ReadOptions{})
		first := (&process{dir: dir, every: 1, after: map[int]func(*process){2: crash}}).run(tt.in(t.Context()), t, reader)
		time.Sleep(time.Hour)
		tt[1] = slices.Insert(tt[1], 0, slices.Repeat([]timedMessage{{}}, 40)...) // they only slow it down
		second := (&process{dir: dir, from: first.marks[len(first.marks)-1]}).run(tt.in(t.Context()), t, reader)
		all := slices.Concat(first.values[:second.from.emitted], second.values)
		all.Expect(t, "1", "2", "3", "8", "9")
	})
}

func TestChangedTopicIsAnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tt, dir, reader := newTimetable("1,2,3;1,2,3"), t.TempDir(), topicReader("limit=5")
		(&process{dir: dir}).run(tt.in(t.Context()), t, reader)
		testkit.ExpectError(t, (&process{dir: dir}).run(append(tt, nil).in(t.Context()), t, reader).err, "topic: the topic has 3 partitions, but had 2")
		tt[1][0].text = ""
		testkit.ExpectError(t, (&process{dir: dir}).run(tt.in(t.Context()), t, reader).err, "topic[1]: the broker no longer has the messages")
	})
}
