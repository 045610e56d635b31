package sim_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tiebeam/tiebeam/elastic"
	"github.com/tiebeam/tiebeam/elastic/sim"
)

// reference has the settings of Russo Russo's simulator.
func reference(policy elastic.Policy, types int, seed uint64) sim.Config {
	nodes := []elastic.NodeType{{Speed: 1, Price: 1}, {Speed: 0.7, Price: 0.7}, {Speed: 1.3, Price: 1.3}}
	return sim.Config{Policy: policy, Target: 50 * time.Millisecond, ServiceRates: []float64{180}, Max: 10, PeakRate: 650, Nodes: nodes[:types], Seed: seed}
}

func run(t *testing.T, config sim.Config, rates []float64) sim.Result {
	t.Helper()
	result, err := sim.Run(t.Context(), config, rates)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// The figures are from that simulator.
func TestThresholdMatchesTheReference(t *testing.T) {
	r := run(t, reference(elastic.Threshold{}, 1, 0), sim.Days(100_000))
	if got, want := fmt.Sprintf("%.7f %d %d", r.MeanCost, r.Violations, r.Reconfigurations), "0.0380677 2 1064"; got != want {
		t.Errorf("got cost, violations and reconfigurations %s, want %s", got, want)
	}
}

func TestCostOrder(t *testing.T) {
	for seed := range uint64(5) {
		// Two of the learners draw no random numbers, so each seed also has its time of day.
		rates, last := sim.Days(21_000)[seed*250:][:20_000], 0.0
		for _, policy := range []elastic.Policy{elastic.ModelBased(), elastic.Threshold{}, elastic.PostDecision(), elastic.QLearning()} {
			cost := run(t, reference(policy, 1, seed), rates).MeanCost
			if cost <= last {
				t.Errorf("seed %d: %s costs %.4f, and the one before it %.4f", seed, policy.Name(), cost, last)
			}
			last = cost
		}
	}
}

func TestApproximationBeatsTheTableWithThreeNodeTypes(t *testing.T) {
	rates := sim.Days(4000)
	for seed := range uint64(3) {
		table := run(t, reference(elastic.QLearning(), 3, seed), rates).MeanCost
		for _, policy := range []elastic.Policy{elastic.Linear(), elastic.DQN()} {
			if cost := run(t, reference(policy, 3, seed), rates).MeanCost; cost > 0.8*table {
				t.Errorf("seed %d: %s costs %.4f, and Q-learning %.4f", seed, policy.Name(), cost, table)
			}
		}
	}
}

func TestDefaultHoldsItsTargetFromTheStart(t *testing.T) {
	for name, config := range map[string]sim.Config{
		"noise":        {Target: 50 * time.Millisecond, ServiceRates: []float64{180}, Max: 10, Noise: 0.1},
		"tight target": {Target: 10 * time.Millisecond, ServiceRates: []float64{180}, Max: 16},
		"fleet":        {Target: time.Minute, ServiceRates: []float64{0.2}, Max: 6400, Noise: 0.1},
		"chain":        {Target: 100 * time.Millisecond, ServiceRates: []float64{180, 400, 90}, Max: 16, Noise: 0.1, Hierarchical: true},
	} {
		r, peak := run(t, config, sim.Days(1440)), 0
		for _, in := range r.Intervals {
			peak = max(peak, in.Replicas)
		}
		if r.Violations > 14 || r.MeanReplicas > 0.7*float64(peak) || r.Reconfigurations > 200 {
			t.Errorf("%s: %d violations and %d changes, with %.1f replicas and a peak of %d", name, r.Violations, r.Reconfigurations, r.MeanReplicas, peak)
		}
	}
}

func TestLearnersScaleThousandsOfReplicas(t *testing.T) {
	for _, policy := range []elastic.Policy{elastic.QLearning(), elastic.PostDecision(), elastic.ModelBased(), elastic.Linear(), elastic.DQN()} {
		r := run(t, sim.Config{Policy: policy, Target: time.Minute, ServiceRates: []float64{0.2}, Max: 6007}, sim.Days(2000))
		if r.Violations > 300 {
			t.Errorf("%s: %d violations", policy.Name(), r.Violations)
		}
	}
}

func TestSeedDecidesAll(t *testing.T) {
	with := func(seed uint64) sim.Result {
		config := reference(elastic.DQN(), 2, seed)
		config.Noise = 0.1
		return run(t, config, sim.Days(100))
	}
	if first := with(1); !reflect.DeepEqual(first, with(1)) || reflect.DeepEqual(first, with(2)) {
		t.Error("results should be equal if the seeds are, and only then")
	}
}

func TestMistakes(t *testing.T) {
	for want, spoil := range map[string]func(*sim.Config, *[]float64){
		"no rates":             func(_ *sim.Config, rates *[]float64) { *rates = nil },
		"interval 2: the rate": func(_ *sim.Config, rates *[]float64) { (*rates)[1] = math.NaN() },
		"a service rate must":  func(c *sim.Config, _ *[]float64) { c.ServiceRates[0] = 0 },
		"needs an operator":    func(c *sim.Config, _ *[]float64) { c.ServiceRates = nil },
		"the most replicas":    func(c *sim.Config, _ *[]float64) { c.Max = 0 },
		"the initial replicas": func(c *sim.Config, _ *[]float64) { c.Initial = 11 },
		"the latency target":   func(c *sim.Config, _ *[]float64) { c.Target = 0 },
		"the noise":            func(c *sim.Config, _ *[]float64) { c.Noise = 10 },
	} {
		config, rates := reference(nil, 1, 0), sim.Days(3)
		spoil(&config, &rates)
		if _, err := sim.Run(t.Context(), config, rates); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := sim.Run(ctx, reference(nil, 1, 0), sim.Days(3)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after cancelling", err)
	}
}
