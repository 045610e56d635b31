package operator

import "github.com/tiebeam/tiebeam/runner/internal/element"

// assigner runs transforms.AssignTimestamps.
type assigner struct {
	*Site
	onTime, late element.Receiver
	watermark    int64
	current      element.Element
}

// Assign returns the receiver of an Assign step.
func (s *Site) Assign(onTime, late element.Receiver) element.Receiver {
	a := &assigner{Site: s, onTime: onTime, late: late, watermark: element.MinTime}
	if s.recovery.Saves() {
		keepGreatest(s, "watermark", &a.watermark)
	}
	return a
}

// Process judges e by the elements before it, so epoch borders do not matter.
func (a *assigner) Process(e *element.Element) {
	defer a.contain(e)
	time := a.step.Assign.Timestamp(e.Value)
	switch {
	case time < element.MinTime || time > element.MaxTime:
		a.fail(errTimeRange(time), e)
	case time < a.watermark:
		a.trace.dropped(e, 1<<1, "sent it to its late output")
		a.late.Process(e)
	default:
		a.watermark = max(a.watermark, time-a.step.Assign.MaxDisorder)
		a.current = *e
		a.current.Time = time
		a.onTime.Process(&a.current)
	}
}

func (a *assigner) EndEpoch(watermark int64) {
	if watermark == element.Done {
		a.watermark = element.Done
	}
	a.onTime.EndEpoch(a.watermark)
	a.late.EndEpoch(watermark)
}
