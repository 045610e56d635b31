package pack

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"sync"
	"time"
	"unsafe"

	"google.golang.org/protobuf/proto"
)

// codec writes the value at an address, and reads one into zeroed memory. It is made
// once per type, since reflection at each field would take most of a checkpoint's time.
type codec struct {
	t   reflect.Type
	put func(*Encoder, unsafe.Pointer)
	get func(*Decoder, unsafe.Pointer)
	// boxed is an interface that holds the zero t.
	boxed box
}

var codecs sync.Map // by reflect.Type

func codecOf(t reflect.Type) *codec {
	c, ok := codecs.Load(t)
	if !ok {
		c, _ = codecs.LoadOrStore(t, compile(t, map[reflect.Type]*codec{}))
	}
	return c.(*codec)
}

func compile(t reflect.Type, begun map[reflect.Type]*codec) *codec {
	if c := begun[t]; c != nil {
		return c
	}
	c := &codec{t: t, boxed: boxOf(reflect.Zero(t).Interface())}
	switch begun[t] = c; t.Kind() {
	case reflect.Array:
		c.array(compile(t.Elem(), begun))
	case reflect.Struct:
		c.fields(begun)
	case reflect.Slice:
		c.slice(compile(t.Elem(), begun))
	case reflect.Map:
		c.table(compile(t.Key(), begun), compile(t.Elem(), begun))
	case reflect.Pointer:
		c.pointer(begun)
	case reflect.Interface:
		c.dynamic()
	case reflect.Func, reflect.Chan, reflect.UnsafePointer:
		c.reference(c.pin, c.unpin)
	case reflect.Complex64:
		parts := codecOf(reflect.TypeFor[[2]float32]())
		c.put, c.get = parts.put, parts.get
	case reflect.Complex128:
		parts := codecOf(reflect.TypeFor[[2]float64]())
		c.put, c.get = parts.put, parts.get
	default:
		scalars[t.Kind()](c)
	}
	return c
}

var scalars = map[reflect.Kind]func(*codec){
	reflect.Int: signed[int], reflect.Int8: signed[int8], reflect.Int16: signed[int16], reflect.Int32: signed[int32], reflect.Int64: signed[int64],
	reflect.Uint: unsigned[uint], reflect.Uint8: unsigned[uint8], reflect.Uint16: unsigned[uint16], reflect.Uint32: unsigned[uint32],
	reflect.Uint64: unsigned[uint64], reflect.Uintptr: unsigned[uintptr], reflect.Bool: unsigned[uint8],
	reflect.Float32: func(c *codec) {
		c.put = func(e *Encoder, p unsafe.Pointer) { e.Buf = binary.LittleEndian.AppendUint32(e.Buf, *(*uint32)(p)) }
		c.get = func(d *Decoder, p unsafe.Pointer) { *(*uint32)(p) = binary.LittleEndian.Uint32(d.fixed(4)) }
	},
	reflect.Float64: func(c *codec) {
		c.put = func(e *Encoder, p unsafe.Pointer) { e.Buf = binary.LittleEndian.AppendUint64(e.Buf, *(*uint64)(p)) }
		c.get = func(d *Decoder, p unsafe.Pointer) { *(*uint64)(p) = binary.LittleEndian.Uint64(d.fixed(8)) }
	},
	reflect.String: func(c *codec) {
		c.put = func(e *Encoder, p unsafe.Pointer) { e.String(*(*string)(p)) }
		c.get = func(d *Decoder, p unsafe.Pointer) { *(*string)(p) = d.Text() }
	},
}

var errRange = errors.New("a number does not fit its type on this platform")

func signed[T int | int8 | int16 | int32 | int64](c *codec) {
	c.put = func(e *Encoder, p unsafe.Pointer) { e.Int(int64(*(*T)(p))) }
	c.get = func(d *Decoder, p unsafe.Pointer) {
		n := d.Int()
		if *(*T)(p) = T(n); int64(T(n)) != n {
			d.Fail(errRange)
		}
	}
}

func unsigned[T uint | uint8 | uint16 | uint32 | uint64 | uintptr](c *codec) {
	c.put = func(e *Encoder, p unsafe.Pointer) { e.Uint(uint64(*(*T)(p))) }
	c.get = func(d *Decoder, p unsafe.Pointer) {
		n := d.Uint()
		if *(*T)(p) = T(n); uint64(T(n)) != n {
			d.Fail(errRange)
		}
	}
}

func (c *codec) putEach(e *Encoder, first unsafe.Pointer, n int) {
	for i, size := 0, int(c.t.Size()); i < n && e.Err == nil; i++ {
		c.put(e, unsafe.Add(first, i*size))
	}
}

func (c *codec) getEach(d *Decoder, first unsafe.Pointer, n int) {
	for i, size := 0, int(c.t.Size()); i < n && d.Err == nil; i++ {
		c.get(d, unsafe.Add(first, i*size))
	}
}

func (c *codec) array(item *codec) {
	n := c.t.Len()
	c.put = func(e *Encoder, p unsafe.Pointer) { item.putEach(e, p, n) }
	c.get = func(d *Decoder, p unsafe.Pointer) { item.getEach(d, p, n) }
	if item.t.Kind() == reflect.Uint8 {
		c.put = func(e *Encoder, p unsafe.Pointer) { e.Buf = append(e.Buf, unsafe.Slice((*byte)(p), n)...) }
		c.get = func(d *Decoder, p unsafe.Pointer) { copy(unsafe.Slice((*byte)(p), n), d.fixed(n)) }
	}
}

func (c *codec) fields(begun map[reflect.Type]*codec) {
	type field struct {
		*codec
		offset uintptr
		kind   reflect.Kind
	}
	var fields []field
	for f := range c.t.Fields() {
		if f.Type.Size() > 0 {
			fields = append(fields, field{compile(f.Type, begun), f.Offset, f.Type.Kind()})
		}
	}
	c.put = func(e *Encoder, p unsafe.Pointer) {
		// The commonest fields are spared a call each.
		buf := e.Buf
		for i := range fields {
			switch f, at := &fields[i], unsafe.Add(p, fields[i].offset); f.kind {
			case reflect.Int32:
				buf = binary.AppendVarint(buf, int64(*(*int32)(at)))
			case reflect.Int64:
				buf = binary.AppendVarint(buf, *(*int64)(at))
			case reflect.Int16:
				buf = binary.AppendVarint(buf, int64(*(*int16)(at)))
			case reflect.Bool:
				buf = append(buf, *(*byte)(at))
			default:
				e.Buf = buf
				f.put(e, at)
				buf = e.Buf
			}
		}
		e.Buf = buf
	}
	c.get = func(d *Decoder, p unsafe.Pointer) {
		for _, f := range fields {
			f.get(d, unsafe.Add(p, f.offset))
		}
	}
	if isTime(c.t) {
		c.unlessPinned(putTime, getTime)
	} else if HasOwnCoder(c.t) {
		c.unlessPinned(c.putCoded, c.getCoded)
	}
}

// maxDepth ends the walk of a cycle.
const maxDepth = 10_000

// reference makes the codec of a type whose first word is 0 if it is nil.
func (c *codec) reference(put func(*Encoder, unsafe.Pointer), get func(*Decoder, unsafe.Pointer)) {
	c.put = func(e *Encoder, p unsafe.Pointer) {
		if e.Bool(*(*unsafe.Pointer)(p) != nil) && e.descend() {
			put(e, p)
			e.depth--
		}
	}
	c.get = func(d *Decoder, p unsafe.Pointer) {
		if d.Bool() {
			get(d, p)
		}
	}
}

func (e *Encoder) descend() bool {
	if e.depth++; e.depth > maxDepth {
		e.Fail(errors.New("it refers to itself"))
	}
	return e.Err == nil
}

func (c *codec) at(p unsafe.Pointer) reflect.Value { return reflect.NewAt(c.t, p).Elem() }

func (c *codec) pin(e *Encoder, p unsafe.Pointer) {
	if e.Pins == nil {
		e.Fail(fmt.Errorf("a %v cannot be written", c.t))
		return
	}
	e.Uint(e.Pins.Pin(c.at(p).Interface()))
}

func (c *codec) unpin(d *Decoder, p unsafe.Pointer) {
	if d.Pins == nil {
		d.Fail(fmt.Errorf("a %v cannot be read", c.t))
		return
	}
	c.at(p).Set(reflect.ValueOf(d.Pins.Pinned(d.Uint())))
}

func (c *codec) slice(item *codec) {
	if item.t.Kind() == reflect.Uint8 {
		c.reference(func(e *Encoder, p unsafe.Pointer) { e.Bytes(*(*[]byte)(p)) },
			func(d *Decoder, p unsafe.Pointer) { *(*[]byte)(p) = append([]byte{}, d.View()...) })
		return
	}
	c.reference(func(e *Encoder, p unsafe.Pointer) {
		header := *(*[]struct{})(p)
		e.Len(len(header))
		item.putEach(e, *(*unsafe.Pointer)(p), len(header))
	}, func(d *Decoder, p unsafe.Pointer) {
		n := item.count(d)
		c.at(p).Set(reflect.MakeSlice(c.t, n, n))
		item.getEach(d, *(*unsafe.Pointer)(p), n)
	})
}

// count reads how many values of this type follow.
func (c *codec) count(d *Decoder) int {
	if c.t.Size() == 0 {
		return int(min(d.Uint(), math.MaxInt32))
	}
	return d.Len()
}

func (c *codec) table(keys, values *codec) {
	c.reference(func(e *Encoder, p unsafe.Pointer) {
		key, value := reflect.New(keys.t), reflect.New(values.t)
		e.Len(c.at(p).Len())
		for entries := c.at(p).MapRange(); e.Err == nil && entries.Next(); {
			key.Elem().SetIterKey(entries)
			value.Elem().SetIterValue(entries)
			keys.put(e, key.UnsafePointer())
			values.put(e, value.UnsafePointer())
		}
	}, func(d *Decoder, p unsafe.Pointer) {
		n := keys.count(d)
		table := reflect.MakeMapWithSize(c.t, min(n, len(d.Buf)))
		for c.at(p).Set(table); n > 0 && d.Err == nil; n-- {
			table.SetMapIndex(keys.fresh(d).Elem(), values.fresh(d).Elem())
		}
	})
}

// fresh returns a pointer to the next value.
func (c *codec) fresh(d *Decoder) reflect.Value {
	v := reflect.New(c.t)
	c.get(d, v.UnsafePointer())
	return v
}

func (c *codec) pointer(begun map[reflect.Type]*codec) {
	var put func(*Encoder, unsafe.Pointer)
	var get func(*Decoder, unsafe.Pointer)
	switch {
	case isTypeItself(c.t):
		put, get = c.pin, c.unpin
	case c.t == reflect.TypeFor[*time.Location]():
		put = func(e *Encoder, p unsafe.Pointer) { e.zone(time.Unix(0, 0).In(*(**time.Location)(p))) }
		get = func(d *Decoder, p unsafe.Pointer) { *(**time.Location)(p) = d.zone() }
	case isMessage(c.t):
		put, get = c.putMessage, c.getMessage
	default:
		target := compile(c.t.Elem(), begun)
		put = func(e *Encoder, p unsafe.Pointer) { target.put(e, *(*unsafe.Pointer)(p)) }
		get = func(d *Decoder, p unsafe.Pointer) { *(*unsafe.Pointer)(p) = target.fresh(d).UnsafePointer() }
	}
	c.reference(func(e *Encoder, p unsafe.Pointer) {
		if e.Pins != nil && e.Pins.Keeps(c.t) {
			c.pin(e, p)
		} else {
			put(e, p)
		}
	}, func(d *Decoder, p unsafe.Pointer) {
		if d.Pins != nil && d.Pins.Keeps(c.t) {
			c.unpin(d, p)
		} else {
			get(d, p)
		}
	})
}

func isTypeItself(t reflect.Type) bool { return t == reflect.TypeOf(t) }

// isMessage excludes a struct that only embeds a message.
func isMessage(t reflect.Type) bool {
	return t.Kind() == reflect.Pointer && t.Implements(reflect.TypeFor[proto.Message]()) &&
		t.Elem().Kind() == reflect.Struct && t.Elem().NumField() > 0 && !t.Elem().Field(0).Anonymous
}

func (c *codec) putMessage(e *Encoder, p unsafe.Pointer) {
	data, err := proto.MarshalOptions{AllowPartial: true}.Marshal(c.at(p).Interface().(proto.Message))
	e.Bytes(data)
	e.Fail(err)
}

func (c *codec) getMessage(d *Decoder, p unsafe.Pointer) {
	c.at(p).Set(reflect.New(c.t.Elem()))
	d.Fail(proto.UnmarshalOptions{AllowPartial: true}.Unmarshal(d.View(), c.at(p).Interface().(proto.Message)))
}
