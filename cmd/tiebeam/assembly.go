package main

import (
	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	_ "github.com/tiebeam/tiebeam/connectors/jetstream" // for their URLs
	_ "github.com/tiebeam/tiebeam/connectors/kafka"
	_ "github.com/tiebeam/tiebeam/connectors/mqtt"
	"github.com/tiebeam/tiebeam/internal/native"
	"github.com/tiebeam/tiebeam/transforms"
)

// The summary leaves out what is read or written in these scopes.
const historyScope, rejectsScope, graphScope = "history", "rejects", "forward-graph"

// assembly is a pipeline that is being built.
type assembly struct {
	*querySettings
	rejected []beam.PCollection // of any types
}

func read[T any, F transforms.Format[T]](s beam.Scope, job *assembly, format F, options transforms.ReadOptions, inputs ...string) beam.PCollection {
	records, rejects := transforms.Read[T](s, format, options, inputs...)
	job.rejected = append(job.rejected, rejects)
	return records
}

// results adds the reader, the pipeline and the file of rejects to s.
func (sel *selection) results(s beam.Scope) beam.PCollection {
	job := &assembly{querySettings: &sel.querySettings}
	results := sel.build(s, sel.data.read(s, sel.inputs, job), job)
	if s := native.Scope(s, rejectsScope, native.Optional{}); sel.rejects != "" {
		for i, col := range job.rejected {
			job.rejected[i] = beam.ParDo(s, &formatFn{JSON: true}, col)
		}
		transforms.WriteLines(s, sel.rejects, beam.Flatten(s, job.rejected...))
	}
	return results
}
