package operator

import (
	"github.com/tiebeam/tiebeam/runner/internal/element"
	"github.com/tiebeam/tiebeam/runner/internal/engine"
	"github.com/tiebeam/tiebeam/runner/internal/window"
)

// sharing is a task's part in dividing hot keys. A helper folds what it gets of a key,
// and after each epoch sends the accumulator to the owner. The owner merges those before
// a window fires and before a barrier, so no checkpoint and no move has to know of helpers.
type sharing struct {
	own, guests *aggregator
	index       int
	spread      *engine.Spread
	toOwners    map[int]Partials
	helpers     []helper
	epochs      int64
}

// Partials carries a helper's accumulators to their owner, one letter for each epoch.
type Partials = engine.Mail[[]partial]

// NewPartials connects a helper with an owner.
func NewPartials(helper, owner *engine.Task) Partials {
	return engine.NewMail[[]partial](helper, owner)
}

type partial struct {
	entry
	span element.Span
}

type helper struct {
	Partials
	epochs int64 // that have been merged
}

// Share sets, at a barrier, what the task of an index does for the spread's hot keys.
func (r *Replica) Share(index int, spread *engine.Spread, toOwners map[int]Partials, fromHelpers []Partials) {
	if r.sharing = nil; len(toOwners)+len(fromHelpers) == 0 {
		return
	}
	own := r.head.(*aggregator)
	r.sharing = &sharing{own: own, guests: own.newAggregator(own.folder, own.combiner, own.grouper, nil), index: index, spread: spread, toOwners: toOwners}
	r.sharing.guests.watermark = own.watermark
	for _, mail := range fromHelpers {
		r.sharing.helpers = append(r.sharing.helpers, helper{Partials: mail})
	}
}

func (s *sharing) consume(input int, b *engine.Batch, from, to int) {
	for i := from; i < to && len(s.toOwners) > 0; i++ {
		if s.spread.Owners[engine.ShardOf(b.Key(i))] != s.index {
			s.own.Consume(input, b, from, i)
			s.guests.Consume(input, b, i, i+1)
			from = i + 1
		}
	}
	s.own.Consume(input, b, from, to)
}

func (s *sharing) endEpoch(watermark int64) {
	letters := map[int][]partial{}
	for folded := s.guests.due.First(); folded != nil; folded = s.guests.due.First() {
		for _, e := range folded.accumulators.entries {
			owner := s.spread.Owners[folded.part]
			letters[owner] = append(letters[owner], partial{e, folded.span})
		}
		s.guests.retire(folded)
	}
	for owner, mail := range s.toOwners {
		mail.Send(letters[owner])
	}
	s.epochs, s.guests.watermark = s.epochs+1, max(s.guests.watermark, watermark)
	s.collect(endsWindow(s.own.windows, s.own.watermark, watermark))
}

// endsWindow reports whether a watermark passes the end of any window on its way.
func endsWindow(f window.Fn, from, to int64) bool {
	return to >= element.Global.End || f.Size > 0 && window.Floor(to-f.Size, f.Period) > window.Floor(from-f.Size, f.Period)
}

// collect merges the epochs so far, or without all those that have come.
func (s *sharing) collect(all bool) {
	for i := range s.helpers {
		for h := &s.helpers[i]; h.epochs < s.epochs && (all || !h.Empty()); h.epochs++ {
			for _, p := range h.Receive() {
				s.merge(p)
			}
		}
	}
}

func (s *sharing) merge(p partial) {
	key := []byte(p.encoded)
	if e := s.own.openSlice(p.span, key).accumulators.entry(key, p.key, true); e.value == nil {
		e.value = p.value
	} else {
		e.value = s.own.combiner.merge(e.value, p.value, &element.Element{Key: p.key, Time: element.MinTime, Windows: p.span})
	}
}
