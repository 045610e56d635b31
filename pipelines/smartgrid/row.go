package smartgrid

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/tiebeam/tiebeam/internal/csvline"
	"github.com/tiebeam/tiebeam/transforms"
)

// readRow reads a row of any layout that has a table.
func (p *parser) readRow(number int64) error {
	t := p.table
	if len(p.fields) < t.width || len(csvline.Used(p.fields)) > t.width {
		return fmt.Errorf("the row has %d columns, but the file has %d", len(p.fields), t.width)
	}
	stamp, err := p.readStamp()
	if err != nil {
		return err
	}
	meter, wanted, err := p.readMeter()
	if !wanted {
		return err
	}
	hasIntervals := t.hasIntervals()
	if hasIntervals && stamp.wall%day.Milliseconds() != 0 {
		return fmt.Errorf("column %d: %s has a time of day, but the row holds a whole day", t.time+1, csvline.Quote(p.fields[t.time]))
	}
	at := p.clock.place(stamp, meter)
	for _, c := range t.cells {
		meter := cmp.Or(c.meter, meter)
		if hasIntervals {
			at = p.clock.local(stamp.wall + c.offset.Milliseconds()).moment
		}
		if value, present, err := p.value(c.column, meter); err != nil {
			return err
		} else if present {
			p.emitReading(at, meter, value, number, c.column)
		}
	}
	return nil
}

func (p *parser) readStamp() (stamp, error) {
	t, text := p.table, p.fields[p.table.time]
	if t.timeOfDay >= 0 {
		if text = bytes.Join([][]byte{text, p.fields[t.timeOfDay]}, []byte(" ")); isDate(p.fields[t.timeOfDay]) {
			text = p.fields[t.timeOfDay]
		}
	}
	if p.rows++; t.guessed && p.rows == 2 && p.clock.repeats(text) {
		return stamp{}, transforms.InputError{Err: errors.New(
			"the timestamp repeats, so these columns may not be meters; set the layout (--layout rows or --layout columns)")}
	}
	s, err := p.clock.read(text)
	if err != nil {
		err = fmt.Errorf("column %d: timestamp %s %w", t.time+1, csvline.Quote(text), err)
	}
	return s, err
}

// readMeter returns the meter that the whole row is of, if there is one.
func (p *parser) readMeter() (meter string, wanted bool, err error) {
	switch t := p.table; {
	case t.cells[0].meter != "":
		return "", true, nil
	case t.meter < 0:
		meter = p.unnamedMeter()
	case len(p.fields[t.meter]) == 0:
		return "", false, fmt.Errorf("column %d: the meter is missing", t.meter+1)
	default:
		meter = p.meters.of(p.fields[t.meter])
	}
	if p.table.channel < 0 {
		return meter, true, nil
	}
	channel := p.channels.of(p.fields[p.table.channel])
	return meter + "/" + channel, p.wants(channel), nil
}
