package linearroad_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/pipelines/linearroad"
	"github.com/tiebeam/tiebeam/runner"
	"github.com/tiebeam/tiebeam/transforms"
)

func TestMain(m *testing.M) { testkit.Main(m) }

// at is an eastbound position report.
func at(time, vehicle, speed, lane, seg int) string {
	return fmt.Sprintf("0,%d,%d,%d,0,%d,0,%d,%d,-1,-1,-1,-1,-1,-1\n", time, vehicle, speed, lane, seg, seg*5280)
}

func request(kind, time, vehicle, query, day int) string {
	return fmt.Sprintf("%d,%d,%d,-1,0,-1,-1,-1,-1,%d,-1,-1,-1,-1,%d\n", kind, time, vehicle, query, day)
}

// answersTo returns the CSV rows for vehicle 1.
func answersTo(t *testing.T, rule linearroad.LAVRule, rows, history string) (*testkit.Lines, beam.PipelineResult) {
	t.Helper()
	p, s := beam.NewPipelineWithRoot()
	reports, _ := transforms.Read(s, linearroad.Format{Full: true}, transforms.ReadOptions{Sort: transforms.SortAlways}, testkit.File(t, "reports", rows))
	options := linearroad.Options{LAV: rule, History: transforms.ReadFiles(s, linearroad.HistoryFormat{}, testkit.File(t, "history", history))}
	got := testkit.Collect(s, beam.ParDo(s, func(a linearroad.Answer, emit func(string)) {
		if a.Vehicle == 1 {
			emit(string(a.AppendCSV(nil, -1)))
		}
	}, linearroad.Answers(s, reports, options)))
	result, err := runner.Run(t.Context(), p, runner.EpochSize(5))
	if err != nil {
		t.Fatal(err)
	}
	return got, result
}

// jam has 53 vehicles at 10 mph in segment 5 during a minute, for a toll of 18.
func jam(minute int) (rows string) {
	for vehicle := range 53 {
		rows += at(60*minute, 100*(minute+1)+vehicle, 10, 0, 5)
	}
	return rows
}

func TestTollIsChargedOnLeavingItsSegment(t *testing.T) {
	got, _ := answersTo(t, "", jam(0)+at(40, 1, 60, 0, 4)+at(70, 1, 60, 1, 5)+request(2, 70, 1, 7, -1)+at(100, 1, 60, 1, 6)+request(2, 100, 1, 8, -1), "")
	got.Expect(t, "0,1,40,-1,0,0", "0,1,70,-1,10,18", "2,70,-1,70,7,0", "0,1,100,-1,0,0", "2,100,-1,100,8,18")
}

func TestLAVRules(t *testing.T) {
	rows := at(0, 2, 99, 0, 5) + jam(1) + at(130, 1, 60, 0, 5)
	for rule, want := range map[linearroad.LAVRule]string{linearroad.JavaLAV: "0,1,130,-1,12,18", linearroad.PaperLAV: "0,1,130,-1,54,0"} {
		got, _ := answersTo(t, rule, rows, "")
		got.Expect(t, want)
	}
}

func TestAccidentWarnsFromTheNextMinuteAndWaivesTheToll(t *testing.T) {
	rows := jam(1)
	for time := 0; time <= 150; time += 30 {
		rows += at(time, 2, 0, 1, 8) + at(time, 3, 0, 1, 8)
	}
	got, _ := answersTo(t, "", rows+at(100, 1, 60, 0, 4)+at(130, 1, 60, 1, 5)+at(160, 1, 60, 1, 9), "")
	got.Expect(t, "0,1,100,-1,0,0", "0,1,130,-1,10,0", "1,130,-1,0,8,0,1", "0,1,160,-1,0,0")
}

func TestRequestsWithoutAnAnswerAreCounted(t *testing.T) {
	got, result := answersTo(t, "", request(3, 1, 1, 7, 2)+request(3, 2, 1, 8, 3)+request(4, 3, 1, 9, -1), "vid,day,xway,tolls\n1,2,0,44\n1,3,1,55")
	got.Expect(t, "3,1,-1,7,44")
	if counts := []int64{testkit.Counter(result, "expenditures_unanswered"), testkit.Counter(result, "travel_times_unanswered")}; !slices.Equal(counts, []int64{1, 1}) {
		t.Errorf("counted %v", counts)
	}
}

// FuzzFullFormats checks that no input panics, or yields a place off the road.
func FuzzFullFormats(f *testing.F) {
	f.Add(at(0, 1, 60, 0, 4) + request(3, 1, 1, 7, 2))
	f.Add("vid;day;xway;tolls\n1;2;0;44")
	f.Fuzz(func(t *testing.T, text string) {
		reports := linearroad.Format{Full: true}.NewParser(func(_ beam.EventTime, r linearroad.Report) {
			if r.Type == linearroad.PositionReport && (r.Seg < 0 || r.Seg > 99 || r.Dir>>1 != 0 || r.XWay < 0) {
				t.Errorf("got %+v", r)
			}
		})
		for _, parser := range []transforms.Parser{reports, linearroad.HistoryFormat{}.NewParser(func(beam.EventTime, linearroad.Spending) {})} {
			for i, line := range strings.Split(text, "\n") {
				_ = parser.ParseLine(int64(i+1), []byte(line))
			}
			_ = parser.Finish()
		}
	})
}
