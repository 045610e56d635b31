package engine

import "github.com/tiebeam/tiebeam/runner/internal/element"

// Head is the first operator of a stage.
type Head interface {
	// Consume handles a run of elements from one of the stage's inputs.
	Consume(input int, b *Batch, from, to int)
	EndEpoch(watermark int64)
}

// InputWatcher is a Head that needs the watermark of each input.
type InputWatcher interface {
	EndInput(input int, watermark int64)
}

// RunEpochs feeds head the epochs first, first+stride and so on until the
// inlets end. Within an epoch the inputs come in index order.
func (t *Task) RunEpochs(inlets []Inlet, head Head, first, stride int64) {
	consumers := make([]Consume, len(inlets))
	for i := range consumers {
		consumers[i] = func(b *Batch, from, to int) { head.Consume(i, b, from, to) }
	}
	watcher, _ := head.(InputWatcher)
	for epoch := first; ; epoch += stride {
		if t.BeginEpoch(epoch); t.OnBarrier != nil {
			t.passBarriers(inlets, epoch)
		}
		watermark := element.Done
		for i, inlet := range inlets {
			w, ok := inlet.ReadEpoch(epoch, consumers[i])
			if !ok {
				return
			}
			if watcher != nil {
				watcher.EndInput(i, w)
			}
			watermark = min(watermark, w)
		}
		head.EndEpoch(watermark)
		t.Throttle()
	}
}

// Forward is the head of a stage that starts with an ordinary receiver.
type Forward struct {
	element.Receiver
	Task *Task
}

// Consume implements Head.
func (f Forward) Consume(_ int, b *Batch, from, to int) {
	for i := from; i < to; i++ {
		f.Process(f.Task.Take(b, i))
	}
}
