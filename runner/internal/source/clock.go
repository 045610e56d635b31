package source

import (
	"math"
	"sync"
	"time"

	"github.com/tiebeam/tiebeam/runner/internal/engine"
)

// noDeadline is what an alarm reports when it waits for nothing.
const noDeadline = math.MaxInt64

// Clock is the processing time of a pipeline.
//
// Processing time is an input like any other: the sequencer stamps it on each
// epoch, and steps read only that stamp. Steps tell the clock their next
// deadline, so that the sequencer makes an epoch for it if no source does.
type Clock struct {
	// Scripted says that a TestStream moves the time, which then starts at 0.
	Scripted bool
	// Origin is added to a scripted time to compare it with a user's timer, who
	// can only have taken it from time.Now.
	Origin int64
	// Logged says that the time comes from a replay log, and so is one for a whole epoch.
	Logged bool

	sequencer *engine.Task

	mu      sync.Mutex
	alarms  []*Alarm
	issued  int64 // the latest stamp
	awaited bool  // the sequencer waits for reports
	timer   *time.Timer
	stopped bool
}

// Alarm is the next deadline of one step in one task.
type Alarm struct {
	clock    *Clock
	epochs   int64 // how many it has reported on
	deadline int64
	idle     bool // its task sees no epochs
}

// NewClock returns the clock of the pipeline that sequencer drives.
func NewClock(sequencer *engine.Task, scripted bool) *Clock {
	c := &Clock{Scripted: scripted, sequencer: sequencer}
	if scripted {
		c.Origin = time.Now().UnixMilli()
	}
	return c
}

// NewAlarm must be called before the sequencer starts.
func (c *Clock) NewAlarm() *Alarm {
	c.alarms = append(c.alarms, &Alarm{clock: c, deadline: noDeadline})
	return c.alarms[len(c.alarms)-1]
}

// SetIdle is for the sequencer. It does nothing on a nil alarm.
func (a *Alarm) SetIdle(idle bool) {
	if a != nil {
		a.clock.mu.Lock()
		defer a.clock.mu.Unlock()
		a.idle = idle
		a.clock.arm()
	}
}

// Report gives the deadline that remains at the end of an epoch, or math.MaxInt64.
// It does nothing on a nil alarm.
func (a *Alarm) Report(epoch, deadline int64) {
	if a == nil {
		return
	}
	c := a.clock
	c.mu.Lock()
	defer c.mu.Unlock()
	changed := deadline != a.deadline
	a.epochs, a.deadline = epoch+1, deadline
	if changed {
		c.arm()
	}
	if c.awaited {
		c.sequencer.Interrupt()
	}
}

// Lower gives a deadline in the middle of an epoch that began at processing time
// now, in case a quiet source leaves that epoch open. It does nothing on a nil alarm.
func (a *Alarm) Lower(deadline, now int64) {
	// Only the alarm's own task changes its deadline, so it may read it unlocked.
	if deadline = max(deadline, now+1); a == nil || deadline >= a.deadline {
		return
	}
	a.clock.mu.Lock()
	defer a.clock.mu.Unlock()
	a.deadline = deadline
	a.clock.arm()
}

// next returns the earliest deadline that no epoch on its way will meet.
func (c *Clock) next() int64 {
	next := int64(noDeadline)
	for _, a := range c.alarms {
		if a.deadline > c.issued && !a.idle {
			next = min(next, a.deadline)
		}
	}
	return next
}

func (c *Clock) arm() {
	if c.timer != nil {
		c.timer.Stop()
	}
	if next := c.next(); !c.Scripted && !c.stopped && next != noDeadline {
		c.timer = time.AfterFunc(time.Until(time.UnixMilli(next)), c.sequencer.Interrupt)
	}
}

// stamp sets the processing time of what the sequencer sends next.
func (c *Clock) stamp() {
	if !c.Logged {
		c.sequencer.Clock = c.now()
	}
}

// follows reports whether any step goes by the wall clock.
func (c *Clock) follows() bool { return len(c.alarms) > 0 && !c.Scripted }

func (c *Clock) now() int64 {
	if c.follows() {
		return max(c.sequencer.Clock, time.Now().UnixMilli())
	}
	return c.sequencer.Clock
}

// issue stamps the end of an epoch, which meets all deadlines up to then.
func (c *Clock) issue() {
	if c.stamp(); len(c.alarms) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	met := c.next() <= c.sequencer.Clock
	if c.issued = c.sequencer.Clock; met {
		c.arm()
	}
}

// due reports whether a deadline has come. If a timer rang early because the
// wall clock was set back, it is wound again.
func (c *Clock) due() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.Scripted && c.next() <= time.Now().UnixMilli() {
		return true
	}
	c.arm()
	return false
}

// remaining waits until every step has seen the first epochs epochs, and
// returns the earliest deadline then.
func (c *Clock) remaining(epochs int64) int64 {
	for {
		c.mu.Lock()
		c.awaited = false
		deadline := int64(noDeadline)
		for _, a := range c.alarms {
			if !a.idle {
				c.awaited, deadline = c.awaited || a.epochs < epochs, min(deadline, a.deadline)
			}
		}
		behind := c.awaited
		c.mu.Unlock()
		if !behind {
			return deadline
		}
		c.sequencer.Await()
	}
}

func (c *Clock) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopped = true
	c.arm()
}
