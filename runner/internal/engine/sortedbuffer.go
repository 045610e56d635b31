package engine

import (
	"cmp"
	"slices"
)

// sortedBuffer is a priority queue that is cheap for input that is nearly sorted.
// Items that arrive in order form a run. The others wait unsorted until one of
// them is due, and only those that are not due then pay for a heap.
type sortedBuffer struct {
	compare func(a, b *held) int // by Time, then sequence, then anything

	run      []held
	drained  int // items at the start of run that have left
	unsorted []held
	earliest int64 // time in unsorted
	order    []rank
	heap     []held
}

// rank stands for an unsorted item, and takes a fifth of its room in the cache.
type rank struct {
	time     int64
	sequence uint64
	index    int
}

// append returns the item's place. The caller completes it and calls settle.
func (b *sortedBuffer) append(item held) *held {
	b.run = append(b.run, item)
	return &b.run[len(b.run)-1]
}

// settle sets the newest item aside if it breaks the run.
func (b *sortedBuffer) settle() {
	last := len(b.run) - 1
	if last == b.drained || b.compare(&b.run[last-1], &b.run[last]) <= 0 {
		return
	}
	if t := b.run[last].Time; len(b.unsorted) == 0 || t < b.earliest {
		b.earliest = t
	}
	b.unsorted = append(b.unsorted, b.run[last])
	b.run = slices.Delete(b.run, last, last+1)
}

// drain takes the items before a time, in order.
func (b *sortedBuffer) drain(before int64, take func(*held)) {
	if len(b.unsorted) > 0 && b.earliest < before {
		for _, r := range b.rankUnsorted() {
			if item := &b.unsorted[r.index]; r.time < before {
				b.drainWhile(func(h *held) bool { return b.compare(h, item) < 0 }, take)
				take(item)
			} else {
				b.push(item)
			}
		}
		b.unsorted = slices.Delete(b.unsorted, 0, len(b.unsorted))
	}
	b.drainWhile(func(h *held) bool { return h.Time < before }, take)
	if 2*b.drained >= len(b.run) {
		b.run, b.drained = slices.Delete(b.run, 0, b.drained), 0
	}
}

func (b *sortedBuffer) rankUnsorted() []rank {
	b.order = b.order[:0]
	for i := range b.unsorted {
		b.order = append(b.order, rank{b.unsorted[i].Time, b.unsorted[i].sequence, i})
	}
	slices.SortFunc(b.order, func(x, y rank) int {
		switch {
		case x.time != y.time:
			return cmp.Compare(x.time, y.time)
		case x.sequence != y.sequence:
			return cmp.Compare(x.sequence, y.sequence)
		}
		return b.compare(&b.unsorted[x.index], &b.unsorted[y.index])
	})
	return b.order
}

// drainWhile takes from the run and the heap.
func (b *sortedBuffer) drainWhile(due func(*held) bool, take func(*held)) {
	for {
		if b.drained < len(b.run) && (len(b.heap) == 0 || b.compare(&b.run[b.drained], &b.heap[0]) < 0) {
			if !due(&b.run[b.drained]) {
				return
			}
			take(&b.run[b.drained])
			b.drained++
			continue
		}
		if len(b.heap) == 0 || !due(&b.heap[0]) {
			return
		}
		take(&b.heap[0])
		b.pop()
	}
}

func (b *sortedBuffer) push(item *held) {
	b.heap = append(b.heap, *item)
	for heap, i := b.heap, len(b.heap)-1; i > 0 && b.compare(&heap[i], &heap[(i-1)/2]) < 0; i = (i - 1) / 2 {
		heap[i], heap[(i-1)/2] = heap[(i-1)/2], heap[i]
	}
}

func (b *sortedBuffer) pop() {
	last := len(b.heap) - 1
	b.heap[0] = b.heap[last]
	b.heap = slices.Delete(b.heap, last, last+1)
	for heap, i, child := b.heap, 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && b.compare(&heap[child+1], &heap[child]) < 0 {
			child++
		}
		if b.compare(&heap[i], &heap[child]) <= 0 {
			return
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
}
