//go:build unix

package transforms_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tiebeam/tiebeam/internal/journal"
	"github.com/tiebeam/tiebeam/internal/testkit"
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
	go func() {
		file, err := os.OpenFile(string(p), os.O_WRONLY, 0)
		if err != nil {
			return
		}
		if _, _ = file.WriteString(text); !ends { // the reader may have crashed
			<-t.Context().Done()
		}
		_ = file.Close()
	}()
}

func TestPipeResumes(t *testing.T) {
	p, text := newPipe(t), shuffledSeconds(2, 6000, "\r\n")
	reader := secondsReader(string(p), transforms.ReadOptions{MaxDisorder: 3 * time.Second, MaxJump: time.Hour})
	p.pour(t, text, true)
	whole := new(process).run(t.Context(), t, reader)

	// The crash comes in the middle of a line, once all before has been read.
	cut := 200_000 + strings.Index(text[200_000:], "é") + len("é")
	p.pour(t, text[:cut]+"\n", true)
	var lastReject int
	for i, value := range new(process).run(t.Context(), t, reader).values {
		if strings.HasSuffix(value, "é") {
			lastReject = i
		}
	}
	for name, c := range map[string]struct{ text, fault string }{
		"from its start":   {text: text},
		"gzipped":          {text: gzipped(text)},
		"where it was":     {text: text[cut:]},
		"but is cut short": {text[:100_000], "ends after 100000 of the"},
		"but differs":      {text[:5000] + "0" + text[5000:], "differs within"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			p.pour(t, text[:cut], false)
			first := (&process{dir: dir, every: 1000, after: map[int]func(*process){lastReject: crash}}).run(t.Context(), t, reader)
			p.pour(t, c.text, true)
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
