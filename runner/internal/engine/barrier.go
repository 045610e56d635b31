package engine

// A barrier travels between two epochs, on every lane. A task has seen all of the
// epochs before it and nothing of those after, so it has nothing to align or to buffer:
// its state at that moment is its part of a checkpoint.

// Barrier has the task save its state, and passes the barrier on.
func (t *Task) Barrier() {
	t.OnBarrier()
	for _, lane := range t.outputs {
		lane.Push(&Batch{Control: Control{EndsEpoch: true, Barrier: true, Clock: t.Clock}})
	}
	t.Throttle()
}

// passBarriers handles those that come before an epoch.
func (t *Task) passBarriers(inlets []Inlet, epoch int64) {
	for first := inlets[0].Lanes(); first[epoch%int64(len(first))].barrierIsNext(); t.Barrier() {
		for _, inlet := range inlets {
			for _, lane := range inlet.Lanes() {
				if lane.Pop() == nil {
					return // a source has failed
				}
			}
		}
	}
}

func (l *Lane) barrierIsNext() bool {
	l.peeked = l.Pop()
	return l.peeked != nil && l.peeked.Barrier
}

// Decided counts a decision of the task's own as one of its [Task.Intakes].
func (t *Task) Decided() { t.intakes++ }

// Intakes changes whenever the task may have learnt of a decision in the replay log.
func (t *Task) Intakes() uint64 { return t.intakes }
