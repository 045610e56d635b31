package shed

import (
	"math"
	"testing"
	"time"
)

// flow is a query in a fluid model, with its queue behind the step that sheds.
type flow struct {
	class  int
	target time.Duration
	load   float64 // in workers
	limit  float64 // the workers that it can use, if not all

	watch         *Watch
	queue         []parcel
	offered, kept float64
}

type parcel struct {
	arrival time.Duration
	work    float64
}

// model gives one worker to its flows, in their order.
type model struct {
	flows     []*flow
	now, busy time.Duration
}

func newModel(flows ...*flow) *model {
	m := &model{flows: flows}
	c := &Controller{Usage: func() (time.Duration, int) { return m.busy, 1 }}
	for _, f := range flows {
		f.watch = c.Watch(f.class, f.target, true, func() time.Duration { return m.delay(f) })
	}
	return m
}

func (m *model) delay(f *flow) time.Duration {
	if len(f.queue) == 0 {
		return 0
	}
	return m.now - f.queue[0].arrival
}

// run returns each flow's worst delay, and leaves its counts, for this span alone.
func (m *model) run(span time.Duration) map[*flow]time.Duration {
	const step = 5 * time.Millisecond
	worst := map[*flow]time.Duration{}
	for _, f := range m.flows {
		f.offered, f.kept = 0, 0
	}
	for end := m.now + span; m.now < end; m.now += step {
		free := 1.0
		for _, f := range m.flows {
			kept := f.load * f.watch.Keep(m.now)
			f.queue, f.offered, f.kept = append(f.queue, parcel{m.now, kept}), f.offered+f.load, f.kept+kept
			share := free
			if f.limit > 0 {
				share = min(free, f.limit)
			}
			for share > 0 && len(f.queue) > 0 {
				done := min(share, f.queue[0].work)
				if share, free, f.queue[0].work = share-done, free-done, f.queue[0].work-done; f.queue[0].work == 0 {
					f.queue = f.queue[1:]
				}
			}
			worst[f] = max(worst[f], m.delay(f))
		}
		m.busy += time.Duration((1 - free) * float64(step))
	}
	return worst
}

func (f *flow) expectKept(t *testing.T, want, within float64) {
	t.Helper()
	if got := f.kept / f.offered; math.Abs(got-want) > within {
		t.Errorf("class %d at load %v with target %v keeps %.3f, want %.3f", f.class, f.load, f.target, got, want)
	}
}

func TestShedsJustEnoughAndRecovers(t *testing.T) {
	for _, target := range []time.Duration{50 * time.Millisecond, 300 * time.Millisecond, 2 * time.Second} {
		for _, load := range []float64{1.1, 1.5, 10} {
			f := &flow{target: target, load: load}
			m, settle := newModel(f), 60*max(target, 200*time.Millisecond)
			m.run(settle)
			if worst := m.run(settle)[f]; worst > target {
				t.Errorf("at load %v the delay reaches %v, for a target of %v", load, worst, target)
			}
			f.expectKept(t, 1/load, 0.05/load)
			f.load = 0.95
			m.run(settle / 3)
			m.run(settle)
			f.expectKept(t, 1, 0)
		}
	}
}

func TestLowestClassShedsFirst(t *testing.T) {
	const target = 200 * time.Millisecond
	// The low class is served first, so it is the high one that is late.
	low, high := &flow{target: target, load: 0.8}, &flow{class: 1, target: target, load: 0.6}
	m := newModel(low, high)
	m.run(20 * time.Second)
	high.expectKept(t, 1, 0)
	m.run(20 * time.Second)
	low.expectKept(t, 0.5, 0.05)

	high.load = 2
	m.run(20 * time.Second)
	m.run(20 * time.Second)
	low.expectKept(t, minKeep, 0.02)
	high.expectKept(t, 0.5, 0.05)
}

func TestASlowStepOnIdleWorkersShedsAlone(t *testing.T) {
	low, high := &flow{load: 0.2}, &flow{class: 1, load: 0.6, limit: 0.3}
	m := newModel(low, high)
	m.run(time.Minute)
	low.expectKept(t, 1, 0)
	m.run(time.Minute)
	high.expectKept(t, 0.5, 0.05)
}
