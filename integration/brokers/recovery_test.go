package brokers

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/runner"
	"github.com/tiebeam/tiebeam/transforms"
)

func init() { register.Function2x2(describeResult) }

// stuckAt is no field of a DoFn, since those must not change when a job resumes.
var stuckAt atomic.Int64

func describeResult(ctx context.Context, n int64) (string, error) {
	if n == stuckAt.Load() {
		<-ctx.Done()
		return "", ctx.Err()
	}
	return fmt.Sprint("result ", n), nil
}

func (s suite) testCrashes(t *testing.T) {
	const results, epoch = 3000, 100
	var numbers []int64
	for n := range int64(results) {
		numbers = append(numbers, n+1)
	}
	read, write := s.topic(t, "crashes", 1)
	dir, receive, got := t.TempDir(), receiver(t, read), []string(nil)
	run := func(ctx context.Context, interval time.Duration) error {
		p, scope := beam.NewPipelineWithRoot()
		transforms.WriteLines(scope, write[0], beam.ParDo(scope, describeResult, beam.CreateList(scope, numbers)))
		_, err := runner.Run(ctx, p, runner.Workers(4), runner.EpochSize(epoch), runner.Checkpoints(dir), runner.CheckpointInterval(interval))
		return err
	}
	// With the long interval, the topic gets far ahead of the last checkpoint.
	for i, interval := range []time.Duration{time.Hour, 0, time.Hour, 0} {
		sent := (i + 1) * 6 * epoch
		stuckAt.Store(int64(sent + 2*epoch + 1))
		ctx, crash := context.WithCancel(patience(t))
		ended := make(chan error, 1)
		go func() { ended <- run(ctx, interval) }()
		got = append(got, receive(sent-len(got))...)
		crash()
		testkit.ExpectError(t, <-ended, "canceled")
	}
	stuckAt.Store(0)
	must(0, run(patience(t), 0))(t)
	must(0, run(patience(t), 0))(t) // a job that has ended sends nothing more
	expectMessages(t, append(got, receive(results-len(got))...), numbered(1, results))
	expectMessages(t, contents(t, read), numbered(1, results))
}

const killed, stopped = -1, 130 // exit codes

type replica struct{ *exec.Cmd }

func (s suite) startReplica(t *testing.T, dir, board string, args ...string) replica {
	cmd := exec.CommandContext(patience(t), s.command, append([]string{"run", "--checkpoint-dir", dir, "--checkpoint-interval", "20ms", "--replica", board}, args...)...)
	cmd.Stderr = t.Output()
	must(0, cmd.Start())(t)
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the context has killed it
	return replica{cmd}
}

func (r replica) signal(t *testing.T, signal os.Signal) { must(0, r.Process.Signal(signal))(t) }

func (r replica) end(t *testing.T, signal os.Signal, code int) {
	t.Helper()
	r.signal(t, signal)
	if _ = r.Wait(); r.ProcessState.ExitCode() != code {
		t.Fatalf("a replica ended with %v after %v", r.ProcessState, signal)
	}
}

func (s suite) testReplicas(t *testing.T) {
	const parts = 6
	input := s.newTraffic(t, "replicated-reports", parts)
	results, to := s.topic(t, "replicated-answers", 1)
	_, board := s.topic(t, "replicated-decisions", 1)
	dirs := []string{t.TempDir(), t.TempDir()}
	start := func(which int) replica {
		return s.startReplica(t, dirs[which], board[0], "linear-road", "-i", input.url, "-o", to[0])
	}
	receive, got, fed := receiver(t, results), []string(nil), 0
	// goOn feeds a part, and waits for a result that the parts before cannot have caused.
	goOn := func() {
		before := len(input.results(t, fed))
		input.feed(fed)
		fed, got = fed+1, append(got, receive(before+1-len(got))...)
	}

	first, second := start(0), start(1)
	input.feed(0)
	fed++
	goOn()
	first.end(t, os.Kill, killed)
	goOn()
	first = start(0)
	second.signal(t, syscall.SIGSTOP)
	goOn() // only the one that has rejoined can
	second.signal(t, syscall.SIGCONT)
	goOn()
	second.end(t, os.Kill, killed)
	goOn()

	want := input.results(t, parts)
	got = append(got, receive(len(want)-len(got))...)
	first.end(t, os.Interrupt, stopped)
	for _, messages := range [][]string{got, contents(t, results)} {
		if difference := testkit.FirstDifference(messages, want); difference != "" {
			t.Error("differs at", difference)
		}
	}
}

// testLateReplica has a result depend on the clock: the quiet partition is passed over,
// so its record comes too late. A replica that finds both there must decide the same.
func (s suite) testLateReplica(t *testing.T) {
	from, partitions := s.topic(t, "late-readings", 2)
	results, to := s.topic(t, "late-days", 1)
	_, board := s.topic(t, "late-decisions", 1)
	start := func() replica {
		return s.startReplica(t, t.TempDir(), board[0], "blackout", "--min-meters", "1", "--rejects", filepath.Join(t.TempDir(), "rejects"), "-i", with(from, "idle=50ms"), "-o", to[0])
	}
	receive, send, first := receiver(t, results), sender(t, partitions[1]), start()
	send(twoDays)
	got := testkit.Lines(receive(1))
	first.end(t, os.Kill, killed)

	sender(t, partitions[0])("0,b,0")
	send("48,a,0\n72,a,5")
	second := start()
	got = append(got, receive(1)...)
	second.end(t, os.Interrupt, stopped)
	got.Expect(t, `{"day":"1970-01-01","meters":1}`, `{"day":"1970-01-03","meters":1}`)
}
