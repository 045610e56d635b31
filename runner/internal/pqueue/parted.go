package pqueue

// Parted is a queue in parts, each of which can leave or join in logarithmic time.
type Parted[T any] struct {
	parts []part[T]
	heads *Queue[part[T]] // those that have items, if there are several
	less  func(a, b *T) bool
	place func(*T) *int
}

type part[T any] struct {
	*Queue[T]
	place int
}

// NewParted is [New] for a queue of so many parts.
func NewParted[T any](parts int, less func(a, b *T) bool, place func(*T) *int) *Parted[T] {
	q := &Parted[T]{parts: make([]part[T], parts), less: less, place: place}
	for i := range q.parts {
		q.parts[i].Queue = New(less, place)
	}
	if parts > 1 {
		q.heads = New(func(a, b *part[T]) bool { return less(a.First(), b.First()) }, func(p *part[T]) *int { return &p.place })
	}
	return q
}

// First returns the least item of all parts, or nil.
func (q *Parted[T]) First() *T {
	if q.heads == nil {
		return q.parts[0].First()
	}
	if p := q.heads.First(); p != nil {
		return p.First()
	}
	return nil
}

// Put adds an item to a part, or moves one whose priority has changed.
func (q *Parted[T]) Put(part int, item *T) {
	first := q.parts[part].First()
	if q.parts[part].Put(item); q.heads != nil && (first == item || q.parts[part].First() == item) {
		q.rank(part)
	}
}

// Remove takes an item out of a part, if it is in it.
func (q *Parted[T]) Remove(part int, item *T) {
	first := q.parts[part].First()
	if q.parts[part].Remove(item); q.heads != nil && first == item {
		q.rank(part)
	}
}

// Swap replaces a part, by an empty one if with is nil, and returns the old one.
func (q *Parted[T]) Swap(part int, with *Queue[T]) (old *Queue[T]) {
	if with == nil {
		with = New(q.less, q.place)
	}
	if old, q.parts[part].Queue = q.parts[part].Queue, with; q.heads != nil {
		q.rank(part)
	}
	return old
}

func (q *Parted[T]) rank(part int) {
	if p := &q.parts[part]; p.Len() > 0 {
		q.heads.Put(p)
	} else {
		q.heads.Remove(p)
	}
}

// Copy returns a queue of the items' twins, which must have the same places.
func (q *Queue[T]) Copy(twin func(*T) *T) *Queue[T] {
	c := New(q.h.less, q.h.place)
	c.h.list = make([]*T, len(q.h.list))
	for i, item := range q.h.list {
		c.h.list[i] = twin(item)
	}
	return c
}
