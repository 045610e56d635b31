// Package randompipe builds random Beam pipelines whose output shows any change
// of order, grouping, bundling or aliasing.
package randompipe

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"

	"github.com/tiebeam/tiebeam/genealog"
	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/transforms"
)

// Pipeline is a random pipeline that can be run once.
type Pipeline struct {
	Beam *beam.Pipeline
	// Outputs holds a line for each element that reached each sink.
	Outputs []*bytes.Buffer
	// Explanations holds those of each output, if the pipeline is [Explained].
	Explanations []*[]genealog.Explanation
	// Files holds the paths of both, if the pipeline is [Written].
	Files []string
	// Operations names what the pipeline is made of, in order.
	Operations []string
}

// stream is a collection of items.
type stream struct {
	col       beam.PCollection
	windows   *window.Fn
	unbounded bool
	scripted  bool // a TestStream drives its processing time
	size      int  // a rough upper bound
	consumed  bool
}

type builder struct {
	*rand.Rand
	scope     beam.Scope
	streams   []*stream
	resumable bool
}

// maxSize keeps a chain of multiplying operations quick.
const maxSize = 1500

// New returns the pipeline of a seed.
func New(seed uint64) *Pipeline { return build(seed, false, "") }

// Explained returns a pipeline that needs provenance, and unfolds its outputs.
func Explained(seed uint64) *Pipeline { return build(seed, true, "") }

// Written returns one of those two, with files in dir as its sinks.
func Written(seed uint64, explained bool, dir string) *Pipeline { return build(seed, explained, dir) }

func build(seed uint64, explained bool, dir string) *Pipeline {
	p := &Pipeline{Beam: beam.NewPipeline()}
	b := &builder{Rand: rand.New(rand.NewPCG(seed, 1)), resumable: dir != ""}
	wishes := rand.New(rand.NewPCG(seed, 4))
	apply := func(choices []operation) {
		op := choices[b.IntN(len(choices))]
		p.Operations = append(p.Operations, op.name)
		b.scope = p.Beam.Root().Scope(fmt.Sprintf("%d-%s", len(p.Operations), op.name))
		if wishes.IntN(4) == 0 {
			b.scope = transforms.Class(b.scope, wishes.IntN(3))
		}
		if wishes.IntN(8) == 0 {
			b.scope = transforms.Target(b.scope, time.Duration(1+wishes.IntN(50))*time.Millisecond)
		}
		if slices.Contains(pureOperations, op.name) && wishes.IntN(4) > 0 {
			b.scope = transforms.Pure(b.scope)
		}
		op.apply(b)
	}
	for range 1 + b.IntN(3) {
		apply(sources)
	}
	choices := slices.Concat(operations, modelOperations)
	if explained {
		choices = append(choices, provenanceOperations...)
	}
	for range 2 + b.IntN(10) {
		apply(choices)
	}
	for _, s := range b.streams {
		switch root := p.Beam.Root(); {
		case s.consumed && b.IntN(4) > 0:
		case dir != "":
			if transforms.WriteLines(root, p.newFile(dir), beam.ParDo(root, show, s.col)); explained {
				transforms.WriteLines(root, p.newFile(dir), beam.ParDo(root, digestExplanation, explain(root, s)))
			}
		default:
			if p.Outputs = append(p.Outputs, record(root, s.col)); explained {
				p.Explanations = append(p.Explanations, testkit.Gather[genealog.Explanation](root, explain(root, s)))
			}
		}
	}
	return p
}

func (p *Pipeline) newFile(dir string) string {
	p.Files = append(p.Files, filepath.Join(dir, fmt.Sprint("output-", len(p.Files))))
	return p.Files[len(p.Files)-1]
}

// OperationNames lists all that a pipeline can be made of.
func OperationNames() (names []string) {
	for _, choices := range [][]operation{sources, operations, modelOperations} {
		for _, op := range choices {
			names = append(names, op.name)
		}
	}
	return names
}

func record(s beam.Scope, col beam.PCollection) *bytes.Buffer {
	out := new(bytes.Buffer)
	beam.ParDo0(s, func(pane beam.PaneInfo, w beam.Window, t beam.EventTime, it item) {
		fmt.Fprintln(out, show(pane, w, t, it))
	}, col)
	return out
}

func show(pane beam.PaneInfo, w beam.Window, t beam.EventTime, it item) string {
	return fmt.Sprintf("%v %v %v %x %d %x %x", t, w, pane, it.ID, it.Key, math.Float64bits(it.Value), it.Tag)
}

// pick prefers recent streams, which makes long chains, but returns to any,
// which makes diamonds.
func (b *builder) pick() *stream {
	i := len(b.streams) - 1
	if b.IntN(3) == 0 {
		i = b.IntN(len(b.streams))
	}
	b.streams[i].consumed = true
	return b.streams[i]
}

// pickSeveral returns streams in the windows of the first. One may come twice.
func (b *builder) pickSeveral(n int) (all *stream, cols []beam.PCollection) {
	all = new(*b.pick())
	cols = append(cols, all.col)
	for len(cols) < n {
		s := b.streams[b.IntN(len(b.streams))]
		s.consumed = true
		col := s.col
		if !s.windows.Equals(all.windows) {
			col = beam.WindowInto(b.scope, all.windows, col)
		}
		cols, all.size, all.unbounded = append(cols, col), all.size+s.size, all.unbounded || s.unbounded
	}
	return all, cols
}

// add records a collection that is like from, and up to growth times its size.
func (b *builder) add(col beam.PCollection, from *stream, growth int) {
	s := &stream{col: col, windows: from.windows, unbounded: from.unbounded, scripted: from.scripted, size: from.size * growth}
	if s.size > maxSize {
		s.col, s.size = beam.ParDo(b.scope, &keepFn{OneIn: uint64(s.size/maxSize + 1)}, col), maxSize
	}
	b.streams = append(b.streams, s)
}

// overlap is how many windows an element of s can be in.
func (s *stream) overlap() int {
	if s.windows.Kind != window.SlidingWindows {
		return 1
	}
	return int(s.windows.Size/s.windows.Period) + 1
}

func (b *builder) windowFn() *window.Fn {
	unit := time.Duration(1+b.IntN(8)) * 50 * time.Millisecond
	switch b.IntN(9) {
	case 7, 8:
		return window.NewSessions(unit / 2)
	case 0:
		return window.NewGlobalWindows()
	case 1, 2, 3:
		return window.NewFixedWindows(unit)
	default:
		// Sizes that are no multiple of the period, and gaps, come up too.
		return window.NewSlidingWindows(unit, unit*time.Duration(1+b.IntN(7))/2)
	}
}
