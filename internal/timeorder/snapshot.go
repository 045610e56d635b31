package timeorder

// Snapshot is the state of a [Merger]. It is stored in bookmarks, so other fields
// need another version of those.
type Snapshot[T any] struct {
	Lanes             []laneState
	Held              []heldState[T]
	Highest, Released int64
}

type laneState struct {
	Watermark   int64
	Idle, Ended bool
}

type heldState[T any] struct {
	Time     int64
	Lane     int
	Position uint64
	Value    T
}

// Snapshot must not be called during a release.
func (m *Merger[T]) Snapshot() *Snapshot[T] {
	s := &Snapshot[T]{Highest: m.highest, Released: m.released, Held: make([]heldState[T], len(m.held))}
	for _, l := range m.lanes {
		s.Lanes = append(s.Lanes, laneState{l.watermark, l.idle, l.ended})
	}
	for i, item := range m.held {
		s.Held[i] = heldState[T](item)
	}
	return s
}

// Restore gives a new merger the state of another with as many lanes.
func (m *Merger[T]) Restore(s *Snapshot[T]) {
	m.highest, m.released = s.Highest, s.Released
	for i, l := range s.Lanes {
		m.lanes[i] = lane{l.Watermark, l.Idle, l.Ended}
	}
	for _, held := range s.Held {
		item := Item[T](held)
		m.held.push(&item)
	}
}
