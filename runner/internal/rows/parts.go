package rows

import "slices"

// Parts is the number of parts of a table.
const Parts = 1 << partBits

// DivideBy has a function pick the part of each key of an empty table, so that parts
// can move between such tables.
func (t *Table) DivideBy(partOf func(key []byte) int) { t.partOf = partOf }

// Part is the rows of one part, outside a table.
type Part struct{ part }

// Take removes a part.
func (t *Table) Take(index int) Part {
	taken := t.parts[index]
	t.parts[index], t.count = part{seeds: t.seeds}, t.count-taken.count
	return Part{taken}
}

// Put fills a part that is empty.
func (t *Table) Put(index int, p Part) { t.parts[index], t.count = p.part, t.count+p.count }

// Copy returns a part that shares nothing with p.
func (p Part) Copy() Part {
	p.data, p.changed, p.removed = slices.Clone(p.data), slices.Clone(p.changed), slices.Clone(p.removed)
	return p
}
