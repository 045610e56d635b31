package operator

import (
	"slices"

	"github.com/tiebeam/tiebeam/internal/pack"
	"github.com/tiebeam/tiebeam/runner/internal/checkpoint"
	"github.com/tiebeam/tiebeam/runner/internal/engine"
)

// With sessions, triggers or lateness, a key that has changed is saved with all its
// windows. A key without any has gone.

func (t *triggered) touch(owner *keyWindows) {
	if t.saving && !owner.changed {
		owner.changed = true
		noteChange(t.recovery, &t.changed[owner.part], len(t.changed), owner)
	}
}

func (t *triggered) keepState(part string) {
	keepGreatest(t.Site, part+", watermark", &t.watermark)
	if g, groups := t.folder.(*grouper); groups {
		keepGreatest(t.Site, part+", arrivals", &g.arrivals)
	}
	t.replay(part, t.restoreKey)
	for owner := range t.allKeys {
		for _, w := range owner.windows {
			t.schedule(w)
			t.requeue(w)
		}
	}
	t.saving = true
	t.keep(func(w *checkpoint.Writer) {
		defer t.contain(nil)
		section, owners := w.Section(t.section(part)), slices.Values(slices.Concat(t.changed...))
		if w.Full {
			owners = t.allKeys
		}
		for owner := range owners {
			t.saveKey(w, section.RecordIn(engine.ShardOfString(owner.encoded)), owner)
		}
		clear(t.changed)
	})
}

func (t *triggered) saveKey(w *checkpoint.Writer, e *pack.Encoder, owner *keyWindows) {
	owner.changed = false
	e.String(owner.encoded)
	e.Any(owner.key)
	e.Len(len(owner.windows))
	for _, state := range owner.windows {
		saveSpan(e, state.span)
		state.trigger.Save(e)
		t.recovery.saveNode(w, e, state.chain)
		pack.Put(e, &[...]bool{state.pending, state.onTime})
		pack.Put(e, &[...]int64{state.panes, state.settled})
		b, isBag := state.partial.(*bag)
		if !e.Bool(isBag) {
			e.Any(state.partial)
			continue
		}
		for input, values := range b.inputs {
			for arrival, v := range values.after(0, t.folder.(*grouper).codecOf(input)) {
				e.Bool(true)
				e.Uint(arrival)
				saveValue(e, v)
			}
			e.Bool(false)
		}
	}
}

func (t *triggered) restoreKey(d *pack.Decoder) {
	owner := &keyWindows{encoded: d.Text(), key: d.Any(), windows: make([]*windowState, d.Len())}
	owner.part = t.partOf([]byte(owner.encoded))
	keys := t.keys[owner.part]
	if old := keys[owner.encoded]; old != nil && t.account != nil {
		t.account.Add(-old.bytes())
	}
	over := false
	for i := range owner.windows {
		w := &windowState{
			owner: owner, span: restoreSpan(d), trigger: t.trigger.Restore(d), chain: t.recovery.restoreNode(d),
			pending: d.Bool(), onTime: d.Bool(), panes: d.Int(), settled: d.Int(),
		}
		if owner.windows[i] = w; !d.Bool() {
			if w.partial = d.Any(); w.partial != nil {
				w.partial = t.folder.(*combiner).revive(w.partial)
			}
			continue
		}
		b := t.restoreBag(d)
		w.partial, over = b, t.account != nil && t.account.Add(b.bytes()) || over
	}
	if keys[owner.encoded] = owner; len(owner.windows) == 0 {
		delete(keys, owner.encoded)
	}
	if over {
		t.spillAll()
	}
}

func (t *triggered) restoreBag(d *pack.Decoder) *bag {
	g := t.folder.(*grouper)
	b := g.newBag()
	for input := range b.inputs {
		for values := &b.inputs[input]; d.Bool(); {
			arrival := d.Uint()
			if values.values = append(values.values, restoreValue(d)); g.numbered && arrival == 0 {
				g.arrivals++
				arrival = g.arrivals
			}
			if g.numbered {
				values.arrivals = append(values.arrivals, arrival)
			}
			if t.account != nil {
				b.weighLast(input)
			}
		}
	}
	return b
}
