package runner_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/transforms/stats"

	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/runner"
	"github.com/tiebeam/tiebeam/schedpolicy"
)

func newPool(t *testing.T, policy schedpolicy.Policy, workers int) *runner.Pool {
	t.Helper()
	pool, err := runner.NewPool(policy, runner.PoolConfig{Workers: workers})
	if err != nil {
		t.Fatal(err)
	}
	return pool
}

func lastDigit(n int) (int, float64) { return n % 10, 1 / float64(n) }

func TestPolicyChangesUnderRunningPipelines(t *testing.T) {
	build := func(onElement func(int)) (*beam.Pipeline, *testkit.Lines) {
		p, s := beam.NewPipelineWithRoot()
		numbers := beam.ParDo(s, func(n int) int { onElement(n); return n }, countTo(s, 20_000))
		return p, testkit.Collect(s, stats.SumPerKey(s, beam.ParDo(s, lastDigit, numbers)))
	}
	alone, want := build(func(int) {})
	mustRun(t, alone)

	pool, names := newPool(t, schedpolicy.FCFS(), 2), schedpolicy.Names()
	var consulted atomic.Bool
	change := func(n int) {
		policy, _ := schedpolicy.ByName(names[n/500%len(names)])
		if policy.Period = time.Millisecond; n >= 15_000 {
			policy = spy(func(*schedpolicy.Operator) { consulted.Store(true) })
		}
		if n%500 == 0 && pool.SetPolicy(policy) != nil {
			t.Error("the pool refuses", policy.Name)
		}
	}
	var jobs sync.WaitGroup
	for range 3 {
		jobs.Go(func() {
			p, got := build(change)
			if _, err := runner.Run(t.Context(), p, runner.On(pool), runner.Fusion(false), runner.BatchSize(50)); err != nil {
				t.Error(err)
			}
			got.Expect(t, *want...)
		})
	}
	if jobs.Wait(); !consulted.Load() {
		t.Error("the last policy never took over")
	}
	testkit.ExpectError(t, pool.SetPolicy(schedpolicy.Policy{}), "no Priority")
}

// resident starts a pipeline that ticks once a second, and returns once it runs.
func resident(t *testing.T, options ...runner.Option) (leave func() beam.PipelineResult, err error) {
	p, s := beam.NewPipelineWithRoot()
	beam.ParDo(s, &tickFn{End: 1 << 62, PerCall: 1, Delay: time.Second}, beam.Impulse(s))
	ctx, cancel := context.WithCancel(t.Context())
	var result beam.PipelineResult
	ended := make(chan error, 1)
	go func() {
		var err error
		result, err = runner.Run(ctx, p, options...)
		ended <- err
	}()
	select {
	case err = <-ended:
		cancel()
		return nil, err
	case <-time.After(time.Minute):
		return func() beam.PipelineResult { cancel(); <-ended; return result }, nil
	}
}

func TestAdmissionAndReservation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, schedpolicy.FCFS(), 2)
		join := func(demand runner.Option) func() beam.PipelineResult {
			t.Helper()
			leave, err := resident(t, runner.On(pool), demand)
			if err != nil {
				t.Fatal(err)
			}
			return leave
		}
		refused := func(demand runner.Option, reason string) {
			t.Helper()
			_, err := resident(t, runner.On(pool), demand)
			if testkit.ExpectError(t, err, reason); !errors.Is(err, runner.ErrNoCapacity) {
				t.Errorf("%v is not ErrNoCapacity", err)
			}
		}
		large, small := join(runner.Declare(1000, time.Millisecond)), join(runner.Declare(800, time.Millisecond))
		refused(runner.Declare(1, time.Millisecond), "it needs 0.001 workers, and 1.8 of the 1.8")
		small()
		refused(runner.Reserve(1, time.Millisecond), "it would reserve 1 of 2 workers, but 0 are reserved and other pipelines need 2")
		large()

		reserver := join(runner.Reserve(900, time.Millisecond))
		refused(runner.Declare(1000, time.Millisecond), "0 of the 0.9")
		undeclared := join(runner.Fusion(true))
		refused(runner.Reserve(1, time.Millisecond), "1 are reserved and other pipelines need 1")
		if got := pool.Status(); got.Pipelines != 2 || got.Reserved != 1 || got.ReservedIdle != 1 {
			t.Errorf("got %+v", got)
		}
		undeclared()
		if gauges := reserver().Metrics().AllMetrics().Gauges(); len(gauges) != 1 || gauges[0].Result().Value != 100 {
			t.Errorf("got the gauges %v", gauges)
		}

		everything := join(runner.Reserve(901, time.Millisecond))
		refused(runner.Fusion(true), "all 2 workers are reserved")
		everything()
		join(runner.Declare(1800, time.Millisecond))()
	})
}

func TestAReservationTakesItsWorkersFromTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var mu sync.Mutex
		var seen []int
		policy := schedpolicy.FCFS()
		policy.Assign = func(operators []schedpolicy.Operator, workers int) []int {
			mu.Lock()
			defer mu.Unlock()
			seen = append(seen, workers)
			return schedpolicy.ByQuery(operators, workers)
		}
		crews := func(want ...int) {
			t.Helper()
			time.Sleep(time.Second / 2) // between two ticks
			mu.Lock()
			seen = nil
			mu.Unlock()
			time.Sleep(time.Minute)
			mu.Lock()
			defer mu.Unlock()
			if got := slices.Compact(slices.Sorted(slices.Values(seen))); !slices.Equal(got, want) {
				t.Errorf("the policy assigns among %v workers, want %v", got, want)
			}
		}
		pool := newPool(t, policy, 5)
		sharer, _ := resident(t, runner.On(pool))
		reserver, _ := resident(t, runner.On(pool), runner.Reserve(1500, time.Millisecond))
		crews(2, 3)
		reserver()
		crews(5)
		sharer()
	})
}

func TestAFailureLeavesThePoolToTheOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool := newPool(t, schedpolicy.HighestRate(), 1)
		leave, _ := resident(t, runner.On(pool))
		p, s := beam.NewPipelineWithRoot()
		beam.ParDo0(s, func(int) error { return errors.New("broken") }, beam.Reshuffle(s, countTo(s, 50_000)))
		_, err := runner.Run(t.Context(), p, runner.On(pool))
		testkit.ExpectError(t, err, "broken")
		time.Sleep(time.Minute + time.Second/2)
		if got := pool.Status(); got.Pipelines != 1 || got.Queued != 0 || got.LongestQueue == 0 {
			t.Errorf("got %+v", got)
		}
		_, err = runner.Run(t.Context(), p, runner.On(pool), runner.Workers(3))
		testkit.ExpectError(t, err, "cannot set its own")
		leave()
	})
}
