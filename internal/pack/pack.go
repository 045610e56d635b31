// Package pack turns Go values into bytes and back, unchanged.
//
// Beam's coders drop unexported fields, and the output would then depend on whether
// a job had spilled or crashed. This encoding keeps every field, and is the same on
// every platform. It is part of the checkpoint format:
//
//   - integers are varints, with zigzag if signed; floats are their bits, lowest byte first;
//   - a string is its length and bytes; an array or a struct is its parts in order;
//   - a pointer, slice or map starts with 0 for nil or else 1, and the last two with their length;
//   - a protobuf message is the length and bytes of its own encoding;
//   - an interface starts with 0 for nil or else the number of its type. The first use of a
//     number is followed by the type's name and a hash of its fields.
package pack

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"reflect"
	"unsafe"
)

// Pins holds what cannot be written, such as a function, for bytes that are read
// by the process that wrote them. Without it such a value is an error.
type Pins interface {
	Pin(v any) uint64
	Pinned(number uint64) any
	// Keeps reports whether pointers of type t must come back as the same pointers.
	Keeps(t reflect.Type) bool
}

// Encoder appends to Buf. It keeps its first error.
type Encoder struct {
	Buf  []byte
	Err  error
	Pins Pins

	types []*codec
	depth int
}

// Reset starts bytes that do not depend on the earlier ones, in buf.
func (e *Encoder) Reset(buf []byte) { e.Buf, e.types = buf[:0], e.types[:0] }

// Fail records an error, unless there is one.
func (e *Encoder) Fail(err error) { e.Err = cmp.Or(e.Err, err) }

// Uint writes n.
func (e *Encoder) Uint(n uint64) { e.Buf = binary.AppendUvarint(e.Buf, n) }

// Int writes n.
func (e *Encoder) Int(n int64) { e.Buf = binary.AppendVarint(e.Buf, n) }

// Len writes the number of things that follow, each of a byte or more.
func (e *Encoder) Len(n int) { e.Uint(uint64(n)) }

// Bool writes and returns set.
func (e *Encoder) Bool(set bool) bool {
	var b byte
	if set {
		b = 1
	}
	e.Buf = append(e.Buf, b)
	return set
}

// String writes s.
func (e *Encoder) String(s string) { e.Buf = append(binary.AppendUvarint(e.Buf, uint64(len(s))), s...) }

// Bytes writes b like a string.
func (e *Encoder) Bytes(b []byte) { e.String(unsafe.String(unsafe.SliceData(b), len(b))) }

// Decoder takes from the start of Buf. After an error it returns zero values.
type Decoder struct {
	Buf  []byte
	Err  error
	Pins Pins

	types []*codec
}

var errShort = errors.New("the data ends too soon")

// Fail records an error, unless there is one.
func (d *Decoder) Fail(err error) {
	if err != nil {
		d.Buf, d.Err = nil, cmp.Or(d.Err, err)
	}
}

// More reports whether anything is left.
func (d *Decoder) More() bool { return len(d.Buf) > 0 }

// Uint reads what [Encoder.Uint] wrote.
func (d *Decoder) Uint() uint64 {
	n, size := binary.Uvarint(d.Buf)
	if size <= 0 {
		d.Fail(errShort)
		return 0
	}
	d.Buf = d.Buf[size:]
	return n
}

// Int reads what [Encoder.Int] wrote.
func (d *Decoder) Int() int64 {
	n := d.Uint()
	return int64(n>>1) ^ -int64(n&1)
}

// Len reads what [Encoder.Len] wrote.
func (d *Decoder) Len() int {
	if n := d.Uint(); n <= uint64(len(d.Buf)) {
		return int(n)
	}
	d.Fail(errShort)
	return 0
}

// Bool reads what [Encoder.Bool] wrote.
func (d *Decoder) Bool() bool { return d.Uint() == 1 }

// View reads bytes or a string. The result is a part of Buf.
func (d *Decoder) View() (b []byte) {
	n := d.Len()
	b, d.Buf = d.Buf[:n:n], d.Buf[n:]
	return b
}

// Text reads what [Encoder.String] wrote.
func (d *Decoder) Text() string { return string(d.View()) }

// Bytes reads what [Encoder.Bytes] wrote. It returns nil for none.
func (d *Decoder) Bytes() []byte {
	if b := d.View(); len(b) > 0 {
		return bytes.Clone(b)
	}
	return nil
}

func (d *Decoder) fixed(size int) (b []byte) {
	if len(d.Buf) < size {
		d.Fail(errShort)
		return make([]byte, size)
	}
	b, d.Buf = d.Buf[:size], d.Buf[size:]
	return b
}

// Put writes *v without its type.
func Put[T any](e *Encoder, v *T) { codecOf(reflect.TypeFor[T]()).put(e, unsafe.Pointer(v)) }

// Get reads what [Put] wrote.
func Get[T any](d *Decoder) (v T) {
	codecOf(reflect.TypeFor[T]()).get(d, unsafe.Pointer(&v))
	return v
}

// Marshal is [Put] for one value. Its bytes change with the fields of T.
func Marshal[T any](v T) ([]byte, error) {
	var e Encoder
	Put(&e, &v)
	return e.Buf, e.Err
}

// Unmarshal reads what [Marshal] wrote.
func Unmarshal[T any](data []byte) (T, error) {
	d := Decoder{Buf: data}
	v := Get[T](&d)
	if d.More() {
		d.Fail(errors.New("the data goes on after its end"))
	}
	return v, d.Err
}
