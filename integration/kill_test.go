package integration

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tiebeam/tiebeam/genealog/store"
	"github.com/tiebeam/tiebeam/internal/testkit"
)

// killedJob is a command line that runs in a directory of its own each time.
type killedJob struct {
	command string
	args    []string
	stdin   string // a file to pipe in
}

// run kills the process after a time, unless that is 0. It returns its messages, and whether it finished.
func (j killedJob) run(t *testing.T, dir string, killAfter time.Duration, more ...string) (messages string, finished bool) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), j.command, slices.Concat(j.args, more)...)
	if cmd.Dir, cmd.Stderr = dir, &stderr; j.stdin != "" {
		cmd.Stdin = bytes.NewReader(testkit.Read(t, j.stdin))
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	if killAfter > 0 {
		defer time.AfterFunc(killAfter, func() { _ = cmd.Process.Kill() }).Stop()
	}
	if err := cmd.Wait(); err != nil && cmd.ProcessState.Exited() {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, &stderr)
	}
	return stderr.String(), cmd.ProcessState.Success()
}

// written returns the lines of the job's files, and what its provenance store holds.
func written(t *testing.T, dir string) (lines []string) {
	for _, name := range []string{"results", "rejects", "graph"} {
		content, _ := os.ReadFile(filepath.Join(dir, name)) // not every job has a graph
		lines = slices.AppendSeq(append(lines, name), strings.Lines(string(content)))
	}
	reader, err := store.Open(filepath.Join(dir, "why"))
	if err != nil {
		t.Fatal(err)
	}
	for e, err := range reader.All() {
		lines = append(lines, fmt.Sprint(e.ID, e.Result, e.Steps, err))
	}
	return lines
}

// testKills sends SIGKILL at random moments until the job has finished.
func testKills(t *testing.T, command string) {
	data := t.TempDir()
	for _, line := range []string{
		"linear-road --vehicles 4000 --duration 30m -o roads.csv", "smart-grid --meters 400 --days 25 -o meters.csv",
		"linear-road --vehicles 600 --duration 12m --history history.csv -o tolls.csv.gz", "smart-grid --meters 100 --days 12 -o few.csv",
	} {
		killedJob{command: command}.run(t, data, 0, strings.Fields("gen "+line)...)
	}
	for i, line := range []string{
		"stopped-cars -i roads.csv --forward-graph graph", "accidents -i roads.csv --max-disorder 5s", "linear-road -i tolls.csv.gz --history history.csv --provenance-limit 12",
		"blackout -i meters.csv --forward-graph graph", "anomaly -i meters.csv", "meter-validation -i few.csv", "accidents -i -",
	} {
		t.Run(line, func(t *testing.T) {
			job := killedJob{command: command, args: strings.Fields("run " + line + " -o results --rejects rejects --provenance --provenance-store why")}
			for i, arg := range job.args {
				if strings.Contains(arg, ".csv") {
					job.args[i] = filepath.Join(data, arg)
				} else if arg == "-" {
					job.stdin = filepath.Join(data, "roads.csv")
				}
			}
			job.compare(t, rand.New(rand.NewPCG(uint64(i), 0)))
		})
	}
}

func (j killedJob) compare(t *testing.T, random *rand.Rand) {
	const fewestResumptions = 3
	undisturbed, start := t.TempDir(), time.Now()
	j.run(t, undisturbed, 0)
	took, want := time.Since(start), written(t, undisturbed)
	if !slices.ContainsFunc(want, func(line string) bool { return strings.Contains(line, `"sources":[{`) }) {
		t.Fatal("the job has no result with sources")
	}
	kills := 0
	for resumptions := 0; resumptions < fewestResumptions; {
		dir := t.TempDir()
		for finished, patience := false, took/2; !finished; patience += took / 20 {
			var messages string
			messages, finished = j.run(t, dir, 1+time.Duration(random.Int64N(int64(patience))), "--checkpoint-dir", "state", "--checkpoint-interval", "5ms",
				fmt.Sprint("--parallelism=", 1+random.IntN(3)), fmt.Sprint("--fusion=", random.IntN(3) > 0))
			if resumptions += strings.Count(messages, "resuming from checkpoint"); !finished {
				kills++
			}
		}
		if difference := testkit.FirstDifference(written(t, dir), want); difference != "" {
			t.Fatalf("after %d kills, the output differs at %.1000s", kills, difference)
		}
	}
	t.Logf("%d kills", kills)
}
