package operator

import (
	"fmt"

	"github.com/tiebeam/tiebeam/internal/pack"
	"github.com/tiebeam/tiebeam/runner/internal/checkpoint"
	"github.com/tiebeam/tiebeam/runner/internal/element"
	"github.com/tiebeam/tiebeam/runner/internal/engine"
)

// A merge saves each element once in each of its two places. What has left needs no
// record: the watermarks tell.

func (s *Site) saveHeld(w *checkpoint.Writer, e *pack.Encoder, h engine.Held) {
	saveElement(e, h.Element)
	s.recovery.saveNode(w, e, h.Cause)
	e.Uint(h.Arrival)
}

func (s *Site) replayHeld(part string, from int64, restore func(engine.Held)) {
	s.replay(part, func(d *pack.Decoder) {
		e := restoreElement(d)
		if h := (engine.Held{Element: &e, Cause: s.recovery.restoreNode(d), Arrival: d.Uint()}); e.Time >= from && d.Err == nil {
			restore(h)
		}
	})
}

func sortedPart(input int) string { return fmt.Sprint("sorted input ", input+1) }

// KeepMerge has the consumer of a Merge save what waits for other inputs.
func (s *Site) KeepMerge(m *engine.TimeMerge) {
	if !s.recovery.Saves() {
		return
	}
	savedUpTo := make([]int64, len(s.step.Inputs))
	s.keep(func(w *checkpoint.Writer) {
		released := element.Done
		for input, watermark := range m.Watermarks() {
			section := w.Section(s.section(sortedPart(input)))
			for h := range m.Waiting(input) {
				if w.Full || h.Time >= savedUpTo[input] {
					s.saveHeld(w, section.Record(), h)
				}
			}
			savedUpTo[input], released = watermark, min(released, watermark)
		}
		w.Section(s.section("released")).Record().Int(released)
	})
}

// KeepSorter restores all that one input has in a Merge, and saves what is still unsorted.
func (s *Site) KeepSorter(input int, sorter *engine.Sorter) {
	if !s.recovery.Saves() {
		return
	}
	part := fmt.Sprint("unsorted input ", input+1)
	keepGreatest(s, part+", watermark", &sorter.Watermark)
	keepGreatest(s, part+", arrivals", &sorter.Arrivals)
	s.latest("released", func(d *pack.Decoder) { s.replayHeld(sortedPart(input), d.Int(), sorter.RestoreWaiting) })
	s.replayHeld(part, sorter.Watermark, sorter.RestorePending)
	var savedArrivals uint64
	s.keep(func(w *checkpoint.Writer) {
		section := w.Section(s.section(part))
		for h := range sorter.Pending() {
			if w.Full || h.Arrival > savedArrivals {
				s.saveHeld(w, section.Record(), h)
			}
		}
		savedArrivals = sorter.Arrivals
	})
}
