package smartgrid

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tiebeam/tiebeam/transforms"
)

const maxValue = 1e100

// numberReader reads the values of one file, which must keep to one decimal mark.
type numberReader struct {
	delimiter byte
	mark      byte // 0 until a value has shown it
	// ahead shows visit the values of the whole file until it returns true.
	ahead func(visit func(text []byte) bool)
}

var (
	noReading     = []string{"null", "na", "n/a", "#n/a", "nan", "none", "-", `\n`}
	decimalNumber = regexp.MustCompile(`^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$`)
	eitherWay     = regexp.MustCompile(`^[-+]?[1-9]\d{0,2}[.,]\d{3}$`)
	grouped       = map[byte]*regexp.Regexp{ // by the decimal mark
		'.': regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([,'’ \x{a0}\x{202f}]\d{3})+(\.\d*)?$`),
		',': regexp.MustCompile(`^[-+]?[1-9]\d{0,2}([.'’ \x{a0}\x{202f}]\d{3})+(,\d*)?$`),
	}

	errNotANumber = errors.New("is not a number")
)

func isNumber(field []byte) bool { return decimalNumber.Match(field) }

// read returns a cell's value, and whether it has one.
func (r *numberReader) read(field []byte) (value float64, present bool, err error) {
	if len(field) == 0 {
		return 0, false, nil
	}
	if value, mark, ok := scanShort(field); ok && (mark == 0 || mark == r.mark) {
		return value, true, nil
	}
	text := strings.Replace(string(field), "−", "-", 1)
	if len(text) <= len("#n/a") && slices.Contains(noReading, strings.ToLower(text)) {
		return 0, false, nil
	}
	if r.mark == 0 {
		if r.mark = markOf([]byte(text)); r.mark == 0 && eitherWay.MatchString(text) {
			if err := r.settleMark(text); err != nil {
				return 0, false, err
			}
		}
	}
	value, err = r.parseLong(text)
	return value, err == nil, err
}

// markOf returns the only decimal mark that a value can have, or 0.
func markOf(field []byte) byte {
	i := bytes.IndexAny(field, ".,")
	if i < 0 || eitherWay.Match(field) {
		return 0
	}
	if isNumber(field) {
		return field[i]
	}
	switch point, comma := grouped['.'].Match(field), grouped[','].Match(field); {
	case point && !comma:
		return '.'
	case comma && !point:
		return ','
	}
	return 0
}

// settleMark looks for a value that shows the mark. Failing that, it accepts the
// mark that usually goes with the delimiter.
func (r *numberReader) settleMark(text string) error {
	r.ahead(func(field []byte) bool {
		r.mark = markOf(field)
		return r.mark != 0
	})
	mark := text[strings.IndexAny(text, ".,")]
	switch {
	case r.mark != 0:
	case (mark == ',') == (r.delimiter == ';'):
		r.mark = mark
	default:
		return transforms.InputError{Err: errors.New("may have a decimal mark or a thousands separator; set the mark (--decimal-mark point or comma)")}
	}
	return nil
}

// scanShort reads up to 15 digits and a mark. Both the digits and the power of
// ten are then exact, so their quotient is correctly rounded.
func scanShort(field []byte) (value float64, mark byte, ok bool) {
	if len(field) > 15 {
		return 0, 0, false
	}
	digits, scale := int64(0), 1.0
	for _, c := range field {
		switch {
		case c-'0' <= 9:
			if digits = digits*10 + int64(c-'0'); mark != 0 {
				scale *= 10
			}
		case (c == '.' || c == ',') && mark == 0 && len(field) > 1:
			mark = c
		default:
			return 0, 0, false
		}
	}
	return float64(digits) / scale, mark, true
}

func (r *numberReader) parseLong(text string) (float64, error) {
	mark, separators := byte('.'), ",'’ \u00a0\u202f"
	if r.mark == ',' {
		mark, separators = ',', "."+separators[1:]
	}
	if strings.ContainsAny(text, separators) {
		if !grouped[mark].MatchString(text) {
			if isNumber([]byte(text)) {
				return 0, fmt.Errorf("has another decimal mark than the file, which has %q", mark)
			}
			return 0, errNotANumber
		}
		text = strings.Join(strings.FieldsFunc(text, func(c rune) bool { return strings.ContainsRune(separators, c) }), "")
	}
	// ParseFloat alone would also take hexadecimal and infinity.
	plain := !strings.ContainsAny(text, "xXnN_")
	value, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	switch {
	case plain && math.Abs(value) > maxValue:
		return 0, fmt.Errorf("is beyond the limit of %g", maxValue)
	case !plain || err != nil:
		return 0, errNotANumber
	}
	return value, nil
}
