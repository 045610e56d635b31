package runner_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/rtrackers/offsetrange"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/transforms/stats"

	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/runner"
)

// tickFn emits 0, 1, 2 and so on, one per second of event time. A PerCall of 0 means
// all in one call, and a negative one none.
type tickFn struct {
	End, SplitSize, PerCall int64
	Delay                   time.Duration

	before func(tick int64)
}

func (f *tickFn) CreateInitialRestriction([]byte) offsetrange.Restriction {
	return offsetrange.Restriction{End: f.End}
}

func (f *tickFn) SplitRestriction(_ []byte, r offsetrange.Restriction) []offsetrange.Restriction {
	if f.SplitSize == 0 {
		return []offsetrange.Restriction{r}
	}
	return r.SizedSplits(f.SplitSize)
}

func (*tickFn) RestrictionSize(_ []byte, r offsetrange.Restriction) float64 { return r.Size() }

func (*tickFn) CreateTracker(r offsetrange.Restriction) *sdf.LockRTracker {
	return sdf.NewLockRTracker(offsetrange.NewTracker(r))
}

func (*tickFn) CreateWatermarkEstimator() *sdf.TimestampObservingWatermarkEstimator {
	return &sdf.TimestampObservingWatermarkEstimator{}
}

func (f *tickFn) ProcessElement(tracker *sdf.LockRTracker, _ []byte, emit func(beam.EventTime, int64)) sdf.ProcessContinuation {
	start := tracker.GetRestriction().(offsetrange.Restriction).Start
	for tick := start; f.PerCall == 0 || tick < start+f.PerCall; tick++ {
		if !tracker.TryClaim(tick) {
			return sdf.StopProcessing()
		}
		if f.before != nil {
			f.before(tick)
		}
		emit(beam.EventTime(tick*1000), tick)
	}
	return sdf.ResumeProcessingIn(f.Delay)
}

func TestSplitFurthestBehindIsReadNext(t *testing.T) {
	expect(t, strings.Fields("0 1 4 5 2 3 6 7"), func(s beam.Scope) beam.PCollection {
		return beam.ParDo(s, &tickFn{End: 8, SplitSize: 4, PerCall: 2}, beam.Impulse(s))
	})
}

func TestResumeDelayIsHonoured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, s := beam.NewPipelineWithRoot()
		start := time.Now()
		ticks := beam.ParDo(s, &tickFn{End: 3, PerCall: 1, Delay: time.Hour}, beam.Impulse(s))
		got := testkit.Collect(s, beam.ParDo(s, func(int64) int { return int(time.Since(start).Hours()) }, ticks))
		if _, err := runner.Run(t.Context(), p); err != nil {
			t.Fatal(err)
		}
		got.Expect(t, "0", "1", "2")
	})
}

// The source blocks inside its call, on the only worker, until the sink has seen
// what it emitted. Each case would hang if output waited for an epoch to fill.
func TestLiveOutputDoesNotWaitForTheSource(t *testing.T) {
	for name, c := range map[string]struct {
		blockAt int64
		build   func(beam.Scope, beam.PCollection) beam.PCollection
		want    int64
	}{
		"element": {1, func(_ beam.Scope, ticks beam.PCollection) beam.PCollection { return ticks }, 0},
		"window": {6, func(s beam.Scope, ticks beam.PCollection) beam.PCollection {
			return stats.Sum(s, beam.WindowInto(s, window.NewFixedWindows(5*time.Second), ticks))
		}, 0 + 1 + 2 + 3 + 4},
	} {
		t.Run(name, func(t *testing.T) {
			p, s := beam.NewPipelineWithRoot()
			results := make(chan int64, 100)
			source := &tickFn{End: 8, before: func(tick int64) {
				if tick == c.blockAt {
					if got := <-results; got != c.want {
						t.Errorf("the first result is %d, want %d", got, c.want)
					}
				}
			}}
			beam.ParDo0(s, func(v int64) { results <- v }, c.build(s, beam.ParDo(s, source, beam.Impulse(s))))
			if _, err := runner.Run(t.Context(), p, runner.Workers(1), runner.Parallelism(2)); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestCancelStopsAnEndlessJob(t *testing.T) {
	for name, source := range map[string]func(cancel func()) any{
		"resuming": func(cancel func()) any {
			return &tickFn{End: math.MaxInt64, PerCall: 1, Delay: time.Hour, before: func(int64) { cancel() }}
		},
		"in one call": func(cancel func()) any {
			return func(_ []byte, emit func(int64)) {
				defer func() { _ = recover() }() // must not keep the job alive
				for cancel(); ; {
					emit(1)
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			p, s := beam.NewPipelineWithRoot()
			stats.Sum(s, beam.ParDo(s, source(cancel), beam.Impulse(s)))
			if _, err := runner.Run(ctx, p); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
		})
	}
}

// A DoFn may give up its work when it sees the cancellation, so the output is not whole.
func TestJobCancelledInItsLastCallFails(t *testing.T) {
	for name, run := range bothRunners {
		t.Run(name, func(t *testing.T) {
			for range 200 {
				ctx, cancel := context.WithCancel(t.Context())
				p, s := beam.NewPipelineWithRoot()
				beam.ParDo0(s, func(int) { cancel() }, stats.Sum(s, countTo(s, 3)))
				if _, err := run(ctx, p); !errors.Is(err, context.Canceled) {
					t.Fatalf("the job ended with %v", err)
				}
			}
		})
	}
}

// TestOneCallCannotOutrunItsConsumer counts the elements in flight, which is what
// flat memory comes down to. BenchmarkOneHugeCall measures it in bytes.
func TestOneCallCannotOutrunItsConsumer(t *testing.T) {
	const elements, batch, limit = 200_000, 16, 1000
	for name, input := range map[string]func(beam.Scope) beam.PCollection{
		"source":       beam.Impulse,
		"mid-pipeline": func(s beam.Scope) beam.PCollection { return beam.Create(s, []byte{}) },
	} {
		t.Run(name, func(t *testing.T) {
			var emitted atomic.Int64
			var consumed, inFlight int64
			p, s := beam.NewPipelineWithRoot()
			// One key leaves all tasks but one silent, and the merge must not wait for them.
			pairs := beam.ParDo(s, func(_ []byte, emit func(string, int)) {
				for range elements {
					emitted.Add(1)
					emit("hot", 1)
				}
			}, input(s))
			beam.ParDo0(s, func(string) {
				consumed++
				inFlight = max(inFlight, emitted.Load()-consumed)
			}, beam.ParDo(s, &previousFn{}, pairs))
			_, err := runner.Run(t.Context(), p, runner.Workers(1), runner.Parallelism(3), runner.QueueSize(1), runner.BatchSize(batch))
			if err != nil || consumed != elements || inFlight > limit {
				t.Errorf("consumed %d of %d with up to %d in flight (limit %d): %v", consumed, elements, inFlight, limit, err)
			}
		})
	}
}

// truncatingFn has two more ticks to say when it is drained.
type truncatingFn struct{ tickFn }

func (*truncatingFn) TruncateRestriction(tracker *sdf.LockRTracker, _ []byte) offsetrange.Restriction {
	start := tracker.GetRestriction().(offsetrange.Restriction).Start
	return offsetrange.Restriction{Start: start, End: start + 2}
}

// ackFn logs when its bundles finish and when they are finalized.
type ackFn struct{ log *testkit.Lines }

func (f *ackFn) ProcessElement(bundle beam.BundleFinalization, v int) {
	bundle.RegisterCallback(time.Minute, func() error {
		*f.log = append(*f.log, fmt.Sprint("ack", v))
		return nil
	})
}

func (f *ackFn) FinishBundle() { *f.log = append(*f.log, "finish") }

func TestBundlesAreFinalizedAfterTheyFinish(t *testing.T) {
	everywhere(t, func(t *testing.T, s beam.Scope) func(beam.PipelineResult) {
		log := new(testkit.Lines)
		beam.ParDo0(s, &ackFn{log}, countTo(s, 3))
		return func(beam.PipelineResult) { log.Expect(t, "finish", "ack1", "ack2", "finish", "ack3") }
	}, runner.EpochSize(2))
}

func TestIdleSplitStarvesNoOther(t *testing.T) {
	for name, run := range bothRunners {
		for _, delay := range []time.Duration{time.Millisecond, 50 * time.Millisecond} {
			synctest.Test(t, func(t *testing.T) {
				p, s := beam.NewPipelineWithRoot()
				poller := func() beam.PCollection {
					return beam.ParDo(s, &tickFn{End: math.MaxInt64, PerCall: -1, Delay: delay}, beam.Impulse(s))
				}
				got := testkit.Collect(s, beam.Flatten(s, poller(), poller(), beam.ParDo(s, &tickFn{End: 4, PerCall: 1}, beam.Impulse(s))))
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				if _, err := run(ctx, p); !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("%s: %v", name, err)
				}
				got.Expect(t, "0", "1", "2", "3")
			})
		}
	}
}
