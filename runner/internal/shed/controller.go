// Package shed decides which elements an overloaded job drops, and logs those
// decisions so that a replay can repeat them. It knows nothing of Beam or the engine.
package shed

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	period = 100 * time.Millisecond
	// defaultTarget is the delay at which a step without a latency target is overloaded.
	defaultTarget = time.Second
	// minKeep keeps a trickle flowing, by which the controller sees the overload end.
	minKeep = 0.01
	// saturation is the share of the workers' time from which classes compete for it.
	saturation = 0.85
)

// Controller sets the share of its input that each shedding step of a pool keeps.
//
// It goes by delay. The offered rate, which would give that share at once, is
// hidden by backpressure; and the workers can be half idle while one serial step
// falls behind.
type Controller struct {
	// Usage returns the time that workers have been busy, and their number. With
	// no workers to measure, they count as saturated.
	Usage func() (busy time.Duration, workers int)

	due atomic.Int64

	mu         sync.Mutex
	watches    []*Watch
	last, busy time.Duration
}

// Watch follows the delay of some tasks of one class.
type Watch struct {
	controller *Controller
	class      int
	target     time.Duration
	sheds      bool
	delay      func() time.Duration

	keep atomic.Uint64 // a float64

	previous time.Duration
	late     bool
	pressure float64 // the logarithm of the factor by which its input should shrink
}

// Watch adds tasks whose delay should stay within target. If they do not follow a
// step that sheds, they can only make lower classes shed.
func (c *Controller) Watch(class int, target time.Duration, sheds bool, delay func() time.Duration) *Watch {
	w := &Watch{controller: c, class: class, target: cmp.Or(target, defaultTarget), sheds: sheds, delay: delay}
	w.keep.Store(math.Float64bits(1))
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watches = append(c.watches, w)
	return w
}

// Stop removes the watch.
func (w *Watch) Stop() {
	c := w.controller
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watches = slices.DeleteFunc(c.watches, func(other *Watch) bool { return other == w })
}

// Keep returns the share that the step should keep. These calls drive the
// controller, so it costs nothing while no element comes.
func (w *Watch) Keep(now time.Duration) float64 {
	c := w.controller
	if due := c.due.Load(); int64(now) >= due && c.due.CompareAndSwap(due, int64(now+period)) {
		c.update(now)
	}
	return w.share()
}

func (w *Watch) share() float64 { return math.Float64frombits(w.keep.Load()) }

func (c *Controller) update(now time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	elapsed := max(now-c.last, period)
	busy, workers := c.Usage()
	saturated := float64(busy-c.busy) >= saturation*float64(workers)*float64(elapsed)
	c.last, c.busy = now, busy

	lowestOpen := math.MaxInt
	for _, w := range c.watches {
		if w.measure(elapsed); w.sheds && w.share() > minKeep {
			lowestOpen = min(lowestOpen, w.class)
		}
	}
	for _, w := range c.watches {
		if !w.sheds {
			continue
		}
		pressure, late := w.pressure, w.late
		for _, other := range c.watches {
			if saturated && other.class > w.class {
				pressure, late = max(pressure, other.pressure), late || other.late
			}
		}
		keep := w.share()
		if pressure > 0 && (keep == 1 && !late || saturated && w.class > lowestOpen) {
			continue
		}
		w.keep.Store(math.Float64bits(min(max(keep*math.Exp(-pressure), minKeep), 1)))
	}
}

// measure is a proportional-integral rule, as in the queue manager PIE. A change
// shows in the delay about one delay later, which limits the gains. It aims at half
// the target, since the delay swings about its aim.
func (w *Watch) measure(elapsed time.Duration) {
	const proportional, integral, recovery = 0.5, 0.15, 0.5
	horizon := max(w.target, 2*period).Seconds()
	delay := w.delay()
	growth, excess, span := (delay-w.previous).Seconds()/horizon, (delay-w.target/2).Seconds()/horizon, elapsed.Seconds()/horizon
	w.pressure = proportional*growth + integral*min(excess, 2)*min(span, 1)
	if delay < w.target/8 {
		w.pressure -= recovery * span
	}
	// When an old backlog ends, the delay collapses. That says nothing of the load.
	// Nor does one long delay say that more than half is too much.
	w.pressure = min(max(w.pressure, -recovery*span), math.Ln2)
	w.previous, w.late = delay, delay > w.target
}
