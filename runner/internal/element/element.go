// Package element defines what flows through the engine.
package element

import (
	"iter"
	"math"
	"slices"
)

// Event times are milliseconds since 1970, with Beam's limits.
const (
	MinTime int64 = math.MinInt64 / 1000
	MaxTime int64 = math.MaxInt64 / 1000
	// Done is the watermark of a collection that has ended.
	Done int64 = math.MaxInt64
)

// Span is the half-open interval that an element's windows cover together.
// With the collection's window size and period it names every one of them, so
// an element in many sliding windows is no larger than an element in one.
type Span struct{ Start, End int64 }

// Global is the global window. Beam ends it a day before MaxTime.
var Global = Span{MinTime, MaxTime - 24*60*60*1000 + 1}

// Pane says which firing of a window produced an element.
type Pane struct {
	Timing                     byte
	IsFirst, IsLast            bool
	Index, NonSpeculativeIndex int64
}

// Element is one value of a collection.
type Element struct {
	Key     any // nil unless the collection holds pairs or groups
	Value   any
	Time    int64
	Windows Span
	Pane    *Pane // nil before any grouping; shared, so never changed
}

// Groups is the Value of a grouped element: for each input, the key's values.
type Groups []Values

// Values is a list in memory or, if Open is set, one that is partly on disk.
type Values struct {
	List []any
	// Open returns a function that yields the values one by one.
	Open func() (next func() (any, bool))
	// Held estimates the bytes that Open keeps in memory.
	Held int
}

// All yields the values.
func (v Values) All() iter.Seq[any] {
	if v.Open == nil {
		return slices.Values(v.List)
	}
	return func(yield func(any) bool) {
		next := v.Open()
		for value, ok := next(); ok && yield(value); {
			value, ok = next()
		}
	}
}

// Pair is an element of a KV collection inside a list of Values.
type Pair struct{ Key, Value any }

// Receiver consumes a collection in order, epoch by epoch.
type Receiver interface {
	// Process neither changes nor keeps *e.
	Process(e *Element)
	// EndEpoch follows the epoch's last element. The watermark says that no
	// later element should be earlier than it.
	EndEpoch(watermark int64)
}

// Shards is how many groups the keys fall into. Checkpoints are written by shard, so it cannot change.
const Shards = 64
