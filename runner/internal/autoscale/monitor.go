package autoscale

import (
	"slices"
	"time"

	"github.com/tiebeam/tiebeam/internal/mape"
	"github.com/tiebeam/tiebeam/runner/internal/engine"
	"github.com/tiebeam/tiebeam/runner/internal/plan"
)

// latencyQuantile is what the target applies to.
const latencyQuantile = 0.99

// observation is one interval of a job.
type observation struct {
	stages mape.Interval // one operator for each
	// busiest has the share of the interval for which each stage's busiest task worked.
	busiest []float64
	// offered and taken are the records per second of all sources.
	offered, taken float64
}

func (j *Job) observe(length time.Duration) (o observation) {
	ages, topClass := make([]time.Duration, len(j.Stages)), j.topClass()
	for i, stage := range j.Stages {
		work, busiest := collect(stage)
		sample := mape.Sample{
			Name: stage.Name, Replicas: []int{len(stage.Spread().Active)}, Max: len(stage.Tasks),
			Processed: float64(work.Taken) / length.Seconds(), Busy: float64(work.Useful) / float64(length),
		}
		// A stage that is stuck finishes nothing, so what it has in hand counts too.
		ages[i] = max(work.Age(latencyQuantile), j.Tasks.Delay(stage.Tasks))
		var before time.Duration
		for _, input := range stage.Inputs {
			from, sent := slices.Index(j.Stages, input.From), int64(0)
			for _, lane := range input.Lanes {
				sent += lane.Collect()
			}
			sample.Inputs, before = append(sample.Inputs, mape.Input{From: from, Rate: float64(sent) / length.Seconds()}), max(before, ages[from])
		}
		if sample.Latency = max(ages[i]-before, 0); len(stage.Inputs) == 0 {
			offered := offeredRate(sample.Processed, work.Blocked, length)
			sample.Inputs, o.offered, o.taken = []mape.Input{{From: mape.Outside, Rate: offered}}, o.offered+offered, o.taken+sample.Processed
			if work.Blocked > length/2 && stage.Class == topClass {
				// The records wait outside, where nothing sees their age.
				o.stages.Latency = max(o.stages.Latency, work.Blocked)
			}
		}
		if stage.Class == topClass {
			o.stages.Latency = max(o.stages.Latency, ages[i])
		}
		o.stages.Operators, o.busiest = append(o.stages.Operators, sample), append(o.busiest, float64(busiest)/float64(length))
	}
	return o
}

func (j *Job) topClass() (class int) {
	for _, stage := range j.Stages {
		class = max(class, stage.Class)
	}
	return class
}

func collect(stage *plan.Stage) (total engine.Work, busiest time.Duration) {
	for _, task := range stage.Tasks {
		work := task.Collect()
		total.Add(&work)
		busiest = max(busiest, work.Useful)
	}
	return total, busiest
}

// offeredRate guesses what backpressure hides: that the sources would have gone on at their
// rate while they were blocked. A source that is behind has no such rate, so the guess is bounded.
func offeredRate(taken float64, blocked, length time.Duration) float64 {
	const mostHidden = 0.5
	return taken / (1 - min(float64(blocked)/float64(length), mostHidden))
}
