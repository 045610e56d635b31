// Package schedpolicy lets an application decide which part of a pipeline runs
// next, after "Haren: A Framework for Ad-Hoc Thread Scheduling Policies for Data
// Streaming Applications" (Palyvos-Giannas, Gulisano and Papatriantafilou).
//
// A job has more operators than workers. A [Policy] is two functions of the
// operators' features:
//
//	operators ──► Assign ──► a worker's share ──► Priority ──► the one that runs
//	          who runs what                     in which order
//
// A policy changes latency and memory use. It never changes the output.
package schedpolicy

import "time"

// Policy decides who runs what, and in which order. Its functions must return
// quickly, must not change or keep the operators that they are shown, and must not
// call the pool that runs them.
type Policy struct {
	// Name appears in errors.
	Name string
	// Needs lists the features that the functions read. The others are not
	// collected, and stay zero.
	Needs Features
	// Priority is Haren's intra-thread function. It is called for an operator that
	// can run, whenever a feature that it needs has changed, and never twice at once.
	Priority func(o *Operator) Priority
	// Assign is Haren's inter-thread function. If it is nil, every operator goes
	// to whichever worker is free first.
	Assign Assignment
	// Period is how often averages are refreshed and Assign is called. Zero means
	// [DefaultPeriod]. An operator that has waited for two periods is let in ahead
	// of its priority.
	Period time.Duration

	dedicated bool
}

// DefaultPeriod is the Period of a policy that sets none.
const DefaultPeriod = 100 * time.Millisecond

// Priority ranks an operator. The first place in which two priorities differ
// decides, and the higher goes first. Equals take turns.
type Priority [4]float64

// Assignment returns, for each of the operators, a worker from 0 to workers-1
// or [AnyWorker]. It may run at the same time as a policy's Priority.
type Assignment func(operators []Operator, workers int) []int

// AnyWorker leaves an operator to whichever worker is free first.
const AnyWorker = -1

// Dedicated is the baseline that schedules nothing: every operator runs whenever
// it can, on a goroutine of its own, and Go shares out the cores.
func Dedicated() Policy { return Policy{Name: "dedicated", dedicated: true} }

// IsDedicated reports whether p is [Dedicated].
func (p Policy) IsDedicated() bool { return p.dedicated }
