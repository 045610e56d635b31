package schedpolicy

import "time"

// Operator is what a policy knows about one task of a stage. Times count from
// the start of the worker pool.
type Operator struct {
	// Name is that of the first transform that it runs.
	Name string
	// Query is the same for the operators of one connected pipeline.
	Query int
	// Depth is 0 for a source, and otherwise more than that of any operator upstream.
	Depth int
	// Sequencer marks the operator that puts the records of all sources in order.
	Sequencer bool
	// Class is the user's priority: higher is more urgent.
	Class int
	// Target is the user's latency target, or 0.
	Target time.Duration
	// Downstream leads to the operators that read its output.
	Downstream []Edge
	// LastRun is when it last got a worker.
	LastRun time.Duration

	// The fields below are set only if the policy needs the feature of that name.

	// Cost is the nanoseconds that it runs per record read, or for a source per
	// record written. It starts at 1.
	Cost float64
	// Selectivity is the records written per record read. It starts at 1, and for a
	// sink stays so.
	Selectivity float64
	// Rate is the records read per second.
	Rate float64
	// InputQueue and OutputQueue count records, and are the feature [Queues].
	InputQueue, OutputQueue int
	// HeadArrival is when the record that it handles next entered the job.
	HeadArrival time.Duration
	// AverageArrival is the mean of that time over its input queue.
	AverageArrival time.Duration
	// OutputRate is the results that one nanosecond spent here and downstream yields.
	OutputRate float64
	// Slope is the queued records that one such nanosecond disposes of.
	Slope float64
}

// Edge leads from one operator to another.
type Edge struct {
	To *Operator
	// Selectivity is the part of the writer's Selectivity that goes this way.
	Selectivity float64
}

// IsSource reports whether o brings records into the job.
func (o *Operator) IsSource() bool { return o.Depth == 0 }

// Features is a set of the fields of [Operator] that cost something to collect.
type Features uint

// The features. OutputRate and Slope bring Cost and Selectivity with them.
const (
	Cost Features = 1 << iota
	Selectivity
	Rate
	Queues
	HeadArrival
	AverageArrival
	OutputRate
	Slope
)
