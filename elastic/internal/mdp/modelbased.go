package mdp

// ModelBased learns how the rate moves and when each deployment is late, and plans on that.
func ModelBased(p Problem, seed uint64) (*Learner, error) {
	s, err := newSpace(p)
	if err != nil {
		return nil, err
	}
	m := &modelBased{s, model{Values: make([]float64, s.states()), Late: make([]float64, s.states()), Gap: 1}}
	return newLearner(p, m, false, seed), nil
}

type modelBased struct {
	*space
	model
}

type model struct {
	// Values is by post-decision state. Late is the chance of missing the target, by state.
	Values, Late []float64
	// Moves counts the steps from one level to another.
	Moves [Levels][Levels]float64
	// The next sweep is when Steps reaches Due, and the one after it Gap later.
	Steps, Due, Gap float64
}

func (m *modelBased) costs(s State) []float64 { return m.costsBy(m.Values, s) }

func (m *modelBased) learn(s step, alpha float64) {
	m.Moves[s.from.Level][s.to.Level]++
	deployment := m.number(s.to.Units)
	late := m.Late[deployment*Levels:][:Levels]
	now := late[s.to.Level] + alpha*(s.lateCost()/LateCost-late[s.to.Level])
	// More load never helps, which spares trying most levels.
	for level := range late {
		if level >= s.to.Level {
			late[level] = max(late[level], now)
		}
		if level <= s.to.Level {
			late[level] = min(late[level], now)
		}
	}

	// The model settles, so sweeps can become rare. What has just been seen counts at once.
	const eagerSteps, slowing = 25, 1.02
	if m.Steps++; m.Steps < m.Due {
		m.update(deployment)
		return
	}
	for deployment := range m.moves {
		m.update(deployment)
	}
	if m.Steps >= eagerSteps {
		m.Gap *= slowing
	}
	m.Due = m.Steps + m.Gap
}

// update is a step of value iteration for one deployment.
func (m *modelBased) update(deployment int) {
	var arriving [Levels]float64
	for level := range arriving {
		arriving[level] = LateCost*m.Late[deployment*Levels+level] + discount*m.leastBy(m.Values, deployment, level)
	}
	for level := range arriving {
		sum, count := 0.0, 0.0
		for next, n := range &m.Moves[level] {
			sum, count = sum+n*arriving[next], count+n
		}
		if count == 0 {
			sum, count = arriving[level], 1 // a rate that has not been seen is taken to last
		}
		m.Values[deployment*Levels+level] = sum / count
	}
}

func (m *modelBased) save() ([]byte, error) { return encode(m.model) }

func (m *modelBased) restore(data []byte) error {
	saved, err := decode[model](data)
	if err != nil {
		return err
	}
	if len(saved.Values) != m.states() || len(saved.Late) != m.states() {
		return errShape
	}
	m.model = saved
	return nil
}
