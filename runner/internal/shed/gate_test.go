package shed

import (
	"errors"
	"math"
	"testing"
	"time"
)

// keeping returns a gate whose controller always asks for one share.
func keeping(share float64, record func(Decision) error) *Gate {
	g := NewGate("step", nil)
	g.Watch, g.Record = new(Controller).Watch(0, 0, true, nil), record
	g.Watch.controller.due.Store(math.MaxInt64)
	g.Watch.keep.Store(math.Float64bits(share))
	return g
}

func TestGateKeepsTheMostUsefulShare(t *testing.T) {
	const count = 50_000
	for name, c := range map[string]struct {
		utility func(i int) float64
		// Of the elements with these utilities, it keeps none and all.
		worthless, precious float64
	}{
		"no utility": {func(int) float64 { return 0 }, -1, 1},
		"spread":     {func(i int) float64 { return float64(i * 7 % 100) }, 60, 80},
		"ties":       {func(i int) float64 { return []float64{math.Inf(-1), 1, 1, 1, math.Inf(1)}[i%5] }, 0, 2},
	} {
		var decisions []Decision
		g := keeping(0.3, func(d Decision) error { decisions = append(decisions, d); return nil })
		var weights []float64
		for i := range count {
			weight, err := g.Admit(c.utility(i), time.Duration(i)*time.Millisecond)
			if u := c.utility(i); err != nil || i > 200 && (u <= c.worthless && weight > 0 || u >= c.precious && weight != 1) {
				t.Fatalf("%s: utility %v has weight %v and error %v", name, u, weight, err)
			}
			weights = append(weights, weight)
		}
		if kept := 1 - float64(g.Shed)/count; g.Offered != count || math.Abs(kept-0.3) > 0.01 {
			t.Errorf("%s: kept %.3f of %d", name, kept, g.Offered)
		}
		replay := NewGate("step", decisions)
		for i, want := range weights {
			if got, _ := replay.Admit(c.utility(i), 0); got != want {
				t.Fatalf("%s: the replay gives element %d the weight %v, not %v", name, i, got, want)
			}
		}
	}
}

func TestGateActsOnNoDecisionThatIsNotRecorded(t *testing.T) {
	full := errors.New("disk full")
	g := keeping(0.3, func(Decision) error { return full })
	if _, err := g.Admit(0, time.Second); !errors.Is(err, full) || g.Totals != (Totals{}) {
		t.Errorf("got %v and %+v", err, g.Totals)
	}
}
