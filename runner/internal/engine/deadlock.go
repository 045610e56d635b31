package engine

import (
	"errors"
	"strings"
	"time"
)

// breakDeadlock makes room if t, which has just parked, closed a cycle of waits.
//
// Bounded lanes can lock up on a diamond: a Flatten wants the rest of its first
// input from a task that is stuck writing to its second. Each task waits for
// exactly one other, so the waits form chains, and a chain that returns to t is
// a deadlock. Some task on it waits for room; the one with the oldest epoch may
// then exceed its lane's capacity by a batch. This is Parks' rule for process
// networks. Lanes grow only when nothing else can move, and by at most what one
// epoch puts on them.
func (p *Pool) breakDeadlock(t *Task, now time.Duration) {
	var oldest *Task
	for member := t; ; {
		if member.state != parked || member.waitsFor == nil {
			return
		}
		if member.fullLane != nil && (oldest == nil || member.Epoch < oldest.Epoch) {
			oldest = member
		}
		if member = member.waitsFor; member == t {
			break
		}
	}
	if oldest == nil {
		cycle := []string{t.operator.Name}
		for member := t.waitsFor; member != t; member = member.waitsFor {
			cycle = append(cycle, member.operator.Name)
		}
		t.job.failLocked(errors.New("internal error: these stages wait for each other's output: " + strings.Join(cycle, ", ")))
		return
	}
	oldest.fullLane.excused = true
	oldest.unpark(now)
}
