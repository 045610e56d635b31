package operator

import (
	"sync"

	"github.com/tiebeam/tiebeam/genealog/meta"
	"github.com/tiebeam/tiebeam/internal/pack"
	"github.com/tiebeam/tiebeam/runner/internal/checkpoint"
)

// graphTable saves provenance. Nodes never change and many keys may share one, so each
// is written once after a full checkpoint, and state refers to it by number.
type graphTable struct {
	steps    map[*meta.Label]string // the ids of those that link
	restored restoredGraphs

	mu     sync.Mutex
	base   uint64
	before uint64 // the last serial of the earlier bases
	serial uint64
	labels map[*meta.Label]uint64
	stack  []*meta.Node
	// The label of the last node is nearly always that of the next.
	recent       *meta.Label
	recentNumber uint64
}

type restoredGraphs struct {
	nodes  []*meta.Node
	labels []*meta.Label
}

const graphsSection = "provenance"

// A record of that section is a node of some type, or this.
const labelRecord = 100

func (r *Recovery) saveNode(w *checkpoint.Writer, e *pack.Encoder, root *meta.Node) {
	if root == nil {
		e.Uint(0)
		return
	}
	g := &r.graphs
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.base != w.Base {
		g.base, g.before, g.labels, g.recent = w.Base, g.serial, map[*meta.Label]uint64{}, nil
	}
	if root.Serial <= g.before {
		g.write(w.Shared(graphsSection), root)
	}
	e.Uint(root.Serial - g.before)
}

// write puts each node after its inputs, without recursion.
func (g *graphTable) write(section *checkpoint.Section, root *meta.Node) {
	for g.stack = append(g.stack, root); len(g.stack) > 0; {
		top := len(g.stack) - 1
		n := g.stack[top]
		if n.Serial <= g.before {
			for _, input := range [...]*meta.Node{n.U1, n.U2, n.N} {
				if input != nil && input.Serial <= g.before {
					g.stack = append(g.stack, input)
				}
			}
			if len(g.stack) > top+1 {
				continue
			}
			g.writeNode(section, n)
		}
		g.stack[top], g.stack = nil, g.stack[:top]
	}
}

func (g *graphTable) writeNode(section *checkpoint.Section, n *meta.Node) {
	records, _ := n.Value.([]meta.Meta)
	for i := range records {
		origin, _, _, _ := records[i].AsRecord()
		g.numberOf(section, (*meta.Label)(origin))
	}
	label, e := g.numberOf(section, n.Label), section.Record()
	e.Uint(uint64(n.Type))
	e.Uint(label)
	e.Uint(n.Estimates())
	for _, input := range [...]*meta.Node{n.U1, n.U2, n.N} {
		if input == nil {
			e.Uint(0)
		} else {
			e.Uint(input.Serial - g.before)
		}
	}
	e.Uint(n.Position)
	e.Int(n.Time)
	if g.serial, n.Serial = g.serial+1, g.serial+1; n.Type != meta.Run {
		e.Any(n.Value)
		return
	}
	e.Len(len(records))
	for i := range records {
		origin, position, time, value := records[i].AsRecord()
		e.Uint(g.numberOf(section, (*meta.Label)(origin)))
		e.Uint(position)
		e.Int(time)
		e.Any(value)
	}
}

// numberOf writes a label that is new.
func (g *graphTable) numberOf(section *checkpoint.Section, label *meta.Label) uint64 {
	if label == g.recent {
		return g.recentNumber
	}
	if g.labels[label] == 0 {
		g.labels[label] = uint64(len(g.labels) + 1)
		e := section.Record()
		e.Uint(labelRecord)
		pack.Put(e, &[...]string{g.steps[label], label.Name, label.File})
		e.Uint(label.Hash)
		e.Bool(label.Lines)
	}
	g.recent, g.recentNumber = label, g.labels[label]
	return g.recentNumber
}

func (g *graphTable) restore(r *Recovery) error {
	byID := map[string]*meta.Label{}
	g.steps = map[*meta.Label]string{}
	for _, step := range r.Pipeline {
		if step.Trace != nil {
			byID[step.ID()], g.steps[(*meta.Label)(step.Trace.Links)] = (*meta.Label)(step.Trace.Links), step.ID()
		}
	}
	all := &g.restored
	return r.Saved.Replay(graphsSection, nil, func(d *pack.Decoder) {
		kind := d.Uint()
		if kind != labelRecord {
			all.nodes = append(all.nodes, all.readNode(d, meta.Type(kind)))
			return
		}
		step, label := byID[d.Text()], &meta.Label{Name: d.Text(), File: d.Text(), Hash: d.Uint(), Lines: d.Bool()}
		if step != nil {
			label = step
		}
		all.labels = append(all.labels, label)
	})
}

func (all *restoredGraphs) readNode(d *pack.Decoder, kind meta.Type) *meta.Node {
	n := &meta.Node{Type: kind, Label: lookUp(d, all.labels)}
	n.SetEstimates(d.Uint())
	n.U1, n.U2, n.N, n.Position, n.Time = lookUp(d, all.nodes), lookUp(d, all.nodes), lookUp(d, all.nodes), d.Uint(), d.Int()
	if kind != meta.Run {
		n.Value = d.Any()
		return n
	}
	records := make([]meta.Meta, d.Len())
	for i := range records {
		records[i] = (*meta.Origin)(lookUp(d, all.labels)).Record(d.Uint(), d.Int(), d.Any())
	}
	n.Value = records
	return n
}

func (r *Recovery) restoreNode(d *pack.Decoder) *meta.Node { return lookUp(d, r.graphs.restored.nodes) }

// saveCause keeps a source record apart from its node: a chain links the two differently.
func (r *Recovery) saveCause(w *checkpoint.Writer, e *pack.Encoder, cause *meta.Meta) {
	origin, _, _, _ := cause.AsRecord()
	e.Bool(origin != nil)
	r.saveNode(w, e, cause.Node())
}

func (r *Recovery) restoreCause(d *pack.Decoder) meta.Meta {
	isRecord, n := d.Bool(), r.restoreNode(d)
	if isRecord && n != nil {
		return (*meta.Origin)(n.Label).Record(n.Position, n.Time, n.Value)
	}
	return n.Meta()
}
