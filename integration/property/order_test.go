// Package property compares the engine with the reference interpreter on random
// pipelines.
package property

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/tiebeam/tiebeam/integration/internal/randompipe"
	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/runner"
	"github.com/tiebeam/tiebeam/schedpolicy"
)

var (
	firstSeed = flag.Uint64("seed", 0, "first seed of the property test")
	seedCount = flag.Uint64("seeds", 100, "random pipelines in the property test")
)

const runsPerSeed = 4

func TestMain(m *testing.M) {
	debug.SetGCPercent(400)
	testkit.Main(m)
}

// TestEngineMatchesReference varies everything that must not matter.
func TestEngineMatchesReference(t *testing.T) {
	used, scaled := map[string]bool{}, scalings{}
	lines, runs, spilled, backlogged := 0, 0, 0, 0
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		random := rand.New(rand.NewPCG(seed, 2))
		epochs := runner.EpochSize(oneOf(random, 1, 7, 32, 100, 4096))
		reference := randompipe.New(seed)
		result, err := runner.RunReference(t.Context(), reference.Beam, epochs)
		if err != nil {
			t.Fatalf("-seed %d: reference: %v", seed, err)
		}
		want := transcript(reference, result)
		lines += len(want)
		for _, name := range reference.Operations {
			used[name] = true
		}

		for range runsPerSeed {
			settings, options := randomSettings(t, random)
			p := randompipe.New(seed)
			result, err := runOrGiveUp(t.Context(), p.Beam, append(options, epochs)...)
			if err != nil {
				t.Fatalf("-seed %d with %s: %v", seed, settings, err)
			}
			if difference := testkit.FirstDifference(transcript(p, result), want); difference != "" {
				t.Fatalf("-seed %d %v with %s differs from the reference at %s", seed, p.Operations, settings, difference)
			}
			if runs++; testkit.Counter(result, "spilled_bytes") > 0 {
				spilled++
			}
			if scaled.add(result); testkit.Counter(result, "backlog_bytes") > 0 {
				backlogged++
			}
		}
	}
	t.Logf("%d runs equal the reference's %d lines; %d spilled groups and %d a backlog", runs, lines, spilled, backlogged)
	scaled.check(t, "keys_shared")
	if min(spilled, backlogged) == 0 && *seedCount >= 100 {
		t.Error("groups and backlogs must each go to disk in some run")
	}
	for _, name := range randompipe.OperationNames() {
		if !used[name] && *seedCount >= 100 {
			t.Errorf("no pipeline used the operation %s", name)
		}
	}
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomSettings(t *testing.T, random *rand.Rand) (string, []runner.Option) {
	workers, parallelism := oneOf(random, 1, 2, 3, 8), oneOf(random, 1, 2, 3, 5, 8)
	batch, queue, fusion := oneOf(random, 1, 2, 7, 64, 1024), oneOf(random, 1, 1, 2, 8), random.IntN(3) > 0
	memory := oneOf[int64](random, 0, 0, 32<<10, 512<<10) // groups may keep a thirty-second of it
	backlog, policy := oneOf[int64](random, 0, 2<<10, 1<<30), randomPolicy(random)
	scaling, options := "never", []runner.Option(nil)
	if parallelism <= 3 && random.IntN(2) == 0 {
		scaling, options = randomScaling(t, random, workers, parallelism)
	}
	return fmt.Sprintf("workers=%d parallelism=%d batch=%d queue=%d fusion=%v policy=%s memory=%d backlog=%d scaling=%s",
			workers, parallelism, batch, queue, fusion, policy.Name, memory, backlog, scaling),
		append(options,
			runner.Workers(workers), runner.Parallelism(parallelism), runner.BatchSize(batch), runner.QueueSize(queue),
			runner.Fusion(fusion), runner.Policy(policy), runner.MemoryLimit(memory), runner.BacklogLimit(backlog),
		)
}

func randomPolicy(random *rand.Rand) schedpolicy.Policy {
	name := oneOf(random, append(schedpolicy.Names(), "random", "random", "random", "sources-first", "sources-first")...)
	dice := rand.New(rand.NewPCG(random.Uint64(), 3))
	policy, _ := schedpolicy.ByName(name)
	switch name {
	case "random":
		policy.Priority = func(*schedpolicy.Operator) schedpolicy.Priority { return schedpolicy.Priority{dice.Float64()} }
	case "sources-first":
		policy.Priority = func(o *schedpolicy.Operator) schedpolicy.Priority { return schedpolicy.Priority{-float64(o.Depth)} }
	}
	// A run is over within the default period, before any average or assignment counts.
	assignment := random.IntN(4)
	policy.Name, policy.Period = fmt.Sprintf("%s/%d", name, assignment), oneOf(random, 0, 200*time.Microsecond, time.Millisecond)
	policy.Assign = []schedpolicy.Assignment{nil, nil, schedpolicy.ByQuery, schedpolicy.AtRandom}[assignment]
	return policy
}

// transcript is all that a run produced, unsorted: each output, then the counters.
func transcript(p *randompipe.Pipeline, result beam.PipelineResult) (lines []string) {
	for i, output := range p.Outputs {
		lines = append(lines, fmt.Sprintf("output %d", i))
		lines = slices.AppendSeq(lines, strings.Lines(output.String()))
	}
	for _, counter := range result.Metrics().AllMetrics().Counters() {
		if !countsOwnWork(counter.Name()) {
			lines = append(lines, fmt.Sprintf("%v = %d", counter.Key, counter.Result()))
		}
	}
	return lines
}
