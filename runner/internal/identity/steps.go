package identity

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window/trigger"

	"github.com/tiebeam/tiebeam/runner/internal/model"
)

// The hashes of these texts are stored, so their wording is part of the format.

func wiringOf(step *model.Step) string {
	text := fmt.Sprint(step.Assign.MaxDisorder)
	for _, input := range step.Inputs {
		text += fmt.Sprintf(" from %q %d", input.Producer.ID(), slices.Index(input.Producer.Outputs, input))
	}
	if step.Kind == model.Window {
		fn, strategy := step.Outputs[0].Windows(), step.Outputs[0].Strategy()
		text += fmt.Sprintf(" into %d %d %d %v %d %s", fn.Size, fn.Period, fn.Gap, strategy.Accumulating, strategy.Lateness, triggerOf(strategy.Trigger))
	}
	return text
}

func triggerOf(t trigger.Trigger) string {
	text := fmt.Sprintf("%T(", t)
	switch t := t.(type) {
	case *trigger.AfterCountTrigger:
		text += fmt.Sprint(t.ElementCount())
	case *trigger.AfterProcessingTimeTrigger:
		text += fmt.Sprint(t.TimestampTransforms())
	}
	for _, part := range model.SubTriggers(t) {
		text += triggerOf(part)
	}
	return text + ")"
}

// typesOf leaves out the fields of the types. Those are checked where a value is restored.
func typesOf(step *model.Step) string {
	var text strings.Builder
	for _, output := range step.Outputs {
		fmt.Fprint(&text, output.Types(), output.Grouped())
	}
	if step.Kind == model.Stateful {
		for _, cell := range step.Edge.DoFn.PipelineState() {
			fmt.Fprintf(&text, " %q %d %v %v", cell.StateKey(), cell.StateType(), cell.KeyCoderType(), cell.CoderType())
		}
		fmt.Fprint(&text, step.Timers())
	}
	return text.String()
}

// settingsOf shows the data in a DoFn's exported fields. A ticker is left out: it is
// usually given the time at which the program starts.
func settingsOf(step *model.Step) string {
	switch fn := step.Fn(); {
	case step.Kind == model.TestStream:
		return string(step.Edge.Payload.Data)
	case fn == nil || fn.Recv == nil || step.Ticks():
		return ""
	default:
		return dataOf(reflect.Indirect(reflect.ValueOf(fn.Recv)), 0, map[any]bool{})
	}
}

// dataOf leaves out zero fields, so that a later release may add some, and those that Beam would
// not serialize. It follows a pointer only to a struct: the others are how a DoFn hands out results.
func dataOf(v reflect.Value, depth int, followed map[any]bool) string {
	const recursiveAt = 32
	var parts []string
	switch value := v.Interface().(type) {
	case time.Time:
		return fmt.Sprint(value.UnixNano())
	case beam.EncodedType:
		return fmt.Sprint(value.T)
	case beam.EncodedFunc, beam.EncodedCoder:
		return ""
	case []byte:
		return fmt.Sprintf("%x", value)
	}
	switch kind := v.Kind(); {
	case depth > recursiveAt:
		return ""
	case kind == reflect.Interface && !v.IsNil():
		return dataOf(v.Elem(), depth+1, followed)
	case kind == reflect.Pointer && v.Elem().Kind() == reflect.Struct && !followed[v.Interface()]:
		followed[v.Interface()] = true
		defer delete(followed, v.Interface())
		return dataOf(v.Elem(), depth+1, followed)
	case kind == reflect.Pointer || kind == reflect.Interface || kind == reflect.Func || kind == reflect.Chan || kind == reflect.UnsafePointer:
		return ""
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if !field.IsExported() || value.IsZero() || field.Tag.Get("json") == "-" {
				continue
			}
			if data := dataOf(value, depth+1, followed); data != "" {
				parts = append(parts, field.Name+":"+data)
			}
		}
		slices.Sort(parts)
	case kind == reflect.Map:
		for key, value := range v.Seq2() {
			parts = append(parts, dataOf(key, depth+1, followed)+":"+dataOf(value, depth+1, followed))
		}
		slices.Sort(parts)
	case kind == reflect.Slice || kind == reflect.Array:
		for i := range v.Len() {
			parts = append(parts, dataOf(v.Index(i), depth+1, followed))
		}
	default:
		return fmt.Sprintf("%#v", v.Interface())
	}
	return "{" + strings.Join(parts, ",") + "}"
}
