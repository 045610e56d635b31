package mdp

import (
	"math"
	"slices"
)

// QLearning keeps a cost for each state and action, and must try each to know it.
func QLearning(p Problem, seed uint64) (*Learner, error) {
	s, err := newSpace(p)
	if err != nil {
		return nil, err
	}
	q := qLearning{s, make(table, 0, s.states()*int(p.actions()))}
	for state := range s.states() {
		for _, m := range s.moves[state/Levels] {
			if q.table = append(q.table, 0); math.IsInf(m.cost, 1) {
				q.table[len(q.table)-1] = m.cost
			}
		}
	}
	return newLearner(p, q, true, seed), nil
}

type qLearning struct {
	*space
	table
}

func (q qLearning) costs(s State) []float64 {
	n := int(q.actions())
	return q.table[(q.number(s.Units)*Levels+s.Level)*n:][:n]
}

func (q qLearning) learn(s step, alpha float64) {
	cost := &q.costs(s.from)[s.action]
	*cost += alpha * (q.cost(s) + discount*slices.Min(q.costs(s.to)) - *cost)
}
