package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/spf13/cobra"

	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/textfile"
	"github.com/tiebeam/tiebeam/pipelines/linearroad"
	"github.com/tiebeam/tiebeam/pipelines/smartgrid"
)

// The data that `tiebeam run` makes for itself is what `tiebeam gen` writes by default.
var (
	defaultTraffic = linearroad.Traffic{Seed: 1, Duration: 20 * time.Minute, Expressways: 1, Vehicles: 10_000}
	defaultGrid    = smartgrid.Grid{Seed: 1, Meters: 500, Days: 30}
)

func newGenCommand() *cobra.Command {
	var seed uint64
	var output string
	gen := &cobra.Command{
		Use:   "gen linear-road|smart-grid",
		Short: "Generate input; the same seed gives the same bytes",
		Example: `  tiebeam gen linear-road --duration 3h --output traffic.csv.gz
  tiebeam gen smart-grid --seed 7 --meters 2000`,
		Args: cobra.ArbitraryArgs,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("which kind of data? choose linear-road or smart-grid")
			}
			return fmt.Errorf("unknown kind of data %q: choose linear-road or smart-grid", args[0])
		},
	}
	gen.PersistentFlags().Uint64Var(&seed, "seed", 1, "seed of the random numbers")
	gen.PersistentFlags().StringVarP(&output, "output", "o", "-", "`file` to write, gzipped if it ends in .gz, or - for standard output")

	traffic, history := defaultTraffic, ""
	road := &cobra.Command{
		Use: "linear-road", Short: "Position reports and requests, with congestion, breakdowns and crashes", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if traffic.Seed = seed; history != "" {
				if filepath.Clean(history) == filepath.Clean(output) {
					return errors.New("--history and --output need different files")
				}
				// First, so that it is whole before a reader of the reports needs it.
				if err := writeOutput(cmd.Context(), history, func(w io.Writer) error { return linearroad.GenerateHistory(w, traffic) }); err != nil {
					return err
				}
			}
			return writeOutput(cmd.Context(), output, func(w io.Writer) error { return linearroad.Generate(w, traffic) })
		},
	}
	road.Flags().DurationVar(&traffic.Duration, "duration", traffic.Duration, "length of the recording")
	road.Flags().IntVar(&traffic.Expressways, "expressways", traffic.Expressways, "number of expressways")
	road.Flags().IntVar(&traffic.Vehicles, "vehicles", traffic.Vehicles, "vehicles on each expressway at any time")
	road.Flags().DurationVar(&traffic.Ramp, "ramp", 0, "time in which the traffic grows from none to --vehicles; in the benchmark, the whole run")
	road.Flags().DurationVar(&traffic.AccidentEvery, "accident-every", 5*time.Minute, "time between two accidents on an expressway; the benchmark has 20m")
	road.Flags().StringVar(&history, "history", "", "`file` for the past tolls that the expenditure requests ask about")

	grid := defaultGrid
	meter := &cobra.Command{
		Use: "smart-grid", Short: "Hourly meter readings, with blackouts and anomalies", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			grid.Seed = seed
			return writeOutput(cmd.Context(), output, func(w io.Writer) error { return smartgrid.Generate(w, grid) })
		},
	}
	meter.Flags().IntVar(&grid.Meters, "meters", grid.Meters, "number of meters")
	meter.Flags().IntVar(&grid.Days, "days", grid.Days, "number of days")

	gen.AddCommand(road, meter)
	return gen
}

func writeOutput(ctx context.Context, path string, generate func(io.Writer) error) error {
	if path == "-" {
		return generate(interruptible{ctx, os.Stdout})
	}
	if broker.IsURL(path) {
		return fmt.Errorf("%s: gen writes only files; pipe its output to the broker's own client", broker.Name(path))
	}
	file := &lazyFile{create: func() (*os.File, error) { return textfile.Create(ctx, path) }}
	if !strings.HasSuffix(path, ".gz") {
		err := generate(interruptible{ctx, file})
		if err == nil {
			_, err = file.Write(nil) // a history may have no rows
		}
		return errors.Join(err, file.close())
	}
	compressed := gzip.NewWriter(file)
	err := generate(interruptible{ctx, compressed})
	if err == nil {
		err = compressed.Close()
	}
	return errors.Join(err, file.close())
}

// lazyFile is created at the first write, so that a refused setting leaves an
// existing file alone.
type lazyFile struct {
	create func() (*os.File, error)
	file   *os.File
}

func (f *lazyFile) Write(p []byte) (n int, err error) {
	if f.file == nil {
		if f.file, err = f.create(); err != nil {
			return 0, err
		}
	}
	return f.file.Write(p)
}

func (f *lazyFile) close() error {
	if f.file == nil {
		return nil
	}
	return f.file.Close()
}
