//go:build unix

package transforms_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/tiebeam/tiebeam/internal/testkit"
	"github.com/tiebeam/tiebeam/runner"
	"github.com/tiebeam/tiebeam/transforms"
)

// A sink that could read its own pipe would notice neither that a reader is still to come, nor that it has gone.
func TestASinkKnowsWhetherItsPipeHasAReader(t *testing.T) {
	path := string(newPipe(t))
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		if reader, err := os.Open(path); err != nil {
			t.Error(err)
		} else {
			_ = reader.Close()
		}
	}()
	p, s := beam.NewPipelineWithRoot()
	transforms.WriteLines(s, path, beam.ParDo(s, func([]byte) string { <-gone; return "too late" }, beam.Impulse(s)))
	_, err := runner.Run(t.Context(), p, runner.Workers(2), runner.Fusion(false))
	testkit.ExpectError(t, err, "broken pipe")
}
