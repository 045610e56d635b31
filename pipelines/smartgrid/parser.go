package smartgrid

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"

	"github.com/tiebeam/tiebeam/internal/csvline"
	"github.com/tiebeam/tiebeam/transforms"
)

const maxColumns = 1_000_000

// NewParser implements [transforms.Format].
func (f Format) NewParser(emit func(beam.EventTime, Reading)) transforms.Parser {
	p := &parser{format: f, emit: emit, input: transforms.Input{Alone: true}}
	p.format.Scale = cmp.Or(f.Scale, 1)
	p.clock = clock{timestampParser: timestampParser{order: f.DateOrder}, passed: map[meterTime]bool{}}
	p.numbers.mark = map[DecimalMark]byte{Point: '.', Comma: ','}[f.DecimalMark]
	p.clock.ahead = func(visit func([]byte) bool) { p.lookAhead([]cell{{column: p.table.time}}, visit) }
	p.numbers.ahead = func(visit func([]byte) bool) { p.lookAhead(p.table.cells, visit) }
	return p
}

// parser finds the layout of a file, and holds what all layouts need.
type parser struct {
	format Format
	emit   func(beam.EventTime, Reading)
	input  transforms.Input

	title     []byte // the first line that was skipped
	unknown   []byte // a line that may be a header with other names
	table     *table // nil until the layout is known
	start     int64  // the line of the header, after which the rows begin
	header    string
	nem12     *nem12 // nil for other layouts
	delimiter byte
	clock     clock
	numbers   numberReader
	fields    [][]byte
	meters    names
	channels  names
	rows      int
	// Whether any row had the channel that is asked for, and one that had another.
	hasChannel   bool
	otherChannel string
}

func (p *parser) Begin(input transforms.Input) { p.input = input }

func (p *parser) ParseLine(number int64, text []byte) error {
	if p.table == nil {
		isRow, err := p.findStart(number, text)
		if err != nil {
			return transforms.InputError{Err: err}
		} else if !isRow {
			return nil
		}
	}
	if string(text) == p.header {
		return nil // files that were joined end to end
	}
	if err := p.split(text); err != nil || len(csvline.Used(p.fields)) == 0 {
		return err
	}
	if p.nem12 != nil {
		return p.nem12.readRecord(number)
	}
	return p.readRow(number)
}

func (p *parser) split(text []byte) (err error) {
	if len(text) >= maxColumns && bytes.Count(text, []byte{p.delimiter}) >= maxColumns {
		return fmt.Errorf("the line is beyond the limit of %d columns", maxColumns)
	}
	p.fields, err = csvline.Split(p.fields[:0], text, p.delimiter)
	return err
}

func (p *parser) Finish() error {
	switch {
	case p.table == nil && p.title != nil:
		return fmt.Errorf("no header with a timestamp column and no readings found; the file starts with %s", csvline.Quote(p.title))
	case p.otherChannel != "" && !p.hasChannel:
		return fmt.Errorf("there is no channel %s, but there is %s", p.format.Channel, p.otherChannel)
	case p.nem12 != nil:
		return p.nem12.finish()
	}
	if p.clock.saw24 && p.format.Stamps == "" {
		log.Warnf(context.Background(), "tiebeam: %s: a reading at 24:00 counts for the next day; if timestamps end their intervals, say so (--stamps end)", p.input.Name)
	}
	if !p.clock.localTime.IsZero() {
		log.Warnf(context.Background(), "tiebeam: %s: days follow the clock as written (UTC%s); for the days of UTC or another zone, set the time zone (--timezone)",
			p.input.Name, p.clock.localTime.Format("-07:00"))
	}
	return nil
}

// findStart skips titles until the header, or the first row of a file without one.
func (p *parser) findStart(number int64, text []byte) (isRow bool, err error) {
	given := p.format.Header != ""
	if given {
		text = []byte(p.format.Header)
	}
	p.delimiter = csvline.Delimiter(text)
	if err := p.split(bytes.Clone(text)); err != nil {
		return false, err
	}
	fields := csvline.Used(p.fields)
	switch {
	case len(fields) == 0:
		return false, nil
	case startsNEM12(fields, p.format.Layout):
		isRow, p.table, p.nem12 = true, new(table), &nem12{parser: p}
	case p.format.Layout != NEM12 && (given || p.format.isHeader(fields)):
		isRow, p.header, p.start = given, string(text), number
		p.table, err = p.format.tableOf(fields)
	case !looksLikeRow(fields):
		if p.title == nil {
			p.title = bytes.Clone(text)
		}
		if len(fields) > 1 {
			p.unknown = bytes.Clone(text)
		}
		return false, nil
	case p.format.Layout == NEM12:
		return false, fmt.Errorf("a NEM12 file starts with a 100 or 200 record, not with %s", csvline.Quote(text))
	case p.unknown != nil:
		return false, fmt.Errorf("the header %s has no column called %s; name the one with the time (--time-column)",
			csvline.Quote(p.unknown), cmp.Or(p.format.TimeColumn, "timestamp, time, date or hour"))
	default:
		isRow = true
		p.table, err = p.format.headerless(max(len(fields), min(len(p.fields), 3)))
	}
	if err != nil {
		return false, err
	}
	if p.format.Channel != "" && p.nem12 == nil && p.table.channel < 0 {
		return false, fmt.Errorf("channel %s is asked for, but the file has no channels", p.format.Channel)
	}
	return isRow, p.followTable()
}

// followTable sets what the layout means for times and numbers.
func (p *parser) followTable() (err error) {
	p.numbers.delimiter, p.clock.countsHours = p.delimiter, p.table.countsHours
	if p.format.Stamps == End && p.nem12 == nil && !p.table.hasIntervals() {
		p.clock.early = time.Millisecond
	}
	if p.format.TimeZone != "" {
		p.clock.zone, err = time.LoadLocation(p.format.TimeZone)
	}
	return err
}

// lookAhead shows visit some cells of every row, until it returns true.
func (p *parser) lookAhead(cells []cell, visit func([]byte) bool) {
	if p.input.Lines == nil {
		return
	}
	var fields [][]byte
	var number int64
	for text := range p.input.Lines {
		if number++; number <= p.start {
			continue
		}
		fields, _ = csvline.Split(fields[:0], text, p.delimiter) // a fault is reported in its turn
		for _, c := range cells {
			if c.column < len(fields) && visit(fields[c.column]) {
				return
			}
		}
	}
}

// wants reports whether a channel is to be read.
func (p *parser) wants(channel string) bool {
	if p.format.Channel == "" || strings.EqualFold(channel, p.format.Channel) {
		p.hasChannel = true
		return true
	}
	p.otherChannel = channel
	return false
}

// unnamedMeter is the meter of a file that names none.
func (p *parser) unnamedMeter() string {
	switch {
	case p.format.MeterName != "":
		return p.format.MeterName
	case p.input.Alone:
		return "meter"
	}
	name := strings.TrimSuffix(p.input.Name, ".gz")
	return strings.TrimSuffix(name, filepath.Ext(name))
}

// value reads a cell of the current line.
func (p *parser) value(column int, meter string) (value float64, present bool, err error) {
	value, present, err = p.numbers.read(p.fields[column])
	if err != nil {
		err = fmt.Errorf("column %d (meter %q): %s %w", column+1, meter, csvline.Quote(p.fields[column]), err)
	}
	return value * p.format.Scale, present, err
}

func (p *parser) emitReading(at moment, meter string, value float64, line int64, column int) {
	p.emit(at.eventTime(), Reading{Meter: meter, Value: value, File: p.input.Name, Input: int32(p.input.Index), Line: line, Column: int32(column + 1), Shift: at.shift()})
}
