package smartgrid

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tiebeam/tiebeam/internal/csvline"
)

// table says which column holds what. Columns count from 0, and -1 is none.
type table struct {
	width           int
	time, timeOfDay int // timeOfDay is for a date and a time that are apart
	meter, channel  int
	countsHours     bool
	cells           []cell
	guessed         bool // three columns that could be either layout
}

func (t *table) hasIntervals() bool { return t.cells[len(t.cells)-1].offset > 0 }

// cell is a column of values.
type cell struct {
	column int
	meter  string        // with a column per meter
	offset time.Duration // into the day, with a day per row
}

// Headings as csvline.Name reduces them, the likeliest first.
var (
	timeHeadings = []string{
		"timestamp", "datetime", "timestamputc", "datetimeutc", "intervalstart", "starttime", "readingtime", "readingdatetime", "tstp",
		"date", "day", "time", "ts", "hour",
	}
	meterHeadings = []string{
		"meter", "meterid", "meteridentifier", "metername", "meternumber", "lclid", "nmi", "mpan", "id",
		"sensor", "sensorid", "device", "deviceid", "customer", "customerid", "household", "householdid",
	}
	valueHeadings   = []string{"value", "reading", "kwh", "consumption", "energy", "energysum", "usage"}
	channelHeadings = []string{"channel", "consumptioncategory", "register"}
	ignoredHeadings = []string{"remark", "remarks", "note", "notes", "comment", "comments", "intervalend", "endtime", "unit", "quality"}
)

func find(fields [][]byte, headings ...string) int {
	for _, heading := range headings {
		if i := slices.IndexFunc(fields, func(f []byte) bool { return csvline.Name(f) == heading }); i >= 0 {
			return i
		}
	}
	return -1
}

// choose returns the column that the user has named, or else one with a usual heading.
func choose(fields [][]byte, chosen string, headings []string) (int, error) {
	if chosen == "" {
		return find(fields, headings...), nil
	}
	if number, err := strconv.Atoi(chosen); err == nil && number >= 1 && number <= len(fields) {
		return number - 1, nil
	}
	i := slices.IndexFunc(fields, func(f []byte) bool { return strings.EqualFold(csvline.Text(f), chosen) })
	if i < 0 {
		i = find(fields, csvline.Name([]byte(chosen)))
	}
	if i < 0 {
		return -1, fmt.Errorf("there is no column %q among the %d of this file", chosen, len(fields))
	}
	return i, nil
}

// isHeader also accepts an empty first heading, as data frames write for their index.
func (f Format) isHeader(fields [][]byte) bool {
	if len(fields) < 2 || slices.ContainsFunc(fields, isDate) {
		return false
	}
	if _, err := strconv.Atoi(f.TimeColumn); err == nil {
		column, _ := choose(fields, f.TimeColumn, nil)
		return column >= 0 && !isNumber(fields[column])
	}
	column, _ := choose(fields, f.TimeColumn, timeHeadings)
	return column >= 0 || find(fields, timeHeadings...) >= 0 || len(fields[0]) == 0 && len(fields[1]) > 0 && !looksLikeRow(fields)
}

// looksLikeRow errs towards a row, so that a faulty first row is reported
// instead of being skipped as a title.
func looksLikeRow(fields [][]byte) bool {
	return len(fields) > 1 && (isDate(fields[0]) || isNumber(fields[0]) || len(fields) > 2 && isNumber(fields[len(fields)-1]))
}

// headerless returns the table of a file that begins with a row of so many columns.
func (f Format) headerless(width int) (*table, error) {
	if f.TimeColumn+f.MeterColumn+f.ValueColumn == "" && width == 3 && (f.Layout == "" || f.Layout == Rows) {
		return &table{width: width, timeOfDay: -1, meter: 1, channel: -1, countsHours: true, cells: []cell{{column: 2}}}, nil
	}
	if f.TimeColumn == "" || f.ValueColumn == "" {
		return nil, fmt.Errorf("the file has no header, and this row has %d columns instead of hour,meter,value; "+
			"give the header (--header), or number the columns (--time-column, --meter-column, --value-column)", width)
	}
	return f.tableOf(make([][]byte, width))
}

func (f Format) tableOf(fields [][]byte) (*table, error) {
	t := &table{width: len(fields), timeOfDay: -1, channel: find(fields, channelHeadings...)}
	value, valueErr := choose(fields, f.ValueColumn, valueHeadings)
	var timeErr, meterErr error
	t.time, timeErr = choose(fields, f.TimeColumn, timeHeadings)
	t.meter, meterErr = choose(fields, f.MeterColumn, meterHeadings)
	if err := errors.Join(timeErr, meterErr, valueErr); err != nil {
		return nil, err
	}
	if t.time = max(t.time, 0); t.time == t.meter || t.time == value || value >= 0 && value == t.meter {
		return nil, errors.New("the time, the meter and the value need a column each")
	}
	if err := t.completeTime(fields); err != nil {
		return nil, err
	}
	var others []int
	for column, field := range fields {
		if !slices.Contains([]int{t.time, t.timeOfDay, t.meter, t.channel}, column) && !slices.Contains(ignoredHeadings, csvline.Name(field)) {
			others = append(others, column)
		}
	}
	if f.Layout == Days || f.Layout == "" && f.ValueColumn == "" {
		if found, err := t.findIntervals(fields, others, f.Layout == Days); found || err != nil {
			return t, err
		}
	}
	if f.Layout == Rows || f.Layout == "" && (t.meter >= 0 || value >= 0 || len(others) == 1 && isEnergy(fields[others[0]])) {
		return t, t.findValue(fields, others, value, f.ValueColumn != "")
	}
	t.guessed = f.Layout == "" && len(others) == 2
	return t, t.nameMeters(fields, others)
}

func (t *table) completeTime(fields [][]byte) error {
	switch csvline.Name(fields[t.time]) {
	case "date", "day":
		t.timeOfDay = find(fields, "time")
		if hour := find(fields, "hour"); hour >= 0 && t.timeOfDay < 0 {
			return fmt.Errorf("column %d: an hour beside a date is not supported; put both in one timestamp column", hour+1)
		}
	case "starttime", "intervalstart":
		// A date that has a column of its own leaves this one the time of day.
		if date := find(fields, "date", "startdate"); date >= 0 {
			t.time, t.timeOfDay = date, t.time
		}
	case "hour", "ts":
		t.countsHours = true
	}
	return nil
}

func isEnergy(heading []byte) bool { return strings.Contains(csvline.Name(heading), "kwh") }

// findValue completes a reading per row, where only its place may identify a column.
func (t *table) findValue(fields [][]byte, others []int, value int, chosen bool) error {
	energies := slices.DeleteFunc(slices.Clone(others), func(column int) bool { return !isEnergy(fields[column]) })
	if value < 0 && len(energies) == 1 {
		value = energies[0]
	}
	unnamed := slices.DeleteFunc(others, func(column int) bool { return column == value })
	switch {
	case value >= 0 && (t.meter >= 0 || len(unnamed) == 0 || chosen && len(unnamed) > 1):
	case value < 0 && len(unnamed) == 1:
		value = unnamed[0]
	case value >= 0 && len(unnamed) == 1:
		t.meter = unnamed[0]
	case t.meter < 0 && value < 0 && len(unnamed) == 2:
		t.meter, value = unnamed[0], unnamed[1]
	default:
		return errors.New("cannot tell which columns hold the meter and its reading; name them (--meter-column, --value-column)")
	}
	t.cells = []cell{{column: value}}
	return nil
}

func (t *table) nameMeters(fields [][]byte, columns []int) error {
	// In this layout, a column called meter or channel is one more meter.
	columns = slices.DeleteFunc(append(columns, t.meter, t.channel), func(column int) bool { return column < 0 })
	slices.Sort(columns)
	if t.meter, t.channel = -1, -1; len(columns) == 0 {
		return errors.New("the header has no column besides the time")
	}
	seen := map[string]int{}
	for _, column := range columns {
		name := csvline.Text(fields[column])
		if name == "" {
			return fmt.Errorf("column %d has no meter name", column+1)
		}
		if first, twice := seen[name]; twice {
			return fmt.Errorf("columns %d and %d are both meter %q", first+1, column+1, name)
		}
		t.cells, seen[name] = append(t.cells, cell{column: column, meter: name}), column
	}
	return nil
}
