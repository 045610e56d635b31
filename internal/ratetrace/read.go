// Package ratetrace reads a rate for each interval from delimited text.
package ratetrace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tiebeam/tiebeam/internal/csvline"
	"github.com/tiebeam/tiebeam/internal/textfile"
)

// maxTitleRows is how far down the header is looked for.
const maxTitleRows = 20

// errorCell is a spreadsheet's #N/A or #DIV/0!, which must not pass for a comment.
var errorCell = regexp.MustCompile(`^#(N/A|[A-Z/0]+[!?])`)

type line struct {
	number int
	text   []byte
}

// layout says where the rates are.
type layout struct {
	delimiter       byte
	column, columns int
}

// Read returns the rates in the file's order. Column is a heading or a number from 1. If it
// is empty, there must be only one column, or one with "rate" in its heading.
func Read(ctx context.Context, path, column string) ([]float64, error) {
	name := textfile.DisplayName(path)
	lines, err := readLines(ctx, path)
	if err != nil {
		return nil, err
	}
	if len(lines) == 0 {
		return nil, fmt.Errorf("%s has no rates", name)
	}
	layout, first, err := findLayout(lines, column)
	if err != nil {
		return nil, fmt.Errorf("%s:%d: %w", name, lines[first].number, err)
	}
	if lines = lines[first:]; len(lines) == 0 {
		return nil, fmt.Errorf("%s has no rates", name)
	}
	fields := make([][]byte, len(lines))
	for i, l := range lines {
		if fields[i], err = layout.pick(l); err != nil {
			return nil, fmt.Errorf("%s:%d: %w", name, l.number, err)
		}
	}
	mark, rates := decimalMark(fields, layout.delimiter), make([]float64, len(lines))
	for i, field := range fields {
		if rates[i], err = parseRate(field, mark); err != nil {
			return nil, fmt.Errorf("%s:%d: the rate %s %w", name, lines[i].number, csvline.Quote(field), err)
		}
	}
	return rates, nil
}

// readLines leaves out comments and empty rows.
func readLines(ctx context.Context, path string) (lines []line, err error) {
	file, err := textfile.Open(ctx, path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", textfile.DisplayName(path), err)
	}
	defer file.Close()
	for number := 1; ; number++ {
		text, err := file.Next()
		if errors.Is(err, io.EOF) {
			return lines, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", textfile.DisplayName(path), number, err)
		}
		if content := bytes.Trim(text, " \t,;|\"\x1a"); len(content) > 0 && (content[0] != '#' || errorCell.Match(content)) {
			lines = append(lines, line{number, bytes.Clone(text)})
		}
	}
}

func (l line) split(delimiter byte) ([][]byte, error) {
	fields, err := csvline.Split(nil, bytes.Clone(l.text), delimiter)
	return csvline.Used(fields), err
}

// findLayout returns the index of the first line of data, or of the line that is at fault.
func findLayout(lines []line, column string) (l layout, first int, err error) {
	number, notNumber := strconv.Atoi(column)
	// The header is the last that fits above the data: a title may speak of rates too.
	var named []int
	for i, candidate := range lines[:min(len(lines), maxTitleRows)] {
		delimiter := csvline.Delimiter(candidate.text)
		fields, _ := candidate.split(delimiter)
		if found := headed(fields, column); notNumber != nil && len(found) > 0 && len(fields) >= l.columns {
			l, first, named = layout{delimiter, found[0], len(fields)}, i+1, found
		} else if first > 0 && slices.ContainsFunc(fields, isNumber) {
			break
		}
	}
	if len(named) > 1 {
		return l, first - 1, fmt.Errorf("columns %d and %d could both be the rates; choose with --column", named[0]+1, named[1]+1)
	} else if len(named) == 1 {
		return l, first, nil
	}

	l.delimiter = csvline.Delimiter(lines[0].text)
	fields, err := lines[0].split(l.delimiter)
	switch l.columns = len(fields); {
	case err != nil:
		return l, 0, err
	case notNumber == nil && (number < 1 || number > len(fields)):
		return l, 0, fmt.Errorf("there is no column %d: they are 1 to %d", number, len(fields))
	case notNumber == nil:
		l.column = number - 1
	case column != "":
		return l, 0, fmt.Errorf("there is no column %q in %s", column, csvline.Quote(lines[0].text))
	case len(fields) != 1:
		return l, 0, fmt.Errorf(`no column of %s is headed "rate"; give its heading or number with --column`, csvline.Quote(lines[0].text))
	}
	if isHeading(fields[l.column]) {
		first = 1
	}
	return l, first, nil
}

// headed lists the columns with the wanted heading, or else those about a rate.
func headed(fields [][]byte, column string) []int {
	var exact, similar []int
	for i, field := range fields {
		switch name := csvline.Name(field); {
		case name == "":
		case column != "" && name == csvline.Name([]byte(column)), column == "" && name == "rate":
			exact = append(exact, i)
		case column == "" && (strings.HasPrefix(name, "rate") || strings.HasSuffix(name, "rate")):
			similar = append(similar, i)
		}
	}
	if len(exact) > 0 {
		return exact
	}
	return similar
}

// isHeading keeps a mistyped or missing first rate from passing for a heading.
func isHeading(field []byte) bool {
	return len(field) > 0 && !bytes.ContainsAny(field[:1], "0123456789+-.,#") && !slices.Contains([]string{"na", "nan", "null", "none", "inf"}, csvline.Name(field))
}

func (l layout) pick(from line) ([]byte, error) {
	fields, err := from.split(l.delimiter)
	switch {
	case err != nil:
		return nil, err
	case len(fields) > l.columns:
		return nil, fmt.Errorf("%s has %d columns, not %d; is there a comma in a number?", csvline.Quote(from.text), len(fields), l.columns)
	case len(fields) <= l.column || len(fields[l.column]) == 0:
		return nil, errors.New("the rate is missing; write 0 for an idle interval")
	case slices.Contains([]string{"total", "totals", "grandtotal", "subtotal", "sum", "average", "mean"}, csvline.Name(fields[0])):
		return nil, fmt.Errorf("%s is not an interval; remove the row", csvline.Quote(fields[0]))
	}
	return fields[l.column], nil
}
