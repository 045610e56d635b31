package smartgrid

import (
	"bytes"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
)

// clock turns the timestamps of one file into wall-clock times.
type clock struct {
	timestampParser
	early time.Duration  // that a reading is before its timestamp
	saw24 bool           // 24:00, which only ends an interval
	zone  *time.Location // nil for the time as written
	// localTime is the first that counted as written although it is not in UTC.
	localTime time.Time

	text     []byte // the previous timestamp, which most rows repeat
	stamp    stamp
	previous moment
	// passed has the times of a repeated hour that a meter has been through once.
	passed map[meterTime]bool
}

// moment is a time on the wall clock and in UTC, in milliseconds. They are equal
// where the zone is not known.
type moment struct{ wall, instant int64 }

func (m moment) eventTime() beam.EventTime { return beam.EventTime(m.wall) }
func (m moment) shift() int32              { return int32((m.wall - m.instant) / 1000) }

// stamp is what a timestamp can mean.
type stamp struct {
	moment
	again int64 // the instant when the clock shows it a second time, or 0
}

type meterTime struct {
	meter string
	wall  int64
}

const day = 24 * time.Hour

func (c *clock) repeats(text []byte) bool { return len(text) > 0 && bytes.Equal(text, c.text) }

func (c *clock) read(text []byte) (stamp, error) {
	if c.repeats(text) {
		return c.stamp, nil
	}
	t, hasOffset, err := c.parse(string(text))
	if err != nil {
		return stamp{}, err
	}
	t, c.saw24 = t.Add(-c.early), c.saw24 || bytes.Contains(text, []byte(" 24:00")) || bytes.Contains(text, []byte("T24:00"))
	if c.text = append(c.text[:0], text...); !hasOffset {
		c.stamp = c.local(t.UnixMilli())
		return c.stamp, nil
	}
	if c.zone != nil {
		t = t.In(c.zone)
	} else if c.localTime.IsZero() && offsetOf(t) != 0 {
		c.localTime = t
	}
	c.stamp = stamp{moment: moment{t.UnixMilli() + offsetOf(t), t.UnixMilli()}}
	return c.stamp, nil
}

func offsetOf(t time.Time) int64 {
	_, seconds := t.Zone()
	return int64(seconds) * 1000
}

// local returns the stamp of a time without an offset.
func (c *clock) local(wall int64) stamp {
	if c.zone == nil {
		return stamp{moment: moment{wall, wall}}
	}
	offsetAt := func(millis int64) int64 { return offsetOf(time.UnixMilli(millis).In(c.zone)) }
	before, after := offsetAt(wall-day.Milliseconds()), offsetAt(wall+day.Milliseconds())
	switch {
	case before == after || offsetAt(wall-after) != after:
		return stamp{moment: moment{wall, wall - before}}
	case offsetAt(wall-before) != before:
		return stamp{moment: moment{wall, wall - after}}
	}
	return stamp{moment{wall, wall - before}, wall - after}
}

// place returns the moment of a meter's next reading, which has the stamp s.
func (c *clock) place(s stamp, meter string) moment {
	m := s.moment
	if s.again != 0 {
		if key := (meterTime{meter, s.wall}); c.passed[key] {
			m.instant = s.again
		} else {
			c.passed[key] = true
		}
	}
	// When summer time ends the wall clock goes back although the file is in
	// order. The repeated hour stays at the latest time so far, on the same day.
	if p := c.previous; m.wall < p.wall && m.instant >= p.instant && p.wall-m.wall < time.Hour.Milliseconds() &&
		m.wall/day.Milliseconds() == p.wall/day.Milliseconds() {
		m.wall = p.wall
	}
	c.previous = m
	return m
}
