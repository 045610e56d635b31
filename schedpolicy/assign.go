package schedpolicy

import "math/rand/v2"

// ByQuery deals whole queries to the workers in turn. A query's records then stay
// with one worker, but that worker may be busy while another has nothing to do.
func ByQuery(operators []Operator, workers int) []int {
	turns, assigned := map[int]int{}, make([]int, len(operators))
	for i := range operators {
		query := operators[i].Query
		if _, seen := turns[query]; !seen {
			turns[query] = len(turns)
		}
		assigned[i] = turns[query] % workers
	}
	return assigned
}

// AtRandom gives each operator to a random worker, anew for each period.
func AtRandom(operators []Operator, workers int) []int {
	assigned := make([]int, len(operators))
	for i := range assigned {
		assigned[i] = rand.IntN(workers)
	}
	return assigned
}
