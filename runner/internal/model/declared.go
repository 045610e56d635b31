package model

import (
	"errors"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph"

	"github.com/tiebeam/tiebeam/internal/native"
)

// pathOf leaves out the scopes that only declare a property, so adding one renames no
// step and a job still resumes from its checkpoints.
func pathOf(scope *graph.Scope) string {
	if scope.Parent == nil {
		return scope.Label
	}
	if scope.Label == native.Declaration && native.SpecOf(scope) != nil {
		return pathOf(scope.Parent)
	}
	return pathOf(scope.Parent) + "/" + scope.Label
}

// Declares reports whether a scope around the step has a spec without fields.
func (s *Step) Declares(property native.Spec) bool {
	for scope := s.Edge.Scope(); scope != nil; scope = scope.Parent {
		if native.SpecOf(scope) == property {
			return true
		}
	}
	return false
}

// CanRunTwice says why a second copy of a keyed step cannot follow the first, or returns nil.
func (s *Step) CanRunTwice() error {
	switch {
	case s.Clocked():
		return errors.New("it goes by processing time")
	case len(s.Sides) > 0:
		return errors.New("it has side inputs")
	case s.Kind == Stateful && !s.Declares(native.Pure{}):
		return errors.New("it may have side effects; if it has none, say so with transforms.Pure")
	}
	return nil
}

// CanShareKeys says why two tasks cannot each take part of a key, or returns nil.
func (s *Step) CanShareKeys() error {
	switch {
	case s.Kind != Combine || !s.Declares(native.Exact{}):
		return errors.New("it is no Combine declared with transforms.Exact")
	case !s.Inputs[0].FiresOnce():
		return errors.New("it has sessions, triggers or lateness")
	case s.Trace != nil:
		return errors.New("provenance keeps a key's sources in order")
	}
	return nil
}
