package transforms_test

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/metrics"

	"github.com/tiebeam/tiebeam/internal/disk"
	"github.com/tiebeam/tiebeam/internal/journal"
	"github.com/tiebeam/tiebeam/internal/native"
	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/transforms"
)

// resumableSeconds is seconds with a parser that allows bookmarks.
type resumableSeconds struct{}

type statelessParser struct{ transforms.Parser }

func (resumableSeconds) NewParser(emit func(beam.EventTime, int)) transforms.Parser {
	return statelessParser{secondsParser(emit)}
}

func (statelessParser) MarshalBinary() ([]byte, error) { return nil, nil }
func (statelessParser) UnmarshalBinary([]byte) error   { return nil }

type caller interface {
	Call(context.Context, func(t, watermark beam.EventTime, live bool, value any)) error
}

func secondsReader(input string, options transforms.ReadOptions) caller {
	options.KeepGoing = true
	return transforms.Reader[int](resumableSeconds{}, options, input)
}

type mark struct {
	data    []byte
	cursors journal.Cursors
	emitted int   // by the process that left it
	counted int64 // likewise
}

// process stands in for the runner, from one start to the end or a crash.
type process struct {
	dir  string // of the log; empty for a plain run
	mode journal.Mode
	from mark
	// every is the borders between two bookmarks, or 0 for none.
	every int
	// repeats is the elements that a checkpoint has had.
	repeats int
	// after is called with the number of each element.
	after map[int]func(*process)
	share func(*journal.Log)

	crash, drain context.CancelFunc
	ctx          context.Context
	wanted       atomic.Bool
	marks        []mark
	out, values  testkit.Lines
	err          error
}

func (p *process) Bookmark() []byte     { return p.from.data }
func (p *process) Wanted() *atomic.Bool { return &p.wanted }
func (p *process) Repeating() bool      { return len(p.out) < p.repeats }

func (p *process) Mark(data []byte, cursors journal.Cursors) {
	p.marks = append(p.marks, mark{data, cursors, len(p.out), p.counted()})
	p.wanted.Store(p.every == 1)
}

func (p *process) counted() (records int64) {
	_ = metrics.Extractor{SumInt64: func(l metrics.Labels, n int64) {
		if l.Name() == "records_read" {
			records += n
		}
	}}.ExtractFrom(metrics.GetStore(p.ctx))
	return records
}

func (p *process) run(ctx context.Context, t *testing.T, reader caller) *process {
	var drain context.Context
	drain, p.drain = context.WithCancel(context.Background())
	defer p.drain()
	ctx, p.crash = context.WithCancel(ctx)
	defer p.crash()
	place := new(native.Tracker)
	p.ctx = native.WithTracker(native.WithDrain(metrics.SetPTransformID(metrics.SetBundleID(ctx, "bundle"), "read"), drain), place)
	if p.dir != "" {
		log := p.openLog(t)
		defer func() { _ = log.Close() }()
		p.ctx = native.WithRecovery(p.ctx, &native.Recovery{Job: "job", Step: "read", Log: log, Source: p})
	}
	p.wanted.Store(p.every > 0)
	p.err = reader.Call(p.ctx, func(at, watermark beam.EventTime, live bool, value any) {
		p.out = append(p.out, fmt.Sprintf("%d %d %t %s:%d %+v", at, watermark, live, place.Origin.File, place.Position, value))
		if reject, is := value.(transforms.Reject); is {
			value = strings.Fields(reject.Reason)[0] + reject.Text
		}
		p.values = append(p.values, fmt.Sprint(value))
		if p.every > 0 && len(p.out)%p.every == 0 {
			p.wanted.Store(true)
		}
		if act := p.after[len(p.out)]; act != nil {
			act(p)
		}
	})
	return p
}

// openLog prunes what the bookmark does not need, in segments of one entry.
func (p *process) openLog(t *testing.T) *journal.Log {
	config := journal.Config{FS: unsynced{disk.Of(t.Context())}, Dir: p.dir, Mode: p.mode, SegmentBytes: 1, Warn: func(text string) { t.Error(text) }}
	log, err := journal.Open(config)
	if err == nil && p.from.cursors != nil {
		if err = cmp.Or(log.Prune(p.from.cursors), log.Close()); err == nil {
			log, err = journal.Open(config)
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	if p.share != nil {
		p.share(log)
	}
	return log
}

// unsynced is quick, and as good while the machine stays up.
type unsynced struct{ disk.FS }

type unsyncedFile struct{ disk.File }

func (unsynced) SyncDir(string) error { return nil }
func (unsyncedFile) Sync() error      { return nil }

func (u unsynced) Open(path string, flag int) (disk.File, error) {
	file, err := u.FS.Open(path, flag)
	if err != nil {
		return nil, err
	}
	return unsyncedFile{file}, nil
}

func crash(p *process) { p.crash() }

// drain returns when the reader can see it.
func drain(p *process) {
	p.drain()
	synctest.Wait()
}

// expectRest checks that p has gone on from its bookmark as whole did.
func (p *process) expectRest(t *testing.T, whole *process) {
	t.Helper()
	if fmt.Sprint(p.err) != fmt.Sprint(whole.err) {
		t.Fatalf("after %d elements: ended with %v, want %v", p.from.emitted, p.err, whole.err)
	}
	if difference := testkit.FirstDifference(p.out, whole.out[p.from.emitted:]); difference != "" {
		t.Fatalf("after %d elements: differs at %s", p.from.emitted, difference)
	}
	if got, want := p.from.counted+p.counted(), whole.counted(); got != want {
		t.Fatalf("after %d elements: counted %d records, want %d", p.from.emitted, got, want)
	}
}
