package engine

// A barrier travels between two epochs, on every lane. A task has seen all of the
// epochs before it and nothing of those after, so it has nothing to align or to buffer:
// its state at that moment is its part of a checkpoint, and can move to another task.

// Barrier is what a batch between two epochs asks for.
type Barrier uint8

// The barriers.
const (
	NoBarrier Barrier = iota
	Checkpoint
	Rescale
)

// PassBarrier passes one on, after the task has saved its state if it is a checkpoint.
func (t *Task) PassBarrier(kind Barrier) {
	if kind == Checkpoint {
		t.OnCheckpoint()
	}
	for _, lane := range t.outputs {
		lane.Push(&Batch{Control: Control{EndsEpoch: true, Barrier: kind, Clock: t.Clock}})
	}
	t.Throttle()
}

// takeBarrier takes from every lane the one that comes before an epoch, if any does.
func (in *Inputs) takeBarrier(epoch int64) Barrier {
	first := in.Inlets[0].Lanes()
	lane := first[epoch%int64(len(first))]
	if lane.peeked = lane.Pop(); lane.peeked == nil || lane.peeked.Barrier == NoBarrier {
		return NoBarrier
	}
	kind := lane.peeked.Barrier
	for lane := range in.lanes {
		if lane.Pop() == nil {
			return NoBarrier // a source has failed
		}
	}
	return kind
}

func (in *Inputs) lanes(yield func(*Lane) bool) {
	for _, inlet := range in.Inlets {
		for _, lane := range inlet.Lanes() {
			if !yield(lane) {
				return
			}
		}
	}
	for _, lane := range in.Idle {
		if !yield(lane) {
			return
		}
	}
}

// Empty reports whether nothing waits for the task.
func (in *Inputs) Empty() bool {
	for lane := range in.lanes {
		if !lane.Empty() {
			return false
		}
	}
	return true
}

// Decided counts a decision of the task's own as one of its [Task.Intakes].
func (t *Task) Decided() { t.intakes++ }

// Intakes changes whenever the task may have learnt of a decision in the replay log.
func (t *Task) Intakes() uint64 { return t.intakes }
