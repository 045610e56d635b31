package engine

// hotKeys is partial key grouping (Nasir et al.): each element of a hot key goes to
// whichever of the key's two lanes this sender has sent less.
type hotKeys struct {
	shards  uint64         // a bit for each that has a hot key
	seconds map[string]int // lanes
	sent    []int64
}

func (h *hotKeys) choose(key []byte, shard, lane int) int {
	if h.shards&(1<<shard) != 0 {
		if second, hot := h.seconds[string(key)]; hot && h.sent[second] < h.sent[lane] {
			lane = second
		}
	}
	h.sent[lane]++
	return lane
}

// age forgets half of the past, so that an old imbalance is not paid back for ever.
func (h *hotKeys) age() {
	for i := range h.sent {
		h.sent[i] /= 2
	}
}
