package schedpolicy_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/tiebeam/tiebeam/schedpolicy"
)

func TestEachPolicyPicksByItsMeasure(t *testing.T) {
	operators := []schedpolicy.Operator{
		{Name: "long queue", InputQueue: 900},
		{Name: "old head", HeadArrival: -10},
		{Name: "old head, near the sink", HeadArrival: -10, Depth: 3},
		{Name: "old queue", AverageArrival: -5},
		{Name: "productive", OutputRate: 2},
		{Name: "steep", Slope: 2},
		{Name: "left out", LastRun: -1},
		{Name: "urgent, no target", Class: 1, AverageArrival: 1, HeadArrival: -5},
		{Name: "urgent, tight target", Class: 1, AverageArrival: 3, HeadArrival: 9, Target: 10},
		{Name: "urgent, nearly late", Class: 1, AverageArrival: 2, HeadArrival: 1, Target: 15},
	}
	want := map[string]string{
		"fcfs": "old head, near the sink", "max-latency": "old queue", "highest-rate": "productive", "chain": "steep",
		"queue-size": "long queue", "round-robin": "left out", "multi-class": "urgent, no target", "deadline": "urgent, nearly late",
	}
	for i := range operators {
		operators[i].Depth++
	}
	for _, name := range schedpolicy.Names() {
		policy, err := schedpolicy.ByName(name)
		if err != nil {
			t.Fatal(err)
		}
		if policy.IsDedicated() {
			continue
		}
		first := slices.MaxFunc(operators, func(a, b schedpolicy.Operator) int {
			x, y := policy.Priority(&a), policy.Priority(&b)
			return slices.Compare(x[:], y[:])
		})
		if first.Name != want[name] {
			t.Errorf("%s picks %q, want %q", name, first.Name, want[name])
		}
	}
}

func TestUnknownNameListsTheChoices(t *testing.T) {
	if _, err := schedpolicy.ByName("fifo"); err == nil || !strings.Contains(err.Error(), "fcfs") {
		t.Errorf("got %v", err)
	}
}

func TestByQueryDealsWholeQueries(t *testing.T) {
	operators := []schedpolicy.Operator{{Query: 8}, {Query: 8}, {Query: 2}, {Query: 4}, {Query: 2}}
	if got, want := schedpolicy.ByQuery(operators, 2), []int{0, 0, 1, 0, 1}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
