// Package placing decides which task of a stage has which keys. It only computes.
package placing

import (
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"

	"github.com/tiebeam/tiebeam/runner/internal/engine"
)

// Even spreads a stage over so many tasks for good.
func Even(tasks int) *engine.Spread {
	s := &engine.Spread{Active: firstOf(tasks)}
	for shard := range s.Owners {
		s.Owners[shard] = shard % tasks
	}
	return s
}

func firstOf(tasks int) []int {
	list := make([]int, tasks)
	for i := range list {
		list[i] = i
	}
	return list
}

// Resize returns from with another number of tasks, and no hot keys.
//
// It is consistent hashing with bounded loads. Each task has points on a ring, and a shard
// prefers the task whose point comes next after it. A newcomer takes the shards that are
// closest to it from whoever has the most, and a task that goes leaves each to the closest
// of those that have the fewest. A plain ring would give some task twice its share of 64 shards.
func Resize(from *engine.Spread, tasks int, keyed bool) *engine.Spread {
	to := &engine.Spread{Active: firstOf(tasks), Owners: from.Owners}
	if !keyed {
		return to
	}
	counts := make([]int, max(tasks, len(from.Active)))
	for _, owner := range to.Owners {
		counts[owner]++
	}
	move := func(shard, task int) {
		counts[to.Owners[shard]]--
		counts[task]++
		to.Owners[shard] = task
	}
	for newcomer := len(from.Active); newcomer < tasks; newcomer++ {
		for range engine.Shards / (newcomer + 1) {
			most := slices.Max(counts[:newcomer])
			move(closest(engine.Shards, func(shard int) (uint64, bool) {
				return distances()[newcomer][shard], to.Owners[shard] != newcomer && counts[to.Owners[shard]] == most
			}), newcomer)
		}
	}
	for shard, owner := range from.Owners {
		if fewest := slices.Min(counts[:tasks]); owner >= tasks {
			move(shard, closest(tasks, func(task int) (uint64, bool) { return distances()[task][shard], counts[task] == fewest }))
		}
	}
	return to
}

func closest(n int, distance func(i int) (_ uint64, eligible bool)) (best int) {
	least := uint64(math.MaxUint64)
	for i := range n {
		if d, eligible := distance(i); eligible && d <= least {
			best, least = i, d
		}
	}
	return best
}

// distances has, by task and shard, how far along the ring the task's next point is.
var distances = sync.OnceValue(func() (all *[engine.Shards][engine.Shards]uint64) {
	const pointsPerTask = 128
	place := func(n int) uint64 { return xxhash.Sum64(binary.BigEndian.AppendUint64(nil, uint64(n))) }
	all = new([engine.Shards][engine.Shards]uint64)
	for task := range all {
		points := make([]uint64, pointsPerTask)
		for i := range points {
			points[i] = place((task+1)*pointsPerTask + i)
		}
		slices.Sort(points)
		for shard := range all[task] {
			next, _ := slices.BinarySearch(points, place(shard))
			all[task][shard] = points[next%pointsPerTask] - place(shard)
		}
	}
	return all
})
