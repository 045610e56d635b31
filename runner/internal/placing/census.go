package placing

import (
	"maps"
	"sync"

	"github.com/tiebeam/tiebeam/runner/internal/engine"
)

// Census counts a sample of a stage's keys, and slowly forgets. It is safe for concurrent use.
type Census struct {
	mu    sync.Mutex
	load  Load
	total int64
}

// Load is how many of a sample's elements each shard had, and at least how many the commonest keys had.
type Load struct {
	Shards [engine.Shards]int64
	Keys   map[string]int64
}

const (
	// A key's count is too low by at most the total over commonKeys (Misra and Gries).
	commonKeys = 64
	halveAt    = 1 << 14
)

// Count adds an encoded key.
func (c *Census) Count(key []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	l := &c.load
	if l.Shards[engine.ShardOf(key)]++; l.Keys == nil {
		l.Keys = map[string]int64{}
	}
	if l.Keys[string(key)]++; len(l.Keys) > commonKeys {
		l.reduceKeys(func(n int64) int64 { return n - 1 })
	}
	if c.total++; c.total < halveAt {
		return
	}
	c.total /= 2
	l.reduceKeys(func(n int64) int64 { return n / 2 })
	for shard := range l.Shards {
		l.Shards[shard] /= 2
	}
}

func (l *Load) reduceKeys(reduce func(int64) int64) {
	for key, n := range l.Keys {
		if l.Keys[key] = reduce(n); l.Keys[key] == 0 {
			delete(l.Keys, key)
		}
	}
}

// Load returns the counts.
func (c *Census) Load() Load {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Load{c.load.Shards, maps.Clone(c.load.Keys)}
}

// Total is the size of the sample.
func (l *Load) Total() (total int64) {
	for _, n := range l.Shards {
		total += n
	}
	return total
}
