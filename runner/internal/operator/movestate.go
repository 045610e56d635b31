package operator

import (
	"maps"
	"slices"

	"github.com/tiebeam/tiebeam/runner/internal/element"
	"github.com/tiebeam/tiebeam/runner/internal/rows"
)

func (h *stateful) give(shard int, keep bool) Parcel {
	watermark, state, timers := h.watermark, h.store.give(shard, keep), h.timers.give(shard, keep)
	return func(into Keyed) {
		to := into.(*stateful)
		to.watermark = max(to.watermark, watermark)
		state(to.store)
		timers(to.timers)
	}
}

func (s *timerService) give(shard int, keep bool) func(to *timerService) {
	if s == nil {
		return func(*timerService) {}
	}
	book, stream, sets := s.books[shard], s.streams[shard], s.sets
	queues := takeQueues(shard, s.byEvent, s.byClock, s.byHold)
	if keep {
		putQueues(shard, queues, s.byEvent, s.byClock, s.byHold)
		timers := make(twins[timer], len(book.byID))
		book = timerBook{maps.Clone(book.byID), maps.Clone(book.perWindow), maps.Clone(book.hastened), timers.ofAll(book.changed)}
		for id, t := range book.byID {
			book.byID[id] = timers.of(t)
		}
		queues = copyQueues(queues, timers)
	} else {
		s.books[shard] = newTimerBook()
		delete(s.streams, shard)
		s.post.Hold(0, "")
	}
	return func(to *timerService) {
		if to.books[shard], to.sets = book, max(to.sets, sets); stream != nil {
			to.streams[shard] = stream
		}
		putQueues(shard, queues, to.byEvent, to.byClock, to.byHold)
	}
}

func (s *stateStore) give(shard int, keep bool) func(to *stateStore) {
	windows, changed := map[element.Span]map[string][]any{}, s.changed[shard]
	for window, shards := range s.windows {
		if len(shards[shard]) > 0 {
			windows[window] = shards[shard]
		}
		if !keep {
			shards[shard] = nil
		}
	}
	if keep {
		changed = copyState(windows, changed)
	} else {
		s.changed[shard], s.cells = nil, nil
	}
	tables := s.rows.give(shard, keep)
	return func(to *stateStore) {
		for window, keys := range windows {
			if to.windows[window] == nil {
				to.windows[window] = new(shardedKeys)
			}
			to.windows[window][shard] = keys
		}
		for window, part := range tables {
			to.rows.tableOf(window).Put(shard, part)
		}
		to.changed[shard] = changed
	}
}

// copyState replaces each window's keys with a copy, and returns the changes of the copies.
// A stored value is never changed in place, so only what holds it needs copying.
func copyState(windows map[element.Span]map[string][]any, changed []changedKey) []changedKey {
	changed = slices.Clone(changed)
	var live []int
	for i, k := range changed {
		if cells := windows[k.window][k.key]; cells != nil && &cells[0] == &k.cells[0] {
			live = append(live, i)
		}
	}
	for window, originals := range windows {
		keys := maps.Clone(originals)
		for key, cells := range keys {
			keys[key] = copyList(cells, copyCell)
		}
		windows[window] = keys
	}
	for _, i := range live {
		changed[i].cells = windows[changed[i].window][changed[i].key]
	}
	return changed
}

func copyCell(content any) any {
	switch content := content.(type) {
	case []any:
		return slices.Clone(content)
	case mapState:
		return maps.Clone(content)
	case *entryCauses[string]:
		return &entryCauses[string]{maps.Clone(content.byKey), content.all}
	case *entryCauses[int64]:
		return &entryCauses[int64]{maps.Clone(content.byKey), content.all}
	}
	return content
}

func (r *stateRows) give(shard int, keep bool) map[element.Span]rows.Part {
	if r == nil {
		return nil
	}
	parts := map[element.Span]rows.Part{}
	for window, table := range r.windows {
		if parts[window] = table.Take(shard); keep {
			table.Put(shard, parts[window])
			parts[window] = parts[window].Copy()
		}
	}
	return parts
}
