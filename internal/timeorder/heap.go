// Package timeorder puts a reader's records in time order: live ones as their
// lanes' watermarks allow, and those of a whole file by way of the disk.
package timeorder

import "cmp"

// Item is a record. Its first three fields give the order.
type Item[T any] struct {
	Time     int64
	Lane     int
	Position uint64 // within its lane
	Value    T
}

func compare[T any](a, b *Item[T]) int {
	if a.Time != b.Time {
		return cmp.Compare(a.Time, b.Time)
	}
	return cmp.Or(cmp.Compare(a.Lane, b.Lane), cmp.Compare(a.Position, b.Position))
}

// heap has the least item first. container/heap would allocate for each.
type heap[T any] []Item[T]

func (h *heap[T]) push(item *Item[T]) {
	*h = append(*h, *item)
	for s, i := *h, len(*h)-1; i > 0 && compare(&s[i], &s[(i-1)/2]) < 0; i = (i - 1) / 2 {
		s[i], s[(i-1)/2] = s[(i-1)/2], s[i]
	}
}

func (h *heap[T]) dropFirst() {
	s, last := *h, len(*h)-1
	s[0], s[last] = s[last], Item[T]{}
	*h = s[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && compare(&s[child+1], &s[child]) < 0 {
			child++
		}
		if compare(&s[i], &s[child]) <= 0 {
			return
		}
		s[i], s[child] = s[child], s[i]
	}
}
