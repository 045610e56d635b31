package dqn

import (
	"math"
	"math/rand/v2"
	"slices"
)

// Feature is an input that is not zero.
type Feature struct {
	Index int
	Value float32
}

// Input is sparse, since most of a one-hot code is zero.
type Input []Feature

// network has ReLU layers and a linear last one.
type network []layer

// layer has a row of weights for each input, so that a zero input costs nothing.
type layer struct{ Weights, Biases []float32 }

// newNetwork starts the hidden layers as He et al. do, and the outputs at zero.
func newNetwork(widths []int, random *rand.Rand) network {
	n := make(network, len(widths)-1)
	for i := range n {
		n[i] = layer{make([]float32, widths[i]*widths[i+1]), make([]float32, widths[i+1])}
		if i == len(n)-1 {
			break
		}
		for j := range n[i].Weights {
			n[i].Weights[j] = float32(random.NormFloat64() * math.Sqrt(2/float64(widths[i])))
		}
	}
	return n
}

func (l layer) row(input int) []float32 { return l.Weights[input*len(l.Biases):][:len(l.Biases)] }

func (n network) clone() network {
	c := slices.Clone(n)
	for i, l := range n {
		c[i] = layer{slices.Clone(l.Weights), slices.Clone(l.Biases)}
	}
	return c
}

func (n network) sameShape(other network) bool {
	return slices.EqualFunc(n, other, func(a, b layer) bool {
		return len(a.Weights) == len(b.Weights) && len(a.Biases) == len(b.Biases)
	})
}

// pass has room for one input's way through a network, and back.
type pass struct {
	inputs         []Input     // of each layer
	outputs, blame [][]float32 // before the ReLU
}

func newPass(n network) *pass {
	p := &pass{inputs: make([]Input, len(n))}
	for _, l := range n {
		p.outputs, p.blame = append(p.outputs, make([]float32, len(l.Biases))), append(p.blame, make([]float32, len(l.Biases)))
	}
	return p
}

// forward returns outputs that are valid until the next call.
func (p *pass) forward(n network, in Input) []float32 {
	p.inputs[0] = in
	for i, l := range n {
		copy(p.outputs[i], l.Biases)
		for _, f := range p.inputs[i] {
			addScaled(p.outputs[i], f.Value, l.row(f.Index))
		}
		if i == len(n)-1 {
			break
		}
		active := p.inputs[i+1][:0]
		for j, v := range p.outputs[i] {
			if v > 0 {
				active = append(active, Feature{j, v})
			}
		}
		p.inputs[i+1] = active
	}
	return p.outputs[len(n)-1]
}

// backward adds to sum the gradient of one output of the last forward, times scale.
func (p *pass) backward(n, sum network, output int, scale float32) {
	clear(p.blame[len(n)-1])
	p.blame[len(n)-1][output] = scale
	for i, l := range slices.Backward(n) {
		addScaled(sum[i].Biases, 1, p.blame[i])
		if i > 0 {
			clear(p.blame[i-1])
		}
		for _, f := range p.inputs[i] {
			addScaled(sum[i].row(f.Index), f.Value, p.blame[i])
			if i > 0 {
				p.blame[i-1][f.Index] = dot(l.row(f.Index), p.blame[i])
			}
		}
	}
}

// descend takes a step against a gradient, no longer than one of length 1 would give.
func (n network) descend(gradient network, rate float32) {
	var square float32
	for _, l := range gradient {
		square += dot(l.Weights, l.Weights) + dot(l.Biases, l.Biases)
	}
	rate /= max(1, float32(math.Sqrt(float64(square))))
	for i, l := range gradient {
		addScaled(n[i].Weights, -rate, l.Weights)
		addScaled(n[i].Biases, -rate, l.Biases)
	}
}

func (n network) zero() {
	for _, l := range n {
		clear(l.Weights)
		clear(l.Biases)
	}
}

func addScaled(to []float32, scale float32, from []float32) {
	to = to[:len(from)]
	for i, v := range from {
		to[i] += scale * v
	}
}

func dot(a, b []float32) (sum float32) {
	b = b[:len(a)]
	for i, v := range a {
		sum += v * b[i]
	}
	return sum
}
