package policybench

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/cespare/xxhash/v2"

	"github.com/tiebeam/tiebeam/internal/enlist"
	"github.com/tiebeam/tiebeam/runner"
)

func init() {
	enlist.DoFn(register.Function2x0, func(f *sinkFn) func(beam.EventTime, beam.T) { return f.ProcessElement })
}

// Figure is one of the things measured. Lower is better for all.
type Figure int

// The figures.
const (
	MeanLatency Figure = iota
	P99Latency
	MaxLatency
	HighP99Latency // of the high class
	Missed         // results later than their target, in percent
	Queued         // records in the engine's queues, on average
	LongestQueue   // the most records that one operator had waiting
	figureCount
)

var figures = [figureCount]struct{ Key, Title string }{
	{"mean_ms", "mean ms"}, {"p99_ms", "p99 ms"}, {"max_ms", "max ms"}, {"high_p99_ms", "high class p99 ms"},
	{"missed_percent", "targets missed %"}, {"queued", "records queued"}, {"longest_queue", "longest queue"},
}

// Result is what one policy achieved.
type Result struct {
	Policy  string
	Figures [figureCount]float64
	// Offered counts each record once for every query that it was meant for.
	Offered, Processed, Shed, HighShed int64

	digest  uint64
	elapsed time.Duration
}

// sink holds what has reached the end of one query.
type sink struct {
	source    *source
	class     int
	target    time.Duration
	latencies []time.Duration
	digest    *xxhash.Digest
}

type sinkFn struct{ sink *sink }

func (f *sinkFn) ProcessElement(t beam.EventTime, result beam.T) {
	k, due := f.sink, f.sink.source.timetable.due
	// No record closes the windows that are open when the input ends.
	if packet := k.source.stream.cause(t) / k.source.packet; packet < int64(len(due)) {
		k.latencies = append(k.latencies, k.source.clock.elapsed()-due[packet])
	}
	_, _ = fmt.Fprintln(k.digest, result) // a digest takes anything
}

func measure(policy string, sinks []*sink, outcome beam.PipelineResult, pool runner.PoolStatus, elapsed time.Duration) Result {
	r := Result{Policy: policy, elapsed: elapsed}
	var all, high []float64
	var total, missed float64
	for _, k := range sinks {
		r.digest = 31*r.digest + k.digest.Sum64()
		r.Offered += k.source.packet * int64(len(k.source.timetable.due))
		for _, latency := range k.latencies {
			millis := float64(latency) / float64(time.Millisecond)
			if all, total = append(all, millis), total+millis; k.class > 0 {
				high = append(high, millis)
			}
			if latency > k.target {
				missed++
			}
		}
	}
	results := float64(max(len(all), 1))
	r.Figures = [figureCount]float64{
		total / results, percentile(all, 99), percentile(all, 100), percentile(high, 99),
		100 * missed / results, pool.Waiting / elapsed.Seconds(), float64(pool.LongestQueue),
	}
	counted := false
	for _, counter := range outcome.Metrics().AllMetrics().Counters() {
		switch counter.Name() {
		case "processed":
			r.Processed, counted = r.Processed+counter.Result(), true
		case "shed":
			if r.Shed += counter.Result(); strings.HasPrefix(counter.Key.Step, scopeOf(1)) {
				r.HighShed += counter.Result()
			}
		}
	}
	if !counted {
		r.Processed = r.Offered // no step can shed
	}
	return r
}

func percentile(values []float64, p int) float64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[min(len(values)*p/100, len(values)-1)]
}

// medians returns the median of each figure, and the total of each count.
func medians(results []Result) Result {
	combined := Result{Policy: results[0].Policy}
	for figure := range figureCount {
		var values []float64
		for _, r := range results {
			values = append(values, r.Figures[figure])
		}
		combined.Figures[figure] = percentile(values, 50)
	}
	for _, r := range results {
		combined.Offered, combined.Processed = combined.Offered+r.Offered, combined.Processed+r.Processed
		combined.Shed, combined.HighShed = combined.Shed+r.Shed, combined.HighShed+r.HighShed
	}
	return combined
}
