package property

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/tiebeam/tiebeam/genealog"
	"github.com/tiebeam/tiebeam/integration/internal/randompipe"
	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/runner"
)

// TestProvenanceMatchesOracle compares the engine's pointers with the sets that
// the reference interpreter carries. Small limits make the engine cut as it
// links, where the oracle cuts once at the end.
func TestProvenanceMatchesOracle(t *testing.T) {
	results, sources, truncated, scaled := 0, 0, 0, scalings{}
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		random := rand.New(rand.NewPCG(seed, 4))
		limit := oneOf(random, 1, 3, 20, genealog.DefaultLimit, genealog.DefaultLimit)
		common := []runner.Option{runner.EpochSize(oneOf(random, 1, 7, 32, 4096)), runner.Provenance(true), runner.ProvenanceLimit(limit)}
		oracle := randompipe.Explained(seed)
		result, err := runner.RunReference(t.Context(), oracle.Beam, common...)
		if err != nil {
			t.Fatalf("-seed %d: reference: %v", seed, err)
		}
		want := append(transcript(oracle, result), describe(oracle, sourcesOf)...)

		var firstSteps []string
		for run := range 2 {
			settings, options := randomSettings(t, random)
			p := randompipe.Explained(seed)
			result, err := runOrGiveUp(t.Context(), p.Beam, append(options, common...)...)
			if err != nil {
				t.Fatalf("-seed %d with %s: %v", seed, settings, err)
			}
			if difference := testkit.FirstDifference(append(transcript(p, result), describe(p, sourcesOf)...), want); difference != "" {
				t.Fatalf("-seed %d %v with limit %d and %s differs from the reference at %.2000s", seed, p.Operations, limit, settings, difference)
			}
			scaled.add(result)
			// The oracle knows no steps, so the engine's runs must agree on them.
			if steps := describe(p, stepsOf); run == 0 {
				firstSteps = steps
			} else if difference := testkit.FirstDifference(steps, firstSteps); difference != "" {
				t.Fatalf("-seed %d %v with limit %d and %s has other steps at %.2000s", seed, p.Operations, limit, settings, difference)
			}
		}
		for _, output := range oracle.Explanations {
			for _, e := range *output {
				if results, sources = results+1, sources+len(e.Sources); e.Truncated {
					truncated++
				}
			}
		}
	}
	t.Logf("%d results with %d sources; %d truncated", results, sources, truncated)
	scaled.check(t, "keys_shared")
	if *seedCount >= 100 && (sources < 2*results || truncated == 0) {
		t.Error("the pipelines brought too few sources together to prove anything")
	}
}

func describe(p *randompipe.Pipeline, show func(genealog.Explanation) string) (lines []string) {
	for _, output := range p.Explanations {
		for _, e := range *output {
			lines = append(lines, show(e))
		}
	}
	return lines
}

func sourcesOf(e genealog.Explanation) string {
	e.Steps = nil
	encoded, err := e.MarshalBinary()
	return fmt.Sprintf("%s %s has %d sources (truncated: %v): %x %v", e.ID, e.Result, len(e.Sources), e.Truncated, xxhash.Sum64(encoded), err)
}

func stepsOf(e genealog.Explanation) string { return fmt.Sprint(e.Steps) }
