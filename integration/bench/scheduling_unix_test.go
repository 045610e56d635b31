//go:build unix

package bench

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"runtime/pprof"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/transforms/periodic"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/transforms/stats"
	"github.com/google/pprof/profile"

	"github.com/tiebeam/tiebeam/internal/policybench"
	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/runner"
	"github.com/tiebeam/tiebeam/schedpolicy"
	"github.com/tiebeam/tiebeam/transforms"
)

var (
	// scheduling is all that the policy, the scheduler and the handing over of permits do.
	scheduling = regexp.MustCompile(`/schedpolicy|engine\.\(\*Pool\)\.|engine\.\(\*Task\)\.(park|unpark|checkIn|awaitPermit|Interrupt|pace)$`)
	// switching is Go's own scheduler, whose samples have no goroutine's stack.
	switching = regexp.MustCompile(`^runtime\.(mcall|schedule|gosched_m|morestack|mstart)$`)
)

// BenchmarkSchedulingCost reports the shares of a CPU profile of twenty chains at
// 90% load, and the share of a core that twenty idle queries take.
func BenchmarkSchedulingCost(b *testing.B) {
	for _, shared := range []bool{false, true} {
		bench, err := policybench.Prepare(b.Context(), policybench.Scenario{
			Workload: "chains", Shared: shared, Load: 0.9, Queries: 20, Workers: 2, QueueSize: 1000, Duration: 10 * time.Second, Seed: 1,
		})
		if err != nil {
			b.Fatal(err)
		}
		eachPolicy(b, fmt.Sprint("shared=", shared), func(b *testing.B, policy schedpolicy.Policy) {
			shares := profiled(b, func() {
				for round := 0; b.Loop(); round++ {
					if _, err := bench.Run(b.Context(), policy, round); err != nil {
						b.Fatal(err)
					}
				}
			}, scheduling, switching)
			b.ReportMetric(shares[0], "scheduling-%")
			b.ReportMetric(shares[1], "go-scheduler-%")
		})
	}
	eachPolicy(b, "idle", func(b *testing.B, policy schedpolicy.Policy) {
		var shares []float64
		for b.Loop() {
			shares = append(shares, idleShare(b, policy))
		}
		b.ReportMetric(median(shares), "core-%")
	})
}

func eachPolicy(b *testing.B, prefix string, run func(*testing.B, schedpolicy.Policy)) {
	for _, name := range schedpolicy.Names() {
		b.Run(prefix+"/"+name, func(b *testing.B) {
			policy, _ := schedpolicy.ByName(name)
			run(b, policy)
			b.ReportMetric(0, "ns/op")
		})
	}
}

// profiled returns, for each pattern, the percentage of samples that it is the first to match.
func profiled(b *testing.B, work func(), patterns ...*regexp.Regexp) []float64 {
	var recorded bytes.Buffer
	if err := pprof.StartCPUProfile(&recorded); err != nil {
		b.Fatal(err)
	}
	work()
	pprof.StopCPUProfile()
	parsed, err := profile.Parse(&recorded)
	if err != nil {
		b.Fatal(err)
	}
	shares, total := make([]float64, len(patterns)), 0.0
	for _, sample := range parsed.Sample {
		var stack []string
		for _, location := range sample.Location {
			for _, line := range location.Line {
				stack = append(stack, line.Function.Name)
			}
		}
		total += float64(sample.Value[0])
		if i := slices.IndexFunc(patterns, func(p *regexp.Regexp) bool { return slices.ContainsFunc(stack, p.MatchString) }); i >= 0 {
			shares[i] += float64(sample.Value[0])
		}
	}
	for i := range shares {
		shares[i] *= 100 / total
	}
	return shares
}

// idleShare measures the process once each query has had the one tick of its hour.
func idleShare(b *testing.B, policy schedpolicy.Policy) float64 {
	const queries, span = 20, 3 * time.Second
	var ticked sync.WaitGroup
	ticked.Add(queries)
	p, root := beam.NewPipelineWithRoot()
	for i := range queries {
		s := transforms.Class(root, i%2)
		ticks := transforms.Shed(s, periodic.Impulse(s, time.Now(), time.Now().Add(24*time.Hour), time.Hour, false))
		ones := beam.ParDo(s, func([]byte) int { ticked.Done(); return 1 }, ticks)
		stats.Sum(s, beam.WindowInto(s, window.NewFixedWindows(time.Hour), ones))
	}
	ctx, stop := context.WithCancel(b.Context())
	var job sync.WaitGroup
	job.Go(func() { _, _ = runner.Run(ctx, p, runner.Policy(policy), runner.Fusion(false)) }) // it ends by cancellation
	defer job.Wait()
	defer stop()
	ticked.Wait()
	before := testkit.CPUTime(b)
	time.Sleep(span)
	return 100 * float64(testkit.CPUTime(b)-before) / float64(span)
}
