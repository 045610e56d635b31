package shed

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
)

// Decision holds for a step from one element of its input until the next decision.
type Decision struct {
	From int64 `json:"from"` // counted from 0
	// An element is dropped if its utility is below Cut, and kept if it is above.
	// At Cut it is kept with probability Keep. Without a utility it has 0.
	Cut  float64 `json:"cut"`
	Keep float64 `json:"keep"`
}

var keepAll = Decision{Cut: -math.MaxFloat64, Keep: 1}

// sampleSize is the number of recent utilities from which a cut is chosen.
const sampleSize = 1024

// Gate judges the elements of one step, in their order. What it drops depends only
// on those and on its decisions. One that has neither a watch nor a script drops nothing.
type Gate struct {
	// Watch, if set, makes decisions from the load.
	Watch *Watch
	// Record must make each of them durable before it returns.
	Record func(Decision) error

	// Agree, if set, has the last word on each decision, and on how long it holds.
	Agree func(Lease) (Lease, error)
	// Lease is what is left of its last answer.
	Lease Lease
	Totals
	// Reported says that the totals are in the job's metrics.
	Reported bool
	seed     uint64
	coin     rand.PCG
	current  Decision
	script   []Decision
	share    float64
	reviewed time.Duration
	sample   []float64

	leaseLength int64
	leasedAt    time.Duration
}

// Lease is a decision for so many elements. A replay log needs those: one that had
// only the changes could not say how far the last of them held.
type Lease struct {
	Cut, Keep float64
	Elements  int64
}

// Totals counts what a step has been offered, and how much of that it has shed.
type Totals struct {
	Offered int64 `json:"offered"`
	Shed    int64 `json:"shed"`
}

// NewGate returns the gate of a step. The script has the decisions to replay.
func NewGate(step string, script []Decision) *Gate {
	return &Gate{seed: xxhash.Sum64String(step), current: keepAll, share: 1, script: script}
}

// Admit returns 0 for an element to drop. For any other it returns how many
// elements that one stands for: the inverse of its chance to be kept.
func (g *Gate) Admit(utility float64, now time.Duration) (weight float64, err error) {
	if math.IsNaN(utility) {
		return 0, errors.New("its utility is NaN")
	}
	utility = min(max(utility, -math.MaxFloat64), math.MaxFloat64) // JSON has no infinity
	if len(g.script) > 0 && g.script[0].From == g.Offered {
		g.current, g.script = g.script[0], g.script[1:]
	}
	if g.Watch != nil {
		if err := g.review(utility, now); err != nil {
			return 0, err
		}
	}
	cut, keep := g.current.Cut, g.current.Keep
	if g.Agree != nil {
		if err := g.useLease(now); err != nil {
			return 0, err
		}
		cut, keep = g.Lease.Cut, g.Lease.Keep
	}
	switch g.Offered++; {
	case utility > cut:
		return 1, nil
	case utility == cut && g.toss() < keep:
		return 1 / keep, nil
	}
	g.Shed++
	return 0, nil
}

// useLease asks for leases that last a part of the controller's period.
func (g *Gate) useLease(now time.Duration) (err error) {
	const longest = 1 << 14
	if g.Lease.Elements <= 0 {
		if took := now - g.leasedAt; took < period/4 {
			g.leaseLength = min(2*g.leaseLength, longest)
		} else if took > period {
			g.leaseLength /= 2
		}
		g.leaseLength, g.leasedAt = max(g.leaseLength, 1), now
		g.Lease, err = g.Agree(Lease{g.current.Cut, g.current.Keep, g.leaseLength})
	}
	g.Lease.Elements--
	return err
}

// Skip drops the decisions of the script that came before a checkpoint, whose totals the gate has.
func (g *Gate) Skip() {
	for len(g.script) > 0 && g.script[0].From < g.Offered {
		g.current, g.script = g.script[0], g.script[1:]
	}
}

// toss returns a number in [0, 1) that the step and the element's place fix.
func (g *Gate) toss() float64 {
	g.coin.Seed(g.seed, uint64(g.Offered))
	g.coin.Uint64() // neighbouring seeds begin alike
	return float64(g.coin.Uint64()>>11) / (1 << 53)
}

func (g *Gate) review(utility float64, now time.Duration) error {
	if len(g.sample) < sampleSize {
		g.sample = append(g.sample, utility)
	} else {
		g.sample[g.Offered%sampleSize] = utility
	}
	share := g.Watch.Keep(now)
	if share == 1 && g.share == 1 || now-g.reviewed < period {
		return nil
	}
	next := keepAll
	if g.share, g.reviewed = share, now; share < 1 {
		next = cutFor(share, g.sample)
	}
	if next.Cut == g.current.Cut && next.Keep == g.current.Keep {
		return nil
	}
	next.From = g.Offered
	g.current = next
	return g.Record(next)
}

// cutFor returns the decision that keeps the most useful share of the sample.
func cutFor(share float64, sample []float64) Decision {
	sorted := slices.Sorted(slices.Values(sample))
	drop := (1 - share) * float64(len(sorted))
	cut := sorted[int(drop)]
	below, _ := slices.BinarySearch(sorted, cut)
	upTo := below
	for upTo < len(sorted) && sorted[upTo] == cut {
		upTo++
	}
	// Rounding spares the log an entry for every small change.
	return Decision{Cut: cut, Keep: math.Round(200*(float64(upTo)-drop)/float64(upTo-below)) / 200}
}
