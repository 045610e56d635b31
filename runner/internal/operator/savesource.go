package operator

import (
	"fmt"
	"os"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/metrics"

	"github.com/tiebeam/tiebeam/internal/journal"
	"github.com/tiebeam/tiebeam/internal/pack"
	"github.com/tiebeam/tiebeam/runner/internal/checkpoint"
	"github.com/tiebeam/tiebeam/runner/internal/source"
	"github.com/tiebeam/tiebeam/runner/internal/tally"
)

// callState is all that a source's call starts from, besides its element.
type callState struct {
	restriction, estimator any
	truncated              bool
	position               uint64 // of the next record, for provenance
	bookmark               []byte
}

func (c *callState) saveStart(e *pack.Encoder) {
	e.Any(c.restriction)
	e.Any(c.estimator)
	e.Bool(c.truncated)
}

func restoreCall(d *pack.Decoder) callState {
	return callState{restriction: d.Any(), estimator: d.Any(), truncated: d.Bool(), position: d.Uint(), bookmark: d.Bytes()}
}

// marker leaves the marks of a reader. It implements native.Source.
type marker struct {
	*reader
	start    []byte // of the current call, encoded before its tracker could change it
	bookmark []byte
	cursors  journal.Cursors
	counted  tally.Totals // the instance's metrics, as of its last mark
}

func (m *marker) Bookmark() []byte     { return m.bookmark }
func (m *marker) Wanted() *atomic.Bool { return m.feed.Wanted() }
func (m *marker) Repeating() bool      { return m.feed.Repeating() }

func (m *marker) Mark(bookmark []byte, cursors journal.Cursors) {
	m.cursors = cursors
	m.feed.Mark(m.next(bookmark))
}

// last returns the mark at the end of a split.
func (m *marker) last() source.Mark {
	defer func() { m.cursors = nil }()
	return m.next(nil)
}

// beginCall does nothing on a nil marker.
func (m *marker) beginCall(call *callState) {
	if m == nil {
		return
	}
	var e pack.Encoder
	call.saveStart(&e)
	if m.start, m.bookmark, call.bookmark = e.Buf, call.bookmark, nil; e.Err != nil {
		m.fail(fmt.Errorf("saving its restriction: %w", e.Err), nil)
	}
}

// next returns a mark that carries what the reader has counted since the last. A
// checkpoint so has the metrics of exactly the work that it will not repeat.
func (m *marker) next(bookmark []byte) source.Mark {
	e, totals := pack.Encoder{Buf: append([]byte(nil), m.start...)}, tally.Totals{}
	e.Uint(m.trace.position())
	e.Bytes(bookmark)
	totals.Add(metrics.GetStore(m.ctx))
	r, change, finalizers := m.recovery, totals.Since(m.counted), m.takeFinalizers()
	m.counted = totals
	return source.Mark{State: e.Buf, Cursors: m.cursors, OnPassed: func() {
		r.Metrics.Merge(change)
		r.finalizers = append(r.finalizers, finalizers...)
	}}
}

func (t *tracer) position() uint64 {
	if t == nil {
		return 0
	}
	return t.Position
}

// resumedCall returns the call that the split goes on with, if a checkpoint has one.
func (s *Site) resumedCall(f *source.Feed) (call callState, resumed bool) {
	if f.Resume() == nil {
		return call, false
	}
	d := pack.Decoder{Buf: f.Resume()}
	call = restoreCall(&d)
	if s.check(d.Err, nil); s.trace != nil {
		s.trace.Position = call.position
	}
	return call, true
}

func (p *readerPool) saveAssignment(w *checkpoint.Writer, e *pack.Encoder, job *assignment) {
	r := p.site.recovery
	saveElement(e, &job.input)
	r.saveViews(w, e, job.views...)
	r.saveCause(w, e, &job.cause)
	e.Any(job.restriction)
	e.Int(job.number)
	e.Uint(uint64(job.pace))
}

func (p *readerPool) restoreSplit(d *pack.Decoder) source.Split {
	r := p.site.recovery
	job := &assignment{
		input: restoreElement(d), views: r.restoreViews(d), cause: r.restoreCause(d), restriction: d.Any(), number: d.Int(),
		pace: source.Pace(min(d.Uint(), uint64(source.Erratic))),
	}
	if d.Err == nil {
		d.Fail(p.site.checkFile(job.input.Value))
	}
	return p.splitOf(job)
}

// checkFile compares a local file that one of Beam's readers has been given with what it was then.
func (s *Site) checkFile(input any) error {
	path := s.step.FileOf(input)
	info, err := os.Stat(path)
	if err != nil {
		return nil // it is no local file, or the reader reports it
	}
	file := reflect.ValueOf(input)
	if metadata := file.FieldByName("Metadata"); metadata.IsValid() {
		file = metadata
	}
	if modified := file.FieldByName("LastModified").Interface().(time.Time); info.Size() != file.FieldByName("Size").Int() || !modified.IsZero() && !modified.Equal(info.ModTime()) {
		return fmt.Errorf("%s: the input %s has changed since the job began to read it", s.step.Name, path)
	}
	return nil
}
