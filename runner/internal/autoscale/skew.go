package autoscale

import (
	"fmt"

	"github.com/tiebeam/tiebeam/runner/internal/engine"
	"github.com/tiebeam/tiebeam/runner/internal/plan"
)

const (
	// With fewer samples, chance looks like skew.
	minSamples = 1000
	// Skew is no trouble while the busiest task has time to spare.
	minBusy = 0.5
	// A remedy must take this much off the busiest task, or shards would move for ever.
	minGain = 0.05
)

// remedySkew looks at a stage whose tasks are to stay as many.
func (l *Loop) remedySkew(stage *plan.Stage, busiest float64) {
	if stage.Census == nil || busiest < minBusy {
		return
	}
	load, spread, cannotShare := stage.Census.Load(), stage.Spread(), stage.CanShareKeys()
	if load.Total() < minSamples {
		return
	}
	remedy := func(from *engine.Spread) *engine.Spread {
		if cannotShare == nil {
			from = load.ShareHotKeys(from)
		}
		return load.MoveShards(from)
	}
	before, after := load.Imbalance(spread), load.Imbalance(remedy(spread))
	if after < (1-minGain)*before {
		l.execute(stage, fmt.Sprintf("its busiest task has %.2f times the mean load, and should get %.2f", before, after), remedy)
		return
	}
	tasks, complaint := len(spread.Active), ""
	if hot := load.HotKeys(tasks); len(hot) > 0 && cannotShare != nil && int64(tasks)*load.Keys[hot[0]] > load.Total() {
		complaint = fmt.Sprintf("one key brings more than a task's share of its input, and cannot be divided: %v", cannotShare)
	}
	l.warnOnce(stage.Name, "skew", complaint)
}
