package mape

import (
	"slices"
	"time"

	"github.com/tiebeam/tiebeam/elastic"
)

// divideTarget gives each operator the share of the target that its weight has of the
// heaviest path through it. The shares along any path then add up to the target at most.
func (c *Controller) divideTarget(samples []Sample, seen []elastic.Observation) {
	weights := c.weights(seen)
	before, after := make([]float64, len(samples)), make([]float64, len(samples))
	for i, s := range samples {
		for _, input := range s.Inputs {
			if input.From != Outside {
				before[i] = max(before[i], before[input.From]+weights[input.From])
			}
		}
	}
	for i, s := range slices.Backward(samples) {
		for _, input := range s.Inputs {
			if input.From != Outside {
				after[input.From] = max(after[input.From], weights[i]+after[i])
			}
		}
		share := weights[i] / (before[i] + weights[i] + after[i])
		if seen[i].Target = c.config.Target; share < 1 {
			seen[i].Target = time.Duration(share * float64(c.config.Target))
		}
	}
}

// lend spares an operator the blame for exceeding its share while the job has time to spare.
func (c *Controller) lend(latency time.Duration, seen []elastic.Observation) {
	for i := range seen {
		if latency <= c.config.Target/2 {
			seen[i].Target = max(seen[i].Target, seen[i].Latency)
		}
	}
}

// weights are equal without an application manager. With one, half of the weight goes by
// service time. Latency would be no guide: it would reward an operator for being late.
func (c *Controller) weights(seen []elastic.Observation) []float64 {
	weights, sum := make([]float64, len(seen)), 0.0
	for i, o := range seen {
		if c.config.Hierarchical && o.ServiceRate > 0 {
			weights[i] = 1 / o.ServiceRate
			sum += weights[i]
		}
	}
	for i := range weights {
		if sum > 0 {
			weights[i] *= float64(len(weights)) / sum
		}
		weights[i]++
	}
	return weights
}
