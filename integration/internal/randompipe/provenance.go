package randompipe

import (
	"fmt"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/cespare/xxhash/v2"

	"github.com/tiebeam/tiebeam/genealog"
)

var provenanceOperations = []operation{
	unary("mark-sources", times(1), func(b *builder, in beam.PCollection) beam.PCollection { return genealog.Sources(b.scope, in) }),
	unary("border", times(1), func(b *builder, in beam.PCollection) beam.PCollection {
		return genealog.Receive[item](b.scope, genealog.Send[item](b.scope, beam.ParDo(b.scope, &keepFn{OneIn: 4}, in)))
	}),
}

// explain unfolds a sample of a stream, since each element can have hundreds of sources.
func explain(s beam.Scope, in *stream) beam.PCollection {
	sample := beam.ParDo(s, &keepFn{OneIn: uint64(1 + in.size/100)}, in.col)
	return genealog.Unfold(s, sample)
}

func digestExplanation(e genealog.Explanation) (string, error) {
	encoded, err := e.MarshalBinary()
	return fmt.Sprintf("%s %d sources, %d steps: %x", e.ID, len(e.Sources), len(e.Steps), xxhash.Sum64(encoded)), err
}
