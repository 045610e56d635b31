package integration

import (
	"bytes"
	"math"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/pipelines"
)

func output(t *testing.T, command string, args ...string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command, append(args, "-q")...)
	cmd.Stderr = t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(args, err)
	}
	return out
}

// testRealMeters checks the facts that come with the files.
func testRealMeters(t *testing.T, command string) {
	for _, c := range []struct {
		file, flags string
		facts       map[string]float64
		blackouts   map[string]int // days, by --min-meters
	}{
		{
			"bdg2-irrigation.csv.gz", "", map[string]float64{"meters": 37, "days": 730, "readings": 649_128 - 69_435, "meter-days": 37*731 - 2089, "largest": 41639.51},
			map[string]int{"16": 566, "21": 175, "26": 27, "31": 4},
		},
		{
			"ceew-bareilly-daily.csv", "", map[string]float64{"meters": 46, "days": 885, "readings": 28_119, "missing": 3888, "dark": 778},
			map[string]int{"2": 197, "3": 44, "4": 2, "5": 0},
		},
		{"lcl-daily-block10.csv.gz", "", map[string]float64{"meters": 50, "readings": 31_789, "dark": 376}, map[string]int{"2": 21, "3": 0}},
		{"octopus-2017-11-05.csv.gz", "", map[string]float64{"meters": 235, "days": 1, "readings": 235 * 48, "dark": 1, "bad rows": 1, "missing": 0}, nil},
		{"ausgrid-customer12-daily-rows.csv", "--scale 0.5", map[string]float64{"meters": 1, "days": 366, "readings": 366 * 48, "total": 5938.369}, nil},
		{"nem12-month-solar.csv", "", map[string]float64{"meters": 2, "days": 31, "readings": 62 * 288, "missing": 0, "dark": 0}, nil},
	} {
		t.Run(c.file, func(t *testing.T) {
			rejects := filepath.Join(t.TempDir(), "rejects")
			run := func(args ...string) []byte {
				return output(t, command, append(append(args, "-i", dataFile(t, "smart-grid/"+c.file), "--rejects", rejects), strings.Fields(c.flags)...)...)
			}
			got, meters, days := map[string]float64{}, map[string]bool{}, map[string]bool{}
			for _, m := range testkit.DecodeLines[pipelines.MeterTotal](t, run("run", "meter-validation")) {
				meters[m.Meter], days[m.WindowStart], got["largest"] = true, true, max(got["largest"], m.Max)
				got["meter-days"]++
				got["readings"] += float64(m.Readings + m.Rejected)
				got["total"] += m.Total
			}
			got["meters"], got["days"] = float64(len(meters)), float64(len(days))
			for _, r := range testkit.DecodeLines[pipelines.Rejection](t, testkit.Read(t, rejects)) {
				switch r.Reason {
				case pipelines.Missing:
					got["missing"] += float64(r.Missing)
				case pipelines.CatchUp:
					got["largest"] = max(got["largest"], *r.Value)
				default: // no file has a negative or a duplicate reading
					got["bad rows"]++
				}
			}
			for _, b := range testkit.DecodeLines[pipelines.Blackout](t, run("run", "blackout", "--min-meters", "1")) {
				got["dark"] += float64(b.Meters)
			}
			if got["bad rows"] != c.facts["bad rows"] {
				t.Errorf("%v rows or readings are faulty", got["bad rows"])
			}
			for fact, want := range c.facts {
				if math.Abs(got[fact]-want) > 0.0005 {
					t.Errorf("%s: got %v, want %v", fact, got[fact], want)
				}
			}
			for least, want := range c.blackouts {
				if got := bytes.Count(run("run", "blackout", "--min-meters", least), []byte("\n")); got != want {
					t.Errorf("%d days have %s dark meters or more, want %d", got, least, want)
				}
			}
		})
	}
}
