// Package strict makes a pipeline meet what a distributed runner would demand of
// it, so that a local pass predicts production.
//
// It works on the steps alone: it replaces each DoFn with one that has been
// serialized, and whose calls are checked. The engine and the reference
// interpreter then run the pipeline as they would any other.
package strict

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/coder"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime/graphx"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/state"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/util/reflectx"

	"github.com/tiebeam/tiebeam/runner/internal/model"
)

// Apply adds the checks to pipelines. Its error lists all that cannot be serialized.
func Apply(pipelines []model.Pipeline) error {
	var errs []error
	reported := map[reflect.Type]bool{}
	for _, pipeline := range pipelines {
		for _, step := range pipeline {
			for _, err := range append(unregisteredTypes(step, reported), prepare(step)) {
				if err != nil {
					errs = append(errs, fmt.Errorf("%s: strict mode: %w", step.Name, err))
				}
			}
		}
	}
	return errors.Join(errs...)
}

var ownTransforms = regexp.MustCompile(`^github\.com/tiebeam/tiebeam/(transforms\.|genealog\.watchFn)`)

func prepare(step *model.Step) error {
	fn := step.Fn()
	if fn == nil || step.Kind == model.SideInputs || step.Native() {
		return nil
	}
	if err := checkFunctions(fn); err != nil {
		return err
	}
	plain := *step
	instantiate := plain.Instance
	// Tiebeam's own generic DoFns cannot be registered by their users, and a watch
	// reports to the process that built it.
	if own := ownTransforms.MatchString(fn.Name()); !own {
		if err := checkReceiver(fn); err != nil {
			return err
		}
		instantiate = func() (*graph.Fn, error) { return roundTripFn(step.Edge) }
	}
	step.Instantiate = func() (*graph.Fn, error) {
		instance, err := instantiate()
		if err != nil {
			return nil, err
		}
		return instance, guard(step, instance)
	}
	_, err := step.Instantiate()
	return err
}

func roundTripFn(edge *graph.MultiEdge) (*graph.Fn, error) {
	encoded, err := graphx.EncodeMultiEdge(edge)
	if err != nil {
		return nil, err
	}
	_, fn, _, _, _, err := graphx.DecodeMultiEdge(encoded)
	if err != nil {
		return nil, err
	}
	// Both conversions fill in the methods of fn itself.
	if edge.DoFn != nil {
		_, err = graph.AsDoFn(fn, graph.MainUnknown)
	} else {
		_, err = graph.AsCombineFn(fn)
	}
	return fn, err
}

func checkReceiver(fn *graph.Fn) error {
	if fn.Recv != nil && !typeIsRegistered(reflectx.SkipPtr(reflect.TypeOf(fn.Recv))) {
		return fmt.Errorf("%T is not registered; call register.DoFnNxM or register.CombinerN in an init function", fn.Recv)
	}
	return nil
}

// checkFunctions covers a DoFn that is a function, and the functions in its fields.
func checkFunctions(fn *graph.Fn) error {
	var names []string
	if fn.Recv == nil && fn.DynFn == nil {
		names = append(names, fn.Name())
	} else if fn.Recv != nil {
		for field, value := range reflect.Indirect(reflect.ValueOf(fn.Recv)).Fields() {
			if !field.IsExported() {
				continue
			}
			switch v := value.Interface().(type) {
			case beam.EncodedFunc:
				if v.Fn != nil {
					names = append(names, v.Fn.Name())
				}
			case state.CombiningPipelineState:
				if combine := v.GetCombineFn(); reflect.ValueOf(combine).Kind() == reflect.Func {
					names = append(names, reflectx.FunctionName(combine))
				}
			}
		}
	}
	for _, name := range names {
		if !functionIsRegistered(name) {
			return fmt.Errorf("function %s is not registered; call register.FunctionNxM in an init function, and turn a closure into a struct", name)
		}
	}
	return nil
}

// functionIsRegistered tells a registered function from one that Beam would look
// up in the executable's symbols, which production builds often lack. Only that
// fallback uses the type, and it panics on none.
func functionIsRegistered(name string) (registered bool) {
	defer func() { _ = recover() }()
	_, err := runtime.ResolveFunction(name, nil)
	return err == nil
}

func typeIsRegistered(t reflect.Type) bool {
	key, named := runtime.TypeKey(t)
	_, found := runtime.LookupType(key)
	return named && found
}

// unregisteredTypes reports the struct types that a worker could not decode.
func unregisteredTypes(step *model.Step, reported map[reflect.Type]bool) (errs []error) {
	var visit func(c *coder.Coder)
	visit = func(c *coder.Coder) {
		if c == nil {
			return
		}
		if t := reflectx.SkipPtr(c.T.Type()); c.Kind == coder.Row && t.Name() != "" && !reported[t] && !typeIsRegistered(t) {
			reported[t] = true
			errs = append(errs, fmt.Errorf("type %v is not registered; call beam.RegisterType in an init function", t))
		}
		for _, part := range c.Components {
			visit(part)
		}
	}
	for _, output := range step.Outputs {
		visit(output.Node.Coder)
	}
	visit(step.Edge.AccumCoder)
	return errs
}
