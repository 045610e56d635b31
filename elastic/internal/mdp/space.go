package mdp

import (
	"fmt"
	"math"
)

// maxDeployments keeps a table within some tens of megabytes. No load would fill a larger one.
const maxDeployments = 10_000

// space numbers the deployments, for the methods that keep tables.
type space struct {
	Problem
	numbers map[string]int
	moves   [][]move // by deployment and action
}

type move struct {
	to   int     // a deployment
	cost float64 // the known part; infinite if the move is illegal
}

func newSpace(p Problem) (*space, error) {
	ways := 1.0
	for i := range p.Prices {
		ways *= float64(p.Max+i+1) / float64(i+1)
	}
	if ways-1 > maxDeployments {
		return nil, fmt.Errorf("%d node types can be mixed in %.0f ways, and its table holds %d: offer fewer, or use linear or dqn", len(p.Prices), ways-1, maxDeployments)
	}
	first := make([]int, len(p.Prices))
	first[0] = 1
	s := &space{Problem: p, numbers: map[string]int{key(first): 0}}
	for found := [][]int{first}; len(s.moves) < len(found); {
		from, moves := found[len(s.moves)], make([]move, p.actions())
		for a := range p.actions() {
			to := p.after(from, a)
			if moves[a].cost = math.Inf(1); to == nil {
				continue
			}
			if _, known := s.numbers[key(to)]; !known {
				s.numbers[key(to)], found = len(found), append(found, to)
			}
			moves[a] = move{s.numbers[key(to)], p.knownCost(to, a)}
		}
		s.moves = append(s.moves, moves)
	}
	return s, nil
}

func key(units []int) string {
	digits := make([]byte, len(units))
	for i, k := range units {
		digits[i] = byte(k)
	}
	return string(digits)
}

func (s *space) number(units []int) int { return s.numbers[key(units)] }

func (s *space) states() int { return len(s.moves) * Levels }

// costsBy adds each action's known cost to the value of the post-decision state, which has
// the new deployment and the old rate.
func (s *space) costsBy(values []float64, at State) []float64 {
	costs := make([]float64, s.actions())
	for a, m := range s.moves[s.number(at.Units)] {
		costs[a] = m.cost + values[m.to*Levels+at.Level]
	}
	return costs
}

// leastBy is the least of [space.costsBy].
func (s *space) leastBy(values []float64, deployment, level int) float64 {
	least := math.Inf(1)
	for _, m := range s.moves[deployment] {
		if cost := m.cost + values[m.to*Levels+level]; cost < least {
			least = cost
		}
	}
	return least
}
