package spill

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"reflect"
	"sync"
	"time"
	"unsafe"

	"google.golang.org/protobuf/proto"

	"github.com/tiebeam/tiebeam/genealog/meta"
)

// Codec writes values of one type to disk and reads them back unchanged.
//
// Beam's coders would drop unexported fields, and the output would then depend
// on whether a job had spilled. This one keeps every field. What cannot be
// written, such as a function or a time zone, stays in memory and is referred to.
type Codec struct {
	t    reflect.Type
	pins *pins
}

// Codec returns the codec of t.
func (a *Account) Codec(t reflect.Type) Codec { return Codec{t, &a.budget.pins} }

func (c Codec) append(dst []byte, v any) ([]byte, error) {
	if c.t == reflect.TypeFor[string]() {
		return append(dst, v.(string)...), nil
	}
	if b, ok := v.([]byte); ok && b != nil && c.t == reflect.TypeFor[[]byte]() {
		return append(binary.AppendUvarint(append(dst, 1), uint64(len(b))), b...), nil // as the general way would
	}
	value := reflect.New(c.t).Elem()
	if v != nil {
		value.Set(reflect.ValueOf(v))
	}
	e := encoder{out: dst, pins: c.pins}
	if e.value(value); e.err != nil {
		return dst, fmt.Errorf("cannot spill a %v: %w", c.t, e.err)
	}
	return e.out, nil
}

func (c Codec) decode(data []byte) (any, error) {
	if c.t == reflect.TypeFor[string]() {
		return string(data), nil
	}
	d := decoder{in: data, pins: c.pins}
	if c.t == reflect.TypeFor[[]byte]() && data[0] == 1 {
		d.in = data[1:]
		return bytes.Clone(d.take(d.number())), nil
	}
	value := reflect.New(c.t).Elem()
	d.value(value)
	return value.Interface(), d.err
}

// pins holds what spilled values refer to.
type pins struct {
	mu     sync.Mutex
	values []any
	index  map[any]uint64
}

func (p *pins) add(v any) uint64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	canCompare := reflect.TypeOf(v).Comparable()
	if canCompare {
		if i, ok := p.index[v]; ok {
			return i
		}
		if p.index == nil {
			p.index = map[any]uint64{}
		}
		p.index[v] = uint64(len(p.values))
	}
	p.values = append(p.values, v)
	return uint64(len(p.values) - 1)
}

func (p *pins) get(i uint64) any {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.values[i]
}

func staysInMemory(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Func, reflect.Chan, reflect.UnsafePointer:
		return true
	case reflect.Pointer:
		return t == reflect.TypeFor[*time.Location]() || t == reflect.TypeFor[*meta.Origin]() || t.Implements(reflect.TypeFor[reflect.Type]())
	}
	return false
}

// asMessage excludes a struct that only embeds a message.
func asMessage(v reflect.Value) (proto.Message, bool) {
	message, ok := reflect.TypeAssert[proto.Message](v)
	return message, ok && v.Type().Elem().Kind() == reflect.Struct && v.Type().Elem().NumField() > 0 && !v.Type().Elem().Field(0).Anonymous
}

// field returns a field of an addressable struct, usable even if it is unexported.
func field(v reflect.Value, i int) reflect.Value {
	f := v.Field(i)
	if !f.CanSet() {
		return reflect.NewAt(f.Type(), f.Addr().UnsafePointer()).Elem()
	}
	return f
}

func addressable(v reflect.Value) reflect.Value {
	fresh := reflect.New(v.Type()).Elem()
	fresh.Set(v)
	return fresh
}

func isNilable(kind reflect.Kind) bool {
	return kind >= reflect.Chan && kind <= reflect.Slice || kind == reflect.UnsafePointer
}

// maxDepth ends the walk of a cycle.
const maxDepth = 10_000

type encoder struct {
	out   []byte
	pins  *pins
	depth int
	err   error
}

func (e *encoder) number(n uint64) { e.out = binary.AppendUvarint(e.out, n) }

func (e *encoder) flag(set bool) bool {
	if set {
		e.number(1)
	} else {
		e.number(0)
	}
	return set
}

func (e *encoder) bytes(b []byte) {
	e.number(uint64(len(b)))
	e.out = append(e.out, b...)
}

func (e *encoder) float(f float64) {
	e.out = binary.LittleEndian.AppendUint64(e.out, math.Float64bits(f))
}

func (e *encoder) value(v reflect.Value) {
	switch kind := v.Kind(); {
	case e.err != nil:
	case v.CanInt():
		e.out = binary.AppendVarint(e.out, v.Int())
	case v.CanUint():
		e.number(v.Uint())
	case v.CanFloat():
		e.float(v.Float())
	case v.CanComplex():
		e.float(real(v.Complex()))
		e.float(imag(v.Complex()))
	case kind == reflect.Bool:
		e.flag(v.Bool())
	case kind == reflect.String:
		e.bytes(unsafe.Slice(unsafe.StringData(v.String()), v.Len()))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			e.value(field(v, i))
		}
	case kind == reflect.Array:
		e.items(v)
	case e.flag(!v.IsNil()):
		if e.depth++; e.depth > maxDepth {
			e.err = errors.New("it refers to itself")
		}
		e.reference(v)
		e.depth--
	}
}

func (e *encoder) items(v reflect.Value) {
	for i := range v.Len() {
		e.value(v.Index(i))
	}
}

func (e *encoder) reference(v reflect.Value) {
	switch t := v.Type(); {
	case staysInMemory(t):
		e.number(e.pins.add(v.Interface()))
	case t.Kind() == reflect.Interface:
		e.number(e.pins.add(v.Elem().Type()))
		e.value(addressable(v.Elem()))
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		e.bytes(v.Bytes())
	case t.Kind() == reflect.Slice:
		e.number(uint64(v.Len()))
		e.items(v)
	case t.Kind() == reflect.Map:
		e.number(uint64(v.Len()))
		for key, value := range v.Seq2() {
			e.value(addressable(key))
			e.value(addressable(value))
		}
	default:
		if message, ok := asMessage(v); ok {
			data, err := proto.MarshalOptions{AllowPartial: true}.Marshal(message)
			e.bytes(data)
			e.err = errors.Join(e.err, err)
		} else {
			e.value(v.Elem())
		}
	}
}

type decoder struct {
	in   []byte
	pins *pins
	err  error
}

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.in)
	d.in = d.in[size:]
	return n
}

func (d *decoder) take(n uint64) (b []byte) {
	b, d.in = d.in[:n], d.in[n:]
	return b
}

func (d *decoder) float() float64 { return math.Float64frombits(binary.LittleEndian.Uint64(d.take(8))) }

func (d *decoder) value(v reflect.Value) {
	switch kind := v.Kind(); {
	case v.CanInt():
		n, size := binary.Varint(d.in)
		d.in = d.in[size:]
		v.SetInt(n)
	case v.CanUint():
		v.SetUint(d.number())
	case v.CanFloat():
		v.SetFloat(d.float())
	case v.CanComplex():
		v.SetComplex(complex(d.float(), d.float()))
	case kind == reflect.Bool:
		v.SetBool(d.number() == 1)
	case kind == reflect.String:
		v.SetString(string(d.take(d.number())))
	case kind == reflect.Struct:
		for i := range v.NumField() {
			d.value(field(v, i))
		}
	case kind == reflect.Array:
		d.items(v)
	case d.number() == 1:
		d.reference(v)
	}
}

func (d *decoder) items(v reflect.Value) {
	for i := range v.Len() {
		d.value(v.Index(i))
	}
}

func (d *decoder) fresh(t reflect.Type) reflect.Value {
	v := reflect.New(t).Elem()
	d.value(v)
	return v
}

func (d *decoder) reference(v reflect.Value) {
	switch t := v.Type(); {
	case staysInMemory(t):
		v.Set(reflect.ValueOf(d.pins.get(d.number())))
	case t.Kind() == reflect.Interface:
		v.Set(d.fresh(d.pins.get(d.number()).(reflect.Type)))
	case t.Kind() == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		v.SetBytes(append([]byte{}, d.take(d.number())...))
	case t.Kind() == reflect.Slice:
		n := int(d.number())
		v.Set(reflect.MakeSlice(t, n, n))
		d.items(v)
	case t.Kind() == reflect.Map:
		v.Set(reflect.MakeMap(t))
		for range d.number() {
			v.SetMapIndex(d.fresh(t.Key()), d.fresh(t.Elem()))
		}
	default:
		v.Set(reflect.New(t.Elem()))
		if message, ok := asMessage(v); ok {
			d.err = errors.Join(d.err, proto.UnmarshalOptions{AllowPartial: true}.Unmarshal(d.take(d.number()), message))
		} else {
			d.value(v.Elem())
		}
	}
}
