package smartgrid_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/pipelines/smartgrid"
	"github.com/tiebeam/tiebeam/transforms"
)

func parse(format smartgrid.Format, text string) (readings testkit.Lines, err error) {
	parser := format.NewParser(func(t beam.EventTime, r smartgrid.Reading) {
		readings = append(readings, fmt.Sprint(t.ToTime().Format("2006-01-02 15:04 "), r.Meter, " ", r.Value))
	})
	parser.(transforms.InputAware).Begin(transforms.Input{Alone: true, Lines: func(yield func([]byte) bool) {
		bytes.SplitSeq([]byte(text), []byte("\n"))(yield)
	}})
	for i, line := range strings.Split(text, "\n") {
		if err := parser.ParseLine(int64(i+1), []byte(line)); err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return readings, parser.Finish()
}

func TestLayouts(t *testing.T) {
	for name, text := range map[string]string{
		"rows":           "timestamp,meter,value\n1970-01-02 01:00:00,7,1.5\n1970-01-02 01:00:00,8,Null\n1970-01-02 02:00:00,8,0",
		"rows, moved":    "Meter ID,Energy (kWh),Note,DateTime\n7,1.5,ok,1970-01-02T01:00\n8,0,,1970-01-02T02:00",
		"date and time":  "date;time;meter;kWh\n02.01.1970;1:00;7;1,5\n02.01.1970;2:00;8;0",
		"hours":          "25,7,1.5\n26,8,0",
		"columns":        "timestamp,7,8,Remarks\n1970-01-02 01:00:00,1.5,,checked\n1970-01-02 02:00:00,,0.0,",
		"missing values": "time,7,8\n1970-01-02 01:00:00,15e-1,NaN\n1970-01-02 02:00:00,NA,0",
		"title and gaps": "Export, January\n\ntimestamp\tmeter\tvalue\n\"1970-01-02 01:00\"\t 7 \t+1.5\n\t\t\n1970-01-02 02:00\t8\t0\t\n",
	} {
		t.Run(name, func(t *testing.T) {
			got, err := parse(smartgrid.Format{}, text)
			if err != nil {
				t.Fatal(err)
			}
			got.Expect(t, "1970-01-02 01:00 7 1.5", "1970-01-02 02:00 8 0")
		})
	}
}

func TestUnnamedIndexIsTheTime(t *testing.T) {
	got, err := parse(smartgrid.Format{}, ",hall,yard\n2024-05-01,1,2")
	if err != nil {
		t.Fatal(err)
	}
	got.Expect(t, "2024-05-01 00:00 hall 1", "2024-05-01 00:00 yard 2")
}

func TestTimestamps(t *testing.T) {
	for stamp, format := range map[string]smartgrid.Format{
		"2024-03-04T23:30:00Z":          {},
		"2024-03-04 23:30:00.000-05:00": {},
		"2024/3/4 11:30 PM":             {},
		"4 Mar 2024 23:30":              {},
		`"March 4, 2024 23:30"`:         {},
		"1709595000":                    {},
		"1709595000000":                 {},
		"04/03/2024 23:30":              {DateOrder: smartgrid.DayFirst},
		"03/04/2024 23:30":              {DateOrder: smartgrid.MonthFirst},
		"2024-03-04 17:00:00 -0530":     {TimeZone: "Europe/Berlin"},
		"2024-03-04 23:30:00":           {TimeZone: "Asia/Tokyo"},
	} {
		got, err := parse(format, "timestamp,meter,value\n"+stamp+",m,1")
		if err != nil {
			t.Errorf("%s: %v", stamp, err)
		}
		got.Expect(t, "2024-03-04 23:30 m 1")
	}
}

func TestEndOfSummerTimeIsNoDisorder(t *testing.T) {
	got, err := parse(smartgrid.Format{}, "timestamp,m\n2024-10-27T02:30:00+02:00,1\n2024-10-27T02:00:00+01:00,2\n2024-10-27T03:00:00+01:00,3")
	if err != nil {
		t.Fatal(err)
	}
	got.Expect(t, "2024-10-27 02:30 m 1", "2024-10-27 02:30 m 2", "2024-10-27 03:00 m 3")
}

func TestFaults(t *testing.T) {
	const header = "timestamp,meter,value\n"
	for text, want := range map[string]string{
		header + "2024-01-01,a,lots":                    `line 2: column 3 (meter "a"): "lots" is not a number`,
		header + "2024-01-01,a,Inf":                     "is not a number",
		header + "2024-01-01,a,1e999":                   "beyond the limit",
		header + "2024-01-01,,1":                        "the meter is missing",
		header + "2024-01-01,a":                         "has 2 columns, but the file has 3",
		header + "2024-01-01,a,1,5":                     "has 4 columns",
		header + "2024-02-30,a,1":                       "no day 30 in month 2",
		header + "yesterday,a,1":                        `timestamp "yesterday" is not a date`,
		header + "03/04/2024,a,1":                       "--date-order",
		header + "45292,a,1":                            "unknown unit",
		header + `2024-01-01,a,"1,234"`:                 "thousands separator",
		header + `2024-01-01,"a,1`:                      "not closed",
		"time;a;b\n2024-01-01;0,5;1.25":                 "another decimal mark",
		"soon,a,1\n5,a,1":                               "line 1",
		"timestamp,a,a":                                 `both meter "a"`,
		"timestamp,x,y\n2024-01-01,1,5\n2024-01-01,2,5": "--layout",
		"wann,wer,was\n2024-01-01,1,5":                  "no column called timestamp",
		"timestamp,meter,low,high":                      "cannot tell which columns",
		"0,0,107,32,0,0,0,10,53320":                     "9 columns instead of hour,meter,value",
		"some notes":                                    "no readings found",
	} {
		_, err := parse(smartgrid.Format{}, text)
		testkit.ExpectError(t, err, want)
	}
}

func TestGeneratorFollowsItsSeed(t *testing.T) {
	var outputs [3]bytes.Buffer
	for i, seed := range []uint64{1, 1, 2} {
		if err := smartgrid.Generate(&outputs[i], smartgrid.Grid{Seed: seed, Meters: 5, Days: 3}); err != nil {
			t.Fatal(err)
		}
	}
	if outputs[0].String() != outputs[1].String() || outputs[0].String() == outputs[2].String() {
		t.Error("the output should depend on the seed, and on nothing else")
	}
	if got, err := parse(smartgrid.Format{}, outputs[0].String()); err != nil || len(got) != 5*3*24 {
		t.Errorf("read %d readings: %v", len(got), err)
	}
}

// FuzzParser checks that no input panics or yields a reading that is not finite.
func FuzzParser(f *testing.F) {
	f.Add("timestamp,meter,value\n2024-01-01 1:00 pm +01,a,1.5")
	f.Add("date;time;a;b\n1.2.2024;10:00;1,5;\"2\"")
	f.Add(nem12)
	f.Add("id,date" + cells(func(hour int) string { return fmt.Sprint(hour, ":00") }) + "\n7,1 May 24" + twoReadings)
	f.Fuzz(func(t *testing.T, text string) {
		got, _ := parse(smartgrid.Format{}, text)
		for _, reading := range got {
			if strings.HasSuffix(reading, "Inf") || strings.HasSuffix(reading, " NaN") {
				t.Errorf("got %s", reading)
			}
		}
	})
}
