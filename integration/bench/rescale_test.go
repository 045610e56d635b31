package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/state"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/rtrackers/offsetrange"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/transforms/stats"

	"github.com/tiebeam/tiebeam/runner"
	"github.com/tiebeam/tiebeam/transforms"
)

// liveFn is a source that makes one call of step after another, until step says to stop.
type liveFn struct {
	step func(call int64, bundle beam.BundleFinalization, emit func(key, value int64)) (pause time.Duration, more bool)
}

func (*liveFn) CreateInitialRestriction([]byte) offsetrange.Restriction {
	return offsetrange.Restriction{End: 1 << 62}
}

func (*liveFn) SplitRestriction(_ []byte, r offsetrange.Restriction) []offsetrange.Restriction {
	return []offsetrange.Restriction{r}
}

func (*liveFn) RestrictionSize(_ []byte, r offsetrange.Restriction) float64 { return r.Size() }

func (*liveFn) CreateTracker(r offsetrange.Restriction) *sdf.LockRTracker {
	return sdf.NewLockRTracker(offsetrange.NewTracker(r))
}

func (f *liveFn) ProcessElement(bundle beam.BundleFinalization, tracker *sdf.LockRTracker, _ []byte, emit func(int64, int64)) sdf.ProcessContinuation {
	r := tracker.GetRestriction().(offsetrange.Restriction)
	tracker.TryClaim(r.Start)
	if pause, more := f.step(r.Start, bundle, emit); more {
		return sdf.ResumeProcessingIn(pause)
	}
	tracker.TryClaim(r.End)
	return sdf.StopProcessing()
}

// start runs a job until stop is called.
func start(b *testing.B, p *beam.Pipeline, options ...runner.Option) (stop func()) {
	ctx, cancel := context.WithCancel(b.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if _, err := runner.Run(ctx, p, options...); !errors.Is(err, context.Canceled) {
			panic(err) // the benchmark is waiting for its output
		}
	}()
	return func() { cancel(); <-done }
}

func keyedStage(b *testing.B, scaler *runner.Scaler) runner.StageScale {
	scale, err := scaler.Status(b.Context())
	must(b, err)
	return scale.Stages[slices.IndexFunc(scale.Stages, func(s runner.StageScale) bool { return s.Keyed })]
}

func must(b *testing.B, err error) {
	if b.Helper(); err != nil {
		b.Fatal(err)
	}
}

// echoFn stores a value for a key, or with asked checks it and answers.
type echoFn[V comparable] struct {
	Value state.Value[V]
	of    func(key int64) V
}

func (f *echoFn[V]) ProcessElement(cells state.Provider, key, asked int64, emit func(int64)) error {
	if asked == 0 {
		return f.Value.Write(cells, f.of(key))
	} else if v, _, _ := f.Value.Read(cells); v != f.of(key) {
		return fmt.Errorf("key %d has %v", key, v)
	}
	emit(key)
	return nil
}

// silences keeps the longest time between two results.
type silences struct {
	mu      sync.Mutex
	last    time.Time
	longest time.Duration
	heard   int
}

func (s *silences) hear(int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	s.last, s.longest, s.heard = now, max(s.longest, now.Sub(s.last)), s.heard+1
}

// during returns the longest silence, in ms, from before do until 200 results after it.
func (s *silences) during(do func()) float64 {
	look := func(reset bool) (int, time.Duration) {
		s.mu.Lock()
		defer s.mu.Unlock()
		if reset {
			s.longest = 0
		}
		return s.heard, s.longest
	}
	look(true)
	do()
	for first, _ := look(false); ; time.Sleep(time.Millisecond) {
		if heard, longest := look(false); heard >= first+200 {
			return longest.Seconds() * 1000
		}
	}
}

// BenchmarkRescalePause goes between one task and two with a million keys of about 100 bytes,
// while ten of them are asked for in each 0.1 ms or so. The job takes checkpoints throughout.
func BenchmarkRescalePause(b *testing.B) {
	const keys = 1_000_000
	for name, fn := range map[string]any{
		"flat":    &echoFn[[12]float64]{state.MakeValueState[[12]float64]("v"), func(key int64) [12]float64 { return [12]float64{11: float64(key)} }},
		"strings": &echoFn[string]{state.MakeValueState[string]("v"), func(key int64) string { return fmt.Sprintf("%095d", key) }},
	} {
		b.Run(name, func(b *testing.B) {
			dir, results, saved := b.TempDir(), new(silences), make(chan struct{}, 1)
			source := &liveFn{func(call int64, bundle beam.BundleFinalization, emit func(int64, int64)) (time.Duration, bool) {
				for i := int64(0); call == 0 && i < keys; i++ {
					emit(i, 0)
				}
				for i := range int64(10) {
					emit((10*call+i)*7919%keys, 1)
				}
				if call%100 == 0 {
					bundle.RegisterCallback(time.Hour, func() error {
						select {
						case saved <- struct{}{}:
						default:
						}
						return nil
					})
				}
				return 100 * time.Microsecond, true
			}}
			var scaler *runner.Scaler
			run := func(tasks int) (stop func()) {
				p, s := beam.NewPipelineWithRoot()
				beam.ParDo0(s, results.hear, beam.ParDo(transforms.Pure(s), fn, beam.ParDo(s, source, beam.Impulse(s))))
				scaler = new(runner.Scaler)
				return start(b, p, runner.Checkpoints(dir), runner.ScaleWith(scaler), runner.Parallelism(tasks), runner.MaxParallelism(2))
			}
			stop, pauses := run(1), map[string][]float64{}
			measure := func(what string, do func()) {
				<-saved
				<-saved // a stop now loses next to nothing, and a base is not being written
				pauses[what] = append(pauses[what], results.during(do))
			}
			rescale := func(tasks int, how runner.Protocol) func() {
				return func() { must(b, scaler.Rescale(b.Context(), keyedStage(b, scaler).Name, tasks, how)) }
			}
			for b.Loop() {
				measure("warm-up", func() { time.Sleep(3 * time.Second) })
				measure("none", func() {})
				measure("pause", rescale(2, runner.PauseAndResume))
				measure("pause", rescale(1, runner.PauseAndResume))
				measure("track", rescale(2, runner.ParallelTrack))
				measure("restart", func() { stop(); stop = run(1) })
			}
			stop()
			b.ReportMetric(0, "ns/op")
			for _, what := range []string{"none", "pause", "track", "restart"} {
				b.ReportMetric(median(pauses[what]), what+"-ms")
			}
			b.ReportMetric(100*median(pauses["pause"])/median(pauses["restart"]), "pause/restart-%")
			b.ReportMetric(100*median(pauses["track"])/median(pauses["restart"]), "track/restart-%")
		})
	}
}

// BenchmarkSkew reports the busiest task's elements over the mean, in a sum over 10,000 Zipf keys.
func BenchmarkSkew(b *testing.B) {
	const tasks = 8
	for _, exponent := range []float64{1.01, 1.2, 1.5} {
		b.Run(fmt.Sprint("zipf=", exponent), func(b *testing.B) {
			found := map[string][]float64{}
			for round := int64(0); b.Loop(); round++ {
				for _, remedy := range []string{"none", "move", "share", "both"} {
					zipf, scaler := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), exponent, 1, 9999), new(runner.Scaler)
					p, s := beam.NewPipelineWithRoot()
					stats.SumPerKey(transforms.Exact(s), beam.ParDo(s, &liveFn{func(_ int64, _ beam.BundleFinalization, emit func(int64, int64)) (time.Duration, bool) {
						for range 4000 {
							emit(int64(zipf.Uint64())+10_000*round, 1) // other keys in each round, and so other shards
						}
						return 0, true
					}}, beam.Impulse(s)))
					stop := start(b, p, runner.ScaleWith(scaler), runner.Parallelism(tasks))
					imbalance(b, scaler)
					stage := keyedStage(b, scaler).Name
					if remedy == "share" || remedy == "both" {
						must(b, scaler.ShareHotKeys(b.Context(), stage))
					}
					if remedy == "move" || remedy == "both" {
						must(b, scaler.Rebalance(b.Context(), stage, runner.PauseAndResume))
					}
					found[remedy] = append(found[remedy], imbalance(b, scaler))
					stop()
				}
			}
			b.ReportMetric(0, "ns/op")
			for remedy, all := range found {
				b.ReportMetric(median(all), remedy)
			}
		})
	}
}

// imbalance is over the next million elements.
func imbalance(b *testing.B, scaler *runner.Scaler) float64 {
	for before := keyedStage(b, scaler).Elements; ; time.Sleep(10 * time.Millisecond) {
		var most, total int64
		for task, n := range keyedStage(b, scaler).Elements {
			most, total = max(most, n-before[task]), total+n-before[task]
		}
		if total >= 1_000_000 {
			return float64(most) * float64(len(before)) / float64(total)
		}
	}
}
