package placing

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tiebeam/tiebeam/runner/internal/engine"
)

// Imbalance predicts the busiest task's load over the mean. A key that has a helper counts half for each.
func (l *Load) Imbalance(s *engine.Spread) float64 {
	if l.Total() == 0 {
		return 1
	}
	_, tasks := l.divide(s)
	return float64(slices.Max(tasks)) * float64(len(tasks)) / float64(l.Total())
}

// divide returns what each shard brings its owner, and each task's load.
func (l *Load) divide(s *engine.Spread) (shards [engine.Shards]int64, tasks []int64) {
	shards, tasks = l.Shards, make([]int64, len(s.Active))
	for key, helper := range s.Helpers {
		shards[engine.ShardOfString(key)] -= l.Keys[key] / 2
		tasks[helper] += l.Keys[key] / 2
	}
	for shard, owner := range s.Owners {
		tasks[owner] += shards[shard]
	}
	return shards, tasks
}

// HotKeys lists those that have over half of a task's fair share, the hottest first.
func (l *Load) HotKeys(tasks int) []string {
	total := l.Total()
	hot := slices.DeleteFunc(slices.Sorted(maps.Keys(l.Keys)), func(key string) bool { return tasks == 1 || 2*int64(tasks)*l.Keys[key] <= total })
	slices.SortStableFunc(hot, func(a, b string) int { return cmp.Compare(l.Keys[b], l.Keys[a]) })
	return hot
}

// ShareHotKeys gives each hot key the idlest other task as its helper. Partial key grouping
// picks that by a second hash, since its senders know no loads.
func (l *Load) ShareHotKeys(from *engine.Spread) *engine.Spread {
	to := &engine.Spread{Active: from.Active, Owners: from.Owners, Helpers: map[string]int{}}
	for _, key := range l.HotKeys(len(to.Active)) {
		_, tasks := l.divide(to)
		owner := to.Owners[engine.ShardOfString(key)]
		to.Helpers[key] = closest(len(tasks), func(task int) (uint64, bool) { return uint64(max(tasks[task], 0)), task != owner })
	}
	return to
}

// MoveShards moves shards from the busiest task to the idlest while the greater of their
// loads falls. No task is left without one.
func (l *Load) MoveShards(from *engine.Spread) *engine.Spread {
	to := new(*from)
	shards, tasks := l.divide(to)
	for {
		busiest, idlest := slices.Index(tasks, slices.Max(tasks)), slices.Index(tasks, slices.Min(tasks))
		best, least, owned := -1, tasks[busiest], 0
		for shard, owner := range to.Owners {
			if owner != busiest {
				continue
			}
			owned++
			if after := max(tasks[busiest]-shards[shard], tasks[idlest]+shards[shard]); after < least && !helps(to, idlest, shard) {
				best, least = shard, after
			}
		}
		if best < 0 || owned == 1 {
			return to
		}
		to.Owners[best], tasks[busiest], tasks[idlest] = idlest, tasks[busiest]-shards[best], tasks[idlest]+shards[best]
	}
}

func helps(s *engine.Spread, task, shard int) bool {
	for key, helper := range s.Helpers {
		if helper == task && engine.ShardOfString(key) == shard {
			return true
		}
	}
	return false
}
