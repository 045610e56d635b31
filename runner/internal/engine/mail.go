package engine

// Mail is a mailbox for something other than elements.
type Mail[T any] struct{ lane *Lane }

// NewMail connects two tasks. Like [NewMailbox], it never makes the sender wait.
func NewMail[T any](from, to *Task) Mail[T] { return Mail[T]{NewMailbox(from, to)} }

// Send may be called by any goroutine.
func (m Mail[T]) Send(letter T) {
	m.lane.Push(&Batch{letter: letter, Control: Control{EndsEpoch: true}})
}

// Receive waits without a permit.
func (m Mail[T]) Receive() T { return m.lane.Pop().letter.(T) }

// Empty reports whether Receive would have to wait.
func (m Mail[T]) Empty() bool { return m.lane.Empty() }
