package mdp

import (
	"bytes"
	"encoding/gob"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
)

// method estimates the discounted costs of actions.
type method interface {
	// costs is infinite for illegal actions.
	costs(State) []float64
	learn(s step, alpha float64)
	save() ([]byte, error)
	restore([]byte) error
}

// Learner acts on a method's estimates, and has it learn from what follows.
type Learner struct {
	problem  Problem
	method   method
	explores bool
	progress progress
}

type progress struct {
	Steps  int
	Last   State
	Random *rand.PCG
	// Method is only set in saved state.
	Method []byte
}

func newLearner(p Problem, m method, explores bool, seed uint64) *Learner {
	return &Learner{p, m, explores, progress{Random: rand.NewPCG(seed, 0)}}
}

// Choice is an action, and why it was taken.
type Choice struct {
	Units []int
	// Cost is the estimate for this choice, and StayCost that for changing nothing.
	Cost, StayCost float64
	Exploring      bool
}

// Step learns from an interval that has led to s, and chooses what to have in the next.
func (l *Learner) Step(s State, late bool) Choice {
	p := &l.progress
	// A choice may have been refused, so the action is read from what has happened.
	for a := Stay; p.Steps > 0 && a < l.problem.actions(); a++ {
		if slices.Equal(l.problem.after(p.Last.Units, a), s.Units) {
			l.method.learn(step{p.Last, s, a, late}, max(0.1, math.Pow(0.98, float64(p.Steps/10))))
			break
		}
	}
	costs, random := l.method.costs(s), rand.New(p.Random)
	action := slices.Index(costs, slices.Min(costs))
	exploring := l.explores && random.Float64() < max(0.01, math.Pow(0.95, float64(p.Steps)))
	for again := exploring; again; again = math.IsInf(costs[action], 1) {
		action = random.IntN(len(costs))
	}
	p.Steps, p.Last = p.Steps+1, s
	return Choice{l.problem.after(s.Units, Action(action)), costs[action], costs[Stay], exploring}
}

// MarshalBinary returns all that later choices depend on.
func (l *Learner) MarshalBinary() (data []byte, err error) {
	p := l.progress
	if p.Method, err = l.method.save(); err != nil {
		return nil, err
	}
	return encode(p)
}

// UnmarshalBinary needs a new learner of the same method and problem.
func (l *Learner) UnmarshalBinary(data []byte) error {
	p, err := decode[progress](data)
	if err != nil {
		return err
	}
	if p.Random == nil || p.Steps < 0 || p.Steps > 0 && !l.problem.has(p.Last) {
		return errShape
	}
	if err := l.method.restore(p.Method); err != nil {
		return err
	}
	p.Method = nil
	l.progress = p
	return nil
}

var errShape = errors.New("it is about other states")

func encode[T any](v T) ([]byte, error) {
	var out bytes.Buffer
	err := gob.NewEncoder(&out).Encode(v)
	return out.Bytes(), err
}

func decode[T any](data []byte) (v T, err error) {
	err = gob.NewDecoder(bytes.NewReader(data)).Decode(&v)
	return v, err
}

// table is all that some methods have to save.
type table []float64

func (t table) save() ([]byte, error) { return encode(t) }

func (t table) restore(data []byte) error {
	saved, err := decode[table](data)
	if err == nil && len(saved) != len(t) {
		return errShape
	}
	copy(t, saved)
	return err
}
