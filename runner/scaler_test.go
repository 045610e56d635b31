package runner_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/state"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/transforms/stats"

	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/runner"
	"github.com/tiebeam/tiebeam/schedpolicy"
	"github.com/tiebeam/tiebeam/transforms"
)

const scaledTicks, scaledKeys = 60_000, 500

// totalFn keeps a running total for each key.
type totalFn struct {
	Total state.Value[int64]
	each  func()
}

func (f *totalFn) ProcessElement(cells state.Provider, key, v int64) (string, error) {
	if f.each != nil {
		f.each()
	}
	total, _, _ := f.Total.Read(cells)
	return fmt.Sprint(key, " ", total+v), f.Total.Write(cells, total+v)
}

func totals(s beam.Scope, keyed beam.PCollection, each func()) beam.PCollection {
	return beam.ParDo(s.Scope("Totals"), &totalFn{state.MakeValueState[int64]("total"), each}, keyed)
}

func evenKey(tick int64) int64 { return tick % scaledKeys }

// scaled runs a minute of a fake clock, with 100 ticks in each tenth of a second, while
// meddle changes its keyed stage. It fails the test unless the output is that of a run left alone.
func scaled(t *testing.T, keyOf func(int64) int64, step func(beam.Scope, beam.PCollection) beam.PCollection, meddle func(*testing.T, *runner.Scaler, string), options ...runner.Option) (result beam.PipelineResult) {
	t.Helper()
	build := func() (*beam.Pipeline, *testkit.Lines) {
		p, s := beam.NewPipelineWithRoot()
		ticks := beam.ParDo(s, &tickFn{End: scaledTicks, PerCall: 100, Delay: 100 * time.Millisecond}, beam.Impulse(s))
		return p, testkit.Collect(s, step(s, beam.ParDo(s, func(tick int64) (int64, int64) { return keyOf(tick), tick }, ticks)))
	}
	synctest.Test(t, func(t *testing.T) {
		p, want := build()
		if _, err := runner.Run(t.Context(), p, runner.Workers(1)); err != nil {
			t.Fatal(err)
		}
		p, got := build()
		scaler, done := new(runner.Scaler), make(chan error)
		go func() {
			var err error
			result, err = runner.Run(t.Context(), p, append([]runner.Option{runner.ScaleWith(scaler), runner.Workers(4), runner.Parallelism(1)}, options...)...)
			done <- err
		}()
		time.Sleep(5 * time.Second)
		meddle(t, scaler, keyedStage(t, scaler).Name)
		if err := <-done; err != nil {
			t.Fatal(err)
		}
		got.Expect(t, *want...)
	})
	return result
}

func keyedStage(t *testing.T, scaler *runner.Scaler) runner.StageScale {
	t.Helper()
	scale, err := scaler.Status(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return scale.Stages[slices.IndexFunc(scale.Stages, func(s runner.StageScale) bool { return s.Keyed })]
}

// loads returns how many elements each task takes in the next five seconds.
func loads(t *testing.T, scaler *runner.Scaler) []int64 {
	t.Helper()
	time.Sleep(time.Second)
	before := keyedStage(t, scaler).Elements
	time.Sleep(5 * time.Second)
	after := keyedStage(t, scaler).Elements
	for i := range after {
		after[i] -= before[i]
	}
	return after
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func TestRescalingMovesTheWork(t *testing.T) {
	for name, how := range map[string]runner.Protocol{"pause-and-resume": runner.PauseAndResume, "parallel-track": runner.ParallelTrack} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int64
			step := func(s beam.Scope, keyed beam.PCollection) beam.PCollection {
				calls.Store(0)
				return totals(transforms.Pure(s), keyed, func() { calls.Add(1) })
			}
			result := scaled(t, evenKey, step, func(t *testing.T, scaler *runner.Scaler, stage string) {
				for _, tasks := range []int{4, 2, 3} {
					must(t, scaler.Rescale(t.Context(), stage, tasks, how))
					if got := loads(t, scaler); slices.Min(got[:tasks]) < 5000/int64(2*tasks) || tasks < 4 && slices.Max(got[tasks:]) > 0 {
						t.Errorf("%d tasks took %v", tasks, got)
					}
				}
			})
			// Of 64 shards: all but a quarter, then two quarters, then a third.
			moved, tracked := testkit.Counter(result, "shards_moved"), testkit.Counter(result, "shards_tracked")
			if moved != 48+32+21 || tracked != map[runner.Protocol]int64{runner.ParallelTrack: moved}[how] {
				t.Errorf("%d shards moved, %d of them on the parallel track", moved, tracked)
			}
			if how == runner.PauseAndResume && calls.Load() != scaledTicks {
				t.Errorf("%d calls for %d elements", calls.Load(), scaledTicks)
			}
		})
	}
}

func TestGivingUpLeavesTheStageAsItWas(t *testing.T) {
	step := func(s beam.Scope, keyed beam.PCollection) beam.PCollection {
		return totals(transforms.Pure(s), keyed, nil)
	}
	scaled(t, evenKey, step, func(t *testing.T, scaler *runner.Scaler, stage string) {
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		for range 50 {
			for _, how := range []runner.Protocol{runner.PauseAndResume, runner.ParallelTrack} {
				before := keyedStage(t, scaler).Tasks
				err := scaler.Rescale(cancelled, stage, before%4+1, how)
				if now := keyedStage(t, scaler).Tasks; (err != nil) != (now == before) || err != nil && !errors.Is(err, context.Canceled) {
					t.Errorf("%d tasks became %d: %v", before, now, err)
				}
				time.Sleep(30 * time.Millisecond)
			}
		}
	})
}

func TestScalerRefusals(t *testing.T) {
	var used *runner.Scaler
	var name string
	step := func(s beam.Scope, keyed beam.PCollection) beam.PCollection {
		return totals(transforms.Parallel(s), keyed, nil)
	}
	scaled(t, evenKey, step, func(t *testing.T, scaler *runner.Scaler, stage string) {
		ctx := t.Context()
		testkit.ExpectError(t, scaler.Rescale(ctx, "nothing", 2, runner.PauseAndResume), `no stage "nothing"`, stage)
		testkit.ExpectError(t, scaler.Rescale(ctx, stage, 5, runner.PauseAndResume), stage, "1 to 4 tasks, not 5")
		testkit.ExpectError(t, scaler.Rescale(ctx, stage, 0, runner.PauseAndResume), "not 0")
		testkit.ExpectError(t, scaler.Rescale(ctx, stage, 2, runner.ParallelTrack), "side effects", "transforms.Pure")
		testkit.ExpectError(t, scaler.Rescale(ctx, stage, 2, 7), "no protocol 7")
		testkit.ExpectError(t, scaler.ShareHotKeys(ctx, stage), "transforms.Exact")
		testkit.ExpectError(t, scaler.SetWorkers(ctx, 5), "1 to 4 workers")
		time.Sleep(time.Hour)
		if err := scaler.Rescale(ctx, stage, 2, runner.PauseAndResume); !errors.Is(err, runner.ErrEnded) {
			t.Error("after the end:", err)
		}
		if err := scaler.SetWorkers(ctx, 2); !errors.Is(err, runner.ErrEnded) {
			t.Error("workers after the end:", err)
		}
		used, name = scaler, stage
	})
	if name != "Totals/runner_test.totalFn" {
		t.Errorf("a declaration shows in the name %s", name)
	}
	for want, options := range map[string][]runner.Option{
		"belongs to another run":     {runner.ScaleWith(used)},
		"the scaler is nil":          {runner.ScaleWith(nil)},
		"has no effect without":      {runner.MaxParallelism(2)},
		"must be 3 to 256, not 2":    {runner.ScaleWith(new(runner.Scaler)), runner.Parallelism(3), runner.MaxParallelism(2)},
		"needs a latency target":     {runner.Autoscale(runner.Autoscaling{})},
		"interval must be at least ": {runner.Autoscale(runner.Autoscaling{Target: time.Second, Interval: -1})},
	} {
		p, s := beam.NewPipelineWithRoot()
		countTo(s, 1)
		_, err := runner.Run(t.Context(), p, options...)
		testkit.ExpectError(t, err, want)
	}
}

func TestDedicatedThreadsHaveNoWorkersToChange(t *testing.T) {
	step := func(s beam.Scope, keyed beam.PCollection) beam.PCollection { return totals(s, keyed, nil) }
	scaled(t, evenKey, step, func(t *testing.T, scaler *runner.Scaler, _ string) {
		testkit.ExpectError(t, scaler.SetWorkers(t.Context(), 2), "no workers to change")
	}, runner.Policy(schedpolicy.Dedicated()))
}

func TestAScalerHearsOfABadFlag(t *testing.T) {
	setFlag(t, "tiebeam_policy", "typo")
	synctest.Test(t, func(t *testing.T) {
		p, s := beam.NewPipelineWithRoot()
		countTo(s, 1)
		scaler := new(runner.Scaler)
		_, err := runner.Run(t.Context(), p, runner.ScaleWith(scaler))
		testkit.ExpectError(t, err, "--tiebeam_policy")
		if _, err := scaler.Status(t.Context()); !errors.Is(err, runner.ErrEnded) {
			t.Error(err)
		}
	})
}

// skewedKey gives one key 40% of the ticks.
func skewedKey(tick int64) int64 {
	if tick%5 < 2 {
		return 0
	}
	return evenKey(tick)
}

func exactSums(s beam.Scope, keyed beam.PCollection) beam.PCollection {
	sums := stats.SumPerKey(transforms.Exact(s), beam.WindowInto(s, window.NewSlidingWindows(1000*time.Second, 3000*time.Second), keyed))
	return beam.ParDo(s, func(key, sum int64) string { return fmt.Sprint(key, " ", sum) }, sums)
}

func TestRemediesForSkew(t *testing.T) {
	scaled(t, skewedKey, exactSums, func(t *testing.T, scaler *runner.Scaler, stage string) {
		must(t, scaler.Rescale(t.Context(), stage, 4, runner.PauseAndResume))
		time.Sleep(25 * time.Second) // for the census
		hashed := slices.Max(loads(t, scaler))
		must(t, scaler.Rebalance(t.Context(), stage, runner.ParallelTrack))
		moved := slices.Max(loads(t, scaler))
		must(t, scaler.ShareHotKeys(t.Context(), stage))
		must(t, scaler.Rebalance(t.Context(), stage, runner.PauseAndResume))
		shared := slices.Max(loads(t, scaler))
		// Of 5,000 the hot key has 2,000, and an even share is 1,250.
		if hashed < 2500 || moved > 2250 || shared > 1700 || keyedStage(t, scaler).SharedKeys != 1 {
			t.Errorf("the busiest task took %d, then %d, then %d", hashed, moved, shared)
		}
	})
}
