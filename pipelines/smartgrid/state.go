package smartgrid

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/tiebeam/tiebeam/internal/pack"
)

// The types below are stored in checkpoints. Other fields need another stateVersion.
const stateVersion = 1

type parserState struct {
	Title, Unknown         []byte
	Header                 string
	Start                  int64
	Delimiter, DecimalMark byte
	Rows                   int
	HasChannel             bool
	OtherChannel           string
	Clock                  clockState
	Table                  *tableState
	NEM12                  *nem12State
}

type clockState struct {
	Order                         DateOrder
	Saw24                         bool
	LocalTime                     time.Time
	Text                          []byte
	Wall, Instant, Again          int64
	PreviousWall, PreviousInstant int64
	Passed                        []passedState
}

type passedState struct {
	Meter string
	Wall  int64
}

type tableState struct {
	Width, Time, TimeOfDay, Meter, Channel int
	CountsHours, Guessed                   bool
	Cells                                  []cellState
}

type cellState struct {
	Column int
	Meter  string
	Offset time.Duration
}

type nem12State struct {
	Meter              string
	Wanted, Open       bool
	Intervals, Awaited int
	Unit               float64
	Midnight, Line     int64
	Values             []float64
}

// MarshalBinary returns all that the lines so far mean for those to come.
func (p *parser) MarshalBinary() ([]byte, error) {
	s := parserState{
		Title: p.title, Unknown: p.unknown, Header: p.header, Start: p.start, Delimiter: p.delimiter, DecimalMark: p.numbers.mark,
		Rows: p.rows, HasChannel: p.hasChannel, OtherChannel: p.otherChannel, Clock: p.clock.state(),
	}
	if p.table != nil {
		s.Table = p.table.state()
	}
	if n := p.nem12; n != nil {
		s.NEM12 = &nem12State{
			Meter: n.meter, Wanted: n.wanted, Open: n.open, Intervals: n.intervals, Awaited: n.awaited,
			Unit: n.unit, Midnight: n.midnight, Line: n.line, Values: n.values,
		}
	}
	var e pack.Encoder
	e.Uint(stateVersion)
	pack.Put(&e, &s)
	return e.Buf, e.Err
}

// UnmarshalBinary lets a new parser go on where another was.
func (p *parser) UnmarshalBinary(data []byte) error {
	d := pack.Decoder{Buf: data}
	if version := d.Uint(); version != stateVersion {
		return fmt.Errorf("the meter parser's state has version %d, and this release reads %d", version, stateVersion)
	}
	s := pack.Get[parserState](&d)
	p.title, p.unknown, p.header, p.start, p.delimiter, p.numbers.mark = s.Title, s.Unknown, s.Header, s.Start, s.Delimiter, s.DecimalMark
	p.rows, p.hasChannel, p.otherChannel = s.Rows, s.HasChannel, s.OtherChannel
	if p.clock.restore(s.Clock); d.Err != nil || s.Table == nil {
		return d.Err
	}
	if n := s.NEM12; n != nil {
		p.nem12 = &nem12{
			parser: p, meter: n.Meter, wanted: n.Wanted, open: n.Open, intervals: n.Intervals, awaited: n.Awaited,
			unit: n.Unit, midnight: n.Midnight, line: n.Line, values: n.Values,
		}
	}
	p.table = s.Table.table()
	return p.followTable()
}

func (c *clock) state() clockState {
	s := clockState{
		Order: c.order, Saw24: c.saw24, LocalTime: c.localTime, Text: c.text, Wall: c.stamp.wall, Instant: c.stamp.instant, Again: c.stamp.again,
		PreviousWall: c.previous.wall, PreviousInstant: c.previous.instant,
	}
	for key := range c.passed {
		s.Passed = append(s.Passed, passedState{key.meter, key.wall})
	}
	slices.SortFunc(s.Passed, func(a, b passedState) int { return cmp.Or(cmp.Compare(a.Wall, b.Wall), cmp.Compare(a.Meter, b.Meter)) })
	return s
}

func (c *clock) restore(s clockState) {
	c.order, c.saw24, c.localTime, c.text = s.Order, s.Saw24, s.LocalTime, s.Text
	c.stamp, c.previous = stamp{moment{s.Wall, s.Instant}, s.Again}, moment{s.PreviousWall, s.PreviousInstant}
	for _, key := range s.Passed {
		c.passed[meterTime{key.Meter, key.Wall}] = true
	}
}

func (t *table) state() *tableState {
	s := &tableState{Width: t.width, Time: t.time, TimeOfDay: t.timeOfDay, Meter: t.meter, Channel: t.channel, CountsHours: t.countsHours, Guessed: t.guessed}
	for _, c := range t.cells {
		s.Cells = append(s.Cells, cellState{c.column, c.meter, c.offset})
	}
	return s
}

func (s *tableState) table() *table {
	t := &table{width: s.Width, time: s.Time, timeOfDay: s.TimeOfDay, meter: s.Meter, channel: s.Channel, countsHours: s.CountsHours, guessed: s.Guessed}
	for _, c := range s.Cells {
		t.cells = append(t.cells, cell{c.Column, c.Meter, c.Offset})
	}
	return t
}
