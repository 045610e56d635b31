package smartgrid

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tiebeam/tiebeam/internal/csvline"
	"github.com/tiebeam/tiebeam/transforms"
)

// nem12 reads AEMO's Meter Data File Format. Its times are market time, as written,
// and its values are in thousands of the base unit: kWh, kVArh or kVAh.
type nem12 struct {
	*parser
	meter     string // of the last 200 record; empty if that was faulty
	wanted    bool
	intervals int // in a day
	unit      float64
	open      bool // the 900 record that ends the file is still to come

	// The last 300 record. If its quality varies, 400 records say which values count.
	midnight, line int64
	values         []float64 // NaN for an empty cell
	awaited        int       // the values that still lack a quality
}

// Columns of the records, from 0.
const (
	nmiColumn, suffixColumn, unitColumn, lengthColumn = 1, 4, 7, 8 // 200
	dateColumn, firstValueColumn                      = 1, 2       // 300
	fromColumn, toColumn, qualityColumn               = 1, 2, 3    // 400
)

func startsNEM12(fields [][]byte, layout Layout) bool {
	if layout != "" && layout != NEM12 || len(fields) < 2 {
		return false
	}
	kind, _ := csvline.WholeNumber(fields[0])
	return kind == 100 && bytes.HasPrefix(bytes.ToUpper(fields[1]), []byte("NEM")) ||
		kind == 200 && len(fields) > lengthColumn && !isNumber(fields[unitColumn])
}

func (n *nem12) readRecord(line int64) error {
	kind, _ := csvline.WholeNumber(n.fields[0])
	if n.awaited > 0 && kind != 400 {
		return transforms.InputError{Err: n.lacksQualities()}
	}
	switch kind {
	case 100:
		if n.open = true; !bytes.EqualFold(n.field(1), []byte("NEM12")) {
			return transforms.InputError{Err: fmt.Errorf("the file is %s, and only NEM12 holds interval readings", csvline.Quote(n.field(1)))}
		}
	case 200:
		return n.readChannel()
	case 300:
		return n.readDay(line)
	case 400:
		return n.readQualities()
	case 500: // about the meter reader's visit
	case 900:
		n.open, n.meter = false, ""
	default:
		return fmt.Errorf("%s is no NEM12 record: expected 100, 200, 300, 400, 500 or 900", csvline.Quote(n.fields[0]))
	}
	return nil
}

func (n *nem12) field(column int) []byte {
	if column >= len(n.fields) {
		return nil
	}
	return n.fields[column]
}

func (n *nem12) finish() error {
	switch {
	case n.awaited > 0:
		return n.lacksQualities()
	case n.open:
		return errors.New("the NEM12 file is cut short: it has no 900 record at its end")
	}
	return nil
}

func (n *nem12) lacksQualities() error {
	return fmt.Errorf("line %d has quality V, but no 400 record covers %d of its values", n.line, n.awaited)
}

func (n *nem12) readChannel() error {
	const minutes = 24 * 60
	n.meter = ""
	length, _ := csvline.WholeNumber(n.field(lengthColumn))
	if length < 1 || minutes%length != 0 {
		return fmt.Errorf("column %d: %s is no interval length in minutes", lengthColumn+1, csvline.Quote(n.field(lengthColumn)))
	}
	if len(n.fields[nmiColumn]) == 0 {
		return fmt.Errorf("column %d: the meter is missing", nmiColumn+1)
	}
	unit, suffix := strings.ToLower(string(n.fields[unitColumn])), strings.ToUpper(csvline.Text(n.fields[suffixColumn]))
	switch base := []string{"wh", "varh", "vah", "w", "var", "va"}; {
	case slices.Contains(base, unit):
		n.unit = 1e-3
	case slices.Contains(base, strings.TrimPrefix(unit, "m")):
		n.unit = 1e3
	default:
		n.unit = 1
	}
	n.meter, n.intervals, n.wanted = csvline.Text(n.fields[nmiColumn])+"/"+suffix, int(minutes/length), n.wants(suffix)
	return nil
}

func (n *nem12) readDay(line int64) error {
	if n.meter == "" {
		return errors.New("this 300 record has no valid 200 record above it")
	}
	quality := n.field(firstValueColumn + n.intervals)
	if len(quality) == 0 || isNumber(quality) {
		return fmt.Errorf("column %d should hold the quality, after the %d values of a day, but is %s", firstValueColumn+n.intervals+1, n.intervals, csvline.Quote(quality))
	}
	n.table.time, n.table.cells = dateColumn, n.table.cells[:0]
	for i := range n.intervals {
		n.table.cells = append(n.table.cells, cell{column: firstValueColumn + i})
	}
	date, _, err := n.clock.parse(string(n.fields[dateColumn]))
	if err != nil {
		return fmt.Errorf("column %d: date %s %w", dateColumn+1, csvline.Quote(n.fields[dateColumn]), err)
	}
	n.midnight, n.line, n.values = date.UnixMilli(), line, n.values[:0]
	for _, c := range n.table.cells {
		value, present, err := n.value(c.column, n.meter)
		if err != nil {
			return err
		} else if !present {
			value = math.NaN()
		}
		n.values = append(n.values, value*n.unit)
	}
	if flagOf(quality) == 'V' {
		n.awaited = n.intervals
	} else {
		n.emitValues(0, n.intervals, quality)
	}
	return nil
}

func (n *nem12) readQualities() error {
	if n.awaited == 0 {
		return nil // it only gives a reason
	}
	from, _ := csvline.WholeNumber(n.field(fromColumn))
	to, _ := csvline.WholeNumber(n.field(toColumn))
	if next := n.intervals - n.awaited + 1; from != int64(next) || to < from || to > int64(n.intervals) || len(n.field(qualityColumn)) == 0 {
		return fmt.Errorf("this 400 record should give the quality of intervals from %d to at most %d", next, n.intervals)
	}
	n.awaited = n.intervals - int(to)
	n.emitValues(int(from-1), int(to), n.fields[qualityColumn])
	return nil
}

func flagOf(quality []byte) byte { return bytes.ToUpper(quality[:1])[0] }

// emitValues leaves out values of quality N, which are zeros that stand for no data.
func (n *nem12) emitValues(from, to int, quality []byte) {
	for i := from; i < to && n.wanted && flagOf(quality) != 'N'; i++ {
		if at := n.midnight + (day * time.Duration(i) / time.Duration(n.intervals)).Milliseconds(); !math.IsNaN(n.values[i]) {
			n.emitReading(moment{at, at}, n.meter, n.values[i], n.line, firstValueColumn+i)
		}
	}
}
