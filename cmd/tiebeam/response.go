package main

import (
	"context"
	"fmt"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/dustin/go-humanize"

	"github.com/tiebeam/tiebeam/internal/enlist"
	"github.com/tiebeam/tiebeam/internal/replay"
	"github.com/tiebeam/tiebeam/pipelines/linearroad"
)

func init() {
	enlist.DoFn(register.Function1x0, func(f *responseFn) func(linearroad.Answer) { return f.ProcessElement })
	enlist.DoFn(register.Function1x1, func(f *answerCSVFn) func(linearroad.Answer) string { return f.ProcessElement })
}

// responseTime is how long ago the reports of a second were due.
func responseTime(clock *replay.Clock, second int32) time.Duration {
	return max(time.Since(clock.Due(int64(second)*1000)), 0)
}

// answerCSVFn writes the benchmark's layout. Without a pace an answer leaves in
// the second that it answers, which keeps the output repeatable.
type answerCSVFn struct {
	Pace float64

	clock *replay.Clock
	line  []byte
}

func (f *answerCSVFn) Setup(ctx context.Context) { f.clock = replay.In(ctx, f.Pace) }

func (f *answerCSVFn) ProcessElement(a linearroad.Answer) string {
	emit := int64(a.Time)
	if f.Pace > 0 {
		emit += int64(responseTime(f.clock, a.Time) / time.Second)
	}
	f.line = a.AppendCSV(f.line[:0], emit)
	return string(f.line)
}

// responseFn is a sink beside the output. It takes the time when a bundle ends,
// which is when the output is flushed.
type responseFn struct {
	Pace float64

	seconds []secondsAnswers
}

const answerTypes = linearroad.Expenditure + 1

type secondsAnswers struct {
	second int32
	counts [answerTypes]int64
}

const responseSpace = "response"

func (f *responseFn) ProcessElement(a linearroad.Answer) {
	if len(f.seconds) == 0 || f.seconds[len(f.seconds)-1].second != a.Time {
		f.seconds = append(f.seconds, secondsAnswers{second: a.Time})
	}
	f.seconds[len(f.seconds)-1].counts[a.Type]++
}

func (f *responseFn) FinishBundle(ctx context.Context) {
	for _, s := range f.seconds {
		took := responseTime(replay.In(ctx, f.Pace), s.second)
		for kind := range answerTypes {
			if count := s.counts[kind]; count > 0 {
				beam.NewDistribution(responseSpace, kind.String()).Update(ctx, took.Milliseconds())
				beam.NewCounter(responseSpace, kind.String()+" answers").Inc(ctx, count)
				beam.NewCounter(responseSpace, kind.String()+" millis").Inc(ctx, count*took.Milliseconds())
				if took > kind.Limit() {
					beam.NewCounter(responseSpace, kind.String()+" late").Inc(ctx, count)
				}
			}
		}
	}
	f.seconds = f.seconds[:0]
}

// responseReport sets the response times against the benchmark's limits.
func responseReport(result beam.PipelineResult) string {
	totals, longest := counters(result), map[string]int64{}
	for _, d := range result.Metrics().AllMetrics().Distributions() {
		longest[d.Name()] = max(longest[d.Name()], d.Result().Max)
	}
	text, late := fmt.Sprintf("%-12s %12s %8s %8s %8s %12s\n", "response", "answers", "mean", "max", "limit", "late"), int64(0)
	for kind := range answerTypes {
		name := kind.String()
		answers := totals[name+" answers"]
		text += fmt.Sprintf("%-12s %12s %7.3fs %7.3fs %8v %12s\n", name, humanize.Comma(answers),
			float64(totals[name+" millis"])/1000/float64(max(answers, 1)), float64(longest[name])/1000, kind.Limit(), humanize.Comma(totals[name+" late"]))
		late += totals[name+" late"]
	}
	if late > 0 {
		return text + "The response limits were missed."
	}
	return text + "The response limits held."
}
