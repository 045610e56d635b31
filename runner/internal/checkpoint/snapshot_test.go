package checkpoint

import (
	"strings"
	"testing"

	"github.com/tiebeam/tiebeam/internal/disk"
	"github.com/tiebeam/tiebeam/internal/disk/faulty"
	"github.com/tiebeam/tiebeam/internal/journal"
	"github.com/tiebeam/tiebeam/internal/recoverypb"
)

func TestOnlyAFirstBaseFallsBackToTheStartOfAPrunedLog(t *testing.T) {
	for file, want := range map[string]string{
		"1-0000000001.checkpoint": "falling back to the start",
		"1-0000000002.checkpoint": "no longer reaches back",
	} {
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		fs := faulty.New(1).Boot()
		dir, err := Open(fs, "/state")
		must(err)
		must(dir.Claim(new(recoverypb.Job)))
		log, err := journal.Open(journal.Config{FS: fs, Dir: dir.Path, Mode: journal.Recovering, SegmentBytes: 1})
		must(err)
		must(log.Note("sink", 1))
		must(log.Note("sink", 2))
		must(log.Prune(nil))
		if !log.Pruned() {
			t.Fatal("the log has kept a file without entries")
		}
		must(disk.WriteWhole(fs, "/state/"+file, nil))
		must(dir.survey())
		var got string
		if _, err := dir.Load(1, log, func(warning string) { got = warning }); err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("with %s damaged: %s", file, got)
		}
	}
}
