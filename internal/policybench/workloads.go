package policybench

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"

	"github.com/tiebeam/tiebeam/internal/enlist"
	"github.com/tiebeam/tiebeam/pipelines"
	"github.com/tiebeam/tiebeam/pipelines/linearroad"
	"github.com/tiebeam/tiebeam/pipelines/smartgrid"
	"github.com/tiebeam/tiebeam/transforms"
)

func init() {
	enlist.DoFn(register.Function2x0, func(f *filterFn) func(int64, func(int64)) { return f.ProcessElement })
	register.Emitter1[int64]()
}

type workload struct {
	packet  int64 // records that are due together
	queries []query
}

type query struct {
	input *stream
	build func(s beam.Scope, records beam.PCollection) beam.PCollection
}

var workloads = map[string]func(Scenario) (workload, error){"chains": chains, "reference": reference}

// Workloads lists the values of [Scenario.Workload].
func Workloads() []string { return slices.Sorted(maps.Keys(workloads)) }

// chains is Haren's synthetic workload: a source, three filters and a sink. A
// query's filters cost 1 to 32 times the base, and together pass 1 to 100%.
func chains(s Scenario) (workload, error) {
	const filters, baseCost, doublings, leastSelectivity = 3, 4 * time.Microsecond, 5, 0.01
	numbers := &stream{
		element: reflect.TypeFor[int64](),
		record:  func(i int64) (beam.EventTime, beam.T) { return beam.EventTime(i), i },
		cause:   func(result beam.EventTime) int64 { return int64(result) },
	}
	random := rand.New(rand.NewPCG(s.Seed, 0))
	vary := func(x float64) float64 { return x * (0.9 + 0.2*random.Float64()) }
	w := workload{packet: 10}
	for range s.Queries {
		least := math.Pow(leastSelectivity, 1.0/filters)
		cost, selectivity := baseCost<<random.IntN(doublings+1), least+(1-least)*random.Float64()
		var chain []filterFn
		for range filters {
			chain = append(chain, filterFn{time.Duration(vary(float64(cost))), vary(selectivity), random.Uint64()})
		}
		w.queries = append(w.queries, query{numbers, func(s beam.Scope, records beam.PCollection) beam.PCollection {
			for _, filter := range chain {
				records = beam.ParDo(s, &filter, records)
			}
			return records
		}})
	}
	return w, nil
}

type filterFn struct {
	Cost        time.Duration
	Selectivity float64
	Seed        uint64
}

func (f *filterFn) ProcessElement(record int64, emit func(int64)) {
	spin(f.Cost)
	coin := rand.NewPCG(f.Seed, uint64(record))
	if coin.Uint64(); float64(coin.Uint64())/math.MaxUint64 < f.Selectivity {
		emit(record)
	}
}

// spin keeps a core busy. It goes by the clock, where Haren counts multiplications,
// so that the load stays the same when the machine's speed does not. A gap between
// two readings is time without the core, and no work.
func spin(cost time.Duration) {
	const gap = 50 * time.Microsecond
	start := time.Now()
	for last := time.Duration(0); cost > 0; {
		now := time.Since(start)
		if now-last < gap {
			cost -= now - last
		}
		last = now
	}
}

// reference takes the four reference queries in turn, on generated records that
// repeat with later times.
func reference(s Scenario) (workload, error) {
	traffic := linearroad.Traffic{Seed: s.Seed, Duration: 30 * time.Minute, Expressways: 1, Vehicles: 1000}
	roads, roadErr := looped(linearroad.Format{}, traffic.Duration, func(w io.Writer) error { return linearroad.Generate(w, traffic) },
		func(r linearroad.Report, t beam.EventTime) linearroad.Report { r.Time = int32(t / 1000); return r })
	grid := smartgrid.Grid{Seed: s.Seed, Meters: 100, Days: 21}
	meters, meterErr := looped(smartgrid.Format{}, time.Duration(grid.Days)*24*time.Hour, func(w io.Writer) error { return smartgrid.Generate(w, grid) },
		func(r smartgrid.Reading, _ beam.EventTime) smartgrid.Reading { return r })
	mix := []query{
		{roads, pipelines.StoppedCars},
		{roads, pipelines.Accidents},
		{meters, func(s beam.Scope, in beam.PCollection) beam.PCollection { return pipelines.Blackouts(s, in, 8) }},
		{meters, func(s beam.Scope, in beam.PCollection) beam.PCollection { return pipelines.Anomalies(s, in, 200) }},
	}
	w := workload{packet: 1000}
	for i := range s.Queries {
		w.queries = append(w.queries, mix[i%len(mix)])
	}
	return w, errors.Join(roadErr, meterErr)
}

// looped returns the records of a generated file, over and over.
func looped[T any](format transforms.Format[T], length time.Duration, generate func(io.Writer) error, retime func(T, beam.EventTime) T) (*stream, error) {
	var file bytes.Buffer
	var times []beam.EventTime
	var records []T
	err := generate(&file)
	parser := format.NewParser(func(t beam.EventTime, record T) { times, records = append(times, t), append(records, record) })
	for line := range bytes.Lines(file.Bytes()) {
		err = cmp.Or(err, parser.ParseLine(0, bytes.TrimSpace(line)))
	}
	count, lap := int64(len(records)), beam.EventTime(length.Milliseconds())
	return &stream{
		element: reflect.TypeFor[T](),
		record: func(i int64) (beam.EventTime, beam.T) {
			t := times[i%count] + beam.EventTime(i/count)*lap
			return t, retime(records[i%count], t)
		},
		// A result has the last instant of its window, which the next record closes.
		cause: func(result beam.EventTime) int64 {
			laps := (result - times[0]) / lap
			i, _ := slices.BinarySearch(times, result+1-laps*lap)
			return int64(laps)*count + int64(i)
		},
	}, err
}
