package runner_test

import (
	"context"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/runner"
)

func TestMain(m *testing.M) { testkit.Main(m) }

type runFunc func(context.Context, *beam.Pipeline, ...runner.Option) (beam.PipelineResult, error)

// everywhere checks hand-worked results on the reference interpreter and on the
// engine, so that the two cannot share a mistake. Build returns the check.
func everywhere(t *testing.T, build func(t *testing.T, s beam.Scope) (check func(beam.PipelineResult)), options ...runner.Option) {
	t.Helper()
	for _, c := range []struct {
		name    string
		run     runFunc
		options []runner.Option
	}{
		{"reference", runner.RunReference, nil},
		{"fused", runner.Run, []runner.Option{runner.Workers(1)}},
		{"spread", runner.Run, []runner.Option{runner.Workers(3), runner.Fusion(false), runner.BatchSize(1), runner.QueueSize(1)}},
	} {
		t.Run(c.name, func(t *testing.T) {
			p, s := beam.NewPipelineWithRoot()
			check := build(t, s)
			result, err := c.run(t.Context(), p, append(c.options, options...)...)
			if err != nil {
				t.Fatal(err)
			}
			check(result)
		})
	}
}

// expect is everywhere for a pipeline with one output.
func expect(t *testing.T, want []string, build func(s beam.Scope) beam.PCollection, options ...runner.Option) {
	t.Helper()
	everywhere(t, func(t *testing.T, s beam.Scope) func(beam.PipelineResult) {
		got := testkit.Collect(s, build(s))
		return func(beam.PipelineResult) { got.Expect(t, want...) }
	}, options...)
}

func countTo(s beam.Scope, n int) beam.PCollection {
	return beam.ParDo(s, func(_ []byte, emit func(int)) {
		for i := range n {
			emit(i + 1)
		}
	}, beam.Impulse(s))
}
