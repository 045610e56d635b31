package operator

import (
	"cmp"
	"slices"

	"github.com/tiebeam/tiebeam/runner/internal/clone"
	"github.com/tiebeam/tiebeam/runner/internal/element"
	"github.com/tiebeam/tiebeam/runner/internal/spill"
)

// grouper collects each key's values in the order of their collection.
type grouper struct {
	copiers []clone.Func  // per input
	codecs  []spill.Codec // per input, if the job has a memory limit
	// numbered says that values get an arrival number, by which the parts of a
	// group are put back in order.
	numbered bool
	merging  bool // windows are sessions
	arrivals uint64
}

// bag is a key's values in one slice or window.
type bag struct {
	inputs []strand
	one    [1]strand // spares a GroupByKey an allocation
}

// strand is the values of one input.
type strand struct {
	values   []any
	arrivals []uint64
	bytes    int // of values, if the job has a memory limit
	chunks   []chunk
	saved    int // values that a checkpoint has, if they are not numbered
}

func (s *Site) group(output element.Receiver) Keyed {
	s.resume()
	return s.aggregation(nil, output)
}

// newGrouper takes a nil account if the job has no memory limit.
func (s *Site) newGrouper(account *spill.Account) *grouper {
	windows := WindowFn(s.step.Inputs[0])
	g := &grouper{merging: windows.Gap > 0, numbered: windows.Overlaps() || windows.Gap > 0 || account != nil}
	for _, input := range s.step.Inputs {
		if g.copiers = append(g.copiers, clone.For(input.ValueType())); account != nil {
			g.codecs = append(g.codecs, account.Codec(input.ValueType()))
		}
	}
	return g
}

func (g *grouper) codecOf(input int) (codec spill.Codec) {
	if g.codecs != nil {
		codec = g.codecs[input]
	}
	return codec
}

func (g *grouper) newBag() *bag {
	b := new(bag)
	if b.inputs = b.one[:]; len(g.copiers) > 1 {
		b.inputs = make([]strand, len(g.copiers))
	}
	return b
}

func (g *grouper) add(partial any, input int, e *element.Element) any {
	b, ok := partial.(*bag)
	if !ok {
		b = g.newBag()
	}
	s := &b.inputs[input]
	s.values = append(s.values, e.Value)
	if g.numbered {
		g.arrivals++
		s.arrivals = append(s.arrivals, g.arrivals)
	}
	return b
}

// weighLast records and returns the weight of the value that was just added.
func (b *bag) weighLast(input int) int64 {
	const listOverhead = 24 // the arrival number, and the lists' spare capacity
	s := &b.inputs[input]
	bytes := spill.Weigh(s.values[len(s.values)-1]) + listOverhead
	s.bytes += bytes
	return int64(bytes)
}

func (b *bag) bytes() (total int64) {
	for _, s := range b.inputs {
		total += int64(s.bytes)
	}
	return total
}

func (g *grouper) merge(a, b any, _ *element.Element) any {
	return g.joinBags([]part{{value: a}, {value: b}})
}

func (g *grouper) copyOf(partial any) any {
	original, ok := partial.(*bag)
	if !ok {
		return nil
	}
	b := g.newBag()
	for i, s := range original.inputs {
		// Unlike a pane's, this list may later be sorted and joined while the original is.
		s.values, s.arrivals, s.chunks = slices.Clone(copyList(s.values, g.copiers[i])), slices.Clone(s.arrivals), slices.Clone(s.chunks)
		b.inputs[i] = s
	}
	return b
}

func (g *grouper) joinBags(parts []part) *bag {
	all := g.newBag()
	for i := range all.inputs {
		all.inputs[i] = g.join(i, parts)
	}
	return all
}

func (g *grouper) result(_ *element.Element, parts []part) any {
	groups := make(element.Groups, len(g.copiers))
	for i := range groups {
		s := g.join(i, parts)
		if s.sort(); len(s.chunks) == 0 {
			groups[i].List = s.values
		} else {
			groups[i] = element.Values{Open: s.opener(g.codecs[i], g.copiers[i]), Held: s.bytes + len(s.chunks)*chunkBytes}
		}
	}
	return groups
}

// join returns one input's values in all of parts. It leaves shared parts as they are.
func (g *grouper) join(input int, parts []part) (all strand) {
	for n, p := range parts {
		s := p.value.(*bag).inputs[input]
		if p.shared {
			s.values, s.arrivals, s.chunks = copyList(s.values, g.copiers[input]), slices.Clip(s.arrivals), slices.Clip(s.chunks)
		}
		if n == 0 {
			all = s
			continue
		}
		if g.merging && len(s.values) > len(all.values) {
			all, s = s, all // a long session takes in many short ones
		}
		all = strand{append(all.values, s.values...), append(all.arrivals, s.arrivals...), all.bytes + s.bytes, append(all.chunks, s.chunks...), 0}
	}
	return all
}

// sort puts joined values back in order of arrival, in new lists.
func (s *strand) sort() {
	if slices.IsSorted(s.arrivals) {
		return
	}
	order := make([]int, len(s.values))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(s.arrivals[a], s.arrivals[b]) })
	values, arrivals := make([]any, len(order)), make([]uint64, len(order))
	for to, from := range order {
		values[to], arrivals[to] = s.values[from], s.arrivals[from]
	}
	s.values, s.arrivals = values, arrivals
}
