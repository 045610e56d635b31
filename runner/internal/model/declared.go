package model

import "github.com/tiebeam/tiebeam/internal/native"

// Declares reports whether a scope around the step has a spec without fields.
func (s *Step) Declares(property native.Spec) bool {
	for scope := s.Edge.Scope(); scope != nil; scope = scope.Parent {
		if native.SpecOf(scope) == property {
			return true
		}
	}
	return false
}
