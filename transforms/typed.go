package transforms

import (
	"fmt"
	"reflect"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/typex"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/util/reflectx"

	"github.com/tiebeam/tiebeam/internal/colcheck"
)

// requireType panics unless col holds elements of type want.
func requireType(s beam.Scope, col beam.PCollection, want typex.FullType) {
	colcheck.Valid(s, col)
	if !typex.IsEqual(col.Type(), want) {
		panic(fmt.Errorf("%v: the collection holds %v, but the function takes %v", s, col.Type(), want))
	}
}

// requireValues panics unless col holds values of type T, alone or in pairs.
func requireValues[T any](s beam.Scope, col beam.PCollection) {
	if col.IsValid() && typex.IsKV(col.Type()) {
		requireType(s, col, typex.NewKV(col.Type().Components()[0], typeOf[T]()))
	} else {
		requireType(s, col, typeOf[T]())
	}
}

func typeOf[T any]() typex.FullType { return typex.New(reflect.TypeFor[T]()) }

func pairOf[K, V any]() typex.FullType { return typex.NewKV(typeOf[K](), typeOf[V]()) }

// bind gives a DoFn's universal output type its concrete type.
func bind[T any](universal reflect.Type) beam.TypeDefinition {
	return beam.TypeDefinition{Var: universal, T: reflect.TypeFor[T]()}
}

// The calls below wrap a user's function for a DoFn's beam.EncodedFunc field.
// It is serialized by name like any other, and called without reflection in
// the process that built the pipeline, registered or not.

type call1x1[A, R any] struct {
	reflectx.Func
	fn func(A) R
}

func encode1x1[A, R any](fn func(A) R) beam.EncodedFunc {
	return beam.EncodedFunc{Fn: call1x1[A, R]{reflectx.MakeFunc(fn), fn}}
}

func (c call1x1[A, R]) Call1x1(a any) any { return c.fn(a.(A)) }

type call3x1[A, B, C, R any] struct {
	reflectx.Func
	fn func(A, B, C) R
}

func encode3x1[A, B, C, R any](fn func(A, B, C) R) beam.EncodedFunc {
	return beam.EncodedFunc{Fn: call3x1[A, B, C, R]{reflectx.MakeFunc(fn), fn}}
}

func (c call3x1[A, B, C, R]) Call3x1(a, b, d any) any { return c.fn(a.(A), b.(B), d.(C)) }
