package journal_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tiebeam/tiebeam/internal/disk"
	"github.com/tiebeam/tiebeam/internal/disk/faulty"
	"github.com/tiebeam/tiebeam/internal/journal"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// small has about five entries in a segment.
func small(fs disk.FS, mode journal.Mode) journal.Config {
	return journal.Config{FS: fs, Dir: ".", Mode: mode, SegmentBytes: 120, Warn: func(string) {}}
}

func open(t *testing.T, config journal.Config) *journal.Log {
	t.Helper()
	log, err := journal.Open(config)
	must(t, err)
	return log
}

// decide proposes words, and returns those that were decided.
func decide(t *testing.T, s *journal.Stream, words string) string {
	t.Helper()
	var decided []string
	for word := range strings.FieldsSeq(words) {
		entry, err := s.Decide(t.Context(), []byte(word))
		must(t, err)
		decided = append(decided, string(entry))
	}
	return strings.Join(decided, " ")
}

func expect[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestTheProcessBeforeWins(t *testing.T) {
	d := faulty.New(1)
	log := open(t, small(d.Boot(), journal.Recovering))
	decide(t, log.Stream("a", 0), "1 2 3 4 5 6 7 8 9")
	decide(t, log.Stream("b\xff", 0), "one")
	must(t, log.Note("a", 42))
	must(t, log.Close())
	d.LosePower()

	log = open(t, small(d.Boot(), journal.Recovering))
	expect(t, decide(t, log.Stream("a", 6), "w x y z"), "7 8 9 z")
	expect(t, decide(t, log.Stream("b\xff", 0), "x y"), "one y")
	expect(t, log.Noted("a"), 42)
	expect(t, log.Has("c"), false)
}

func TestATornTailIsCutWithAWarning(t *testing.T) {
	d := faulty.New(1)
	decide(t, open(t, small(d.Boot(), journal.Recovering)).Stream("a", 0), "1 2 3")
	d.Corrupt(d.Paths()[0], func(content []byte) []byte { return content[:len(content)-1] })

	config, warnings := small(d.Boot(), journal.Recovering), 0
	config.Warn = func(string) { warnings++ }
	expect(t, decide(t, open(t, config).Stream("a", 0), "x y z"), "1 2 z")
	expect(t, decide(t, open(t, config).Stream("a", 0), "- - -"), "1 2 z")
	expect(t, warnings, 1)
}

func TestDamageBeforeTheLastSegmentIsAnError(t *testing.T) {
	d := faulty.New(1)
	decide(t, open(t, small(d.Boot(), journal.Recovering)).Stream("a", 0), strings.Repeat("word ", 20))
	d.Corrupt(d.Paths()[0], func(content []byte) []byte { return content[:len(content)-1] })
	if _, err := journal.Open(small(d.Boot(), journal.Recovering)); err == nil || !strings.Contains(err.Error(), d.Paths()[0]) {
		t.Error("got", err)
	}
}

func TestPruningKeepsWhatAnyStreamNeeds(t *testing.T) {
	d := faulty.New(1)
	log := open(t, small(d.Boot(), journal.Recovering))
	decide(t, log.Stream("rare", 0), "kept")
	decide(t, log.Stream("busy", 0), strings.Repeat("old ", 40)+"last")
	before := len(d.Paths())
	must(t, log.Prune(journal.Cursors{"busy": 40}))
	if after := len(d.Paths()); before < 5 || after != 2 {
		t.Errorf("%d of %d files are left", after, before)
	}

	log = open(t, small(d.Boot(), journal.Recovering))
	expect(t, decide(t, log.Stream("rare", 0), "x"), "kept")
	expect(t, decide(t, log.Stream("busy", 40), "x y"), "last y")
	if _, _, err := log.Stream("busy", 20).Next(); err == nil {
		t.Error("a pruned entry gave no error")
	}
}

func TestAReplayTakesNothingNew(t *testing.T) {
	d, words := faulty.New(1), strings.Repeat("word ", 200)+"last"
	log := open(t, small(d.Boot(), journal.Recording))
	decide(t, log.Stream("a", 0), words)
	must(t, log.Prune(journal.Cursors{"a": 201}))
	must(t, log.Close())

	p := d.Boot()
	log = open(t, small(p, journal.Replaying))
	s := log.Stream("a", 0)
	expect(t, decide(t, s, strings.Repeat("x ", 201)), words)
	_, err := s.Decide(t.Context(), nil)
	expect(t, errors.Is(err, journal.ErrEnded), true)
	must(t, errors.Join(log.Note("a", 1), log.Close()))
	expect(t, p.Operations(), 0)
}

func TestSyncedEntriesSurviveAnyCrashes(t *testing.T) {
	for seed := range uint64(300) {
		d, random := faulty.New(seed), rand.New(rand.NewPCG(seed, 1))
		var synced []string
		var released int
		run := func(p disk.FS, life int) error {
			log, err := journal.Open(small(p, journal.Recovering))
			if err != nil {
				return err
			}
			for s, seen := log.Stream("a", uint64(released)), slices.Clone(synced[:released]); err == nil; {
				var entry []byte
				if entry, err = s.Decide(t.Context(), fmt.Append(nil, life, len(seen))); err != nil {
					break
				}
				if len(seen) < len(synced) && string(entry) != synced[len(seen)] {
					return fmt.Errorf("entry %d was %s, and is now %s", len(seen), synced[len(seen)], entry)
				}
				if seen = append(seen, string(entry)); random.IntN(4) > 0 {
					continue
				}
				if err = log.Sync(); err == nil && len(seen) > len(synced) {
					synced = slices.Clone(seen)
				}
				if err == nil && random.IntN(3) == 0 {
					released = len(seen)
					err = log.Prune(journal.Cursors{"a": uint64(released)})
				}
			}
			return err
		}
		for life := range 8 {
			p := d.Boot()
			p.DieAt(1+random.IntN(40), nil)
			if err := run(p, life); !errors.Is(err, faulty.ErrDead) {
				t.Fatalf("seed %d: %v", seed, err)
			}
			if random.IntN(2) == 0 {
				d.LosePower()
			}
		}
	}
}

func TestDamageToWhatWasSyncedIsAnError(t *testing.T) {
	for _, mode := range []journal.Mode{journal.Recovering, journal.Replaying} {
		d := faulty.New(1)
		log := open(t, small(d.Boot(), journal.Recovering))
		decide(t, log.Stream("a", 0), "first second")
		must(t, log.Sync())
		path := d.Paths()[0]
		d.Corrupt(path, func(content []byte) []byte { return bytes.Replace(content, []byte("second"), []byte("minute"), 1) })
		before, _ := d.Read(path)
		_, err := journal.Open(small(d.Boot(), mode))
		if after, _ := d.Read(path); err == nil || !strings.Contains(err.Error(), "restore the file") || !bytes.Equal(before, after) {
			t.Errorf("%d of %d bytes are left: %v", len(after), len(before), err)
		}
	}
}

func TestAMissingLogIsAnError(t *testing.T) {
	_, _, err := open(t, small(faulty.New(1).Boot(), journal.Recovering)).Stream("a", 3).Next()
	if err == nil || !strings.Contains(err.Error(), "has a file been removed") {
		t.Error("got", err)
	}
}
