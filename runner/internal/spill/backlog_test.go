package spill

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestQueuesKeepTheirOrderAndReuseTheDisk(t *testing.T) {
	const limit = 1 << 20
	backlog := NewBacklog(t.TempDir(), limit)
	defer backlog.Close()
	queues, want := []*Queue[string]{NewQueue[string](backlog), NewQueue[string](backlog)}, make([][]string, 2)
	random := rand.New(rand.NewPCG(1, 1))
	for i := range 5000 {
		at := random.IntN(len(queues))
		if q := queues[at]; !backlog.Full() && random.IntN(3) > 0 {
			v := strings.Repeat(string(rune('a'+i%26)), random.IntN(1<<random.IntN(18)))
			encoded, err := q.Encode(nil, v)
			if err != nil || q.Put(encoded) != nil {
				t.Fatal("cannot put", err)
			}
			want[at] = append(want[at], v)
		} else if len(want[at]) > 0 {
			if got, err := q.Take(); err != nil || got != want[at][0] {
				t.Fatalf("step %d: got %d bytes and %v, want %d bytes", i, len(got), err, len(want[at][0]))
			}
			want[at] = want[at][1:]
		}
	}
	if backlog.size < limit/2 || backlog.size > limit+2*blockSize {
		t.Errorf("the file has %d bytes", backlog.size)
	}
}

func TestWhatStaysInMemoryLeavesWithItsValue(t *testing.T) {
	q := NewQueue[func() int](NewBacklog(t.TempDir(), 1<<20))
	for i := range 3 {
		if encoded, err := q.Encode(nil, func() int { return i }); err != nil || q.Put(encoded) != nil {
			t.Fatal("cannot put", err)
		}
	}
	for i := range 3 {
		if f, err := q.Take(); err != nil || f() != i || len(q.pins) != 2-i {
			t.Errorf("value %d: %d are still held, with error %v", i, len(q.pins), err)
		}
	}
}
