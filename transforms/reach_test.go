package transforms_test

import (
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/transforms"
)

func TestDrainAfterACrashKeepsWhatMayBeOut(t *testing.T) {
	path := testkit.File(t, "ones", strings.Repeat("1\n", 60_000))
	for name, c := range map[string]struct {
		reader       caller
		crashAt, all int
	}{
		"file":            {secondsReader(path, transforms.ReadOptions{}), 1000, 60_000},
		"topic":           {topicReader("idle=0"), 80, 180},
		"idle partitions": {topicReader("idle=1s"), 80, 180},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, dir := randomTimetable(3).in(t.Context()), t.TempDir()
				first := (&process{dir: dir, after: map[int]func(*process){c.crashAt: crash}}).run(ctx, t, c.reader)
				first.out = first.out[:c.crashAt]
				second := (&process{dir: dir, after: map[int]func(*process){1: drain}}).run(ctx, t, c.reader)
				if n := len(second.out); second.err != nil || n < c.crashAt || n == c.all || !slices.Equal(second.out[:c.crashAt], first.out) {
					t.Errorf("the drain left %d elements: %v", n, second.err)
				}
			})
		})
	}
}
