package model

import (
	"reflect"
	"regexp"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/state"

	"github.com/tiebeam/tiebeam/internal/native"
	"github.com/tiebeam/tiebeam/runner/internal/clone"
)

// Fn returns the step's DoFn or CombineFn as the user gave it, or nil.
func (s *Step) Fn() *graph.Fn {
	if s.Edge.DoFn != nil {
		return (*graph.Fn)(s.Edge.DoFn)
	}
	return (*graph.Fn)(s.Edge.CombineFn)
}

// Instance returns a private copy of the step's DoFn or CombineFn. Like the
// serialization of other runners it duplicates exported slices and maps. It
// leaves other references shared, as jobs written for the direct runner expect.
func (s *Step) Instance() (*graph.Fn, error) {
	if s.Instantiate != nil {
		return s.Instantiate()
	}
	original := s.Fn()
	receiver := reflect.ValueOf(original.Recv)
	if receiver.Kind() != reflect.Pointer {
		return original, nil // a function, or methods that get a copy anyway
	}
	fresh := reflect.New(receiver.Type().Elem())
	fresh.Elem().Set(receiver.Elem())
	if !s.Serial {
		for field, value := range fresh.Elem().Fields() {
			if duplicate := clone.For(field.Type); duplicate != nil && field.IsExported() && isData(field.Type, 0) {
				value.Set(reflect.ValueOf(duplicate(value.Interface())))
			}
		}
	}
	return graph.NewFn(fresh.Interface())
}

func mustBeSerial(step *Step) bool {
	fn := step.Fn()
	if fn == nil || step.Declares(native.Parallel{}) || step.Declares(native.Pure{}) {
		return false
	}
	switch receiver := reflect.ValueOf(fn.Recv); {
	case len(step.Outputs) == 0:
		return true
	case fn.Recv == nil:
		return closureName.MatchString(fn.Name())
	default:
		return sharesMemory(reflect.Indirect(receiver), receiver.Kind() == reflect.Pointer)
	}
}

// closureName matches function literals, method values and reflect's functions.
var closureName = regexp.MustCompile(`\.func\d+(\.\d+)*$|-fm$|^reflect\.`)

// sharesMemory reports whether instances made from v could reach common memory.
// Copied says that Instance duplicates v where it is plain data.
func sharesMemory(v reflect.Value, copied bool) bool {
	switch t := v.Type(); {
	case t == reflect.TypeFor[beam.EncodedType](), t == reflect.TypeFor[beam.EncodedCoder]():
		return false
	case t == reflect.TypeFor[beam.EncodedFunc]() && v.CanInterface():
		fn := v.Interface().(beam.EncodedFunc).Fn
		return fn != nil && closureName.MatchString(fn.Name())
	case t.Implements(reflect.TypeFor[state.CombiningPipelineState]()):
		return false // other runners share its function between workers too
	case t.Kind() == reflect.Func, t.Kind() == reflect.Chan:
		return !v.IsNil()
	case t.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && copied && isData(field.Type, 0) {
				continue
			}
			if sharesMemory(value, false) {
				return true
			}
		}
		return false
	default:
		return clone.HoldsReferences(t) && !v.IsZero()
	}
}

// isData reports whether t is made of values, slices and maps alone.
func isData(t reflect.Type, depth int) bool {
	const recursiveAt = 16
	switch t.Kind() {
	case reflect.Func, reflect.Chan:
		return false
	case reflect.Slice, reflect.Map, reflect.Array:
		return depth < recursiveAt && isData(t.Elem(), depth+1)
	case reflect.Struct:
		for field := range t.Fields() {
			if !isData(field.Type, depth+1) {
				return false
			}
		}
		return true
	}
	return !clone.HoldsReferences(t)
}
