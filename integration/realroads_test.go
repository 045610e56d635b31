package integration

import (
	"bytes"
	"compress/gzip"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/tiebeam/tiebeam/genealog"
	"github.com/tiebeam/tiebeam/internal/testkit"
)

// answerSet returns the answers as a set, without Emit and the validator's alternative balances.
func answerSet(csv []byte) (rows []string) {
	for _, row := range strings.Fields(string(csv)) {
		columns, emit := strings.Split(row, ","), 2
		if columns[0] == "0" {
			emit = 3
		}
		if columns[0] != "5" {
			rows = append(rows, strings.Join(slices.Delete(columns, emit, emit+1), ","))
		}
	}
	slices.Sort(rows)
	return rows
}

func unzipped(t *testing.T, path string) []byte {
	text, err := gzip.NewReader(bytes.NewReader(testkit.Read(t, path)))
	if err != nil {
		t.Fatal(err)
	}
	all, err := io.ReadAll(text)
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func testLinearRoad(t *testing.T, command string) {
	file := func(name string) string { return dataFile(t, "linear-road/"+name+".csv.gz") }
	for expected, inputs := range map[string][]string{
		"mitsim-first-7min-expected": {"-i", file("mitsim-first-7min")},
		"generated-30min-expected":   {"-i", file("generated-30min-input"), "--history", file("generated-30min-history")},
	} {
		run := func(settings string) []byte {
			return output(t, command, slices.Concat([]string{"run", "linear-road", "--format", "csv"}, inputs, strings.Fields(settings))...)
		}
		first := run("--workers 1")
		if difference := testkit.FirstDifference(answerSet(first), answerSet(unzipped(t, file(expected)))); difference != "" {
			t.Error(expected, "differs at", difference)
		}
		for _, settings := range []string{"", "--workers 3 --parallelism 7 --fusion=false"} {
			if !bytes.Equal(run(settings), first) {
				t.Errorf("%s: %q gives other bytes", expected, settings)
			}
		}
	}
}

// testTollProvenance works a toll out again from nothing but its sources.
func testTollProvenance(t *testing.T, command string) {
	const vehicle, second, segment, lav, toll = 100, 1084, 29, 39, 7938
	explained := testkit.DecodeLines[genealog.Explanation](t, output(t, command, "explain", "linear-road", "--format", "json",
		"-i", dataFile(t, "linear-road/generated-30min-input.csv.gz"), "--where", "type=0", "--where", "vid=100", "--where", "time=1084"))
	if len(explained) != 1 || explained[0].Truncated {
		t.Fatalf("got %d explanations, or a truncated one", len(explained))
	}
	var reports, speeds int
	cars := map[int]bool{}
	for _, source := range explained[0].Sources {
		r := testkit.DecodeLines[struct{ Time, Vehicle, Speed, Seg int }](t, []byte(source.Record))[0]
		if ago := second/60 - r.Time/60; r.Seg == segment && ago >= 1 && ago <= 5 {
			if reports, speeds = reports+1, speeds+r.Speed; ago == 1 {
				cars[r.Vehicle] = true
			}
		} else if r.Vehicle != vehicle {
			t.Errorf("%s has nothing to do with the toll", source.Record)
		}
	}
	if excess := len(cars) - 50; 2*excess*excess != toll || (2*speeds+reports)/(2*reports) != lav {
		t.Errorf("the sources have %d cars, and %d mph in %d reports", len(cars), speeds, reports)
	}
}
