package rows

import (
	"encoding/binary"
	"math/bits"
)

// NewTracking returns an empty table that knows what has changed.
func NewTracking(valueSize int) *Table {
	t := New(valueSize)
	t.tracking = true
	return t
}

func (p *part) mark(slot int) {
	if p.changed != nil {
		p.changed[slot>>6] |= 1 << (slot & 63)
	}
}

func (p *part) isMarked(slot int) bool {
	return p.changed != nil && p.changed[slot>>6]&(1<<(slot&63)) != 0
}

// Changes shows visit the keys that have gone since the last call, with no flags, and
// then at least the rows that have changed. With all, it shows every row instead.
func (t *Table) Changes(all bool, visit func(key []byte, flags byte, value []byte)) {
	var padded [headerSize]byte
	for i := range t.parts {
		p := &t.parts[i]
		for _, k := range p.removed {
			binary.LittleEndian.PutUint64(padded[:], k.low)
			if binary.LittleEndian.PutUint64(padded[8:], k.high); !all {
				visit(padded[:padded[lengthAt]], 0, nil)
			}
		}
		p.removed = nil
		for word, marks := range p.changed {
			if all {
				marks = 1<<min(p.slots, 64) - 1
			}
			for ; marks != 0; marks &= marks - 1 {
				if row := t.row(p, word<<6|bits.TrailingZeros64(marks)); row[flagsAt] != 0 {
					visit(row[:row[lengthAt]], row[flagsAt], row[headerSize:])
				}
			}
		}
		clear(p.changed)
	}
}
