package placing

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tiebeam/tiebeam/runner/internal/engine"
)

func TestResizeMovesOnlyWhatItMust(t *testing.T) {
	random, from := rand.New(rand.NewPCG(1, 1)), Even(1)
	for range 500 {
		before, tasks := len(from.Active), 1+random.IntN(1+random.IntN(engine.Shards))
		to, counts := Resize(from, tasks, true), make([]int, tasks)
		for shard, owner := range to.Owners {
			if counts[owner]++; owner != from.Owners[shard] && owner < before && from.Owners[shard] < tasks {
				t.Fatalf("%d to %d tasks: shard %d moves between two that stay", before, tasks, shard)
			}
		}
		if slices.Max(counts)-slices.Min(counts) > 1 {
			t.Fatalf("%d to %d tasks: they have %v shards", before, tasks, counts)
		}
		from = to
	}
}

func zipfLoad(seed uint64, exponent float64) Load {
	zipf, census := rand.NewZipf(rand.New(rand.NewPCG(seed, 2)), exponent, 1, 9999), new(Census)
	for range 50_000 {
		census.Count(fmt.Append(nil, seed, zipf.Uint64()))
	}
	return census.Load()
}

func TestRemediesReachTheirBounds(t *testing.T) {
	const tasks = 8
	for seed := range uint64(10) {
		load, hashed := zipfLoad(seed, 1.4), Resize(Even(1), tasks, true)
		if hot := load.HotKeys(tasks); len(hot) == 0 || hot[0] != fmt.Sprint(seed, 0) {
			t.Fatalf("seed %d: the hot keys are %q", seed, hot)
		}
		hottestShard := float64(slices.Max(load.Shards[:])) * tasks / float64(load.Total())
		before, moved, both := load.Imbalance(hashed), load.Imbalance(load.MoveShards(hashed)), load.Imbalance(load.MoveShards(load.ShareHotKeys(hashed)))
		if moved > before || moved > 1.01*hottestShard || both > 0.7*moved {
			t.Errorf("seed %d: imbalance %.2f, %.2f after moves, %.2f with helpers; the hottest shard alone makes %.2f", seed, before, moved, both, hottestShard)
		}
	}
}

func TestCensusForgets(t *testing.T) {
	census := new(Census)
	for _, key := range []string{"morning", "evening"} {
		for range 3 * halveAt {
			census.Count([]byte(key))
		}
	}
	if load := census.Load(); !slices.Equal(load.HotKeys(4), []string{"evening"}) {
		t.Errorf("the counts are %v", load.Keys)
	}
}
