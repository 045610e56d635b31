package runner_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window/trigger"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/transforms/stats"

	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/runner"
	"github.com/tiebeam/tiebeam/schedpolicy"
	"github.com/tiebeam/tiebeam/transforms"
)

const ticks = 20_000

// overloaded sends ten ticks every 10 ms of a fake clock, to a high class that can
// take them and to two low queries that can take half.
func overloaded(t *testing.T, run runFunc, options ...runner.Option) (high, random, useful []int64, result beam.PipelineResult) {
	synctest.Test(t, func(t *testing.T) {
		p, root := beam.NewPipelineWithRoot()
		input := beam.ParDo(root, &tickFn{End: ticks, PerCall: 10, Delay: 10 * time.Millisecond}, beam.Impulse(root))
		s := transforms.Target(root, 200*time.Millisecond)
		slowly := func(into *[]int64, col beam.PCollection) {
			beam.ParDo0(s, func(tick int64) { time.Sleep(2 * time.Millisecond); *into = append(*into, tick) }, col)
		}
		slowly(&random, transforms.Shed(s, input))
		slowly(&useful, transforms.ShedByUtility(s, input, func(tick int64) float64 { return float64(tick % 10) }))
		all := testkit.Gather[int64](root, transforms.Shed(transforms.Class(s, 1), input))
		var err error
		if result, err = run(t.Context(), p, options...); err != nil {
			t.Fatal(err)
		}
		high = *all
	})
	return high, random, useful, result
}

func TestOverloadShedsTheLowClassAndAReplayAgrees(t *testing.T) {
	log := filepath.Join(t.TempDir(), "shed.jsonl")
	high, random, useful, result := overloaded(t, runner.Run, runner.SheddingLog(log), runner.Workers(4), runner.Fusion(false))
	if len(high) != ticks || max(len(random), len(useful)) > ticks*6/10 || min(len(random), len(useful)) < ticks*4/10 {
		t.Errorf("of %d elements the high class has %d, and the low %d and %d", ticks, len(high), len(random), len(useful))
	}
	byUtility := map[int64]int{}
	for _, tick := range useful {
		byUtility[tick%10]++
	}
	if byUtility[9] < ticks/10*98/100 || byUtility[0] > ticks/10/10 {
		t.Errorf("the kept elements by utility are %v", byUtility)
	}
	offered, processed, shed := testkit.Counter(result, "offered"), testkit.Counter(result, "processed"), testkit.Counter(result, "shed")
	if offered != 3*ticks || processed != int64(len(high)+len(random)+len(useful)) || offered != processed+shed {
		t.Errorf("offered %d, processed %d, shed %d", offered, processed, shed)
	}

	for _, run := range []runFunc{runner.Run, runner.RunReference} {
		a, b, c, _ := overloaded(t, run, runner.ReplayShedding(log), runner.Policy(schedpolicy.Chain()), runner.BatchSize(7))
		if fmt.Sprint(a, b, c) != fmt.Sprint(high, random, useful) {
			t.Errorf("the replay has other output, of %d, %d and %d elements", len(a), len(b), len(c))
		}
	}
	if _, b, c, _ := overloaded(t, runner.Run, runner.Shedding(false)); len(b)+len(c) != 2*ticks {
		t.Errorf("with shedding off, %d and %d elements are left", len(b), len(c))
	}
}

func TestSheddingEndsOnceASlowSourceHasCaughtUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const hiccup = 5 * time.Second
		p, s := beam.NewPipelineWithRoot()
		start := time.Now()
		ticks := beam.ParDo(s, &tickFn{End: 4000, before: func(int64) {
			if time.Since(start) >= hiccup {
				time.Sleep(100 * time.Millisecond)
			}
		}}, beam.Impulse(s))
		kept := 0
		beam.ParDo0(s, func(tick int64) {
			if tick == 0 {
				time.Sleep(hiccup)
			} else if tick >= 3000 {
				kept++
			}
		}, transforms.Shed(s, ticks))
		if mustRun(t, p, runner.Fusion(false), runner.BatchSize(100), runner.QueueSize(1), runner.Parallelism(1)); kept != 1000 {
			t.Errorf("of the last 1000 elements, %d are left", kept)
		}
	})
}

func TestPanesThatWaitedForTheClockAreNotLate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, s := beam.NewPipelineWithRoot()
		ticks := beam.ParDo(s, &tickFn{End: 3000, PerCall: 1000, Delay: time.Hour}, beam.Impulse(s))
		each := beam.Trigger(trigger.Repeat(trigger.AfterProcessingTime().PlusDelay(time.Minute)))
		keyed := beam.ParDo(s, func(tick int64) (int64, int64) { return tick, 1 }, ticks)
		transforms.Shed(s, stats.SumPerKey(s, beam.WindowInto(s, window.NewGlobalWindows(), keyed, each)))
		if kept := testkit.Counter(mustRun(t, p), "processed"); kept != 3000 {
			t.Errorf("of 3000 panes, %d are left", kept)
		}
	})
}

// logged is the pipeline of the log in testdata, which sheds from element 4 to 16.
func logged(s beam.Scope, count int) (random, useful *testkit.Lines) {
	numbers := countTo(s, count)
	return testkit.Collect(s, transforms.Shed(s, numbers)),
		testkit.Collect(s, transforms.ShedByUtility(s, beam.ParDo(s, lastDigit, numbers), func(v float64) float64 { return -1 / v }))
}

const loggedV1 = "testdata/shedding-v1.jsonl"

func TestVersion1LogReplays(t *testing.T) {
	everywhere(t, func(t *testing.T, s beam.Scope) func(beam.PipelineResult) {
		random, useful := logged(s, 20)
		return func(beam.PipelineResult) {
			random.Expect(t, strings.Fields("1 2 3 4 5 7 9 10 12 13 14 16 17 18 19 20")...)
			if len(*useful) != 12 {
				t.Errorf("got %q", *useful)
			}
		}
	}, runner.ReplayShedding(loggedV1))
}

func TestScaledSumIsUnbiased(t *testing.T) {
	log := testkit.File(t, "shed.jsonl", `{"format":"tiebeam-shedding","version":1,"steps":["transforms.ShedAndScale"]}
{"step":"transforms.ShedAndScale","decision":{"from":1000,"cut":0,"keep":0.25}}
`)
	p, s := beam.NewPipelineWithRoot()
	ones := beam.ParDo(s, func(int) float64 { return 1 }, countTo(s, 100_000))
	sum := testkit.Gather[float64](s, stats.Sum(s, transforms.ShedAndScale(s, ones, func(v, weight float64) float64 { return v * weight })))
	if shed := testkit.Counter(mustRun(t, p, runner.ReplayShedding(log)), "shed"); math.Abs((*sum)[0]-100_000) > 2000 || shed < 70_000 {
		t.Errorf("the sum is %v after shedding %d", *sum, shed)
	}
}

func TestSheddingMistakes(t *testing.T) {
	good := string(testkit.Read(t, loggedV1))
	edited := func(from, to string) runner.Option {
		return runner.ReplayShedding(testkit.File(t, "shed.jsonl", strings.Replace(good, from, to, 1)))
	}
	existing := testkit.File(t, "shed.jsonl", good)
	for want, option := range map[string]runner.Option{
		"shed.jsonl:1: not a shedding log":                 edited(good, "time,value\n"),
		"shed.jsonl:1: the shedding log has version 2":     edited(`"version":1`, `"version":2`),
		"shed.jsonl:1: the log is of another pipeline":     edited(`"transforms.Shed",`, ""),
		"shed.jsonl:2: damaged entry":                      edited(`"from":4`, `"from":four`),
		"shed.jsonl:2: damaged entry: a decision needs":    edited(`"keep":0.5`, `"keep":null`),
		"shed.jsonl:2: keep is 5":                          edited(`"keep":0.5`, `"keep":5`),
		"shed.jsonl:4: the decision from element 3 is out": edited(`"from":16`, `"from":3`),
		"the input is not that of the logged run":          edited(`"offered":20`, `"offered":21`),
		"no such file": runner.ReplayShedding(filepath.Join(t.TempDir(), "none")),
		"exists; move": runner.SheddingLog(existing),
	} {
		p, s := beam.NewPipelineWithRoot()
		logged(s, 20)
		_, err := runner.Run(t.Context(), p, option)
		testkit.ExpectError(t, err, want)
	}
	if after, err := os.ReadFile(existing); err != nil || string(after) != good {
		t.Error("the existing log has changed", err)
	}

	p, s := beam.NewPipelineWithRoot()
	logged(s, 20)
	torn, _, _ := strings.Cut(good, `"totals"`) // by a crash
	mustRun(t, p, edited(good, torn))

	p, s = beam.NewPipelineWithRoot()
	transforms.ShedByUtility(s, countTo(s, 1), func(int) float64 { return math.NaN() })
	_, err := runner.Run(t.Context(), p)
	testkit.ExpectError(t, err, "transforms.ShedByUtility: on element 1: its utility is NaN")
}
