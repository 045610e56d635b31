package smartgrid

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/tiebeam/tiebeam/internal/csvline"
	"github.com/tiebeam/tiebeam/transforms"
)

// timestampParser reads the spellings of a date and time.
type timestampParser struct {
	order       DateOrder
	countsHours bool
	// ahead shows visit the timestamps of the whole file until it returns true.
	ahead func(visit func(text []byte) bool)
}

const weekday = `(?i:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?`

var (
	numericDate = regexp.MustCompile(`^` + weekday + `(\d{1,4})([-/.]) ?(\d{1,2})[-/.] ?(\d{1,4})(?:[Tt ,]+|$)`)
	namedDate   = regexp.MustCompile(`^` + weekday + `(\d{1,2}\.?[-/ ]?[A-Za-z]{3,9}\.?[-/ ]?(?:\d{4}|\d\d)|[A-Za-z]{3,9}\.? \d{1,2},? \d{4})(?:[ ,]+|$)`)
	timeOfDay   = regexp.MustCompile(`^(?i)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)? ?([ap]m)? ?(z|utc|gmt|[-+]\d\d(?::?\d\d)?)?$`)
	dateParts   = regexp.MustCompile(`\d+|[A-Za-z]+`)

	errNotATime = errors.New("is not a date and time such as 2024-03-31 23:00:00")
)

func isDate(field []byte) bool { return numericDate.Match(field) || namedDate.Match(field) }

func (p *timestampParser) parse(text string) (t time.Time, hasOffset bool, err error) {
	if len(text) == len(time.DateOnly) {
		if t, err := time.Parse(time.DateOnly, text); err == nil {
			return t, false, nil
		}
	} else if t, err := time.Parse(time.DateTime, text); err == nil {
		return t, false, nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime + "Z07:00"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true, nil
		}
	}
	if n, ok := csvline.WholeNumber([]byte(text)); ok {
		return p.parseCount(n)
	}
	date, rest, err := p.parseDate(strings.Join(strings.Fields(text), " "))
	if err != nil || rest == "" {
		return date, false, err
	}
	return addTimeOfDay(date, rest)
}

// parseCount tells hours, seconds and milliseconds since 1970 apart by size.
func (p *timestampParser) parseCount(n int64) (t time.Time, hasOffset bool, err error) {
	switch {
	case n >= 0 && n < 1e7 && p.countsHours:
		return time.Unix(n*3600, 0).UTC(), false, nil
	case n >= 0 && n < 1e7:
		return t, false, errors.New("is a number of unknown unit; write it as a date, or if it counts hours, call the column hour")
	case n >= 1e7 && n < 1e8:
		if t, err = time.Parse("20060102", strconv.FormatInt(n, 10)); err == nil {
			return t, false, nil
		}
	case n >= 1e8 && n < 2e9:
		// From 1.9e9 on, the digits may also spell a date and an hour.
		if _, err := time.Parse("2006010215", strconv.FormatInt(n, 10)); n < 19e8 || err != nil {
			return time.Unix(n, 0).UTC(), true, nil
		}
	case n >= 3e11 && n < 4e12:
		return time.UnixMilli(n).UTC(), true, nil
	}
	return t, false, errNotATime
}

func (p *timestampParser) parseDate(text string) (date time.Time, rest string, err error) {
	if m := namedDate.FindStringSubmatch(text); m != nil {
		plain := strings.Replace(strings.ToLower(strings.Join(dateParts.FindAllString(m[1], -1), " ")), "sept ", "sep ", 1)
		for _, layout := range []string{"2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006", "2 Jan 06"} {
			if date, err = time.Parse(layout, plain); err == nil {
				return date, text[len(m[0]):], nil
			}
		}
	}
	m := numericDate.FindStringSubmatch(text)
	if m == nil {
		return date, "", errNotATime
	}
	year, month, day, err := p.arrange(m)
	if err != nil {
		return date, "", err
	}
	date = time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if int(date.Month()) != month || date.Day() != day {
		return date, "", fmt.Errorf("is not a date: there is no day %d in month %d", day, month)
	}
	return date, text[len(m[0]):], nil
}

// arrange takes a match of numericDate. A file keeps to the order of its first
// date that can have only one.
func (p *timestampParser) arrange(m []string) (year, month, day int, err error) {
	first, second, third := atoi(m[1]), atoi(m[3]), atoi(m[4])
	if len(m[1]) == 4 {
		return first, second, third, nil
	}
	if len(m[4]) != 4 && (len(m[4]) != 2 && p.order != YearFirst || len(m[1]) > 2) {
		return 0, 0, 0, errors.New("needs a year of four digits")
	}
	if p.order == "" {
		p.order = orderOf(m)
	}
	if p.order == "" && (first != second || len(m[4]) != 4) {
		p.ahead(func(text []byte) bool {
			p.order = orderOf(numericDate.FindStringSubmatch(string(text)))
			return p.order != ""
		})
		if p.order == "" {
			return 0, 0, 0, transforms.InputError{Err: errors.New(
				"may have the day, the month or the year first; set the date order (--date-order dmy, mdy or ymd)")}
		}
	}
	switch p.order {
	case YearFirst:
		return fullYear(first), second, third, nil
	case DayFirst:
		return fullYear(third), second, first, nil
	}
	return fullYear(third), first, second, nil
}

// orderOf returns the only order that a match of numericDate can have, if there is one.
func orderOf(m []string) DateOrder {
	switch {
	case m == nil || len(m[1]) == 4:
	case atoi(m[3]) > 12:
		return MonthFirst
	case m[2] == "." || atoi(m[1]) > 12 && len(m[4]) == 4:
		return DayFirst
	}
	return ""
}

func fullYear(year int) int {
	switch {
	case year < 69:
		return 2000 + year
	case year < 100:
		return 1900 + year
	}
	return year
}

func addTimeOfDay(date time.Time, text string) (t time.Time, hasOffset bool, err error) {
	m := timeOfDay.FindStringSubmatch(text)
	if m == nil {
		return t, false, errNotATime
	}
	hour, minute, second, half, zone := atoi(m[1]), atoi(m[2]), atoi(m[3]), strings.ToLower(m[5]), m[6]
	if hour > 24 || hour == 24 && minute+second > 0 || minute > 59 || second > 59 || half != "" && (hour < 1 || hour > 12) {
		return t, false, errors.New("is not a time of day")
	}
	if half != "" {
		if hour %= 12; half == "pm" {
			hour += 12
		}
	}
	offset := 0
	if digits := strings.ReplaceAll(zone, ":", "") + "00"; digits[0] == '+' || digits[0] == '-' {
		offset = atoi(digits[:3])*3600 + atoi(digits[:1]+digits[3:5])*60
	}
	nanos := atoi((m[4] + "000000000")[:9])
	return time.Date(date.Year(), date.Month(), date.Day(), hour, minute, second, nanos, time.FixedZone("", offset)), zone != "", nil
}

// atoi takes digits that a pattern has matched; none mean 0.
func atoi(digits string) int {
	n, _ := strconv.Atoi(digits)
	return n
}
