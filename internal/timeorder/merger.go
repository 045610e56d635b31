package timeorder

import "math"

// Merger holds the records of some lanes until no earlier one can come. What it
// releases does not depend on how the lanes interleave, unless one is set idle.
type Merger[T any] struct {
	disorder int64
	lanes    []lane
	held     heap[T]
	// highest is the greatest watermark that a lane has reached, and released the
	// time of the last record out.
	highest, released int64
}

type lane struct {
	watermark   int64
	idle, ended bool
}

// NewMerger returns a merger whose lanes may each go back in time by disorder.
func NewMerger[T any](lanes int, disorder int64) *Merger[T] {
	m := &Merger[T]{disorder: disorder, lanes: make([]lane, lanes), highest: math.MinInt64, released: math.MinInt64}
	for i := range m.lanes {
		m.lanes[i].watermark = math.MinInt64
	}
	return m
}

// Released is the time below which Add takes nothing.
func (m *Merger[T]) Released() int64 { return m.released }

// Add takes the next record of its lane.
func (m *Merger[T]) Add(item *Item[T]) {
	l := &m.lanes[item.Lane]
	l.watermark = max(l.watermark, item.Time-m.disorder)
	m.highest = max(m.highest, l.watermark)
	m.held.push(item)
}

// End says that a lane has no more records.
func (m *Merger[T]) End(lane int) { m.lanes[lane].ended, m.lanes[lane].idle = true, false }

// SetIdle says whether the other lanes may go on without this one.
func (m *Merger[T]) SetIdle(lane int, idle bool) { m.lanes[lane].idle = idle && !m.lanes[lane].ended }

// Idle reports whether the lane is so.
func (m *Merger[T]) Idle(lane int) bool { return m.lanes[lane].idle }

// Ended reports whether the lane has.
func (m *Merger[T]) Ended(lane int) bool { return m.lanes[lane].ended }

// Behind returns the lane that holds the others back, or -1 if all are idle or have ended.
func (m *Merger[T]) Behind() int {
	behind := -1
	for i, l := range m.lanes {
		if !l.idle && !l.ended && (behind < 0 || l.watermark < m.lanes[behind].watermark) {
			behind = i
		}
	}
	return behind
}

// Blocked reports whether a record waits only for lanes that are behind its own.
func (m *Merger[T]) Blocked() bool { return len(m.held) > 0 && m.held[0].Time <= m.highest }

// Release emits what is ready.
func (m *Merger[T]) Release(emit func(*Item[T])) {
	limit := Item[T]{Time: m.highest, Lane: m.Behind(), Position: math.MaxUint64}
	if limit.Lane >= 0 {
		limit.Time = m.lanes[limit.Lane].watermark
	} else {
		limit.Lane = len(m.lanes)
	}
	m.releaseUpTo(&limit, emit)
}

// Flush emits all that is held.
func (m *Merger[T]) Flush(emit func(*Item[T])) { m.releaseUpTo(&Item[T]{Time: math.MaxInt64}, emit) }

func (m *Merger[T]) releaseUpTo(limit *Item[T], emit func(*Item[T])) {
	for len(m.held) > 0 && compare(&m.held[0], limit) <= 0 {
		m.released = m.held[0].Time
		emit(&m.held[0])
		m.held.dropFirst()
	}
}
