//go:build unix

package transforms_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/tiebeam/tiebeam/internal/journal"
	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/internal/textfile"
	"github.com/tiebeam/tiebeam/runner"
	"github.com/tiebeam/tiebeam/transforms"
)

// pipe is a path at which each process finds a new named pipe.
type pipe string

func newPipe(t *testing.T) pipe { return pipe(filepath.Join(t.TempDir(), "pipe")) }

// pour writes text to the next reader. Without ends, the pipe then stays open.
func (p pipe) pour(t *testing.T, text string, ends bool) {
	_ = os.Remove(string(p))
	if err := syscall.Mkfifo(string(p), 0o600); err != nil {
		t.Fatal(err)
	}
	if ends {
		go func() { _ = os.WriteFile(string(p), []byte(text), 0) }() // the reader may stop early
		return
	}
	file, err := os.OpenFile(string(p), os.O_RDWR, 0) // does not wait for a reader, who may never come
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	go func() { _, _ = file.WriteString(text) }()
}

func TestPipeResumes(t *testing.T) {
	p, text := newPipe(t), shuffledSeconds(2, 6000, "\r\n")
	reader := secondsReader(string(p), transforms.ReadOptions{MaxDisorder: 3 * time.Second, MaxJump: time.Hour})
	p.pour(t, text, true)
	whole := new(process).run(t.Context(), t, reader)

	for name, c := range map[string]struct{ text, fault string }{
		"from its start":   {text: text},
		"gzipped":          {text: gzipped(text)},
		"where it was":     {},
		"but is cut short": {text[:100_000], "ends after 100000 of the"},
		"but differs":      {text[:5000] + "0" + text[5000:], "differs within"},
	} {
		t.Run(name, func(t *testing.T) {
			dir, read := t.TempDir(), 0
			p.pour(t, text, false)
			first := &process{dir: dir, every: 1000, after: map[int]func(*process){3500: crash}}
			first.run(textfile.WithProgress(t.Context(), func(n int) { read += n }), t, reader)
			p.pour(t, cmp.Or(c.text, text[read:]), true)
			second := (&process{dir: dir, from: first.marks[len(first.marks)-1]}).run(t.Context(), t, reader)
			if c.fault != "" {
				testkit.ExpectError(t, second.err, "pipe:", c.fault)
				return
			}
			second.expectRest(t, whole)
			if _, err := os.Stat(filepath.Join(dir, "0000000002.log")); err == nil {
				t.Error("the log was not pruned")
			}
		})
	}
}

// Each but the last process reads its text, and crashes when it has emitted so many records.
func TestPipeGoesOnAfterASeam(t *testing.T) {
	long := strings.Repeat("0", 7000) + "\n"
	for name, c := range map[string]struct {
		texts   []string
		crashAt []int
		want    string
	}{
		"new text that comes again": {[]string{"1\n2\n", "3\n4\n", "3\n4\n5\n"}, []int{2, 4}, "1 2 3 4 5"},
		"all of it again":           {[]string{"1\n2\n", "3\n4\n", "1\n2\n3\n4\n5\n"}, []int{2, 4}, "1 2 3 4 5"},
		"a writer that starts anew": {[]string{"10\n1", "12\n13\n"}, []int{1}, "10 12 13"},
		"a writer that goes on":     {[]string{"10\n1", "2\n13\n"}, []int{1}, "10 12 13"},
		"a gap":                     {[]string{"10\n1", "x\n13\n"}, []int{1}, "10 13"},
		"a long header":             {[]string{long + "1\n", long + "2\n", long + "3\n"}, []int{2, 3}, "0 1 2 3"},
	} {
		t.Run(name, func(t *testing.T) {
			p, dir := newPipe(t), t.TempDir()
			reader := transforms.Reader[int](resumableSeconds{}, transforms.ReadOptions{}, string(p))
			for i, at := range c.crashAt {
				p.pour(t, c.texts[i], false)
				(&process{dir: dir, after: map[int]func(*process){at: crash}}).run(t.Context(), t, reader)
			}
			p.pour(t, c.texts[len(c.crashAt)], true)
			last := (&process{dir: dir}).run(t.Context(), t, reader)
			if last.values.Expect(t, strings.Fields(c.want)...); last.err != nil {
				t.Error(last.err)
			}
		})
	}
}

// Ctrl-C reaches both ends of a shell's pipeline, in either order.
func TestAnEndThatComesWithAStopIsNotFinal(t *testing.T) {
	p, dir := newPipe(t), t.TempDir()
	reader := secondsReader(string(p), transforms.ReadOptions{})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	p.pour(t, "1\n2\n", true)
	(&process{dir: dir}).run(textfile.WithProgress(ctx, func(n int) {
		if n == 0 {
			stop()
		}
	}), t, reader)
	p.pour(t, "1\n2\n3\n", true)
	(&process{dir: dir}).run(t.Context(), t, reader).values.Expect(t, "1", "2", "3")
}

func TestPipeReplays(t *testing.T) {
	for name, c := range map[string]struct {
		end    func(*process)
		values string
	}{
		"to its end": {nil, "1 2 3 4"},
		"to a drain": {func(p *process) { p.drain() }, "1 2 3"},
		"to a crash": {crash, "1 2"},
	} {
		t.Run(name, func(t *testing.T) {
			p, dir := newPipe(t), t.TempDir()
			reader := secondsReader(string(p), transforms.ReadOptions{MaxDisorder: time.Second})
			p.pour(t, "2\r\n1\r\n3\r\n4", c.end == nil)
			recorded := (&process{dir: dir, mode: journal.Recording, every: 1, after: map[int]func(*process){2: c.end}}).run(t.Context(), t, reader)
			recorded.values.Expect(t, strings.Fields(c.values)...)
			if err := os.Remove(string(p)); err != nil {
				t.Fatal(err)
			}
			for _, from := range append(recorded.marks, mark{}) {
				replayed := (&process{dir: dir, mode: journal.Replaying, from: from}).run(t.Context(), t, reader)
				if recorded.err != nil && errors.Is(replayed.err, journal.ErrEnded) {
					replayed.err = recorded.err
				}
				replayed.expectRest(t, recorded)
			}
		})
	}
}

func TestReplicasRefuseAPipe(t *testing.T) {
	p := (&process{dir: t.TempDir(), share: new(board).join(t)}).run(t.Context(), t, secondsReader("-", transforms.ReadOptions{}))
	testkit.ExpectError(t, p.err, "stdin: replicas cannot share a pipe")
}

func TestJobOnAPipeSurvivesCrashes(t *testing.T) {
	p, text := newPipe(t), shuffledSeconds(3, 3000, "\n")
	// Its one result has all records, so it shows any that a crash has lost or doubled.
	list := func(crashAt int, options ...runner.Option) (string, int64, error) {
		ctx, crash := context.WithCancel(t.Context())
		defer crash()
		pipeline, s := beam.NewPipelineWithRoot()
		records, _ := transforms.Read[int](s, resumableSeconds{}, transforms.ReadOptions{KeepGoing: true, MaxDisorder: 5 * time.Second, MaxJump: time.Hour}, string(p))
		keyed := beam.ParDo(s, func(v int) (int, int) {
			if v >= crashAt {
				crash()
			}
			return 0, v
		}, records)
		got := testkit.Collect(s, beam.ParDo(s, func(_ int, next func(*int) bool) (all []int) {
			for v := 0; next(&v); {
				all = append(all, v)
			}
			return all
		}, beam.GroupByKey(s, keyed)))
		result, err := runner.Run(ctx, pipeline, append(options, runner.EpochSize(200))...)
		if err != nil {
			return "", 0, err
		}
		return fmt.Sprint(*got), testkit.Counter(result, "records_read"), nil
	}
	p.pour(t, text, true)
	recording := t.TempDir()
	want, wantCount, err := list(math.MaxInt, runner.Record(recording))
	if err != nil || wantCount < 2000 {
		t.Fatal(wantCount, err)
	}
	check := func(name string, options ...runner.Option) {
		if got, count, err := list(math.MaxInt, options...); got != want || count != wantCount || err != nil {
			t.Errorf("%s differs, with %d of %d records: %v", name, count, wantCount, err)
		}
	}
	checkpoints := []runner.Option{runner.Checkpoints(t.TempDir()), runner.CheckpointInterval(0)}
	for _, crashAt := range []int{400, 900} {
		p.pour(t, text[:len(text)-100], false)
		if _, _, err := list(crashAt, checkpoints...); !errors.Is(err, context.Canceled) {
			t.Fatal(err)
		}
	}
	p.pour(t, text, true)
	check("the resumed job", checkpoints...)
	if err := os.Remove(string(p)); err != nil {
		t.Fatal(err)
	}
	check("the replay", runner.Replay(recording))
}
