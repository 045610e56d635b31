// Package tally collects the Beam metrics of a job.
package tally

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/metrics"
)

// DroppedLate counts, per step, the elements that the watermark had passed.
var DroppedLate = metrics.NewCounter("tiebeam", "dropped_late")

// DroppedClosed counts the elements that came after their window's trigger had finished.
var DroppedClosed = metrics.NewCounter("tiebeam", "dropped_closed")

// DroppedTimers counts the timers that were set again after a drain had fired them.
var DroppedTimers = metrics.NewCounter("tiebeam", "dropped_timers")

// SpilledBytes counts what groupings wrote to disk. Unlike the others it depends
// on timing.
var SpilledBytes = metrics.NewCounter("tiebeam", "spilled_bytes")

// BacklogBytes counts what waited on disk for a lower class. It depends on timing too.
var BacklogBytes = metrics.NewCounter("tiebeam", "backlog_bytes")

// Offered is Processed and Shed together, for each step that may shed.
var (
	Offered   = metrics.NewCounter("tiebeam", "offered")
	Processed = metrics.NewCounter("tiebeam", "processed")
	Shed      = metrics.NewCounter("tiebeam", "shed")
)

// ReservedIdle is the share of a job's reserved workers that went unused.
var ReservedIdle = metrics.NewGauge("tiebeam", "reserved_idle_percent")

// Tally holds one metrics store per instance of a step, because a Beam metrics
// context must stay with one goroutine.
type Tally struct {
	JobID string

	mu     sync.Mutex
	stores []*metrics.Store
}

// Context returns a context for one instance of the named step.
func (t *Tally) Context(parent context.Context, step string) context.Context {
	ctx := metrics.SetPTransformID(metrics.SetBundleID(parent, t.JobID), step)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.stores = append(t.stores, metrics.GetStore(ctx))
	return ctx
}

// Results adds up the stores. Results are sorted by step, namespace and name.
func (t *Tally) Results() metrics.Results {
	counters := map[metrics.StepKey]metrics.CounterResult{}
	distributions := map[metrics.StepKey]metrics.DistributionResult{}
	gauges := map[metrics.StepKey]metrics.GaugeResult{}
	extractor := metrics.Extractor{
		SumInt64: func(l metrics.Labels, v int64) {
			key := keyOf(l)
			v += counters[key].Committed
			counters[key] = metrics.CounterResult{Key: key, Attempted: v, Committed: v}
		},
		DistributionInt64: func(l metrics.Labels, count, sum, least, most int64) {
			key, v := keyOf(l), metrics.DistributionValue{Count: count, Sum: sum, Min: least, Max: most}
			if before, ok := distributions[key]; ok {
				b := before.Committed
				v = metrics.DistributionValue{Count: b.Count + count, Sum: b.Sum + sum, Min: min(b.Min, least), Max: max(b.Max, most)}
			}
			distributions[key] = metrics.DistributionResult{Key: key, Attempted: v, Committed: v}
		},
		GaugeInt64: func(l metrics.Labels, value int64, at time.Time) {
			if key := keyOf(l); !at.Before(gauges[key].Committed.Timestamp) {
				v := metrics.GaugeValue{Value: value, Timestamp: at}
				gauges[key] = metrics.GaugeResult{Key: key, Attempted: v, Committed: v}
			}
		},
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, store := range t.stores {
		_ = extractor.ExtractFrom(store) // fails only if the extractor has no functions
	}
	return *metrics.NewResults(sorted(counters), sorted(distributions), sorted(gauges), nil, nil)
}

func keyOf(l metrics.Labels) metrics.StepKey {
	return metrics.StepKey{Step: l.Transform(), Namespace: l.Namespace(), Name: l.Name()}
}

func sorted[R any](results map[metrics.StepKey]R) []R {
	var list []R
	for _, key := range slices.SortedFunc(maps.Keys(results), func(a, b metrics.StepKey) int {
		return cmp.Or(cmp.Compare(a.Step, b.Step), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}) {
		list = append(list, results[key])
	}
	return list
}
