package faulty

import (
	"bytes"
	"math/rand/v2"
)

const sectorBytes = 512

type inode struct {
	cached, durable []byte
	unsynced        []change
}

// change is a write, or a truncation at the offset.
type change struct {
	offset    int
	data      []byte
	truncates bool
}

func (c change) apply(content []byte) []byte {
	end := c.offset + len(c.data)
	content = append(content, make([]byte, max(0, end-len(content)))...)
	if copy(content[c.offset:], c.data); c.truncates {
		return content[:end]
	}
	return content
}

func (n *inode) change(c change) {
	n.cached, n.unsynced = c.apply(n.cached), append(n.unsynced, c)
}

// sync makes the first count changes durable.
func (n *inode) sync(count int) {
	for _, c := range n.unsynced[:count] {
		n.durable = c.apply(n.durable)
	}
	n.unsynced = n.unsynced[count:]
}

func (n *inode) losePower(random *rand.Rand) {
	if len(n.unsynced) == 0 {
		return
	}
	// Without the orderly fates, a file with many changes would always be ruined from the first.
	switch random.IntN(6) {
	case 0:
	case 1:
		n.sync(len(n.unsynced))
	case 2:
		n.sync(random.IntN(len(n.unsynced)))
		n.tear(n.unsynced[0], random)
	default:
		n.sync(random.IntN(len(n.unsynced)))
		for _, i := range random.Perm(len(n.unsynced)) {
			n.tear(n.unsynced[i], random)
		}
	}
	n.cached, n.unsynced = bytes.Clone(n.durable), nil
}

// tear makes some of a change durable.
func (n *inode) tear(c change, random *rand.Rand) {
	if c.truncates {
		if random.IntN(2) == 0 {
			n.durable = c.apply(n.durable)
		}
		return
	}
	keep := func(from, to int) { // even with no bytes, the size reaches to
		n.extend(c.offset+from, random)
		n.durable = change{offset: c.offset + from, data: c.data[from:to]}.apply(n.durable)
	}
	switch random.IntN(5) {
	case 0:
	case 1:
		keep(0, len(c.data))
	case 2:
		keep(0, random.IntN(len(c.data)))
	case 3:
		keep(len(c.data), len(c.data))
	default:
		for from, to := 0, 0; from < len(c.data); from = to {
			if to = min(len(c.data), from+sectorBytes-(c.offset+from)%sectorBytes); random.IntN(2) == 0 {
				keep(from, to)
			}
		}
	}
}

// extend fills a hole with zeros, or with what the blocks held before.
func (n *inode) extend(size int, random *rand.Rand) {
	hole := make([]byte, max(0, size-len(n.durable)))
	if random.IntN(2) == 0 {
		for i := range hole {
			hole[i] = byte(random.Uint32())
		}
	}
	n.durable = append(n.durable, hole...)
}
