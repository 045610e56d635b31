package pack

import (
	"bytes"
	"reflect"
	"unsafe"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/coder"
)

// HasOwnCoder reports whether values of t go through the coder that is registered for
// them. That is so where a field may hold what cannot be written.
func HasOwnCoder(t reflect.Type) bool {
	if t.Kind() != reflect.Struct || isTime(t) {
		return false
	}
	for field := range t.Fields() {
		if kind := field.Type.Kind(); kind == reflect.Interface || kind == reflect.Func || kind == reflect.Chan {
			return coder.LookupCustomCoder(t) != nil
		}
	}
	return false
}

func (c *codec) putCoded(e *Encoder, p unsafe.Pointer) {
	var encoded bytes.Buffer
	e.Fail(beam.NewElementEncoder(c.t).Encode(c.at(p).Interface(), &encoded))
	e.Bytes(encoded.Bytes())
}

func (c *codec) getCoded(d *Decoder, p unsafe.Pointer) {
	v, err := beam.NewElementDecoder(c.t).Decode(bytes.NewReader(d.View()))
	if d.Fail(err); d.Err == nil {
		c.at(p).Set(reflect.ValueOf(v))
	}
}

// unlessPinned has the codec use other functions for bytes that leave the process.
func (c *codec) unlessPinned(put func(*Encoder, unsafe.Pointer), get func(*Decoder, unsafe.Pointer)) {
	putFields, getFields := c.put, c.get
	c.put = func(e *Encoder, p unsafe.Pointer) {
		if e.Pins != nil {
			putFields(e, p)
		} else {
			put(e, p)
		}
	}
	c.get = func(d *Decoder, p unsafe.Pointer) {
		if d.Pins != nil {
			getFields(d, p)
		} else {
			get(d, p)
		}
	}
}
