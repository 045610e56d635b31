package linearroad

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tiebeam/tiebeam/internal/csvline"
	"github.com/tiebeam/tiebeam/transforms"
)

type column struct {
	place    int      // where it is without a header, from 0
	headings []string // messages use the first
}

// table reads the lines of a file of whole numbers.
type table struct {
	kind     string
	columns  []column
	required int  // the first so many columns, which every row has
	exact    bool // without a header, a row has no others

	delimiter byte // 0 before the header or the first row
	places    []int
	reordered bool
	fields    [][]byte
	split     bool   // fields is of the current line
	title     []byte // the first line that was skipped
}

func newTable(kind string, columns []column, required int) *table {
	t := &table{kind: kind, columns: columns, required: required}
	for _, c := range columns {
		t.places = append(t.places, c.place)
	}
	return t
}

// read fills row with the required columns, unless the line is a title, the header or empty.
func (t *table) read(row []int32, text []byte) (isRow bool, err error) {
	if t.split = t.delimiter == 0 || t.reordered || !scanPlain(row, text, t.delimiter, t.exact); t.split {
		return t.readCarefully(row, text)
	}
	return true, nil
}

// further returns another column of the row that has just been read.
func (t *table) further(column int, text []byte) (v int32, err error) {
	if !t.split {
		if t.fields, err = csvline.Split(t.fields[:0], text, t.delimiter); err != nil {
			return 0, err
		}
		t.split = true
	}
	switch place, name := t.places[column], t.columns[column].headings[0]; {
	case place < 0:
		return 0, fmt.Errorf("this request needs a column %s, which the header lacks", name)
	case place >= len(t.fields):
		return 0, fmt.Errorf("the row has %d columns, but this request needs column %d (%s)", len(t.fields), place+1, name)
	}
	return t.integer(column)
}

func (t *table) Finish() error {
	if t.delimiter == 0 && t.title != nil {
		return fmt.Errorf("no %s rows found; line 1 is %s", t.kind, csvline.Quote(t.title))
	}
	return nil
}

// readCarefully handles quotes, spaces, empty lines, titles and the header.
func (t *table) readCarefully(row []int32, text []byte) (isRow bool, err error) {
	delimiter := t.delimiter
	if delimiter == 0 {
		delimiter = csvline.Delimiter(text)
		if t.title == nil && len(bytes.TrimSpace(text)) > 0 {
			t.title = bytes.Clone(text)
		}
	}
	if t.fields, err = csvline.Split(t.fields[:0], text, delimiter); err != nil {
		return false, err
	}
	fields := csvline.Used(t.fields)
	if len(fields) == 0 {
		return false, nil
	}
	if t.delimiter == 0 && !slices.ContainsFunc(fields, isInteger) {
		if len(fields) < t.required {
			return false, nil // a title
		}
		if err := t.readHeader(fields); err != nil {
			return false, transforms.InputError{Err: err}
		}
		t.delimiter, t.exact = delimiter, false
		return false, nil
	}
	if need := slices.Max(t.places[:t.required]) + 1; len(t.fields) < need || t.exact && len(fields) > need {
		return false, fmt.Errorf("the row has %d columns, but needs %d: %s", len(t.fields), need, t.layout())
	}
	t.delimiter = delimiter
	for column := range row {
		if row[column], err = t.integer(column); err != nil {
			return false, err
		}
	}
	return true, nil
}

// readHeader follows a header that names every required column. One that does not
// must at least agree with the usual order.
func (t *table) readHeader(fields [][]byte) error {
	named := make([]int, len(t.columns))
	for i, c := range t.columns {
		named[i] = slices.IndexFunc(fields, func(f []byte) bool { return slices.Contains(c.headings, csvline.Name(f)) })
	}
	lacking := slices.Index(named[:t.required], -1)
	if lacking < 0 {
		t.reordered = !slices.Equal(named[:t.required], t.places[:t.required])
		for i, place := range named {
			if place >= 0 || t.reordered || slices.Contains(named, t.places[i]) {
				t.places[i] = place
			}
		}
		return nil
	}
	for i, place := range named {
		if place >= 0 && place != t.places[i] {
			return fmt.Errorf("the header has %s in column %d and lacks %s; expected %s",
				t.columns[i].headings[0], place+1, t.columns[lacking].headings[0], t.layout())
		}
	}
	if slices.Max(named) < 0 {
		return errors.New("the line is neither a row of numbers nor a header; expected " + t.layout())
	}
	return nil
}

func (t *table) layout() string {
	var names []string
	for _, c := range t.columns[:t.required] {
		names = append(names, c.headings[0])
	}
	return strings.Join(names, ",")
}

func isInteger(field []byte) bool {
	_, ok := csvline.WholeNumber(field)
	return ok
}

func (t *table) integer(column int) (int32, error) {
	place, fault := t.places[column], "is not a whole number"
	n, ok := csvline.WholeNumber(t.fields[place])
	if ok && n == int64(int32(n)) {
		return int32(n), nil
	} else if ok {
		fault = "is beyond the limit of 2147483647"
	}
	return 0, fmt.Errorf("column %d (%s): %s %s", place+1, t.columns[column].headings[0], csvline.Quote(t.fields[place]), fault)
}
