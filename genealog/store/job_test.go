package store_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/tiebeam/tiebeam/genealog"
	"github.com/tiebeam/tiebeam/genealog/store"
	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/runner"
)

// span is the results of an output that one process brings: those after its checkpoint, up to last.
type span struct {
	output        string
	base          int
	counted, last int
}

func resume(t *testing.T, config store.Config, spans ...span) {
	t.Helper()
	w, err := store.Resume(config, "job")
	must(t, err)
	for _, s := range spans {
		add, err := w.Continue(t.Context(), s.output, uint64(s.counted))
		must(t, err)
		for n := s.counted + 1; n <= s.last; n++ {
			e := result(s.base + n)
			e.Output = s.output
			must(t, add(e))
		}
	}
	must(t, w.Sync())
	must(t, w.Close())
}

// expectStored looks at the index, since a reader hides repeats.
func expectStored(t *testing.T, dir string, results int) {
	t.Helper()
	index := testkit.DecodeLines[struct{ Results int }](t, testkit.Read(t, filepath.Join(dir, "index.json")))
	if index[0].Results != results {
		t.Errorf("%d results were stored, want %d", index[0].Results, results)
	}
}

func TestOutputsThatShareAWriterAreEachStoredOnce(t *testing.T) {
	config := store.Config{Dir: t.TempDir(), Labels: map[string]string{"run": "mine"}}
	resume(t, config, span{"a", 0, 0, 3}, span{"b\xff", 10, 0, 1})
	write(t, config, 99, 99) // another job comes between
	resume(t, config, span{"a", 0, 1, 2})
	resume(t, config, span{"b\xff", 10, 0, 2}, span{"a", 0, 2, 4})
	expect(t, config.Dir, "1 2 3 11 99 12 4")
	expectStored(t, config.Dir, 7)
	if r, _, _ := read(t, config.Dir); fmt.Sprint(r.Labels) != "map[run:mine]" {
		t.Error("the labels are", r.Labels)
	}
}

func TestWhatALossOfPowerRuinedIsStoredAgain(t *testing.T) {
	config := store.Config{Dir: t.TempDir()}
	resume(t, config)
	index := filepath.Join(config.Dir, "index.json")
	resume(t, config, span{"", 0, 0, 3})
	must(t, os.WriteFile(index, []byte(`{"version":1,"first":1,"last":2,"results":0}`), 0o666)) // as before Close
	segment := filepath.Join(config.Dir, "0000000002.prov")
	content := testkit.Read(t, segment)
	clear(content[len(content)-5:])
	must(t, os.WriteFile(segment, append(content, "garbage after it"...), 0o666))

	resume(t, config, span{"", 0, 1, 4})
	expect(t, config.Dir, "1 2 3 4")
	expectStored(t, config.Dir, 4)
}

func TestResultsThatRetentionTookAreNotStoredAgain(t *testing.T) {
	config := store.Config{Dir: t.TempDir(), MaxBytes: 4000}
	resume(t, config, span{"a", 0, 0, 60})
	if r, _, _ := read(t, config.Dir); r.Removed == 0 {
		t.Fatal("nothing was removed")
	}
	resume(t, config, span{"a", 0, 0, 61})
	expectStored(t, config.Dir, 61)
}

func TestAJobGoesOnInAStoreThatWasRemoved(t *testing.T) {
	config := store.Config{Dir: t.TempDir()}
	resume(t, config, span{"a", 0, 5, 7})
	resume(t, config, span{"a", 0, 5, 8})
	expect(t, config.Dir, "6 7 8")
	expectStored(t, config.Dir, 3)
}

func init() { register.Function1x2(explainNumber) }

var failAt int

func explainNumber(n int) (genealog.Explanation, error) {
	if n == failAt {
		return genealog.Explanation{}, errors.New("crash")
	}
	return result(n), nil
}

func TestTheSinkStoresEachResultOnceAcrossCrashes(t *testing.T) {
	numbers, dir, checkpoints := make([]int, 500), t.TempDir(), t.TempDir()
	for i := range numbers {
		numbers[i] = i + 1
	}
	for _, failAt = range []int{150, 290, 410, 0} {
		p, s := beam.NewPipelineWithRoot()
		config := store.Config{Dir: dir, Labels: map[string]string{"attempt": fmt.Sprint(failAt)}}
		store.Write(s, config, beam.ParDo(s, explainNumber, beam.CreateList(s, numbers)))
		_, err := runner.Run(t.Context(), p, runner.EpochSize(20), runner.Checkpoints(checkpoints), runner.CheckpointInterval(0))
		if (err == nil) != (failAt == 0) {
			t.Fatalf("failing at %d gave %v", failAt, err)
		}
	}
	expect(t, dir, strings.Trim(fmt.Sprint(numbers), "[]"))
	expectStored(t, dir, len(numbers))
}
