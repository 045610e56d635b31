package runner_test

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/runner"
	"github.com/tiebeam/tiebeam/schedpolicy"
	"github.com/tiebeam/tiebeam/transforms"
)

func pass(n int) int { return n }

func mustRun(t *testing.T, p *beam.Pipeline, options ...runner.Option) beam.PipelineResult {
	t.Helper()
	result, err := runner.Run(t.Context(), p, options...)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// spy is FCFS that shows each operator to see.
func spy(see func(*schedpolicy.Operator)) schedpolicy.Policy {
	policy := schedpolicy.FCFS()
	policy.Priority = func(o *schedpolicy.Operator) schedpolicy.Priority {
		see(o)
		return schedpolicy.FCFS().Priority(o)
	}
	return policy
}

func TestClassesSpreadAndAreNotFused(t *testing.T) {
	p, s := beam.NewPipelineWithRoot()
	parsed := beam.ParDo(s.Scope("parse"), pass, countTo(s.Scope("read"), 3))
	alerts := beam.ParDo(transforms.Target(transforms.Class(s.Scope("alert"), 2), time.Second), pass, parsed)
	beam.Reshuffle(s.Scope("notify"), alerts)
	beam.ParDo(transforms.Class(s.Scope("archive"), 1), pass, alerts)
	beam.ParDo(s.Scope("print"), pass, beam.ParDo(s.Scope("bill"), pass, parsed))

	operators := map[string]bool{}
	mustRun(t, p, runner.Parallelism(1), runner.Policy(spy(func(o *schedpolicy.Operator) {
		scope, _, _ := strings.Cut(o.Name, "/")
		operators[fmt.Sprint(scope, " ", o.Class, " ", o.Target)] = true
	})))
	// Parse and alert are fused with the sources, and print with bill.
	got := testkit.Lines(slices.Sorted(maps.Keys(operators)))
	got.Expect(t, "archive 1 1s", "bill 0 0s", "notify 2 1s", "read 2 1s", "sources 2 1s")
}

func TestHighClassRunsFirst(t *testing.T) {
	for _, policy := range []schedpolicy.Policy{schedpolicy.MultiClass(), schedpolicy.Deadline()} {
		// No turn ends, and nothing starves, while the fake clock stands still.
		synctest.Test(t, func(t *testing.T) {
			p, s := beam.NewPipelineWithRoot()
			var order []int
			for _, class := range []int{0, 2, 1} {
				beam.ParDo0(transforms.Class(s, class), func(int) { order = append(order, class) }, beam.Reshuffle(s, countTo(s, 3000)))
			}
			mustRun(t, p, runner.Workers(1), runner.Policy(policy), runner.BatchSize(10))
			// Tasks start as they are laid out, so the first pipeline has a head start.
			if got := slices.Compact(order[slices.Index(order, 2):]); got[0] != 2 || !slices.IsSortedFunc(got, func(a, b int) int { return b - a }) {
				t.Errorf("%s runs the classes in the order %v", policy.Name, got)
			}
		})
	}
}

func TestATurnEndsInsideABatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, s := beam.NewPipelineWithRoot()
		var worked, workedAtFirstResult atomic.Int64
		slow := beam.ParDo(s, func(n int) int { time.Sleep(time.Millisecond); worked.Add(1); return n }, countTo(s, 1000))
		beam.ParDo0(s, func(int) { workedAtFirstResult.CompareAndSwap(0, worked.Load()) }, slow)
		if mustRun(t, p, runner.Workers(1), runner.Fusion(false)); workedAtFirstResult.Load() > 10 {
			t.Errorf("the first result came after %d elements", workedAtFirstResult.Load())
		}
	})
}

// None of these calls returns before all ten have begun, on one worker.
func TestBlockingDoFnsDoNotStallEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, s := beam.NewPipelineWithRoot()
		var begun atomic.Int64
		all := make(chan struct{})
		for range 10 {
			beam.ParDo0(s, func(int) error {
				if begun.Add(1) == 10 {
					close(all)
				}
				select {
				case <-all:
					return nil
				case <-time.After(time.Minute):
					return fmt.Errorf("only %d calls have begun", begun.Load())
				}
			}, countTo(s, 1))
		}
		mustRun(t, p, runner.Workers(1))
	})
}

// sharedSource feeds a high class, and a low one that takes nothing until it is released.
func sharedSource(t *testing.T, count int, options ...runner.Option) (highBeforeRelease int, result beam.PipelineResult, err error) {
	synctest.Test(t, func(t *testing.T) {
		p, s := beam.NewPipelineWithRoot()
		numbers, release := countTo(s, count), make(chan struct{})
		var high atomic.Int64
		low := 0
		beam.ParDo0(transforms.Class(s, 1), func(int) { high.Add(1) }, numbers)
		beam.ParDo0(s, func(n int) {
			if <-release; n == low+1 {
				low++
			}
		}, numbers)
		var job sync.WaitGroup
		job.Go(func() { result, err = runner.Run(t.Context(), p, append(options, runner.BatchSize(100))...) })
		time.Sleep(time.Minute)
		highBeforeRelease = int(high.Load())
		close(release)
		if job.Wait(); err == nil && (low != count || high.Load() != int64(count)) {
			t.Errorf("of %d elements the low class got %d in order, and the high one %d", count, low, high.Load())
		}
	})
	return highBeforeRelease, result, err
}

func TestLowClassSpillsBeforeItHoldsUpASharedSource(t *testing.T) {
	const count = 50_000
	high, result, err := sharedSource(t, count)
	if err != nil || high != count || testkit.Counter(result, "backlog_bytes") == 0 {
		t.Fatalf("the high class got %d elements, with error %v", high, err)
	}
	half := testkit.Counter(result, "backlog_bytes") / 2
	if high, _, err = sharedSource(t, count, runner.BacklogLimit(half)); err != nil || high < count*4/10 || high > count*6/10 {
		t.Errorf("with room for half, the high class got %d elements, with error %v", high, err)
	}
	if high, _, err = sharedSource(t, count, runner.BacklogLimit(0)); err != nil || high > 2000 {
		t.Errorf("with no room, the high class got %d elements, with error %v", high, err)
	}
	_, _, err = sharedSource(t, count, runner.SpillDir(filepath.Join(t.TempDir(), "gone")))
	testkit.ExpectError(t, err, "gone")
}

func TestFaultyPolicyFailsTheJob(t *testing.T) {
	for want, policy := range map[string]schedpolicy.Policy{
		"its Priority panicked on": spy(func(*schedpolicy.Operator) { panic("dice") }),
		"to worker 7": {Priority: schedpolicy.FCFS().Priority, Period: 1, Assign: func(operators []schedpolicy.Operator, _ int) []int {
			return slices.Repeat([]int{7}, len(operators))
		}},
	} {
		p, s := beam.NewPipelineWithRoot()
		beam.Reshuffle(s, countTo(s, 100))
		_, err := runner.Run(t.Context(), p, runner.Workers(2), runner.Policy(policy))
		testkit.ExpectError(t, err, want)
	}
}
