package transforms

import (
	"fmt"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/typex"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/util/reflectx"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/tiebeam/tiebeam/internal/enlist"
	"github.com/tiebeam/tiebeam/internal/native"
)

func init() {
	enlist.DoFn(register.Function3x0, func(f *stampFn) func(beam.T, func(beam.EventTime, beam.T), func(beam.T)) { return f.ProcessElement })
	enlist.DoFn(register.Function4x0, func(f *stampPairFn) func(beam.X, beam.Y, func(beam.EventTime, beam.X, beam.Y), func(beam.X, beam.Y)) {
		return f.ProcessElement
	})
	register.Emitter2[beam.EventTime, beam.T]()
	register.Emitter3[beam.EventTime, beam.X, beam.Y]()
	register.Emitter2[beam.X, beam.Y]()
}

// AssignTimestamps gives each element of col the event time that timestamp
// returns for it, or for its value if it is a pair. The watermark of onTime
// trails the latest time so far by maxDisorder, so windows after it fire while
// col is still being read, whatever its source.
//
// An element that is further behind than maxDisorder goes to late, unchanged.
// That depends only on the elements before it in col.
//
// Other runners keep the watermark of col's source, and late stays empty.
func AssignTimestamps[T any](
	s beam.Scope, col beam.PCollection, timestamp func(T) beam.EventTime, maxDisorder time.Duration,
) (onTime, late beam.PCollection) {
	s = native.Scope(s, "transforms.AssignTimestamps", native.Assign{
		Timestamp:   func(v any) int64 { return timestamp(v.(T)).Milliseconds() },
		MaxDisorder: maxDisorder.Milliseconds(),
	})
	if maxDisorder < 0 {
		panic(fmt.Errorf("%v: maxDisorder is %v; it cannot be negative", s, maxDisorder))
	}
	if requireValues[T](s, col); typex.IsKV(col.Type()) {
		return beam.ParDo2(s, &stampPairFn{Timestamp: encode1x1(timestamp)}, col)
	}
	return beam.ParDo2(s, &stampFn{Timestamp: encode1x1(timestamp)}, col)
}

type stampFn struct{ Timestamp beam.EncodedFunc }

func (f *stampFn) ProcessElement(v beam.T, emit func(beam.EventTime, beam.T), _ func(beam.T)) {
	emit(stamp(f.Timestamp, v), v)
}

type stampPairFn struct{ Timestamp beam.EncodedFunc }

func (f *stampPairFn) ProcessElement(k beam.X, v beam.Y, emit func(beam.EventTime, beam.X, beam.Y), _ func(beam.X, beam.Y)) {
	emit(stamp(f.Timestamp, v), k, v)
}

func stamp(timestamp beam.EncodedFunc, v any) beam.EventTime {
	return reflectx.ToFunc1x1(timestamp.Fn).Call1x1(v).(beam.EventTime)
}
