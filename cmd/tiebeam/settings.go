package main

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/spf13/pflag"

	"github.com/tiebeam/tiebeam/pipelines"
	"github.com/tiebeam/tiebeam/pipelines/linearroad"
	"github.com/tiebeam/tiebeam/pipelines/smartgrid"
	"github.com/tiebeam/tiebeam/transforms"
)

// querySettings holds the flags that decide a pipeline's results.
type querySettings struct {
	minMeters int
	threshold float64
	rules     pipelines.MeterRules
	history   string
	lav       linearroad.LAVRule
	format    smartgrid.Format
	reading   transforms.ReadOptions
}

var (
	orderFlags = []string{"sort", "max-disorder", "max-jump"}
	meterFlags = slices.Concat(orderFlags, []string{
		"layout", "time-column", "meter-column", "value-column", "header", "meter-name", "channel", "scale", "decimal-mark", "date-order", "stamps", "timezone",
	})
)

func (q *querySettings) flagSet() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.StringVar(&q.history, "history", "", "linear-road: `file` of past tolls (vid,day,xway,tolls), for expenditure requests")
	flags.StringVar((*string)(&q.lav), "lav", string(linearroad.JavaLAV), "linear-road: whose `rule` for the latest average velocity, java or paper")
	flags.IntVar(&q.minMeters, "min-meters", 8, "blackout: how many meters must read zero")
	flags.Float64Var(&q.threshold, "threshold", 200, "anomaly: the difference that must be exceeded")
	flags.DurationVar(&q.rules.Window, "window", day, "meter-validation: the time that a total covers")
	flags.DurationVar(&q.rules.Interval, "interval", 0, "meter-validation: the time between two readings (default: learnt for each meter)")
	flags.Float64Var(&q.rules.Max, "max-reading", pipelines.DefaultMaxReading, "meter-validation: a reading above this is impossible")

	f := &q.format
	flags.StringVar((*string)(&f.Layout), "layout", "", "meter files: rows (a reading per row), columns (a meter per column), days (a day per row) or nem12 (default: detected)")
	flags.StringVar(&f.TimeColumn, "time-column", "", "meter files: the `column` with the time, by heading or by number from 1")
	flags.StringVar(&f.MeterColumn, "meter-column", "", "meter files: the `column` with the meter")
	flags.StringVar(&f.ValueColumn, "value-column", "", "meter files: the `column` with the reading")
	flags.StringVar(&f.Header, "header", "", "meter files: the header `line` of input that has none")
	flags.StringVar(&f.MeterName, "meter-name", "", "meter files: the meter of a file that names none (default: meter, or each file's `name` if there are several)")
	flags.StringVar(&f.Channel, "channel", "", "meter files: read only the channel of this `name`, such as E1")
	flags.Float64Var(&f.Scale, "scale", 1, "meter files: multiply each value by this `factor`")
	flags.StringVar((*string)(&f.DecimalMark), "decimal-mark", "", "meter files: point or comma, for numbers such as 1,234")
	flags.StringVar((*string)(&f.DateOrder), "date-order", "", "meter files: dmy, mdy or ymd, for dates such as 03/04/2024")
	flags.StringVar((*string)(&f.Stamps), "stamps", "", "meter files: whether a timestamp is the start or the end of its interval (default: start)")
	flags.StringVar(&f.TimeZone, "timezone", "", "meter files: the `zone` whose clock counts, such as Europe/Berlin (default: times as written)")

	flags.StringVar((*string)(&q.reading.Sort), "sort", "", "sort files by time first: auto, always or never (default: auto for meters, never for roads)")
	flags.DurationVar(&q.reading.MaxDisorder, "max-disorder", 0, "how far a record may be behind the latest of its file or partition")
	flags.DurationVar(&q.reading.MaxJump, "max-jump", 0, "how far time may jump from one record to the next (default: 30 days for roads, 30 years for meters)")
	return flags
}

// complete fills in what depends on the kind of data, and checks it all.
func (q *querySettings) complete(data dataKind) error {
	q.reading.Sort, q.reading.MaxJump = cmp.Or(q.reading.Sort, data.defaults.Sort), cmp.Or(q.reading.MaxJump, data.defaults.MaxJump)
	switch {
	case q.minMeters < 1:
		return errors.New("--min-meters must be at least 1")
	case q.threshold < 0 || math.IsNaN(q.threshold):
		return errors.New("--threshold must be 0 or more")
	case q.rules.Window == 0 || q.rules.Max == 0 || q.format.Scale == 0:
		return errors.New("--window, --max-reading and --scale cannot be 0")
	}
	return errors.Join(q.format.Validate(), q.rules.Validate(), q.lav.Validate(), q.reading.Validate())
}
