package engine

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/tiebeam/tiebeam/schedpolicy"
)

// tenCallers returns the time, on a fake clock, in which ten tasks on one worker
// each spend a second in calls of the given length.
func tenCallers(t *testing.T, call time.Duration, unusedPermits int) (took time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		pool, err := NewPool(1, schedpolicy.FCFS())
		if err != nil {
			t.Fatal(err)
		}
		// Go's own count takes in what runs outside the fake clock.
		pool.monitor.unused = func() int { return unusedPermits }
		job := pool.NewJob(t.Context(), Config{BatchSize: 1, QueueSize: 1})
		for range 10 {
			task := job.NewTask(schedpolicy.Operator{})
			task.Start(func() {
				for range time.Second / call {
					time.Sleep(call)
					task.Tick()
				}
			})
		}
		if err := job.Wait(); err != nil {
			t.Fatal(err)
		}
		took = pool.now()
	})
	return took
}

func TestCallsThatBlockOverlapAndCallsThatComputeDoNot(t *testing.T) {
	for _, call := range []time.Duration{250 * time.Microsecond, 50 * time.Millisecond} {
		if took := tenCallers(t, call, 1); took > 1500*time.Millisecond {
			t.Errorf("blocking for %v at a time, they take %v", call, took)
		}
		if took := tenCallers(t, call, 0); took != 10*time.Second {
			t.Errorf("computing for %v at a time, they take %v", call, took)
		}
	}
}

func TestAHigherClassDoesNotWaitOutALongCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pool, _ := NewPool(1, schedpolicy.Deadline())
		pool.monitor.unused = func() int { return 0 }
		job := pool.NewJob(t.Context(), Config{BatchSize: 1, QueueSize: 1})
		var waited time.Duration
		job.NewTask(schedpolicy.Operator{}).Start(func() { time.Sleep(time.Minute) })
		job.NewTask(schedpolicy.Operator{Class: 1}).Start(func() { waited = pool.now() })
		if err := job.Wait(); err != nil || waited > outrankedAfter+monitorTick {
			t.Errorf("it waited for %v, with error %v", waited, err)
		}
	})
}
