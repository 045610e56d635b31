package bench

import (
	"flag"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/state"

	"github.com/tiebeam/tiebeam/elastic"
	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/runner"
	"github.com/tiebeam/tiebeam/transforms"
)

var (
	dayLength = flag.Duration("day", 72*time.Second, "length of the day in BenchmarkDay")
	dayPeak   = flag.Float64("peak", 1.2, "cores that the work takes at the day's peak")
	dayPolicy = flag.String("elastic", elastic.Default().Name(), "scaling policy in BenchmarkDay")
)

const (
	dayInterval, dayTarget = 100 * time.Millisecond, 100 * time.Millisecond
	recordCost             = 100 * time.Microsecond
)

// dayShapes give the load at a minute of the day, as a share of its peak.
var dayShapes = map[string]func(minute float64) float64{
	"rush-hours": func(minute float64) float64 {
		bump := func(hour, width float64) float64 {
			z := (minute/60 - hour) / width
			return math.Exp(-z * z / 2)
		}
		return (0.1 + 0.4*bump(13, 4) + 0.7*bump(8, 1) + 0.7*bump(17.5, 1.25)) / 1.02
	},
	"sine": func(minute float64) float64 {
		return (330.5 - 250*math.Cos(2*math.Pi*minute/1440) + 60*math.Sin(2*math.Pi*minute/97)) / 640.5
	},
}

// spinFn counts each key's records, and keeps a core busy for each.
type spinFn struct{ Count state.Value[int64] }

func (f *spinFn) ProcessElement(cells state.Provider, _, due int64) (int64, error) {
	for start := time.Now(); time.Since(start) < recordCost; {
		continue
	}
	count, _, _ := f.Count.Read(cells)
	return due, f.Count.Write(cells, count+1)
}

// runDay offers records at their times, whether or not the job keeps up. It returns the share of
// intervals whose 99th percentile of latency, from those times, is within the target.
func runDay(b *testing.B, shape func(float64) float64, options ...runner.Option) (held, workerSeconds float64) {
	began, due, key := time.Now(), time.Duration(0), int64(0)
	latencies := make([][]time.Duration, (*dayLength+dayInterval-1)/dayInterval)
	p, s := beam.NewPipelineWithRoot()
	records := beam.ParDo(s, &liveFn{func(_ int64, _ beam.BundleFinalization, emit func(int64, int64)) (time.Duration, bool) {
		for now := min(time.Since(began), *dayLength); due < now; key++ {
			emit(key%10_000, int64(due))
			due += time.Duration(float64(recordCost) / *dayPeak / shape(1440*float64(due)/float64(*dayLength)))
		}
		return 5 * time.Millisecond, due < *dayLength
	}}, beam.Impulse(s))
	beam.ParDo0(s, func(due int64) {
		interval := &latencies[time.Duration(due)/dayInterval]
		*interval = append(*interval, time.Since(began)-time.Duration(due))
	}, beam.ParDo(transforms.Pure(s), &spinFn{state.MakeValueState[int64]("count")}, records))
	result, err := runner.Run(b.Context(), p, append(options, runner.ScaleWith(new(runner.Scaler)))...)
	must(b, err)
	for _, interval := range latencies {
		if slices.Sort(interval); interval[len(interval)*99/100] <= dayTarget {
			held += 100 / float64(len(latencies))
		}
	}
	return held, float64(testkit.Counter(result, "worker_millis")) / 1000
}

// BenchmarkDay compares autoscaling with two workers throughout, and shows that one is too few.
func BenchmarkDay(b *testing.B) {
	policy, err := elastic.ByName(*dayPolicy)
	must(b, err)
	for name, shape := range dayShapes {
		b.Run(name, func(b *testing.B) {
			found := map[string][]float64{}
			for b.Loop() {
				held, used := runDay(b, shape, runner.Workers(2), runner.Autoscale(runner.Autoscaling{Target: dayTarget, Interval: dayInterval, Policy: policy}))
				heldByTwo, peak := runDay(b, shape, runner.Workers(2))
				heldByOne, _ := runDay(b, shape, runner.Workers(1))
				for unit, value := range map[string]float64{"held-%": held, "saved-%": 100 * (1 - used/peak), "held-by-two-%": heldByTwo, "held-by-one-%": heldByOne} {
					found[unit] = append(found[unit], value)
				}
			}
			b.ReportMetric(0, "ns/op")
			for unit, values := range found {
				b.ReportMetric(median(values), unit)
			}
		})
	}
}
