package pack

import (
	"reflect"
	"sync"
	"time"
	"unsafe"
)

// isTime includes the types that are defined as a time.Time.
func isTime(t reflect.Type) bool { return t.ConvertibleTo(reflect.TypeFor[time.Time]()) }

// putTime leaves out the monotonic reading, which means nothing to another process.
func putTime(e *Encoder, p unsafe.Pointer) {
	t := *(*time.Time)(p)
	e.Int(t.Unix())
	e.Int(int64(t.Nanosecond()))
	e.zone(t)
}

func getTime(d *Decoder, p unsafe.Pointer) {
	*(*time.Time)(p) = time.Unix(d.Int(), d.Int()).In(d.zone())
}

const (
	utcZone = iota
	localZone
	fixedZone
	namedZone
)

func (e *Encoder) zone(t time.Time) {
	switch start, end := t.ZoneBounds(); {
	case t.Location() == time.UTC:
		e.Uint(utcZone)
	case t.Location() == time.Local:
		e.Uint(localZone)
	case start.IsZero() && end.IsZero():
		name, offset := t.Zone()
		e.Uint(fixedZone)
		e.String(name)
		e.Int(int64(offset))
	default:
		e.Uint(namedZone)
		e.String(t.Location().String())
	}
}

var zones sync.Map // by name, since each takes a file to load

func (d *Decoder) zone() *time.Location {
	switch d.Uint() {
	case utcZone:
		return time.UTC
	case localZone:
		return time.Local
	case fixedZone:
		return time.FixedZone(d.Text(), int(d.Int()))
	}
	name := d.Text()
	zone, known := zones.Load(name)
	if !known {
		loaded, err := time.LoadLocation(name)
		if d.Fail(err); err != nil {
			return time.UTC
		}
		zone, _ = zones.LoadOrStore(name, loaded)
	}
	return zone.(*time.Location)
}
