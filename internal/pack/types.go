package pack

import (
	"fmt"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/runtime"
	"github.com/cespare/xxhash/v2"
)

var registry sync.Map // of reflect.Type, by name

func init() {
	for _, v := range []any{
		false, "", 0, int8(0), int16(0), int32(0), int64(0), uint(0), uint8(0), uint16(0), uint32(0), uint64(0), uintptr(0),
		float32(0), 0.0, complex64(0), 0i, struct{}{}, new(any), new(error), time.Time{}, time.Second,
	} {
		Register(reflect.TypeOf(v))
	}
}

// Register lets interfaces hold t and the types of its parts, and pointers, slices and
// maps of those. The types that are registered with Beam need no call.
func Register(t reflect.Type) {
	walk(t, "", map[reflect.Type]bool{}, func(t reflect.Type, _ string) {
		if isMessage(t) {
			t = t.Elem()
		}
		registry.Store(nameOf(t), t)
	})
}

// Check returns an error, which names the field, if values of t cannot be written.
func Check(t reflect.Type) (err error) {
	walk(t, "", map[reflect.Type]bool{}, func(part reflect.Type, path string) {
		kind := part.Kind()
		if err == nil && (kind == reflect.Func || kind == reflect.Chan || kind == reflect.UnsafePointer || part == reflect.TypeFor[reflect.Type]()) {
			err = fmt.Errorf("%v%s is a %v, which cannot be saved", t, path, part)
		}
	})
	return err
}

// Shape is a hash that changes with the names, types or order of the fields in t.
func Shape(t reflect.Type) uint64 {
	var text strings.Builder
	walk(t, "", map[reflect.Type]bool{}, func(t reflect.Type, path string) {
		if fmt.Fprintf(&text, "%s %v;", path, t.Kind()); t.Kind() == reflect.Array {
			fmt.Fprint(&text, t.Len())
		}
	})
	return xxhash.Sum64String(text.String())
}

// walk visits t and its parts, but does not enter a type for the second time.
func walk(t reflect.Type, path string, entered map[reflect.Type]bool, visit func(t reflect.Type, path string)) {
	if visit(t, path); entered[t] || isMessage(t) || t == reflect.TypeFor[*time.Location]() || t.Kind() == reflect.Struct && isTime(t) || HasOwnCoder(t) {
		return
	}
	switch entered[t] = true; t.Kind() {
	case reflect.Struct:
		for field := range t.Fields() {
			walk(field.Type, path+"."+field.Name, entered, visit)
		}
	case reflect.Map:
		walk(t.Key(), path, entered, visit)
		walk(t.Elem(), path, entered, visit)
	case reflect.Array, reflect.Slice, reflect.Pointer:
		walk(t.Elem(), path, entered, visit)
	}
}

func nameOf(t reflect.Type) string {
	if t.PkgPath() == "" {
		return t.String()
	}
	return t.PkgPath() + "." + t.Name()
}

func typeNamed(name string) reflect.Type {
	if t, ok := registry.Load(name); ok {
		return t.(reflect.Type)
	}
	t, _ := runtime.LookupType(name)
	return t
}

// The ways in which a type is described.
const (
	byName = iota
	pointerTo
	sliceOf
	mapOf
)

func (e *Encoder) describe(t reflect.Type) {
	switch unnamed := t.Name() == ""; {
	case unnamed && t.Kind() == reflect.Pointer:
		e.Uint(pointerTo)
	case unnamed && t.Kind() == reflect.Slice:
		e.Uint(sliceOf)
	case unnamed && t.Kind() == reflect.Map:
		e.Uint(mapOf)
		e.describe(t.Key())
	default:
		if typeNamed(nameOf(t)) != t {
			e.Fail(fmt.Errorf("an interface holds a %v, which must be registered: call beam.RegisterType for it", t))
		}
		e.Uint(byName)
		e.String(nameOf(t))
		e.Uint(shapeOfNamed(t))
		return
	}
	e.describe(t.Elem())
}

var shapes sync.Map // by reflect.Type

// shapeOfNamed leaves a message to change as protobuf allows.
func shapeOfNamed(t reflect.Type) uint64 {
	shape, known := shapes.Load(t)
	if !known {
		shape, _ = shapes.LoadOrStore(t, Shape(reflect.PointerTo(t)))
	}
	return shape.(uint64)
}

func (d *Decoder) described() reflect.Type {
	switch d.Uint() {
	case pointerTo:
		return reflect.PointerTo(d.described())
	case sliceOf:
		return reflect.SliceOf(d.described())
	case mapOf:
		if key, value := d.described(), d.described(); key.Comparable() {
			return reflect.MapOf(key, value)
		}
	}
	name, shape := d.Text(), d.Uint()
	switch t := typeNamed(name); {
	case t == nil:
		d.Fail(fmt.Errorf("this program has no type %s", name))
	case shapeOfNamed(t) != shape:
		d.Fail(fmt.Errorf("the fields of %v have changed", t))
	default:
		return t
	}
	return reflect.TypeFor[bool]()
}
