package transforms

import (
	"context"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/tiebeam/tiebeam/internal/broker"
)

// Reader returns the DoFn of [Read] for one input.
func Reader[T any, F Format[T]](format F, options ReadOptions, input string) *readFn[T, F] {
	fn := &readFn[T, F]{Format: format, Options: options, Inputs: inputList{broker.Name(input)}}
	if broker.IsURL(input) {
		fn.URLs = map[string]string{broker.Name(input): input}
	}
	return fn
}

// Call reads the input as a runner would. Emit gets the watermark too.
func (f *readFn[T, F]) Call(ctx context.Context, emit func(t, watermark beam.EventTime, live bool, value any)) error {
	label, latest := f.Inputs.labels(ctx)[0], f.CreateWatermarkEstimator()
	restriction := f.CreateInitialRestriction(ctx, label)
	return f.ProcessElement(ctx, latest, f.CreateTracker(restriction), label,
		func(t beam.EventTime, record beam.T) { emit(t, latest.time, restriction.End > 1, record) },
		func(t beam.EventTime, reject Reject) { emit(t, latest.time, restriction.End > 1, reject) })
}
