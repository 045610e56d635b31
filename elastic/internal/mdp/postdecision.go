package mdp

// PostDecision knows what an action does and costs, and learns only what the load adds.
func PostDecision(p Problem, seed uint64) (*Learner, error) {
	s, err := newSpace(p)
	if err != nil {
		return nil, err
	}
	return newLearner(p, postDecision{s, make(table, s.states())}, false, seed), nil
}

type postDecision struct {
	*space
	table
}

func (p postDecision) costs(s State) []float64 { return p.costsBy(p.table, s) }

func (p postDecision) learn(s step, alpha float64) {
	deployment := p.number(s.to.Units)
	value := &p.table[deployment*Levels+s.from.Level]
	*value += alpha * (s.lateCost() + discount*p.leastBy(p.table, deployment, s.to.Level) - *value)
}
