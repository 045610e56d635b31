package smartgrid

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// Layout is the shape of a meter file.
type Layout string

// The layouts. The zero Layout goes by the first lines.
const (
	// Rows has a reading per row: timestamp,meter,value. Without a header the
	// timestamp may be a count of hours since 1970.
	Rows Layout = "rows"
	// Columns has a timestamp, then a column per meter.
	Columns Layout = "columns"
	// Days has a date, perhaps a meter, and a column for each interval of the day.
	Days Layout = "days"
	// NEM12 is the interval format of the Australian Energy Market Operator.
	NEM12 Layout = "nem12"
)

// DateOrder settles dates such as 03/04/2024.
type DateOrder string

// The date orders. The zero DateOrder refuses a file whose dates could be either.
const (
	DayFirst   DateOrder = "dmy"
	MonthFirst DateOrder = "mdy"
	YearFirst  DateOrder = "ymd" // for years of two digits
)

// DecimalMark settles numbers such as 1,234.
type DecimalMark string

// The decimal marks. The zero DecimalMark goes by the other values of the file.
const (
	Point DecimalMark = "point"
	Comma DecimalMark = "comma"
)

// Stamps says which end of its interval the timestamp of a row is.
type Stamps string

// The ends. The zero Stamps is Start.
const (
	Start Stamps = "start"
	// End puts a reading a millisecond before its timestamp, so midnight's counts
	// for the day that it ends.
	End Stamps = "end"
)

// Format describes meter files. The zero Format reads most. An empty or Null cell
// is no reading.
type Format struct {
	Layout Layout
	// The columns, by heading or by number from 1, where their headings do not tell.
	TimeColumn, MeterColumn, ValueColumn string
	// Header is the header of input that has none, such as a broker's messages.
	Header string
	// MeterName is the meter of a file that names none. The default is "meter", or
	// with several files the name of each.
	MeterName string
	// Channel, such as E1, is the only channel to read. Each channel of a meter
	// counts as a meter of its own, called meter/channel.
	Channel string
	// Scale, if not 0, multiplies every value.
	Scale       float64
	DecimalMark DecimalMark
	DateOrder   DateOrder
	Stamps      Stamps
	// TimeZone, such as "Europe/Berlin", is the zone whose clock counts. A timestamp
	// with an offset is moved to it, and one without is taken to be in it. Without
	// a zone, timestamps count as written.
	TimeZone string
}

// Validate reports a setting that is not one of the allowed values.
func (f Format) Validate() error {
	_, err := time.LoadLocation(f.TimeZone)
	if !(math.Abs(f.Scale) <= maxValue) {
		err = fmt.Errorf("the scale must be a number within %g", maxValue)
	}
	return errors.Join(err, oneOf("layout", f.Layout, Rows, Columns, Days, NEM12), oneOf("kind of stamps", f.Stamps, Start, End),
		oneOf("date order", f.DateOrder, DayFirst, MonthFirst, YearFirst), oneOf("decimal mark", f.DecimalMark, Point, Comma))
}

func oneOf[T ~string](what string, value T, choices ...T) error {
	if value != "" && !slices.Contains(choices, value) {
		return fmt.Errorf("unknown %s %q: choose from %s", what, value, choices)
	}
	return nil
}
