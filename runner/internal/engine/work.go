package engine

import (
	"math"
	"time"
)

// Work is what some tasks have done.
type Work struct {
	// Useful is their time without the waits for input, room or a worker.
	Useful time.Duration
	// Blocked is their wait for room.
	Blocked time.Duration
	// Taken counts the elements from their lanes.
	Taken int64
	// ages counts those elements by how long they had been in the job when they were done with.
	ages [agesPerOctave * 32]int64
}

const agesPerOctave = 4

// Add adds other to w.
func (w *Work) Add(other *Work) {
	w.Useful, w.Blocked, w.Taken = w.Useful+other.Useful, w.Blocked+other.Blocked, w.Taken+other.Taken
	for i, n := range other.ages {
		w.ages[i] += n
	}
}

// Age returns a quantile of the elements' time in the job, rounded up by at most a fifth.
func (w *Work) Age(quantile float64) time.Duration {
	below := int64(0)
	for i, n := range w.ages {
		if below += n; n > 0 && float64(below) >= quantile*float64(w.Taken) {
			return time.Duration(math.Exp2(float64(i+1)/agesPerOctave) * float64(time.Microsecond))
		}
	}
	return 0
}

// meter keeps a task's Work. The pool's mutex guards it, and nil keeps nothing.
type meter struct {
	Work
	taken    int64          // since the task began
	spending *time.Duration // what the time since then counts as; nil for nothing
	since    time.Duration
}

func (m *meter) spend(on *time.Duration, now time.Duration) {
	if m.spending != nil {
		*m.spending += now - m.since
	}
	m.spending, m.since = on, now
}

func (m *meter) resume(now time.Duration) {
	if m != nil {
		m.spend(&m.Useful, now)
	}
}

func (m *meter) pause(blocked bool, now time.Duration) {
	if m != nil && blocked {
		m.spend(&m.Blocked, now)
	} else if m != nil {
		m.spend(nil, now)
	}
}

func (m *meter) done(elements int, age time.Duration) {
	if m != nil && elements > 0 {
		m.Taken, m.taken = m.Taken+int64(elements), m.taken+int64(elements)
		m.ages[min(int(agesPerOctave*math.Log2(float64(max(age.Microseconds(), 1)))), len(m.ages)-1)] += int64(elements)
	}
}

// Measure has a task that has not started keep its Work.
func (t *Task) Measure() { t.meter = new(meter) }

// Taken counts all the elements from the lanes of a task that is measured. Any goroutine may call it.
func (t *Task) Taken() int64 {
	t.pool.mu.Lock()
	defer t.pool.mu.Unlock()
	return t.meter.taken
}

// Collect returns the task's work since the last call. Any goroutine may call it.
func (t *Task) Collect() (w Work) {
	t.pool.mu.Lock()
	defer t.pool.mu.Unlock()
	t.meter.spend(t.meter.spending, t.pool.now())
	w, t.meter.Work = t.meter.Work, Work{}
	return w
}

// Collect returns how many elements have been pushed since the last call. Any goroutine may call it.
func (l *Lane) Collect() (pushed int64) {
	l.producer.pool.mu.Lock()
	defer l.producer.pool.mu.Unlock()
	pushed, l.pushed = l.pushed, 0
	return pushed
}
