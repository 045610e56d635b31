package transforms

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/tiebeam/tiebeam/internal/disk"
	"github.com/tiebeam/tiebeam/internal/disk/faulty"
	"github.com/tiebeam/tiebeam/internal/journal"
	"github.com/tiebeam/tiebeam/internal/native"
)

// writeBundle writes and flushes lines, which end in a newline.
func writeBundle(out lineWriter, lines ...string) error {
	for _, line := range lines {
		if err := out.write([]byte(line)); err != nil {
			return err
		}
	}
	return out.flush()
}

func checkpointSink(r *native.Recovery, final bool) ([]byte, error) {
	kept, err := r.Save(final)
	if err == nil && kept.Sync != nil {
		err = kept.Sync()
	}
	return kept.State, err
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestAFileHasEachLineOnceAfterCrashes(t *testing.T) {
	var lines []string
	for i := range 30 {
		lines = append(lines, fmt.Sprintln(i, strings.Repeat("x", i*i)))
	}
	for seed := range uint64(300) {
		d, random := faulty.New(seed), rand.New(rand.NewPCG(seed, 1))
		succeed(t, disk.WriteWhole(d.Boot(), "out", []byte(strings.Join(lines, "")+"of another job\n")))
		var saved []byte
		var covered int
		run := func(ctx context.Context, resumed bool) error {
			r := &native.Recovery{Job: "job", Resumed: resumed, Saved: saved}
			out, err := resumeSink(ctx, "out", r)
			for next := covered + 1; err == nil && next <= len(lines); next++ {
				if err = writeBundle(out, lines[next-1]); err == nil && next%5 == 0 {
					var state []byte
					if state, err = checkpointSink(r, next == len(lines)); err == nil {
						saved, covered = state, next
					}
				}
			}
			return err
		}
		for resumed := false; covered < len(lines); resumed = true {
			p, died := d.Boot(), false
			p.DieAt(1+random.IntN(20), func(faulty.Operation) { died = true })
			if err := run(disk.With(t.Context(), p), resumed); err != nil && !died {
				t.Fatalf("seed %d: %v", seed, err)
			}
			if random.IntN(2) == 0 {
				d.LosePower()
			}
		}
		if got, _ := d.Read("out"); string(got) != strings.Join(lines, "") {
			t.Fatalf("seed %d left %q", seed, got)
		}
	}
}

// savedAfterOne is stored data: later releases must resume from it.
const savedAfterOne = `{"version":1,"file":{"bytes":4,"tail":4162300063}}`

func TestAResumedFileIsLeftAloneWhileItIsRight(t *testing.T) {
	p := faulty.New(1).Boot()
	succeed(t, disk.WriteWhole(p, "out", []byte("one\ntwo\nthree\n")))
	before := p.Operations()
	out, err := resumeSink(disk.With(t.Context(), p), "out", &native.Recovery{Job: "job", Resumed: true, Saved: []byte(savedAfterOne)})
	succeed(t, err)
	if succeed(t, writeBundle(out, "two\n", "three\n")); p.Operations() != before {
		t.Error("the file was changed")
	}
}

func TestAFileThatIsNotAsCheckpointedIsRefused(t *testing.T) {
	for _, c := range []struct{ content, saved, want string }{
		{"", savedAfterOne, "out: the file is missing"},
		{"on", savedAfterOne, "out: the file has only 2 bytes"},
		{"One\ntwo\n", savedAfterOne, "out: the file has other content"},
		{"one\n", `{"version":2,"file":7}`, "upgrade Tiebeam"},
		{"one\n", `{"version":1,"stream":{}}`, "another kind of output"},
	} {
		p := faulty.New(1).Boot()
		if c.content != "" {
			succeed(t, disk.WriteWhole(p, "out", []byte(c.content)))
		}
		before := p.Operations()
		_, err := resumeSink(disk.With(t.Context(), p), "out", &native.Recovery{Job: "job", Resumed: true, Saved: []byte(c.saved)})
		if err == nil || !strings.Contains(err.Error(), c.want) || p.Operations() != before {
			t.Errorf("want %q and no change, got %v and %d", c.want, err, p.Operations()-before)
		}
	}
}

func TestStandardOutputSkipsWhatWasNoted(t *testing.T) {
	shown, err := os.Create(t.TempDir() + "/stdout")
	succeed(t, err)
	defer func(stdout *os.File) { os.Stdout, _ = stdout, shown.Close() }(os.Stdout)
	os.Stdout = shown

	d, lines := faulty.New(1), []string{"a\n", "b\n", "c\n", "d\n"}
	start := func(resumed bool, saved []byte) (lineWriter, *native.Recovery) {
		log, err := journal.Open(journal.Config{FS: d.Boot(), Dir: "."})
		succeed(t, err)
		r := &native.Recovery{Job: "job", Step: "step", Resumed: resumed, Saved: saved, Log: log}
		out, err := resumeSink(t.Context(), "-", r)
		succeed(t, err)
		return out, r
	}
	out, _ := start(false, nil)
	succeed(t, writeBundle(out, lines[:3]...))

	out, r := start(true, nil)
	succeed(t, writeBundle(out, lines[0]))
	saved, err := checkpointSink(r, false)
	succeed(t, err)

	d = faulty.New(1) // the log may be pruned after a checkpoint
	out, _ = start(true, saved)
	succeed(t, writeBundle(out, lines[1:]...))
	if got, _ := os.ReadFile(shown.Name()); string(got) != strings.Join(lines, "") {
		t.Errorf("got %q", got)
	}
}
