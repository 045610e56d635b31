package engine

import (
	"runtime/metrics"
	"slices"
	"sync/atomic"
	"time"
)

const (
	monitorTick = 2 * time.Millisecond
	// A task is taken to be blocked, whatever Go says, after this long without a check-in.
	certainAfter = time.Second
	// A higher class waits only this long for a call, whatever that is doing.
	outrankedAfter = 10 * time.Millisecond
	// One that has blocked is expected to do so again for a while, which doubles each
	// time that it then does. Finding out costs the others a few milliseconds.
	minBlocking, maxBlocking = 100 * time.Millisecond, 2 * time.Second
)

// monitor takes permits from tasks that block in user code. It ticks only while
// tasks wait for a permit, so an idle pool uses no CPU.
type monitor struct {
	unused   func() int
	timer    *time.Timer
	watching bool
	// suspicious says that a permit went unused at the last tick.
	suspicious bool
}

// watch needs the pool's mutex.
func (p *Pool) watch() {
	m := &p.monitor
	switch {
	case m.watching:
	case m.timer == nil:
		m.timer = time.AfterFunc(monitorTick, p.detachBlocked)
	default:
		m.timer.Reset(monitorTick)
	}
	m.watching = true
}

func (p *Pool) detachBlocked() {
	// A task that waits for the mutex would look blocked, so this comes first.
	unusedPermits := p.monitor.unused()
	p.mu.Lock()
	defer p.mu.Unlock()
	var quietest *Task
	for _, t := range p.holders {
		if t != nil && (quietest == nil || t.heardAt < quietest.heardAt) {
			quietest = t
		}
	}
	m, now := &p.monitor, p.now()
	unused := unusedPermits > 0 && p.scheduler.Waiting() > 0
	if quietest != nil && (unused && m.suspicious || p.overstays(quietest, now)) {
		quietest.expectBlocking(now)
		p.release(quietest, now)
		unused = false
	}
	m.suspicious, m.watching = unused, false
	p.dispatch(now)
}

func (p *Pool) overstays(holder *Task, now time.Duration) bool {
	silence := now - holder.heardAt
	if silence < outrankedAfter {
		return false
	}
	for j := range p.jobs {
		for t := range j.tasks {
			if t.state == ready && t.operator.Class > holder.operator.Class {
				return true
			}
		}
	}
	return silence >= certainAfter
}

func (t *Task) expectBlocking(now time.Duration) {
	if now > t.blocksUntil+t.blocksFor {
		t.blocksFor = 0
	}
	t.blocksFor = min(max(2*t.blocksFor, minBlocking), maxBlocking)
	t.blocksUntil = now + t.blocksFor
}

// permitsHeld is over all pools, as Go's count of busy goroutines is.
var permitsHeld atomic.Int64

// unusedPermits is a lower bound. A slow computation must keep its permit, or Workers
// would not limit the cores in use. It shows up as a busy goroutine; a blocked call does not.
func unusedPermits() int {
	samples := []metrics.Sample{{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"}}
	metrics.Read(samples)
	busy := int(samples[0].Value.Uint64()+samples[1].Value.Uint64()) - 1 // not the caller
	return int(permitsHeld.Load()) - busy
}

// StuckWatch finds tasks that stay inside one call of user code.
type StuckWatch struct {
	Job  *Job
	seen map[*Task]time.Duration
}

// Look returns the Steps of the tasks that have neither waited nor checked in
// since the last look.
func (w *StuckWatch) Look() (stuck []string) {
	w.Job.pool.mu.Lock()
	defer w.Job.pool.mu.Unlock()
	seen := map[*Task]time.Duration{}
	for t := range w.Job.tasks {
		if t.state == running || t.state == detached {
			if before, ok := w.seen[t]; ok && before == t.heardAt {
				stuck = append(stuck, t.Steps)
			}
			seen[t] = t.heardAt
		}
	}
	w.seen = seen
	slices.Sort(stuck)
	return slices.Compact(stuck)
}
