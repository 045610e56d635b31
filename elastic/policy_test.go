package elastic_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tiebeam/tiebeam/elastic"
)

var (
	standard = []elastic.NodeType{{Speed: 1, Price: 1}}
	mixed    = []elastic.NodeType{{Speed: 1, Price: 1}, {Speed: 0.5, Price: 0.4}, {Speed: 3, Price: 4}}
)

func start(t *testing.T, p elastic.Policy, most int, nodes []elastic.NodeType) elastic.Planner {
	t.Helper()
	planner, err := p.Start(elastic.Operator{Max: most, Nodes: nodes})
	if err != nil {
		t.Fatal(err)
	}
	return planner
}

func TestThresholdPicksNodes(t *testing.T) {
	for _, c := range []struct {
		add         elastic.Choice
		utilization float64
		want        []int
	}{
		{elastic.Cheapest, 0.9, []int{1, 2, 1}}, {elastic.Cheapest, 0.1, []int{1, 1, 0}},
		{elastic.Fastest, 0.9, []int{1, 1, 2}}, {elastic.Fastest, 0.1, []int{1, 0, 1}},
		{elastic.Fastest, 0.4, nil},
	} {
		got := start(t, elastic.Threshold{Add: c.add}, 9, mixed).Plan(elastic.Observation{Replicas: []int{1, 1, 1}, Utilization: c.utilization})
		if !slices.Equal(got.Replicas, c.want) {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
	random, replicas := start(t, elastic.Threshold{Add: elastic.Random}, 99, mixed), []int{1, 0, 0}
	for range 60 {
		replicas = random.Plan(elastic.Observation{Replicas: replicas, Utilization: 1}).Replicas
	}
	if slices.Min(replicas) < 10 {
		t.Errorf("60 random choices gave %v", replicas)
	}
}

func TestDS2TakesTheCheapestTypeThatFits(t *testing.T) {
	for most, want := range map[int][]int{30: {0, 18, 0}, 10: {0, 0, 3}, 2: {0, 0, 2}} {
		// Nine replicas of the first type would do, but cost more than three of the last.
		nodes := []elastic.NodeType{{Speed: 1, Price: 2}, mixed[1], mixed[2]}
		if got := start(t, elastic.DS2{}, most, nodes).Plan(elastic.Observation{Replicas: []int{1, 0, 0}, Load: 9}); !slices.Equal(got.Replicas, want) {
			t.Errorf("up to %d: got %+v, want %v", most, got, want)
		}
	}
}

func TestDefaultAddsReplicasOnlyForLatenessThatTheyCanCure(t *testing.T) {
	for utilization, want := range map[float64][]int{0.6: {5}, 0.2: nil} {
		got := start(t, elastic.Default(), 9, standard).Plan(elastic.Observation{
			Replicas: []int{4}, ServiceRate: 1e6, Load: 4 * utilization, Utilization: utilization, Latency: 2 * time.Second, Target: time.Second,
		})
		if !slices.Equal(got.Replicas, want) || want != nil && !strings.Contains(got.Reason, "latency 2s is above 1s") {
			t.Errorf("at utilization %v: got %+v", utilization, got)
		}
	}
}

func TestByName(t *testing.T) {
	if p, err := elastic.ByName("ds2"); err != nil || p != elastic.Default() {
		t.Errorf("got %v, %v", p, err)
	}
	const want = `unknown scaling policy "DS3": choose from threshold, ds2, q-learning, post-decision, model-based, linear, dqn`
	if _, err := elastic.ByName("DS3"); err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestTablesRefuseTooManyNodeTypes(t *testing.T) {
	op := elastic.Operator{Max: 4000, Nodes: slices.Repeat(standard, 10)}
	for _, p := range []elastic.Policy{elastic.QLearning(), elastic.PostDecision(), elastic.ModelBased()} {
		if _, err := p.Start(op); err == nil || !strings.Contains(err.Error(), "use linear or dqn") {
			t.Errorf("%s: got %v", p.Name(), err)
		}
	}
	start(t, elastic.Linear(), op.Max, op.Nodes)
	start(t, elastic.DQN(), op.Max, op.Nodes)
}
