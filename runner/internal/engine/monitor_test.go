package engine

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/tiebeam/tiebeam/schedpolicy"
)

// tenCallers returns the time, on a fake clock, in which ten tasks on one worker
// each spend a second in calls of the given length.
func tenCallers(t *testing.T, call time.Duration, busyGoroutines int) (took time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		pool, err := NewPool(1, schedpolicy.FCFS())
		if err != nil {
			t.Fatal(err)
		}
		// Go's own count takes in what runs outside the fake clock.
		pool.monitor.busy = func() int { return busyGoroutines }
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
		if took := tenCallers(t, call, 0); took > 1500*time.Millisecond {
			t.Errorf("blocking for %v at a time, they take %v", call, took)
		}
		if took := tenCallers(t, call, 1); took != 10*time.Second {
			t.Errorf("computing for %v at a time, they take %v", call, took)
		}
	}
}
