package transforms_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tiebeam/tiebeam/internal/journal"
	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/transforms"
)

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
