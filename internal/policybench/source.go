package policybench

import (
	"math/rand/v2"
	"reflect"
	"sync"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/rtrackers/offsetrange"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
)

func init() { register.Emitter2[beam.EventTime, beam.T]() }

// stream is an endless list of records in time order.
type stream struct {
	element reflect.Type
	record  func(i int64) (beam.EventTime, beam.T)
	// cause returns the index of the record that makes a result of that time due.
	cause func(result beam.EventTime) int64
}

// timetable says when each packet of a source is due.
type timetable struct {
	due []time.Duration
	// flatOut keeps packets that are all due at once from travelling together.
	flatOut bool
}

// draw returns Poisson arrivals at a mean rate.
func draw(random *rand.Rand, rate float64, length time.Duration, bursty bool) *timetable {
	const cycle, burst, high, low = 500 * time.Millisecond, 100 * time.Millisecond, 3.0, 0.5
	t, phase := new(timetable), time.Duration(random.Int64N(int64(cycle)))
	for at := time.Duration(0); ; {
		// Arrivals at the high rate are thinned to the rate of their moment.
		if at += time.Duration(random.ExpFloat64() / (high * rate) * float64(time.Second)); at >= length {
			return t
		}
		factor := 1.0
		if bursty {
			if factor = low; (at+phase)%cycle < burst {
				factor = high
			}
		}
		if random.Float64() < factor/high {
			t.due = append(t.due, at)
		}
	}
}

// stopwatch starts when the first source runs.
type stopwatch struct {
	once  sync.Once
	start time.Time
}

func (s *stopwatch) elapsed() time.Duration {
	s.once.Do(func() { s.start = time.Now() })
	return time.Since(s.start)
}

// source is a splittable DoFn that claims a stream's packets as they fall due.
type source struct {
	stream    *stream
	timetable *timetable
	packet    int64 // records
	clock     *stopwatch
	records   beam.PCollection
}

func (f *source) addTo(s beam.Scope) {
	f.records = beam.ParDo(s, f, beam.Impulse(s), beam.TypeDefinition{Var: beam.TType, T: f.stream.element})
}

func (f *source) CreateInitialRestriction([]byte) offsetrange.Restriction {
	return offsetrange.Restriction{End: int64(len(f.timetable.due))}
}

func (*source) SplitRestriction(_ []byte, r offsetrange.Restriction) []offsetrange.Restriction {
	return []offsetrange.Restriction{r}
}

func (*source) RestrictionSize(_ []byte, r offsetrange.Restriction) float64 { return r.Size() }

func (*source) CreateTracker(r offsetrange.Restriction) *sdf.LockRTracker {
	return sdf.NewLockRTracker(offsetrange.NewTracker(r))
}

func (*source) CreateWatermarkEstimator() *latest { return new(latest) }

type latest struct{ time beam.EventTime }

func (l *latest) CurrentWatermark() time.Time { return l.time.ToTime() }

func (f *source) ProcessElement(watermark *latest, tracker *sdf.LockRTracker, _ []byte, emit func(beam.EventTime, beam.T)) sdf.ProcessContinuation {
	first := tracker.GetRestriction().(offsetrange.Restriction).Start
	for packet := first; ; packet++ {
		if packet < int64(len(f.timetable.due)) {
			if wait := f.timetable.due[packet] - f.clock.elapsed(); wait > 0 || f.timetable.flatOut && packet > first {
				return sdf.ResumeProcessingIn(max(wait, 0))
			}
		}
		if !tracker.TryClaim(packet) {
			return sdf.StopProcessing()
		}
		for i := packet * f.packet; i < (packet+1)*f.packet; i++ {
			var record beam.T
			watermark.time, record = f.stream.record(i)
			emit(watermark.time, record)
		}
	}
}
