package operator

import (
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/typex"

	"github.com/tiebeam/tiebeam/runner/internal/element"
	"github.com/tiebeam/tiebeam/runner/internal/invoke"
)

// output passes what a DoFn emits to one of its collections.
type output struct {
	from     *doFn
	receiver element.Receiver
	current  element.Element

	convertKey, convertValue func(any) any
}

func newOutput(from *doFn, index int, receiver element.Receiver) *output {
	o := &output{from: from, receiver: receiver}
	declared, actual := from.step.Edge.Output[index].Type, from.step.Outputs[index].Types()
	if typex.IsKV(declared) {
		o.convertKey = invoke.Converter(declared.Components()[0].Type(), actual[0])
		declared = declared.Components()[1]
	}
	o.convertValue = invoke.Converter(declared.Type(), actual[len(actual)-1])
	return o
}

// Emit implements invoke.Sink.
func (o *output) Emit(key, value any) { o.EmitAt(o.from.input.Time, key, value) }

// EmitAt implements invoke.Sink.
func (o *output) EmitAt(time int64, key, value any) {
	d, e := o.from, &o.current
	e.Key, e.Value = converted(o.convertKey, key), converted(o.convertValue, value)
	e.Time, e.Windows, e.Pane = time, d.input.Windows, d.input.Pane
	d.task.Tick()
	if time < element.MinTime || time > element.MaxTime {
		d.fail(errTimeRange(time), d.input)
	}
	if d.input == &bundleInput {
		// No element lends its windows, and a global one would not fit the collection.
		var ok bool
		if e.Windows, ok = d.windows.Assign(time); !ok {
			return
		}
	}
	o.receiver.Process(e)
}
