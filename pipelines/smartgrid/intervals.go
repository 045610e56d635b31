package smartgrid

import (
	"cmp"
	"errors"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tiebeam/tiebeam/internal/csvline"
)

var (
	clockHeading  = regexp.MustCompile(`^(?i)(\d{1,2}:\d\d(?::\d\d)?(?: ?[ap]m)?)(?: ?[-–] ?\d{1,2}:\d\d.*)?$`)
	numberHeading = regexp.MustCompile(`^(?i)(?:(?:hh|h|he|hour|period|interval|slot)[ _]?)?(\d{1,4}(?:[.,]\d+)?(?:e[-+]?\d+)?)$`)
)

// interval is a column whose heading may be a part of the day.
type interval struct {
	column  int
	label   float64 // hours, or a count
	isClock bool
}

func intervalOf(column int, heading string) (interval, bool) {
	if m := clockHeading.FindStringSubmatch(heading); m != nil {
		t, _, err := addTimeOfDay(time.Unix(0, 0).UTC(), m[1])
		return interval{column, float64(t.Unix()) / 3600, true}, err == nil
	}
	if m := numberHeading.FindStringSubmatch(heading); m != nil {
		label, err := strconv.ParseFloat(strings.Replace(m[1], ",", ".", 1), 64)
		return interval{column, label, label != math.Trunc(label)}, err == nil
	}
	return interval{}, false
}

// findIntervals completes a table with a day per row, if that is what it has. The
// headings may be the starts of the intervals, their ends or their numbers.
func (t *table) findIntervals(fields [][]byte, columns []int, required bool) (found bool, err error) {
	var intervals []interval
	var rest []int
	showsTimes := false
	for _, column := range columns {
		if i, ok := intervalOf(column, csvline.Text(fields[column])); ok {
			intervals, showsTimes = append(intervals, i), showsTimes || i.isClock
		} else if len(intervals) == 0 && len(fields[column]) > 0 {
			rest = append(rest, column)
		}
	}
	const fewest = 12
	even := (required || len(intervals) >= fewest) && sortIfEven(intervals)
	switch {
	case !even && (required || showsTimes && len(intervals) >= fewest):
		return false, errors.New("the headings do not divide a day evenly, as 0:00, 0:30 … 23:30 do; if they are meters, set the layout (--layout columns)")
	case !even || !required && !showsTimes && !slices.Contains([]int{24, 48, 96, 144, 288}, len(intervals)):
		return false, nil
	case !required && !showsTimes && t.meter < 0:
		return false, errors.New("the numbered columns may be meters or parts of a day; set the layout (--layout columns or --layout days)")
	case t.meter < 0 && len(rest) > 1:
		return false, errors.New("cannot tell which column holds the meter; name it (--meter-column)")
	case t.meter < 0 && len(rest) == 1:
		t.meter = rest[0]
	}
	for n, i := range intervals {
		t.cells = append(t.cells, cell{column: i.column, offset: day * time.Duration(n) / time.Duration(len(intervals))})
	}
	return true, nil
}

func sortIfEven(intervals []interval) bool {
	const minutes = 24 * 60
	n := len(intervals)
	if n < 2 || minutes%n != 0 {
		return false
	}
	if last := &intervals[n-1]; last.label == 0 && intervals[0].label < intervals[1].label {
		last.label = 24 // the midnight that ends the day
	}
	slices.SortFunc(intervals, func(a, b interval) int { return cmp.Compare(a.label, b.label) })
	follows := func(step, first float64) bool {
		for place, i := range intervals {
			if math.Abs(i.label-(first+float64(place))*step) > 0.01 {
				return false
			}
		}
		return true
	}
	hours := 24 / float64(n)
	return follows(hours, 0) || follows(hours, 1) || !intervals[0].isClock && (follows(1, 0) || follows(1, 1))
}
