package runner_test

import (
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window/trigger"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/timers"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/transforms/periodic"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/transforms/stats"

	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/runner"
)

// silenceFn reports a sensor (the last digit) 20 ms after it was last heard.
type silenceFn struct{ Silence, Reminder timers.EventTime }

func newSilenceFn() *silenceFn {
	return &silenceFn{timers.InEventTime("silence"), timers.InEventTime("reminder")}
}

func (f *silenceFn) ProcessElement(tp timers.Provider, _ int, v int64, _ func(string)) {
	if v%10 == 9 {
		f.Silence.ClearTag(tp, "1")
		return
	}
	f.Silence.Set(tp, time.UnixMilli(v+20), timers.WithTag(fmt.Sprint(v%10)), timers.WithOutputTimestamp(time.UnixMilli(v)))
}

func (f *silenceFn) OnTimer(t beam.EventTime, tp timers.Provider, _ int, timer timers.Context, emit func(string)) {
	emit(fmt.Sprint(timer.Family, timer.Tag, "@", t))
	if timer.Tag == "3" {
		f.Reminder.Set(tp, t.ToTime())
	}
}

func TestEventTimersMoveClearAndChain(t *testing.T) {
	expect(t, []string{"silence3@3", "reminder@3", "silence4@4", "silence2@12"}, func(s beam.Scope) beam.PCollection {
		return beam.ParDo(s, newSilenceFn(), beam.AddFixedKey(s, testkit.Script(s, "4 1 2 3 9 12 w25")))
	})
}

func TestTimerHoldKeepsItsOutputOnTime(t *testing.T) {
	expect(t, []string{"silence2@2=1"}, func(s beam.Scope) beam.PCollection {
		alerts := beam.ParDo(s, newSilenceFn(), beam.AddFixedKey(s, testkit.Script(s, "2 w15 w16 w30")))
		return stats.Count(s, beam.WindowInto(s, window.NewFixedWindows(10*ms), alerts))
	})
}

// delayFn emits each value ten minutes after it came.
type delayFn struct{ Delay timers.ProcessingTime }

func (f *delayFn) ProcessElement(tp timers.Provider, _ int, v int64, _ func(string)) {
	f.Delay.Set(tp, time.Now().Add(10*time.Minute), timers.WithTag(fmt.Sprint(v)))
}

func (*delayFn) OnTimer(_ timers.Provider, _ int, timer timers.Context, emit func(string)) {
	emit(timer.Tag)
}

type heartbeatFn struct{ Beat timers.ProcessingTime }

func (f *heartbeatFn) ProcessElement(tp timers.Provider, _, _ int, _ func(string)) {
	f.Beat.Set(tp, time.Now().Add(time.Hour))
}

func (f *heartbeatFn) OnTimer(tp timers.Provider, key int, _ timers.Context, emit func(string)) {
	emit("beat")
	f.ProcessElement(tp, key, 0, emit)
}

// onFakeClock expects each output with the minute at which it appears.
func onFakeClock(t *testing.T, run runFunc, build func(beam.Scope) beam.PCollection, options func() []runner.Option, want ...string) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		p, s := beam.NewPipelineWithRoot()
		start := time.Now()
		got := testkit.Collect(s, beam.ParDo(s, func(v beam.T) string { return fmt.Sprintf("%v@%.0f", v, time.Since(start).Minutes()) }, build(s)))
		if _, err := run(t.Context(), p, options()...); err != nil {
			t.Fatal(err)
		}
		got.Expect(t, want...)
	})
}

func noOptions() []runner.Option { return nil }

var bothRunners = map[string]runFunc{"engine": runner.Run, "reference": runner.RunReference}

func TestWallClock(t *testing.T) {
	hourly := func(s beam.Scope) beam.PCollection {
		return beam.ParDo(s, &tickFn{End: 4, PerCall: 2, Delay: time.Hour}, beam.Impulse(s))
	}
	delayed := func(s beam.Scope, in beam.PCollection) beam.PCollection {
		return beam.ParDo(s, &delayFn{timers.InProcessingTime("delay")}, beam.AddFixedKey(s, in))
	}
	for name, run := range bothRunners {
		t.Run(name+"/timers while the source rests and after it ends", func(t *testing.T) {
			onFakeClock(t, run, func(s beam.Scope) beam.PCollection {
				return delayed(s, beam.ParDo(s, &tickFn{End: 3, PerCall: 2, Delay: time.Hour}, beam.Impulse(s)))
			}, noOptions, "0@10", "1@10", "2@70")
		})
		t.Run(name+"/trigger", func(t *testing.T) {
			onFakeClock(t, run, func(s beam.Scope) beam.PCollection {
				each := beam.Trigger(trigger.Repeat(trigger.AfterProcessingTime().PlusDelay(5 * time.Minute)))
				return stats.Sum(s, beam.WindowInto(s, window.NewGlobalWindows(), hourly(s), each))
			}, noOptions, "1@5", "5@60")
		})
		t.Run(name+"/a resting source holds no other back", func(t *testing.T) {
			onFakeClock(t, run, func(s beam.Scope) beam.PCollection {
				return beam.Flatten(s, hourly(s), beam.ParDo(s, &tickFn{End: 4, PerCall: 1, Delay: 15 * time.Minute}, beam.Impulse(s)))
			}, noOptions, "0@0", "1@0", "0@0", "1@15", "2@30", "3@45", "2@60", "3@60")
		})
	}
	t.Run("a source that is silent in its call holds no other back", func(t *testing.T) {
		onFakeClock(t, runner.Run, func(s beam.Scope) beam.PCollection {
			silent := beam.ParDo(s, &tickFn{End: 1, before: func(int64) { time.Sleep(50 * time.Minute) }}, beam.Impulse(s))
			return beam.Flatten(s, silent, beam.ParDo(s, &tickFn{End: 3, before: func(int64) { time.Sleep(20 * time.Minute) }}, beam.Impulse(s)))
		}, noOptions, "0@20", "1@40", "0@50", "2@60")
	})
	t.Run("timer while the source is blocked in its call", func(t *testing.T) {
		onFakeClock(t, runner.Run, func(s beam.Scope) beam.PCollection {
			return delayed(s, beam.ParDo(s, &tickFn{End: 2, before: func(tick int64) { time.Sleep(time.Duration(tick) * time.Hour) }}, beam.Impulse(s)))
		}, noOptions, "0@10", "1@70")
	})
}

func drainAfter(d time.Duration) func() []runner.Option {
	return func() []runner.Option {
		signal := make(chan struct{})
		time.AfterFunc(d, func() { close(signal) })
		return []runner.Option{runner.DrainOn(signal)}
	}
}

func TestDrain(t *testing.T) {
	slowly := func(int64) { time.Sleep(time.Minute) }
	for name, run := range bothRunners {
		t.Run(name+"/a resting source stops, and open windows fire", func(t *testing.T) {
			onFakeClock(t, run, func(s beam.Scope) beam.PCollection {
				return stats.Sum(s, beam.ParDo(s, &tickFn{End: math.MaxInt64, PerCall: 2, Delay: time.Hour}, beam.Impulse(s)))
			}, drainAfter(90*time.Minute), "6@90")
		})
		t.Run(name+"/a call that never returns is cut and truncated", func(t *testing.T) {
			onFakeClock(t, run, func(s beam.Scope) beam.PCollection {
				return stats.Max(s, beam.ParDo(s, &truncatingFn{tickFn{End: math.MaxInt64, before: slowly}}, beam.Impulse(s)))
			}, drainAfter(150*time.Second), "4@5")
		})
		t.Run(name+"/a bounded restriction is finished", func(t *testing.T) {
			onFakeClock(t, run, func(s beam.Scope) beam.PCollection {
				return stats.Max(s, beam.ParDo(s, &tickFn{End: 10, before: slowly}, beam.Impulse(s)))
			}, drainAfter(150*time.Second), "9@10")
		})
		t.Run(name+"/a timer that sets itself again fires once more", func(t *testing.T) {
			onFakeClock(t, run, func(s beam.Scope) beam.PCollection {
				return beam.ParDo(s, &heartbeatFn{timers.InProcessingTime("beat")}, beam.AddFixedKey(s, countTo(s, 1)))
			}, drainAfter(90*time.Minute), "beat@60", "beat@90")
		})
		t.Run(name+"/a single side value that never came fails nothing", func(t *testing.T) {
			onFakeClock(t, run, func(s beam.Scope) beam.PCollection {
				side := stats.Sum(s, beam.ParDo(s, &tickFn{End: math.MaxInt64, Delay: time.Hour, PerCall: -1}, beam.Impulse(s)))
				return beam.ParDo(s, func(v int, _ int64) int { return v }, countTo(s, 1), beam.SideInput{Input: side})
			}, drainAfter(time.Minute))
		})
		t.Run(name+"/periodic", func(t *testing.T) {
			onFakeClock(t, run, func(s beam.Scope) beam.PCollection {
				start := time.Now().Add(-time.Second)
				return periodic.Sequence(s, beam.Create(s, periodic.NewSequenceDefinition(start, start.Add(time.Hour), 10*time.Minute)))
			}, drainAfter(5*time.Minute), "0@0")
		})
	}
}
