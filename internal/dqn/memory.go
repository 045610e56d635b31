package dqn

import (
	"math/rand/v2"
	"slices"
)

// Mask says which actions are legal.
type Mask []bool

// Transition is one experience. The agent keeps its slices.
type Transition struct {
	From   Input
	Action int
	Cost   float64
	To     Input
	// Legal is about To. If no action is legal, the episode has ended.
	Legal Mask
}

// memory keeps the latest transitions.
type memory struct {
	Kept []Transition
	// Added counts also those that have been forgotten.
	Added int
}

func (m *memory) add(t Transition, size int) {
	if len(m.Kept) < size {
		m.Kept = append(m.Kept, t)
	} else {
		m.Kept[m.Added%size] = t
	}
	m.Added++
}

func (m *memory) draw(random *rand.Rand) Transition { return m.Kept[random.IntN(len(m.Kept))] }

func (m *memory) fits(c Config) bool {
	outside := func(f Feature) bool { return f.Index < 0 || f.Index >= c.Inputs }
	return len(m.Kept) == min(m.Added, c.Memory) && !slices.ContainsFunc(m.Kept, func(t Transition) bool {
		return t.Action < 0 || t.Action >= c.Actions || len(t.Legal) > c.Actions || slices.ContainsFunc(t.From, outside) || slices.ContainsFunc(t.To, outside)
	})
}
