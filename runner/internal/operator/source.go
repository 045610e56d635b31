package operator

import (
	"reflect"
	"sync"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/mtime"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"

	"github.com/tiebeam/tiebeam/genealog/meta"
	"github.com/tiebeam/tiebeam/internal/native"
	"github.com/tiebeam/tiebeam/runner/internal/clone"
	"github.com/tiebeam/tiebeam/runner/internal/element"
	"github.com/tiebeam/tiebeam/runner/internal/source"
)

// Impulse returns the split of an Impulse step.
func (s *Site) Impulse() source.Split {
	return func(f *source.Feed) {
		f.Emit(0, &element.Element{Value: append([]byte{}, s.step.Edge.Value...), Time: element.MinTime, Windows: element.Global})
	}
}

// TestStream returns the split of a TestStream step. Each event is an epoch.
func (s *Site) TestStream() source.Split {
	script, err := s.step.Script()
	s.check(err, nil)
	return func(f *source.Feed) {
		var out element.Receiver = &port{reader: &reader{feed: f}}
		if t := s.job.NewSite(s.step, f.Task()).trace; t != nil {
			out = t.newStamper(s.step.Outputs[0], out)
		}
		for _, event := range script {
			if s.job.Drain.Err() != nil {
				return
			}
			for i, value := range event.Values {
				out.Process(&element.Element{Value: value, Time: event.Times[i], Windows: element.Global})
			}
			f.EndEvent(event.Watermark, event.ClockAdvance)
		}
	}
}

// Expander returns the function that turns an input element of a Source step
// into splits.
func (s *Site) Expander() func(*element.Element) []source.Split {
	readers := &readerPool{site: s}
	input := s.step.Inputs[0]
	if len(s.step.Sides) > 0 {
		input = input.Producer.Inputs[0]
	}
	windows, detach := WindowFn(input), Detacher(input)
	_, perWindow := s.step.Edge.DoFn.ProcessElementFn().Window()
	made := 0
	return func(e *element.Element) (splits []source.Split) {
		var views []*view
		if len(s.step.Sides) > 0 {
			e, views = withoutViews(e)
		}
		expand := func(e *element.Element) {
			for _, restriction := range readers.restrictions(e) {
				job := &assignment{input: *e, views: views, cause: s.task.Cause.Settled(), restriction: restriction, number: made}
				if made++; detach != nil {
					detach(&job.input)
				}
				splits = append(splits, func(f *source.Feed) { readers.read(f, job) })
			}
		}
		if perWindow {
			eachWindow(windows, e, nil, expand)
		} else {
			expand(e)
		}
		return splits
	}
}

// assignment is what one split reads.
type assignment struct {
	input       element.Element
	views       []*view
	cause       meta.Meta
	restriction any
	number      int // among the splits of its step
}

// readerPool lends instances of a source's DoFn, so that a thousand splits do
// not mean a thousand calls of Setup.
type readerPool struct {
	site *Site // of the sequencer
	mu   sync.Mutex
	idle []*reader
}

// reader is an instance of a source's DoFn, on loan to one split.
type reader struct {
	*doFn
	splittable *graph.SplittableDoFn
	feed       *source.Feed
	observer   sdf.TimestampObservingEstimator
	stopper    *stopper // set while a drain may have to end the call
}

func (r *reader) Lull() { r.feed.Lull() }
func (r *reader) Rush() { r.feed.Rush() }

// port is one output of a reader.
type port struct {
	*reader
	index  int
	detach func(*element.Element)
	// plain says that each element is its own source record, and has no other cause.
	plain bool
}

func (p *port) Process(e *element.Element) {
	if p.observer != nil {
		p.observer.ObserveTimestamp(mtime.Time(e.Time).ToTime())
	}
	if p.detach != nil {
		p.detach(e) // e is the output's scratch element
	}
	if p.plain {
		p.feed.EmitRecord(p.index, e, p.trace.Origin, p.trace.Position)
		p.trace.Position++
	} else {
		p.feed.Emit(p.index, e)
	}
	if p.stopper != nil {
		p.stopper.poll()
	}
}

// borrow returns a reader for the feed's task, or without a feed for the sequencer.
func (p *readerPool) borrow(feed *source.Feed) *reader {
	task := p.site.task
	if feed != nil {
		task = feed.Task()
	}
	var r *reader
	p.mu.Lock()
	if n := len(p.idle); n > 0 {
		r, p.idle = p.idle[n-1], p.idle[:n-1]
	}
	p.mu.Unlock()
	if r == nil {
		r = new(reader)
		step := p.site.step
		ports := make([]element.Receiver, len(step.Outputs))
		for i, output := range step.Outputs {
			detach := Detacher(output)
			plain := step.Trace != nil && step.Trace.Reads && len(step.Sides) == 0 && detach == nil && !output.Keyed()
			ports[i] = &port{reader: r, index: i, detach: detach, plain: plain}
		}
		site := p.site.job.NewSite(step, task)
		site.ctx = native.WithPaceListener(site.ctx, r)
		r.doFn = newDoFn(site, ports)
		r.splittable = (*graph.SplittableDoFn)(r.fn)
	}
	r.task, r.feed, r.observer = task, feed, nil
	return r
}

func (p *readerPool) giveBack(r *reader) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, r)
}

func (p *readerPool) restrictions(e *element.Element) []any {
	if !p.site.step.Edge.DoFn.IsSplittable() {
		return []any{nil}
	}
	r := p.borrow(nil)
	whole := r.once(r.splittable.CreateInitialRestrictionFn(), e, r.mainInput(e)...)
	parts := reflect.ValueOf(r.once(r.splittable.SplitRestrictionFn(), e, append(r.mainInput(e), whole)...))
	duplicate := clone.For(parts.Type().Elem())
	restrictions := make([]any, parts.Len())
	for i := range restrictions {
		restrictions[i] = duplicate.Of(parts.Index(i).Interface())
	}
	p.giveBack(r)
	return restrictions
}

func (p *readerPool) read(f *source.Feed, job *assignment) {
	r := p.borrow(f)
	if r.views = job.views; r.trace != nil {
		r.task.Cause, r.trace.Cause = job.cause, &r.task.Cause
		r.trace.Origin, r.trace.Position = r.step.Origin(job.number, r.step.FileOf(job.input.Value)), 1
	}
	if r.fn.IsSplittable() {
		r.readRestriction(&job.input, job.restriction)
	} else {
		r.bundle(&job.input)
	}
	p.giveBack(r)
}

// bundle makes one call. A source's bundle is a call, not an epoch, since an
// epoch can end inside it.
func (r *reader) bundle(e *element.Element) {
	r.ensureBundle()
	r.call(e)
	r.endBundle()
}

func (r *reader) mainInput(e *element.Element) []any {
	if r.keySlot < 0 {
		return []any{converted(r.convertValue, e.Value)}
	}
	return []any{converted(r.convertKey, e.Key), converted(r.convertValue, e.Value)}
}
