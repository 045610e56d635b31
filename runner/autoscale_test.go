package runner_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"

	"github.com/tiebeam/tiebeam/elastic"
	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/runner"
	"github.com/tiebeam/tiebeam/transforms"
)

type logbook struct {
	sync.Mutex
	text string
}

func keepLog(t *testing.T) *logbook {
	l := new(logbook)
	log.SetLogger(l)
	t.Cleanup(testkit.Init)
	return l
}

func (l *logbook) Log(_ context.Context, severity log.Severity, _ int, text string) {
	l.Lock()
	defer l.Unlock()
	if severity >= log.SevInfo {
		l.text += text + "\n"
	}
}

func (l *logbook) expect(t *testing.T, parts ...string) {
	t.Helper()
	testkit.ExpectError(t, errors.New(l.text), parts...)
}

// costly is a step that takes so many microseconds for each of 1,000 elements a second.
func costly(micros *atomic.Int64) func(beam.Scope, beam.PCollection) beam.PCollection {
	return func(s beam.Scope, keyed beam.PCollection) beam.PCollection {
		return totals(transforms.Pure(s), keyed, func() { time.Sleep(time.Duration(micros.Load()) * time.Microsecond) })
	}
}

func TestAutoscalingFollowsTheLoad(t *testing.T) {
	for _, c := range []struct {
		policy       string
		hierarchical bool
	}{{"threshold", false}, {"ds2", false}, {"ds2", true}} {
		t.Run(c.policy+map[bool]string{true: " hierarchical"}[c.hierarchical], func(t *testing.T) {
			policy, _ := elastic.ByName(c.policy)
			logged, cost := keepLog(t), new(atomic.Int64)
			scaled(t, evenKey, costly(cost), func(t *testing.T, scaler *runner.Scaler, _ string) {
				cost.Store(2200)
				time.Sleep(20 * time.Second)
				busy := keyedStage(t, scaler).Tasks
				cost.Store(50)
				time.Sleep(30 * time.Second)
				scale, _ := scaler.Status(t.Context())
				if calm := keyedStage(t, scaler).Tasks; busy < 3 || busy > 5 || calm != 1 || scale.Workers != 1 {
					t.Errorf("%d tasks for the work of 2.2, then %d and %d workers for next to none\n%s", busy, calm, scale.Workers, logged.text)
				}
			}, runner.MaxParallelism(8), runner.Autoscale(runner.Autoscaling{Target: 400 * time.Millisecond, Policy: policy, Hierarchical: c.hierarchical}))
			logged.expect(t, "totalFn: 1 to ", " tasks, ", " shards moved by pause-and-resume: ", "workers: 4 to ")
		})
	}
}

func TestRecommendationGoesBeyondTheMachine(t *testing.T) {
	logged, cost, file := keepLog(t), new(atomic.Int64), filepath.Join(t.TempDir(), "tiebeam.prom")
	scaled(t, evenKey, costly(cost), func(t *testing.T, scaler *runner.Scaler, _ string) {
		cost.Store(5000)
		time.Sleep(20*time.Second + time.Second/2)
		stage, exported := keyedStage(t, scaler), string(testkit.Read(t, file))
		if cost.Store(0); stage.Tasks != 2 || stage.RecommendedTasks < 5 {
			t.Errorf("the work of 5 has %d tasks, and %d are recommended", stage.Tasks, stage.RecommendedTasks)
		}
		for _, line := range []string{
			fmt.Sprintf("tiebeam_recommended_replicas{stage=%q} %d", stage.Name, stage.RecommendedTasks), fmt.Sprintf("tiebeam_replicas{stage=%q} 2", stage.Name),
		} {
			if !slices.Contains(strings.Split(exported, "\n"), line) {
				t.Errorf("no %s in\n%s", line, exported)
			}
		}
	}, runner.MaxParallelism(2), runner.Autoscale(runner.Autoscaling{Target: 400 * time.Millisecond, MetricsFile: file}))
	logged.expect(t, "totalFn: the load calls for ", "but the most is 2")
}

func TestFlagsFillWhatAutoscaleLeavesOut(t *testing.T) {
	file := filepath.Join(t.TempDir(), "scale.prom")
	setFlag(t, "tiebeam_scaling_metrics", file)
	synctest.Test(t, func(t *testing.T) {
		p, s := beam.NewPipelineWithRoot()
		beam.ParDo(s, &tickFn{End: 5, PerCall: 1, Delay: time.Second}, beam.Impulse(s))
		_, err := runner.Run(t.Context(), p)
		testkit.ExpectError(t, err, "need --tiebeam_latency_target")
		_, err = runner.Run(t.Context(), p, runner.Autoscale(runner.Autoscaling{Target: time.Second}))
		must(t, err)
	})
	_, err := os.Stat(file)
	must(t, err)
}

func TestAutoscalingRemediesSkew(t *testing.T) {
	logged, cost := keepLog(t), new(atomic.Int64)
	scaled(t, func(tick int64) int64 { return evenKey(tick) * min(tick%5/3, 1) }, costly(cost), func(*testing.T, *runner.Scaler, string) {
		cost.Store(1300)
		time.Sleep(50 * time.Second)
		cost.Store(0)
	}, runner.MaxParallelism(2), runner.Autoscale(runner.Autoscaling{Target: time.Second}))
	logged.expect(t, "its busiest task has 1.", "one key brings more than a task's share", "transforms.Exact")
}

// counting is a user's policy, which learns how many intervals there have been.
type counting struct{ latest *int }

type counter struct {
	intervals int
	latest    *int
}

func (counting) Name() string { return "counting" }

func (c counting) Start(op elastic.Operator) (elastic.Planner, error) {
	if !strings.Contains(op.Name, "totalFn") {
		c.latest = new(int)
	}
	return &counter{latest: c.latest}, nil
}

func (c *counter) Plan(elastic.Observation) elastic.Proposal {
	c.intervals++
	*c.latest = c.intervals
	return elastic.Proposal{}
}

func (c *counter) MarshalBinary() ([]byte, error) { return json.Marshal(c.intervals) }
func (c *counter) UnmarshalBinary(b []byte) error { return json.Unmarshal(b, &c.intervals) }

func TestWhatIsLearntSurvivesARestart(t *testing.T) {
	dir, logged := t.TempDir(), keepLog(t)
	run := func() (intervals int) {
		synctest.Test(t, func(t *testing.T) {
			p, s := beam.NewPipelineWithRoot()
			ticks := beam.ParDo(s, &tickFn{End: 10, PerCall: 1, Delay: 1050 * time.Millisecond}, beam.Impulse(s))
			totals(transforms.Pure(s), beam.ParDo(s, func(tick int64) (int64, int64) { return tick, tick }, ticks), nil)
			_, err := runner.Run(t.Context(), p, runner.Workers(2), runner.Autoscale(runner.Autoscaling{Target: time.Second, Policy: counting{&intervals}, StateDir: dir}))
			must(t, err)
		})
		return intervals
	}
	first, second, file := run(), run(), filepath.Join(dir, "stages.learned")
	must(t, os.Truncate(file, 20))
	if third := run(); first < 9 || second != 2*first || third != first {
		t.Errorf("the policy has counted %d intervals, then %d, and after damage %d", first, second, third)
	}
	logged.expect(t, file, "starts afresh")
}
