package mape

import "time"

// Interval is what the monitor has seen since the last one. Rates are per second.
type Interval struct {
	// Operators is in topological order, with the same names each time.
	Operators []Sample
	// Latency is from a record's arrival to its results.
	Latency time.Duration
}

// Sample is one operator in one interval.
type Sample struct {
	Name string
	// Replicas counts those of each node type.
	Replicas []int
	// Max is the most replicas that it can have. With 1 it is only part of the graph.
	Max    int
	Inputs []Input
	// Processed is the rate of the records that it has dealt with.
	Processed float64
	// Busy is how many replicas were doing useful work, on average.
	Busy float64
	// Latency is its own share of a record's time.
	Latency time.Duration
	// Changing says that an earlier decision has not been carried out yet.
	Changing bool
}

// Outside is the From of an input that comes from a source.
const Outside = -1

// Input is an edge into an operator.
type Input struct {
	// From is an index of Operators, or Outside.
	From int
	// Rate is what was sent over the edge. From Outside it is what was offered, which
	// under backpressure is more than was taken.
	Rate float64
}

// Decision is what has become of one operator in one interval.
type Decision struct {
	Operator string
	// From and To count replicas by node type. They are equal if nothing is to change.
	From, To []int
	// Recommended is how many replicas the load calls for, which may be above Max.
	Recommended int
	// Reason says, in a short phrase with the figures, why To differs or why a wish was
	// not granted. It is empty if nothing was wished for.
	Reason string
}
