package smartgrid_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/pipelines/smartgrid"
)

// cells returns a comma and a cell for each hour of a day.
func cells(cell func(hour int) string) (row string) {
	for hour := range 24 {
		row += "," + cell(hour)
	}
	return row
}

var twoReadings = cells(func(hour int) string { return map[int]string{0: "1.5", 23: "2"}[hour] })

func TestDayPerRow(t *testing.T) {
	for name, heading := range map[string]func(int) string{
		"starts":  func(hour int) string { return fmt.Sprintf("%d:00", hour) },
		"ends":    func(hour int) string { return fmt.Sprintf("%02d:00", (hour+1)%24) },
		"numbers": func(hour int) string { return fmt.Sprint("H", hour+1) },
	} {
		got, err := parse(smartgrid.Format{}, "Customer,Date"+cells(heading)+"\n7,2024-05-01"+twoReadings)
		if err != nil {
			t.Fatal(name, err)
		}
		got.Expect(t, "2024-05-01 00:00 7 1.5", "2024-05-01 23:00 7 2")
	}
	numbered := "date" + cells(func(hour int) string { return fmt.Sprint(hour) }) + "\n2024-05-01" + twoReadings
	_, err := parse(smartgrid.Format{}, numbered)
	testkit.ExpectError(t, err, "--layout")
	got, _ := parse(smartgrid.Format{Layout: smartgrid.Days, MeterName: "hall", Scale: 2}, numbered)
	got.Expect(t, "2024-05-01 00:00 hall 3", "2024-05-01 23:00 hall 4")
}

// nem12 has two readings a day, to keep it short.
const nem12 = `100,NEM12,202405030000,FROM,TO
200,N1,E1B1,1,E1,N1,M1,kWh,720,
300,20240501,.5,2,A,,,20240502000000,
300,20240502,0,3,V,,,20240503000000,
400,1,1,N,,
400,2,2,A,,
200,N1,E1B1,2,B1,N1,M1,Wh,720,
300,20240501,250,,A,,,20240502000000,
900`

func TestNEM12(t *testing.T) {
	got, err := parse(smartgrid.Format{}, nem12)
	if err != nil {
		t.Fatal(err)
	}
	got.Expect(t, "2024-05-01 00:00 N1/E1 0.5", "2024-05-01 12:00 N1/E1 2", "2024-05-02 12:00 N1/E1 3", "2024-05-01 00:00 N1/B1 0.25")
	got, _ = parse(smartgrid.Format{Channel: "b1"}, nem12)
	got.Expect(t, "2024-05-01 00:00 N1/B1 0.25")

	_, err = parse(smartgrid.Format{Channel: "Q1"}, nem12)
	testkit.ExpectError(t, err, "there is no channel Q1")
	for _, c := range [][3]string{
		{"\n900", "", "cut short"}, {"400,2,2,A,,\n", "", "no 400 record covers 1"}, {".5,2,", ".5,2,4,", "should hold the quality"},
		{"NEM12", "NEM13", "only NEM12"}, {"kWh,720", "kWh,7", "no interval length"},
	} {
		_, err := parse(smartgrid.Format{}, strings.Replace(nem12, c[0], c[1], 1))
		testkit.ExpectError(t, err, c[2])
	}
}

func TestSettingsOverrideDetection(t *testing.T) {
	for text, format := range map[string]smartgrid.Format{
		"wer,wann,min,max\n7,2024-05-01,1,1234":    {TimeColumn: "Wann", MeterColumn: "1", ValueColumn: "max"},
		"7,x,2024-05-01,1234":                      {TimeColumn: "3", MeterColumn: "1", ValueColumn: "4"},
		"1234;2024-05-01":                          {Header: "kWh;date", MeterName: "7"},
		"date,meter,value\n2024-05-01,7,\"1,234\"": {DecimalMark: smartgrid.Point},
		"date,meter,value\n24/05/01,7,1234":        {DateOrder: smartgrid.YearFirst},
	} {
		got, err := parse(format, text)
		if err != nil {
			t.Error(text, err)
		}
		got.Expect(t, "2024-05-01 00:00 7 1234")
	}
}

func TestLaterRowsSettleDatesAndMarks(t *testing.T) {
	got, err := parse(smartgrid.Format{}, "date;a\n03/04/2024;1.250\n13/04/2024;0,5")
	if err != nil {
		t.Fatal(err)
	}
	got.Expect(t, "2024-04-03 00:00 a 1250", "2024-04-13 00:00 a 0.5")
}

func TestTooManyColumnsAreRefused(t *testing.T) {
	_, err := parse(smartgrid.Format{}, "time"+strings.Repeat(",m", 1_000_000))
	testkit.ExpectError(t, err, "limit of 1000000 columns")
}
