package faulty

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tiebeam/tiebeam/internal/disk"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func expectAll(t *testing.T, seen map[string]bool, want ...string) {
	t.Helper()
	for _, outcome := range want {
		if !seen[outcome] {
			t.Errorf("%q never happened; there were %v", outcome, seen)
		}
	}
}

func TestPowerLossKeepsWhatIsSyncedAndRuinsTheRestInEveryWay(t *testing.T) {
	safe, first, second := strings.Repeat("s", 100), strings.Repeat("a", 1500), strings.Repeat("b", 1500)
	seen := map[string]bool{}
	for seed := range uint64(500) {
		d := New(seed)
		p := d.Boot()
		check(t, disk.WriteWhole(p, "file", []byte(safe)))
		f, err := p.Open("file", os.O_RDWR)
		check(t, err)
		_, _ = f.WriteAt([]byte(first), 100)
		_, _ = f.WriteAt([]byte(second), 1600)
		p.Kill()
		if content, _ := d.Read("file"); string(content) != safe+first+second {
			t.Fatal("a kill lost data")
		}
		d.LosePower()
		content, _ := d.Read("file")
		rest, kept := strings.CutPrefix(string(content), safe)
		if !kept {
			t.Fatalf("seed %d lost synced data", seed)
		}
		for outcome, happened := range map[string]bool{
			"nothing": rest == "", "all": rest == first+second,
			"torn":      len(rest)%1500 != 0 && len(content)%sectorBytes != 0 && strings.HasPrefix(first+second, rest),
			"reordered": strings.HasSuffix(rest, second) && !strings.HasPrefix(rest, first),
			"sector":    strings.Contains(rest, "a"+strings.Repeat("\x00", sectorBytes)+"a"),
			"only size": rest != "" && strings.Trim(rest, "\x00") == "",
			"garbage":   strings.Trim(rest, "ab\x00") != "",
		} {
			seen[outcome] = seen[outcome] || happened
		}
	}
	expectAll(t, seen, "nothing", "all", "torn", "reordered", "sector", "only size", "garbage")
}

func TestUnsyncedNamesSurviveIndependently(t *testing.T) {
	seen := map[string]bool{}
	for seed := range uint64(100) {
		d := New(seed)
		p := d.Boot()
		check(t, disk.WriteWhole(p, "old", nil), disk.WriteWhole(p, "removed", nil), p.Rename("old", "new"), p.Remove("removed"))
		_, err := p.Open("created", os.O_CREATE|os.O_WRONLY)
		check(t, err)
		d.LosePower()
		if paths := d.Paths(); slices.Contains(paths, "old") == slices.Contains(paths, "new") {
			t.Fatal("a rename was not atomic:", paths)
		}
		seen[fmt.Sprint(d.Paths())] = true
	}
	if len(seen) != 8 {
		t.Error("want every combination, got", seen)
	}
}

func TestADraftIsWholeOrAbsentWhereverItsProcessDies(t *testing.T) {
	seen, before, after := map[string]bool{}, []byte("before"), bytes.Repeat([]byte("after"), 500)
	for seed := range uint64(300) {
		d := New(seed)
		p := d.Boot()
		check(t, p.MakeDir("a/b"), disk.WriteWhole(p, "a/b/file", before))
		p.DieAt(int(seed%6)+1, func(o Operation) { seen[fmt.Sprint(o)] = true })
		err := disk.WriteWhole(p, "a/b/file", after)
		d.LosePower()
		if got, _ := d.Read("a/b/file"); !bytes.Equal(got, after) && (!errors.Is(err, ErrDead) || !bytes.Equal(got, before)) {
			t.Fatalf("seed %d left %q after %v", seed, got, err)
		}
	}
	expectAll(t, seen, "{create a/b/file.draft}", "{write a/b/file.draft}", "{sync a/b/file.draft}", "{rename a/b/file}", "{syncdir a/b}")
}

func TestADeadProcessLosesItsLocks(t *testing.T) {
	d := New(1)
	first, second := d.Boot(), d.Boot()
	_, err := first.Lock("lock")
	check(t, err)
	if _, err := second.Lock("lock"); !errors.Is(err, disk.ErrLocked) {
		t.Error("a taken lock gave", err)
	}
	first.Kill()
	_, err = second.Lock("lock")
	check(t, err)
	if _, err := first.List("."); !errors.Is(err, ErrDead) {
		t.Error("a dead process gave", err)
	}
}

func TestAFullDiskCutsWritesShort(t *testing.T) {
	d := New(1)
	d.SetCapacity(4)
	f, err := d.Boot().Open("file", os.O_CREATE|os.O_WRONLY)
	check(t, err)
	n, err := f.WriteAt([]byte("abcdef"), 0)
	if content, _ := d.Read("file"); n != 4 || !errors.Is(err, syscall.ENOSPC) || string(content) != "abcd" {
		t.Errorf("wrote %d bytes, %q, with %v", n, content, err)
	}
}
