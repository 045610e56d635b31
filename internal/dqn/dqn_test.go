package dqn

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestGradientMatchesFiniteDifferences(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	n := newNetwork([]int{4, 8, 4, 2, 1}, random)[:3] // the last layer of a new network is zero
	p, sum, in := newPass(n), n.clone(), Input{{0, 1}, {2, -0.5}}
	sum.zero()
	p.forward(n, in)
	p.backward(n, sum, 1, 1)
	if !slices.ContainsFunc(sum[0].Weights, func(g float32) bool { return g != 0 }) {
		t.Fatal("no gradient reaches the first layer")
	}
	for i, l := range n {
		for kind, parameters := range [][]float32{l.Weights, l.Biases} {
			for j := range parameters {
				const h = 1e-3
				before, kept := p.forward(n, in)[1], parameters[j]
				parameters[j] += h
				want := (p.forward(n, in)[1] - before) / h
				parameters[j] = kept
				if got := [][]float32{sum[i].Weights, sum[i].Biases}[kind][j]; math.Abs(float64(got-want)) > 0.01 {
					t.Errorf("layer %d, parameter %d of kind %d: got %v, want %v", i, j, kind, got, want)
				}
			}
		}
	}
}

// corridor has three places and then the end. Action 0 walks on for 0.1, action 1 quits for
// 0.25, and action 2 would be free if it were ever legal.
func corridor(a *Agent, from, to int) {
	for i := from; i < to; i++ {
		place, action := i%3, i/3%2
		t := Transition{From: Input{{place, 1}}, Action: action, Cost: []float64{0.1, 0.25}[action]}
		if action == 0 && place < 2 {
			t.To, t.Legal = Input{{place + 1, 1}}, Mask{true, true, false}
		}
		a.Learn(t)
	}
}

func TestLearnsEpisodesWithMasks(t *testing.T) {
	for _, freeze := range []int{0, 10} {
		a := New(Config{Inputs: 8, Actions: 3, Discount: 1, Seed: 1, Memory: 100, Freeze: freeze})
		corridor(a, 0, 3000)
		for place, walk := range []float64{0.3, 0.2, 0.1} {
			got := a.Costs(Input{{place, 1}}, Mask{true, true, false})
			if right := math.Abs(got[0]-walk) < 0.01 && math.Abs(got[1]-0.25) < 0.01 && math.IsInf(got[2], 1); !right {
				t.Errorf("freeze %d, place %d: got %v, want %v and 0.25", freeze, place, got, walk)
			}
		}
	}
}

func TestRestoredAgentContinuesIdentically(t *testing.T) {
	config := Config{Inputs: 8, Actions: 3, Discount: 1, Memory: 50, Freeze: 7}
	original, restored := New(config), New(config)
	corridor(original, 0, 123)
	state, err := original.MarshalBinary()
	if err == nil {
		err = restored.UnmarshalBinary(state)
	}
	if err != nil {
		t.Fatal(err)
	}
	corridor(original, 123, 200)
	corridor(restored, 123, 200)
	in, legal := Input{{0, 1}}, Mask{true, true, true}
	if got, want := restored.Costs(in, legal), original.Costs(in, legal); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if config.Inputs++; New(config).UnmarshalBinary(state) == nil {
		t.Error("a network of another shape was accepted")
	}
}
