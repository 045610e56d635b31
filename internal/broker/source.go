package broker

import (
	"context"
	"slices"
	"strings"
)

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

	// Span is what Read delivers, as the broker had it when the topic was opened.
	Span Span
	// Seek, before Read, replaces Span with that of another process. Seek or Read fails
	// if its messages are gone. Seek is nil if the broker keeps no log.
	Seek func(ctx context.Context, to Span) error
	// Handover is Read for a job that keeps the log which the broker lacks. It goes on
	// from past, and acknowledges messages only after keep has returned nil for them.
	Handover func(ctx context.Context, past Past, keep func([]Message) error) error
}

// Message is a payload, which the receiver may keep and change.
type Message struct {
	Number  int64 // rises within a partition, from 1
	Data    []byte
	Receipt Receipt
}

// Span is a part of a partition, in the numbers of its messages.
type Span struct {
	// After is the number before the first. Last counts only with until=end.
	After, Last int64
}

// Receipt tells a message that is sent again for want of an acknowledgement.
type Receipt struct {
	ID   uint16 // 0 if the message needs no acknowledgement
	Hash uint64
}

// MaxUnacknowledged is the messages that a broker may send ahead of their acknowledgements.
const MaxUnacknowledged = 2000

// Past is what earlier processes have kept of a partition.
type Past struct {
	Number int64 // of the last message
	// Receipts are those of the last MaxUnacknowledged messages or more, oldest first.
	Receipts []Receipt
}

// Add notes the next message.
func (p *Past) Add(m Message) {
	if p.Number = m.Number; m.Receipt.ID == 0 {
		return
	}
	if len(p.Receipts) >= 2*MaxUnacknowledged {
		p.Receipts = slices.Delete(p.Receipts, 0, MaxUnacknowledged)
	}
	p.Receipts = append(p.Receipts, m.Receipt)
}

// ParseOffline is [Parse] for a reader that will not connect. It opens no file.
func ParseOffline(location string) (*Address, error) {
	start, query, _ := strings.Cut(location, "?")
	kept := slices.DeleteFunc(strings.Split(query, "&"), func(option string) bool {
		name, _, _ := strings.Cut(option, "=")
		return slices.Contains(anyOptions, name)
	})
	return Parse(start+"?"+strings.Join(kept, "&"), Reading)
}
