package integration

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window/trigger"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/transforms/periodic"
	"github.com/cespare/xxhash/v2"

	"github.com/tiebeam/tiebeam/genealog"
	"github.com/tiebeam/tiebeam/internal/recoverypb"
	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/pipelines"
	"github.com/tiebeam/tiebeam/pipelines/linearroad"
	"github.com/tiebeam/tiebeam/pipelines/smartgrid"
	"github.com/tiebeam/tiebeam/runner"
	"github.com/tiebeam/tiebeam/transforms"
)

// The stored checkpoints are of these very pipelines, down to the names of their functions.
// Neither may change: a failure here means that users' checkpoints need a migration.

var writeFixtures = flag.Bool("write-fixtures", false, "add the checkpoints of a new format version to testdata")

var storedJobs = map[string]func(s beam.Scope) []beam.PCollection{
	"roads": func(s beam.Scope) []beam.PCollection {
		reports, _ := transforms.Read[linearroad.Report](s, linearroad.Format{Full: true}, transforms.ReadOptions{MaxDisorder: time.Second}, "testdata/roads.csv")
		history := transforms.ReadFiles[linearroad.Spending](s, linearroad.HistoryFormat{}, "testdata/history.csv")
		crashHalfway(s, reports, 600)
		return []beam.PCollection{pipelines.Accidents(s, reports), linearroad.Answers(s, reports, linearroad.Options{History: history})}
	},
	"meters": func(s beam.Scope) []beam.PCollection {
		readings := transforms.ReadFiles[smartgrid.Reading](s, smartgrid.Format{}, "testdata/meters.csv")
		crashHalfway(s, readings, 450)
		totals, _ := pipelines.MeterValidation(s, readings, pipelines.MeterRules{})
		return []beam.PCollection{pipelines.Blackouts(s, readings, 1), pipelines.Anomalies(s, readings, 0), totals}
	},
	"sessions": func(s beam.Scope) []beam.PCollection {
		start := time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)
		ticks := beam.AddFixedKey(s, periodic.Impulse(s, start, start.Add(5*time.Minute), time.Second, false))
		sessions := beam.WindowInto(s, window.NewSessions(time.Minute), ticks, beam.Trigger(trigger.Repeat(trigger.AfterCount(70))), beam.PanesAccumulate())
		counts := beam.ParDo(s, countTicks, beam.GroupByKey(s, sessions))
		crashHalfway(s, counts, 3)
		return []beam.PCollection{counts}
	},
}

func countTicks(_ int, next func(*[]byte) bool) (count int) {
	for tick := []byte(nil); next(&tick); {
		count++
	}
	return count
}

var (
	crashing     bool
	errStoredJob = errors.New("crash")
)

type crashFn struct{ At, seen int }

func (f *crashFn) ProcessElement(beam.T) error {
	if f.seen++; crashing && f.seen == f.At {
		return errStoredJob
	}
	return nil
}

func crashHalfway(s beam.Scope, col beam.PCollection, at int) { beam.ParDo0(s, &crashFn{At: at}, col) }

func digestResult(result beam.T) string {
	if e, explained := result.(genealog.Explanation); explained {
		result = fmt.Sprint(e.ID, e.Steps) // an id is a hash of the result and its sources
	}
	return fmt.Sprintf("%04x", uint16(xxhash.Sum64String(fmt.Sprint(result))))
}

func runStoredJob(t *testing.T, name string, explain bool, dir string) (outputs []string, result beam.PipelineResult, err error) {
	p, s := beam.NewPipelineWithRoot()
	for i, results := range storedJobs[name](s) {
		if outputs = append(outputs, filepath.Join(dir, fmt.Sprint("output-", i))); explain {
			results = genealog.Unfold(s, results)
		}
		transforms.WriteLines(s, outputs[i], beam.ParDo(s, digestResult, results))
	}
	result, err = runner.Run(t.Context(), p, runner.Checkpoints(dir), runner.CheckpointInterval(0), runner.EpochSize(50), runner.Provenance(explain))
	return outputs, result, err
}

func TestStoredCheckpointsResume(t *testing.T) {
	for name := range storedJobs {
		for _, explain := range []bool{false, true} {
			folder := name + map[bool]string{true: "-explained"}[explain]
			t.Run(folder, func(t *testing.T) {
				if *writeFixtures {
					writeFixture(t, name, explain, filepath.Join("testdata", fmt.Sprint("checkpoints-v", recoverypb.Version), folder))
				}
				want, fromStart, err := runStoredJob(t, name, explain, t.TempDir())
				if err != nil {
					t.Fatal(err)
				}
				for version := 1; version <= recoverypb.Version; version++ {
					dir := t.TempDir()
					if err := os.CopyFS(dir, os.DirFS(filepath.Join("testdata", fmt.Sprint("checkpoints-v", version), folder))); err != nil {
						t.Fatal(err)
					}
					got, resumed, err := runStoredJob(t, name, explain, dir)
					if err != nil || testkit.Counter(resumed, "checkpoints") >= testkit.Counter(fromStart, "checkpoints")-3 {
						t.Fatalf("version %d did not resume: %v", version, err)
					}
					for i := range want {
						if difference := testkit.FirstDifference(linesOf(t, got[i]), linesOf(t, want[i])); difference != "" || len(linesOf(t, want[i])) == 0 {
							t.Errorf("version %d: output %d is empty, or differs at %s", version, i, difference)
						}
					}
				}
			})
		}
	}
}

func linesOf(t *testing.T, path string) []string {
	return strings.Fields(string(testkit.Read(t, path)))
}

func writeFixture(t *testing.T, name string, explain bool, dir string) {
	crashing = true
	defer func() { crashing = false }()
	if _, _, err := runStoredJob(t, name, explain, dir); !errors.Is(err, errStoredJob) {
		t.Fatal("no crash:", err)
	}
	_ = os.Remove(filepath.Join(dir, "lock"))
}
