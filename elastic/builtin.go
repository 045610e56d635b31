package elastic

import (
	"fmt"
	"slices"
	"strings"
)

// Default is the policy of a job that names none. It needs no training, so it holds a
// target from the first interval.
func Default() Policy { return DS2{Headroom: 0.25, Patience: 10, Slack: 0.1, HoldTarget: true} }

func builtIn() []Policy {
	return []Policy{Threshold{}, Default(), QLearning(), PostDecision(), ModelBased(), Linear(), DQN()}
}

// Names lists what [ByName] knows.
func Names() []string {
	var names []string
	for _, p := range builtIn() {
		names = append(names, p.Name())
	}
	return names
}

// ByName returns a built-in policy with its usual settings. Those of "ds2" are [Default]'s.
func ByName(name string) (Policy, error) {
	i := slices.Index(Names(), name)
	if i < 0 {
		return nil, fmt.Errorf("unknown scaling policy %q: choose from %s", name, strings.Join(Names(), ", "))
	}
	return builtIn()[i], nil
}
