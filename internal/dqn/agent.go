// Package dqn learns the costs of actions with a deep Q-network, after Mnih et al. It knows
// nothing of what states and actions mean, and leaves exploring to its caller.
package dqn

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
)

// Config holds an agent's settings.
type Config struct {
	// Inputs is the width of a state's code. The hidden layers are twice and once as wide.
	Inputs, Actions int
	// Discount is what a cost counts one step later.
	Discount float64
	Seed     uint64
	// Rate is that of gradient descent. Zero means 0.1.
	Rate float64
	// Memory is how many transitions are kept. Zero means 10,000.
	Memory int
	// Batch of them are learnt from, once in Every. Zero means 32 and 5.
	Batch, Every int
	// Freeze is for how many batches a target network stays the same. Zero means none.
	Freeze int
}

// Agent is not safe for concurrent use.
type Agent struct {
	config   Config
	learnt   learnt
	gradient network
	pass     *pass
}

type learnt struct {
	Online, Target network
	Memory         memory
	Random         *rand.PCG
}

// New returns an agent that expects every action to cost nothing.
func New(c Config) *Agent {
	c.Rate, c.Memory, c.Batch, c.Every = cmp.Or(c.Rate, 0.1), cmp.Or(c.Memory, 10_000), cmp.Or(c.Batch, 32), cmp.Or(c.Every, 5)
	random := rand.NewPCG(c.Seed, 1)
	online := newNetwork([]int{c.Inputs, 2 * c.Inputs, c.Inputs, c.Actions}, rand.New(random))
	a := &Agent{config: c, learnt: learnt{Online: online, Random: random}, gradient: online.clone(), pass: newPass(online)}
	if c.Freeze > 0 {
		a.learnt.Target = online.clone()
	}
	return a
}

// Costs returns the discounted cost of each action, which is infinite for an illegal one.
func (a *Agent) Costs(state Input, legal Mask) []float64 {
	costs := make([]float64, a.config.Actions)
	for action, cost := range a.pass.forward(a.learnt.Online, state) {
		if costs[action] = float64(cost); !legal[action] {
			costs[action] = math.Inf(1)
		}
	}
	return costs
}

// Learn remembers a transition, and now and then trains on those that it remembers.
func (a *Agent) Learn(t Transition) {
	c, l := a.config, &a.learnt
	if l.Memory.add(t, c.Memory); l.Memory.Added%c.Every != 0 {
		return
	}
	a.gradient.zero()
	for range c.Batch {
		t := l.Memory.draw(rand.New(l.Random))
		want := t.Cost + c.Discount*a.future(t)
		miss := a.pass.forward(l.Online, t.From)[t.Action] - float32(want)
		a.pass.backward(l.Online, a.gradient, t.Action, 2*miss/float32(c.Batch))
	}
	l.Online.descend(a.gradient, float32(c.Rate))
	if c.Freeze > 0 && l.Memory.Added%(c.Every*c.Freeze) == 0 {
		l.Target = l.Online.clone()
	}
}

// future is the cost of the best legal action after a transition.
func (a *Agent) future(t Transition) float64 {
	if !slices.Contains(t.Legal, true) {
		return 0
	}
	judge := a.learnt.Online
	if a.config.Freeze > 0 {
		judge = a.learnt.Target
	}
	costs, least := a.pass.forward(judge, t.To), math.Inf(1)
	for action, legal := range t.Legal {
		if legal {
			least = min(least, float64(costs[action]))
		}
	}
	return least
}

// MarshalBinary returns the networks, the memory and the state of the random numbers.
func (a *Agent) MarshalBinary() ([]byte, error) {
	var out bytes.Buffer
	err := gob.NewEncoder(&out).Encode(a.learnt)
	return out.Bytes(), err
}

// UnmarshalBinary needs an agent from [New], with the settings of the one that was saved.
func (a *Agent) UnmarshalBinary(data []byte) error {
	var l learnt
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&l); err != nil {
		return err
	}
	if !l.Online.sameShape(a.learnt.Online) || !l.Target.sameShape(a.learnt.Target) || !l.Memory.fits(a.config) || l.Random == nil {
		return errors.New("the network has another shape")
	}
	a.learnt = l
	return nil
}
