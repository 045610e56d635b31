package operator

import (
	"cmp"

	"github.com/tiebeam/tiebeam/runner/internal/element"
	"github.com/tiebeam/tiebeam/runner/internal/pqueue"
	"github.com/tiebeam/tiebeam/runner/internal/spill"
	"github.com/tiebeam/tiebeam/runner/internal/tally"
)

// An aggregator over its budget sorts externally. It writes each slice's bags as
// a run: their values, then an index in key order. A window then fires by
// merging the indexes, and a key's values stay on disk until the DoFn asks for
// them. So neither the number of keys nor the size of a group is limited by memory.

// entryBytes is what a key costs in a table, with its bag or accumulator.
const entryBytes = 280

func (a *aggregator) addWithinBudget(s *slice, key []byte, input int, e *element.Element) {
	if a.trace != nil {
		s.setChain(key, a.trace.add(s.chains[string(key)], input))
	}
	a.keepWithinBudget(s, key, input, e)
}

func (a *aggregator) countAccumulator(s *slice, key []byte, value any) {
	bytes := int64(entryBytes + 2*len(key) + spill.Weigh(value))
	s.accumulatorBytes, a.accumulatorBytes = s.accumulatorBytes+bytes, a.accumulatorBytes+bytes
}

func (a *aggregator) keepWithinBudget(s *slice, key []byte, input int, e *element.Element) {
	// Accumulators never go to disk: partial results would regroup a floating-point sum.
	if a.combiner != nil {
		s.full = s.full || a.accumulatorBytes > a.account.Share()
		if entry := s.accumulators.entry(key, e.Key, !s.full); entry != nil {
			fresh := entry.value == nil
			if entry.value = a.combiner.add(entry.value, input, e); fresh {
				a.countAccumulator(s, key, entry.value)
			}
			return
		}
	}
	entry, bytes := s.bags.entry(key, e.Key, true), int64(0)
	if entry.value == nil {
		bytes = int64(entryBytes + 2*len(key))
	}
	entry.value = a.grouper.add(entry.value, input, e)
	bytes += entry.value.(*bag).weighLast(input)
	if s.bagBytes += bytes; a.account.Add(bytes) {
		a.writeToDisk(a.account, func(w *spill.Writer) {
			for s := range a.allSlices {
				a.writeRun(s, w)
			}
		})
	}
}

// writeToDisk makes one spill.
func (s *Site) writeToDisk(account *spill.Account, write func(*spill.Writer)) {
	w := account.Writer()
	s.check(w.Begin(), nil)
	start := w.Offset()
	write(w)
	s.check(w.Flush(), nil)
	tally.SpilledBytes.Inc(s.ctx, w.Offset()-start)
}

func (s *Site) spillBag(b *bag, g *grouper, w *spill.Writer) {
	for i := range b.inputs {
		s.check(b.inputs[i].spill(w, g.codecs[i]), nil)
	}
}

func (a *aggregator) keyCodec() spill.Codec { return a.account.Codec(a.step.Inputs[0].Types()[0]) }

func (a *aggregator) writeRun(s *slice, w *spill.Writer) {
	ranks, keyCodec := s.bags.sorted(), a.keyCodec()
	if len(ranks) == 0 {
		return
	}
	for _, r := range ranks {
		a.spillBag(s.bags.entries[r.index].value.(*bag), a.grouper, w)
	}
	index := w.Offset()
	for _, r := range ranks {
		entry := &s.bags.entries[r.index]
		w.Bytes([]byte(entry.encoded))
		a.check(w.Value(keyCodec, entry.key), nil)
		for _, input := range entry.value.(*bag).inputs {
			w.Number(uint64(len(input.chunks)))
			for _, c := range input.chunks {
				w.Number(uint64(c.Offset))
				w.Number(uint64(c.Length))
				w.Number(c.first)
			}
		}
	}
	a.account.Add(-s.bagBytes)
	s.bags, s.bagBytes, s.runs = table{}, 0, append(s.runs, w.Since(index))
}

// keyCursor walks the keys of a table or a run.
type keyCursor struct {
	entry
	member int // which slice of the window
	next   func(*entry) bool
	place  int
}

func (t *table) cursor() func(*entry) bool {
	ranks := t.sorted()
	return func(into *entry) bool {
		if len(ranks) == 0 {
			return false
		}
		*into, ranks = t.entries[ranks[0].index], ranks[1:]
		return true
	}
}

func (a *aggregator) runCursor(run spill.Extent) func(*entry) bool {
	r, keyCodec := run.OpenAmong(a.parts()), a.keyCodec()
	return func(into *entry) bool {
		more := r.More()
		if more {
			b := a.grouper.newBag()
			into.encoded = string(r.Bytes())
			into.key, into.value = r.Value(keyCodec), b
			for i := range b.inputs {
				for range r.Number() {
					b.inputs[i].chunks = append(b.inputs[i].chunks, chunk{r.Within(int64(r.Number()), int64(r.Number())), r.Number()})
				}
			}
		}
		a.check(r.Err, nil)
		return more
	}
}

// fireSpilled is fire for a window whose keys are in several tables and runs.
func (a *aggregator) fireSpilled(w element.Span, members []*slice) {
	cursors := pqueue.New(func(x, y *keyCursor) bool {
		return cmp.Or(cmp.Compare(x.encoded, y.encoded), cmp.Compare(x.member, y.member)) < 0
	}, func(c *keyCursor) *int { return &c.place })
	advance := func(c *keyCursor) {
		if c.next(&c.entry) {
			cursors.Put(c)
		} else {
			cursors.Remove(c)
		}
	}
	for i, s := range members {
		advance(&keyCursor{member: i, next: s.accumulators.cursor()})
		advance(&keyCursor{member: i, next: s.bags.cursor()})
		for _, run := range s.runs {
			advance(&keyCursor{member: i, next: a.runCursor(run)})
		}
	}
	var parts []part
	for c := cursors.First(); c != nil; {
		key, member := c.entry, -1
		for parts = parts[:0]; c != nil && c.encoded == key.encoded; c = cursors.First() {
			found := members[c.member].partOf(&c.entry, w)
			if c.member == member {
				// One slice's values must be folded as one, wherever they were kept.
				last := &parts[len(parts)-1]
				*last = part{value: a.grouper.joinBags([]part{*last, found}), chain: found.chain}
			} else {
				parts, member = append(parts, found), c.member
			}
			advance(c)
		}
		a.emit(w, &key, parts, a.causeOf(w, &key, parts))
	}
}
