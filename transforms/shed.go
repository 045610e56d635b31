package transforms

import (
	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/typex"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/tiebeam/tiebeam/internal/colcheck"
	"github.com/tiebeam/tiebeam/internal/native"
)

func init() {
	register.Function1x1(sameValue)
	register.Function2x2(samePair)
}

// Shed returns col, less the elements that it drops at random while the job is
// overloaded. Without it a job loses nothing, and slows its sources instead.
//
// It drops once what it feeds has fallen behind by its [Target], or by a second if
// it has none, and then just enough to stay within it. When workers are scarce, the
// lowest [Class] drops first. It is meant for live input: a file is always ahead.
//
// The Beam counters tiebeam.offered, tiebeam.processed and tiebeam.shed have the
// totals. The runner can log the decisions, and replay them to the same output.
// Other runners drop nothing.
func Shed(s beam.Scope, col beam.PCollection) beam.PCollection {
	s = native.Scope(s, "transforms.Shed", native.Shed{})
	colcheck.Valid(s, col)
	return unchanged(s, col)
}

// ShedByUtility is [Shed] that drops the least useful elements first. Utility
// takes an element, or its value if it is a pair.
func ShedByUtility[T any](s beam.Scope, col beam.PCollection, utility func(T) float64) beam.PCollection {
	s = native.Scope(s, "transforms.ShedByUtility", native.Shed{Utility: func(v any) float64 { return utility(v.(T)) }})
	requireValues[T](s, col)
	return unchanged(s, col)
}

// ShedAndScale is [Shed] for sums and counts. While it drops, each value that it
// keeps goes through scale, with the number of values that it stands for. A sum of
// values multiplied by that weight is an unbiased estimate of the whole sum.
func ShedAndScale[T any](s beam.Scope, col beam.PCollection, scale func(value T, weight float64) T) beam.PCollection {
	s = native.Scope(s, "transforms.ShedAndScale", native.Shed{Scale: func(v any, weight float64) any { return scale(v.(T), weight) }})
	requireValues[T](s, col)
	return unchanged(s, col)
}

func unchanged(s beam.Scope, col beam.PCollection) beam.PCollection {
	if typex.IsKV(col.Type()) {
		return beam.ParDo(s, samePair, col)
	}
	return beam.ParDo(s, sameValue, col)
}

func sameValue(v beam.T) beam.T { return v }

func samePair(k beam.X, v beam.Y) (beam.X, beam.Y) { return k, v }
