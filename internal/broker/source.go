package broker

import "context"

// Source is an open topic.
type Source struct {
	Partitions []Partition
	// Close follows the end of every Read.
	Close func()
}

// Partition is a sequence of messages.
type Partition struct {
	// Suffix tells its name from those of the others.
	Suffix string
	// Read delivers each message once, in order, across reconnections. It returns
	// nil when ctx ends, or at the end that the address asks for.
	Read func(ctx context.Context, deliver func(Message)) error
	// CaughtUp asks the broker whether all that it has has been delivered. No
	// answer means no. A topic of one partition needs none.
	CaughtUp func(ctx context.Context) bool
}

// Message is a payload, which the receiver may keep and change.
type Message struct {
	Number int64 // rises within a partition, from 1
	Data   []byte
}
