package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/sdf"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/core/state"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/rtrackers/offsetrange"

	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/runner"
	"github.com/tiebeam/tiebeam/transforms"
)

// keysFn emits each key once, and stops the job when a checkpoint has them all. After that
// it asks for some of them.
type keysFn struct {
	Keys int64
	stop context.CancelFunc // nil after the crash
}

const probes = 1000

func (f *keysFn) CreateInitialRestriction([]byte) offsetrange.Restriction {
	return offsetrange.Restriction{End: f.Keys + probes}
}

func (*keysFn) SplitRestriction(_ []byte, r offsetrange.Restriction) []offsetrange.Restriction {
	return []offsetrange.Restriction{r}
}

func (*keysFn) RestrictionSize(_ []byte, r offsetrange.Restriction) float64 { return r.Size() }

func (*keysFn) CreateTracker(r offsetrange.Restriction) *sdf.LockRTracker {
	return sdf.NewLockRTracker(offsetrange.NewTracker(r))
}

func (f *keysFn) ProcessElement(bundle beam.BundleFinalization, tracker *sdf.LockRTracker, _ []byte, emit func(int64, bool)) sdf.ProcessContinuation {
	start := tracker.GetRestriction().(offsetrange.Restriction).Start
	if start >= f.Keys {
		for i := start; tracker.TryClaim(i); i++ {
			emit((i-f.Keys)*f.Keys/probes, true)
		}
		return sdf.StopProcessing()
	}
	for i := start; i < f.Keys && tracker.TryClaim(i); i++ {
		emit(i, false)
	}
	bundle.RegisterCallback(time.Hour, func() error { f.stop(); return nil })
	return sdf.ResumeProcessingIn(time.Hour)
}

// holdFn keeps about 100 bytes for each key, and checks them when asked.
type holdFn[V comparable] struct {
	Value state.Value[V]
	of    func(key int64) V
}

func (f *holdFn[V]) ProcessElement(cells state.Provider, key int64, asked bool, _ func(int)) error {
	if !asked {
		return f.Value.Write(cells, f.of(key))
	}
	if v, _, _ := f.Value.Read(cells); v != f.of(key) {
		return fmt.Errorf("key %d has %v", key, v)
	}
	return nil
}

// BenchmarkRecovery reports the time from the start of a job that has crashed until it has
// answered from its state in every shard, and ended. The files are in the system's cache.
func BenchmarkRecovery(b *testing.B) {
	const bytesPerKey = 105
	for _, kind := range []struct {
		name string
		fn   any
	}{
		{"flat", &holdFn[[12]float64]{state.MakeValueState[[12]float64]("v"), func(key int64) [12]float64 { return [12]float64{11: float64(key)} }}},
		{"strings", &holdFn[string]{state.MakeValueState[string]("v"), func(key int64) string { return fmt.Sprintf("%095d", key) }}},
	} {
		for _, megabytes := range []int64{10, 100, 1000} {
			b.Run(fmt.Sprint(kind.name, "/", megabytes, "MB"), func(b *testing.B) {
				run := func(ctx context.Context, stop context.CancelFunc, dir string) error {
					p, s := beam.NewPipelineWithRoot()
					keys := beam.ParDo(s, &keysFn{megabytes * 1e6 / bytesPerKey, stop}, beam.Impulse(s))
					beam.ParDo(transforms.Parallel(s), kind.fn, keys)
					_, err := runner.Run(ctx, p, runner.Checkpoints(dir))
					return err
				}
				dir := b.TempDir()
				ctx, stop := context.WithCancel(b.Context())
				if err := run(ctx, stop, dir); !errors.Is(err, context.Canceled) {
					b.Fatal("no crash:", err)
				}
				var seconds []float64
				for b.Loop() {
					copied := linkFiles(b, dir)
					debug.FreeOSMemory()
					start := time.Now()
					if err := run(b.Context(), nil, copied); err != nil {
						b.Fatal(err)
					}
					seconds = append(seconds, time.Since(start).Seconds())
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(median(seconds), "s")
				b.ReportMetric(median(seconds)/float64(megabytes)*1000, "s/GB")
			})
		}
	}
}

// linkFiles copies a directory. Checkpoints never change, so it links those.
func linkFiles(b *testing.B, from string) (to string) {
	to = b.TempDir()
	entries, err := os.ReadDir(from)
	for _, entry := range entries {
		source, target := filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())
		if strings.HasSuffix(source, ".checkpoint") {
			err = errors.Join(err, os.Link(source, target))
		} else {
			err = errors.Join(err, os.WriteFile(target, testkit.Read(b, source), 0o600))
		}
	}
	if err != nil {
		b.Fatal(err)
	}
	return to
}
