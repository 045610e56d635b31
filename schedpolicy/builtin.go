package schedpolicy

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// FCFS runs the oldest record first, which keeps the maximum latency low.
func FCFS() Policy {
	return Policy{Name: "fcfs", Needs: HeadArrival, Priority: func(o *Operator) Priority {
		return Priority{-float64(o.HeadArrival), float64(o.Depth)}
	}}
}

// MaxLatency has the goal of [FCFS], but goes by the mean age of a queue.
func MaxLatency() Policy {
	return Policy{Name: "max-latency", Needs: AverageArrival, Priority: func(o *Operator) Priority {
		return Priority{-float64(o.AverageArrival), float64(o.Depth)}
	}}
}

// HighestRate (Sharaf et al.) runs what yields the most results for its time,
// which keeps the mean latency low.
func HighestRate() Policy {
	return Policy{Name: "highest-rate", Needs: OutputRate, Priority: func(o *Operator) Priority {
		return Priority{o.OutputRate}
	}}
}

// Chain (Babcock et al.) runs what disposes of the most records for its time,
// and sources last, which keeps few records queued.
func Chain() Policy {
	return Policy{Name: "chain", Needs: Slope | HeadArrival, Priority: func(o *Operator) Priority {
		if o.IsSource() {
			return Priority{0, 0, -float64(o.HeadArrival)}
		}
		return Priority{1, o.Slope, -float64(o.HeadArrival)}
	}}
}

// QueueSize runs the operator with the longest input queue first, which keeps
// the longest queue short. A source counts as full. The sequencer's queue counts
// double, since all sources fill it; to run it at once would make epochs so small
// that a fast job falls behind.
func QueueSize() Policy {
	return Policy{Name: "queue-size", Needs: Queues, Priority: func(o *Operator) Priority {
		if o.IsSource() {
			return Priority{math.Inf(1)}
		} else if o.Sequencer {
			return Priority{2 * float64(o.InputQueue)}
		}
		return Priority{float64(o.InputQueue)}
	}}
}

// RoundRobin lets the operators take turns.
func RoundRobin() Policy {
	return Policy{Name: "round-robin", Priority: func(o *Operator) Priority { return Priority{-float64(o.LastRun)} }}
}

// MultiClass runs the highest class first. Class 0 goes by [HighestRate], and
// each of the others by [MaxLatency].
func MultiClass() Policy {
	return Policy{Name: "multi-class", Needs: AverageArrival | OutputRate, Priority: func(o *Operator) Priority {
		if o.Class == 0 {
			return Priority{0, o.OutputRate}
		}
		return Priority{float64(o.Class), -float64(o.AverageArrival), float64(o.Depth)}
	}}
}

// Deadline runs the highest class first, and within a class the record that is
// closest to missing its latency target. Records without a target come after
// those, oldest first. Without classes and targets it is [FCFS].
func Deadline() Policy {
	return Policy{Name: "deadline", Needs: HeadArrival, Priority: func(o *Operator) Priority {
		hasTarget := min(float64(o.Target), 1)
		return Priority{float64(o.Class), hasTarget, -float64(o.HeadArrival) - float64(o.Target), float64(o.Depth)}
	}}
}

func builtIn() []Policy {
	return []Policy{FCFS(), MaxLatency(), HighestRate(), Chain(), QueueSize(), RoundRobin(), MultiClass(), Deadline(), Dedicated()}
}

// Names lists the policies that [ByName] knows.
func Names() (names []string) {
	for _, policy := range builtIn() {
		names = append(names, policy.Name)
	}
	return names
}

// ByName returns the policy that a command line calls name.
func ByName(name string) (Policy, error) {
	i := slices.Index(Names(), name)
	if i < 0 {
		return Policy{}, fmt.Errorf("unknown policy %q: choose from %s", name, strings.Join(Names(), ", "))
	}
	return builtIn()[i], nil
}
