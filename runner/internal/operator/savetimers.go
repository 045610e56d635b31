package operator

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/timers"

	"github.com/tiebeam/tiebeam/internal/journal"
	"github.com/tiebeam/tiebeam/internal/pack"
	"github.com/tiebeam/tiebeam/runner/internal/checkpoint"
	"github.com/tiebeam/tiebeam/runner/internal/engine"
)

func (s *timerService) touch(t *timer) {
	if s.saving && !t.changed {
		t.changed = true
		noteChange(s.recovery, &s.books[t.part].changed, len(s.books), t)
	}
}

func (s *timerService) keepState() {
	keepGreatest(s.Site, "timers set", &s.sets)
	s.replay("timers", s.restoreTimer)
	s.saving = true
	s.keep(func(w *checkpoint.Writer) {
		section := w.Section(s.section("timers"))
		for i := range s.books {
			s.saveBook(w, section, &s.books[i])
		}
	})
	s.keepToTheEnd(func(w *checkpoint.Writer) {
		for _, stream := range s.streams {
			w.Used(journal.Cursors{stream.Name(): stream.Position()})
		}
	})
}

func (s *timerService) saveBook(w *checkpoint.Writer, section *checkpoint.Section, book *timerBook) {
	list := slices.Values(book.changed)
	if w.Full {
		list = maps.Values(book.byID)
	}
	for t := range list {
		// One that has come and gone since the last checkpoint needs no record.
		if !t.removed || t.saved {
			s.saveTimer(w, section.RecordIn(engine.ShardOfString(t.encodedKey)), t)
		}
	}
	book.changed = nil
}

func (s *timerService) saveTimer(w *checkpoint.Writer, e *pack.Encoder, t *timer) {
	t.changed, t.saved = false, true
	e.String(t.encodedKey)
	saveSpan(e, t.window)
	e.String(t.family)
	if e.String(t.tag); !e.Bool(!t.removed) {
		return
	}
	e.Any(t.key)
	e.Int(t.due)
	e.Uint(t.set)
	e.Int(t.output)
	savePane(e, t.pane)
	s.recovery.saveViews(w, e, t.views...)
	s.recovery.saveNode(w, e, t.cause)
}

func (s *timerService) restoreTimer(d *pack.Decoder) {
	id := timerID{d.Text(), restoreSpan(d), d.Text(), d.Text()}
	part := s.partOf([]byte(id.encodedKey))
	if old := s.books[part].byID[id]; old != nil {
		s.remove(old)
	}
	if !d.Bool() {
		return
	}
	t := s.add(id, part, d.Any(), s.families[id.family] == timers.ProcessingTimeDomain)
	t.due, t.set, t.output = d.Int(), d.Uint(), d.Int()
	t.pane, t.views, t.cause = restorePane(d), s.recovery.restoreViews(d), s.recovery.restoreNode(d)
	s.schedule(t)
}

// settle agrees with the replay log on the processing-time timers that the epoch has
// set. A DoFn can only have taken their times from the wall clock.
func (s *timerService) settle() {
	var byShard [engine.Shards][]*timer
	for _, t := range s.unsettled {
		if t.unsettled = false; !t.removed {
			shard := engine.ShardOfString(t.encodedKey)
			byShard[shard] = append(byShard[shard], t)
		}
	}
	s.unsettled = slices.Delete(s.unsettled, 0, len(s.unsettled))
	var lists [][]*timer
	var streams []*journal.Stream
	var proposals [][]byte
	for shard, list := range byShard {
		if len(list) == 0 {
			continue
		}
		if s.streams[shard] == nil {
			s.streams[shard] = s.recovery.Stream(s.section(fmt.Sprint("timers of shard ", shard)))
		}
		var e pack.Encoder
		for _, t := range list {
			e.Int(t.due - s.task.Clock)
			e.Int(t.output - t.due)
		}
		lists, streams, proposals = append(lists, list), append(streams, s.streams[shard]), append(proposals, e.Buf)
	}
	entries, err := journal.DecideAll(s.job.Context, streams, proposals)
	if errors.Is(err, journal.ErrEnded) {
		entries, err = proposals, nil // the recording ends before they fire
	}
	s.check(err, nil)
	for i, list := range lists {
		s.adopt(list, pack.Decoder{Buf: entries[i]})
	}
	s.task.Decided()
}

func (s *timerService) adopt(list []*timer, d pack.Decoder) {
	for _, t := range list {
		t.due = s.task.Clock + d.Int()
		t.output, t.due = t.due+d.Int(), max(t.due, s.task.Clock+1)
		s.schedule(t)
	}
	if d.Err != nil || d.More() {
		s.fail(errors.New("it sets other timers than the replay log says; does it go by the clock, or has it changed?"), nil)
	}
}
