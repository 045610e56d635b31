package runner_test

import (
	"errors"
	"flag"
	"runtime"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/graph/window"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/rtrackers/offsetrange"

	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/runner"
	"github.com/tiebeam/tiebeam/schedpolicy"
)

var errSensor = errors.New("sensor on fire")

func TestErrorNamesItsPlace(t *testing.T) {
	p, s := beam.NewPipelineWithRoot()
	windowed := beam.WindowInto(s, window.NewFixedWindows(10*time.Millisecond), events(s, "a1 b12"))
	beam.ParDo0(s.Scope("check"), func(key string, _ int) error {
		if key == "b" {
			return errSensor
		}
		return nil
	}, windowed)
	_, err := runner.Run(t.Context(), p)
	if !errors.Is(err, errSensor) {
		t.Errorf("the user's error is not wrapped: %v", err)
	}
	testkit.ExpectError(t, err, "check/runner_test.TestErrorNamesItsPlace", "key b", "element 12", "window [10:20)")
}

type faultyFn struct{ In string }

func (f *faultyFn) fault(method string) error {
	if f.In == method {
		return errSensor
	}
	return nil
}

func (f *faultyFn) Setup() error             { return f.fault("Setup") }
func (f *faultyFn) StartBundle() error       { return f.fault("StartBundle") }
func (f *faultyFn) ProcessElement(int) error { return f.fault("ProcessElement") }
func (f *faultyFn) FinishBundle() error      { return f.fault("FinishBundle") }
func (f *faultyFn) Teardown() error          { return f.fault("Teardown") }

func TestEveryMethodCanFailTheJob(t *testing.T) {
	for _, method := range []string{"Setup", "StartBundle", "ProcessElement", "FinishBundle", "Teardown"} {
		p, s := beam.NewPipelineWithRoot()
		beam.ParDo0(s, &faultyFn{In: method}, countTo(s, 3))
		_, err := runner.Run(t.Context(), p)
		_, referenceErr := runner.RunReference(t.Context(), p)
		if !errors.Is(err, errSensor) || !errors.Is(referenceErr, errSensor) {
			t.Errorf("%s: got %v, and from the reference %v", method, err, referenceErr)
		}
	}
}

// lazyFn gives up on its restriction without saying so.
type lazyFn struct{ tickFn }

func (*lazyFn) ProcessElement(tracker *sdf.LockRTracker, _ []byte, _ func(int)) {
	tracker.TryClaim(tracker.GetRestriction().(offsetrange.Restriction).Start)
}

func TestNothingFailsInSilence(t *testing.T) {
	for want, build := range map[string]func(s beam.Scope){
		"panic: lost": func(s beam.Scope) {
			forgiving := beam.ParDo(s, func(v int, emit func(int)) {
				defer func() { _ = recover() }()
				emit(v)
			}, countTo(s, 3))
			beam.ParDo0(s, func(int) { panic("lost") }, forgiving)
		},
		"panic: no sum":     func(s beam.Scope) { beam.Combine(s, func(int, int) int { panic("no sum") }, countTo(s, 3)) },
		"Goexit":            func(s beam.Scope) { beam.ParDo0(s, func(int) { runtime.Goexit() }, countTo(s, 3)) },
		"whole restriction": func(s beam.Scope) { beam.ParDo(s, &lazyFn{tickFn{End: 5}}, beam.Impulse(s)) },
		"outside Beam's range": func(s beam.Scope) {
			beam.ParDo(s, func(v int) (beam.EventTime, int) { return beam.EventTime(time.Now().UnixNano()), v }, countTo(s, 1))
		},
	} {
		p, s := beam.NewPipelineWithRoot()
		build(s)
		_, err := runner.Run(t.Context(), p, runner.Workers(1))
		testkit.ExpectError(t, err, want)
	}
}

func TestOutputBeforeASourceErrorIsComplete(t *testing.T) {
	p, s := beam.NewPipelineWithRoot()
	source := beam.ParDo(s, func(_ []byte, emit func(int)) error {
		for i := range 1000 {
			emit(i)
		}
		return errSensor
	}, beam.Impulse(s))
	got := testkit.Collect(s, beam.Reshuffle(s, source))
	if _, err := runner.Run(t.Context(), p, runner.Workers(3), runner.EpochSize(7)); !errors.Is(err, errSensor) || len(*got) != 1000 {
		t.Errorf("got %d elements and %v", len(*got), err)
	}
}

func TestBadSettings(t *testing.T) {
	for want, option := range map[string]runner.Option{
		"workers must be at least 1, not -1": runner.Workers(-1),
		"parallelism must be at most":        runner.Parallelism(1 << 20),
		"batch size must":                    runner.BatchSize(0),
		"queue size must":                    runner.QueueSize(0),
		"epoch size must":                    runner.EpochSize(0),
		"no Priority function":               runner.Policy(schedpolicy.Policy{}),
		"the pool is nil":                    runner.On(nil),
		"cannot be negative":                 runner.BacklogLimit(-1),
		"is no load that can be declared":    runner.Declare(-1, 1),
	} {
		p, s := beam.NewPipelineWithRoot()
		beam.Reshuffle(s, countTo(s, 100))
		_, err := runner.Run(t.Context(), p, runner.Workers(1), runner.Parallelism(8), option)
		testkit.ExpectError(t, err, want)
	}
}

func setFlag(t *testing.T, name, value string) {
	t.Helper()
	f := flag.Lookup(name)
	t.Cleanup(func() { _ = f.Value.Set(f.DefValue) })
	if err := f.Value.Set(value); err != nil {
		t.Fatal(err)
	}
}

func TestFlagsApplyUnlessAnOptionOverrides(t *testing.T) {
	setFlag(t, "tiebeam_epoch_size", "2")
	p, s := beam.NewPipelineWithRoot()
	got := testkit.Collect(s, beam.ParDo(s, &batchFn{log: new(testkit.Lines)}, countTo(s, 3)))
	_, err := beam.Run(t.Context(), "tiebeam", p)
	if _, again := runner.Run(t.Context(), p, runner.EpochSize(3)); err != nil || again != nil {
		t.Fatal(err, again)
	}
	got.Expect(t, "[1 2]", "[3]", "[1 2 3]")
}
