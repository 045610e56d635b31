package mdp

import "github.com/tiebeam/tiebeam/internal/dqn"

// Deep has a neural network estimate the costs.
func Deep(p Problem, seed uint64) (*Learner, error) {
	agent := dqn.New(dqn.Config{Inputs: Levels + len(p.Prices)*(p.Max+1), Actions: int(p.actions()), Discount: discount, Seed: seed})
	return newLearner(p, deep{p, agent}, true, seed), nil
}

type deep struct {
	Problem
	agent *dqn.Agent
}

// input is one-hot in the level and in the count of each type.
func (d deep) input(s State) dqn.Input {
	in := dqn.Input{{Index: s.Level, Value: 1}}
	for node, k := range s.Units {
		in = append(in, dqn.Feature{Index: Levels + node*(d.Max+1) + k, Value: 1})
	}
	return in
}

func (d deep) legal(s State) dqn.Mask {
	mask := make(dqn.Mask, d.actions())
	for a := range d.actions() {
		mask[a] = d.after(s.Units, a) != nil
	}
	return mask
}

func (d deep) costs(s State) []float64 { return d.agent.Costs(d.input(s), d.legal(s)) }

func (d deep) learn(s step, _ float64) {
	d.agent.Learn(dqn.Transition{From: d.input(s.from), Action: int(s.action), Cost: d.cost(s), To: d.input(s.to), Legal: d.legal(s.to)})
}

func (d deep) save() ([]byte, error) { return d.agent.MarshalBinary() }

func (d deep) restore(data []byte) error { return d.agent.UnmarshalBinary(data) }
