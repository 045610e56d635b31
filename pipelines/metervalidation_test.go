package pipelines_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/pipelines"
	"github.com/tiebeam/tiebeam/pipelines/smartgrid"
	"github.com/tiebeam/tiebeam/runner"
)

func TestMeterValidation(t *testing.T) {
	const autumn = "time,a\n2024-10-27 01:00,1\n2024-10-27 02:00,1\n2024-10-27 02:00,2\n2024-10-27 03:00,1"
	const spring = "time,a\n2024-03-31 00:00,1\n2024-03-31 01:00,1\n2024-03-31 03:00,1\n2024-03-31 04:00,1\n2024-03-31 05:00,1"
	berlin := smartgrid.Format{TimeZone: "Europe/Berlin"}
	for name, c := range map[string]struct {
		rows             string // a space stands for a line break, unless there is one
		format           smartgrid.Format
		rules            pipelines.MeterRules
		totals, rejected []string
	}{
		"every reason": {
			rows:     "0,a,1 1,a,1 2,a,-1 3,a,1e6 4,a,1 4,a,7 8,a,4 9,a,2 12,a,1",
			totals:   []string{"a 6/5 1-2 4"},
			rejected: []string{"02:00 negative", "03:00 impossible", "04:00 duplicate", "05:00 missing 3", "08:00 catch-up", "10:00 missing 2"},
		},
		"a correction is no duplicate": {rows: "0,a,-1 0,a,3", totals: []string{"a 3/1 3-3 1"}, rejected: []string{"00:00 negative"}},
		"a gap before the interval is known": {
			rows: "0,a,1 2,a,1 3,a,1 4,a,1", totals: []string{"a 4/4 1-1 0"}, rejected: []string{"01:00 missing 1"},
		},
		"a catch-up that comes twice": {
			rows: "0,a,1 1,a,1 2,a,1 6,a,4 6,a,4", totals: []string{"a 3/3 1-1 2"}, rejected: []string{"03:00 missing 3", "06:00 catch-up", "06:00 catch-up"},
		},
		"a meter that slows down": {
			rows: "0,a,1 1,a,1 2,a,1 4,a,2 6,a,2 8,a,2 10,a,2 12,a,2 14,a,2 16,a,2", totals: []string{"a 15/9 1-2 1"},
			rejected: []string{"03:00 missing 1", "04:00 catch-up", "05:00 missing 1", "07:00 missing 1", "09:00 missing 1", "11:00 missing 1"},
		},
		"stamps that end their interval": {
			rows: "time,a\n2024-05-01 23:00,1\n2024-05-01 24:00,2", format: smartgrid.Format{Stamps: smartgrid.End}, totals: []string{"a 3/2 1-2 0"},
		},
		"meters have their own intervals": {rows: "0,a,1 1,a,1 2,a,1 0,b,2 6,b,2 12,b,2", totals: []string{"a 3/3 1-1 0", "b 6/3 2-2 0"}},
		"rules": {
			rows: "0,a,5 2,a,9", rules: pipelines.MeterRules{Window: time.Hour, Interval: time.Hour, Max: 6},
			totals: []string{"a 5/1 5-5 0", "a 0/0 0-0 1"}, rejected: []string{"01:00 missing 1", "02:00 impossible"},
		},
		"the repeated hour, in its zone": {rows: autumn, format: berlin, totals: []string{"a 5/4 1-2 0"}},
		"the repeated hour, as written":  {rows: autumn, totals: []string{"a 3/3 1-1 1"}, rejected: []string{"02:00 duplicate"}},
		"the skipped hour, in its zone":  {rows: spring, format: berlin, totals: []string{"a 5/5 1-1 0"}},
		"the skipped hour, as written":   {rows: spring, totals: []string{"a 5/5 1-1 0"}, rejected: []string{"02:00 missing 1"}},
	} {
		t.Run(name, func(t *testing.T) {
			if !strings.Contains(c.rows, "\n") {
				c.rows = strings.ReplaceAll(c.rows, " ", "\n")
			}
			p, s := beam.NewPipelineWithRoot()
			totals, rejected := pipelines.MeterValidation(s, smartgrid.Read(s, c.format, testkit.File(t, "meters.csv", c.rows)), c.rules)
			gotTotals := testkit.Collect(s, beam.ParDo(s, func(m pipelines.MeterTotal) string {
				return fmt.Sprintf("%s %v/%d %v-%v %d", m.Meter, m.Total, m.Readings, m.Min, m.Max, m.Rejected)
			}, totals))
			gotRejected := testkit.Collect(s, beam.ParDo(s, func(r pipelines.Rejection) string {
				return strings.TrimSuffix(fmt.Sprint(r.Time[11:16], " ", r.Reason, " ", r.Missing), " 0")
			}, rejected))
			if _, err := runner.Run(t.Context(), p, runner.EpochSize(2)); err != nil {
				t.Fatal(err)
			}
			gotTotals.Expect(t, c.totals...)
			gotRejected.Expect(t, c.rejected...)
		})
	}
}
