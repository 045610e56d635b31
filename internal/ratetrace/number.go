package ratetrace

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
)

var (
	// ParseFloat alone would also take hexadecimal and infinity.
	decimal = regexp.MustCompile(`^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$`)
	// ambiguous is a fraction to some, and thousands to others.
	ambiguous = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
)

func isNumber(field []byte) bool { return decimal.Match(field) }

// decimalMark is that of the first rate that leaves no doubt, or 0 if it is unknown.
func decimalMark(fields [][]byte, delimiter byte) byte {
	for _, field := range fields {
		if i := bytes.IndexAny(field, ".,"); i >= 0 && isNumber(field) && !ambiguous.Match(field) {
			return field[i]
		}
	}
	if delimiter == ';' {
		return 0 // as is usual where the point groups thousands
	}
	return '.'
}

func parseRate(field []byte, mark byte) (float64, error) {
	if !isNumber(field) {
		return 0, errors.New("is not a number; write it without a unit or thousands separators")
	}
	if i := bytes.IndexAny(field, ".,"); i >= 0 && field[i] != mark {
		if ambiguous.Match(field) {
			return 0, errors.New("may have a decimal mark or a thousands separator; leave out the separator, or add a decimal place")
		}
		return 0, fmt.Errorf("has another decimal mark than the rates before it, which have %q", mark)
	}
	rate, err := strconv.ParseFloat(string(bytes.Replace(field, []byte(","), []byte("."), 1)), 64)
	switch {
	case rate < 0:
		return 0, errors.New("is negative")
	case err != nil || rate > 1e15:
		return 0, errors.New("is too large")
	}
	return rate, nil
}
