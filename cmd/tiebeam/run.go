package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tiebeam/tiebeam/internal/bytesize"
	"github.com/tiebeam/tiebeam/runner"
	"github.com/tiebeam/tiebeam/schedpolicy"
	"github.com/tiebeam/tiebeam/transforms"
)

type runCommand struct {
	selection
	drain                 *drainSwitch
	output, outputFormat  string
	policy, runner        string
	workers, parallelism  int
	memoryLimit, spillDir string
	strict, fusion        bool
	provenance            provenanceFlags
	allFlags              *pflag.FlagSet
}

func newRunCommand(drain *drainSwitch) *cobra.Command {
	r := &runCommand{drain: drain}
	cmd := &cobra.Command{
		Use:   "run PIPELINE",
		Short: "Run a reference pipeline",
		Long: "Run a reference pipeline on CSV files, or on generated data if there is no --input.\n" +
			"Files may be gzipped, and each must be in time order. The results are the same,\n" +
			"in the same order, whatever the workers, parallelism and policy.\n\n" +
			"The first Ctrl-C stops reading and writes the results of the open windows.\nThe second stops at once.",
		Example: `  tiebeam run accidents
  tiebeam run accidents --input north.csv.gz --input south.csv.gz --output accidents.jsonl
  tiebeam run accidents --input traffic.csv --provenance
  tiebeam gen smart-grid | tiebeam run blackout --input - --min-meters 10`,
	}
	r.attach(cmd, r.run)
	flags := cmd.Flags()
	flags.StringVarP(&r.output, "output", "o", "-", "`file` for the results, or - for standard output")
	flags.StringVar(&r.outputFormat, "format", "", "json (JSON Lines) or text (default: text on a terminal, else json)")
	flags.IntVar(&r.workers, "workers", 0, "tasks that run at once (default: one per core)")
	flags.IntVar(&r.parallelism, "parallelism", 0, "tasks per stage (default: one per worker)")
	flags.StringVar(&r.policy, "policy", "deadline", "which task runs next: "+strings.Join(schedpolicy.Names(), ", "))
	flags.BoolVar(&r.fusion, "fusion", true, "run consecutive transforms in one task; --fusion=false leaves every choice to the policy")
	flags.StringVar(&r.memoryLimit, "memory-limit", "", "`size` to stay within by spilling groups to disk, such as 256MiB")
	flags.StringVar(&r.spillDir, "spill-dir", "", "`directory` of spill files (default: the temporary directory)")
	flags.BoolVar(&r.strict, "strict", false, "serialize every DoFn and element, as a cluster would")
	flags.StringVar(&r.runner, "runner", runner.Name, "the Beam runner")
	r.provenance.attach(flags)
	r.allFlags = flags
	return cmd
}

func (r *runCommand) options() ([]runner.Option, error) {
	if r.runner != runner.Name {
		return nil, fmt.Errorf("--runner %s is not supported; the only runner is %s", r.runner, runner.Name)
	}
	limit, limitErr := bytesize.OfFlag("memory-limit", r.memoryLimit)
	policy, policyErr := schedpolicy.ByName(r.policy)
	options, err := r.provenance.options(r.allFlags)
	return append(options,
		runner.Workers(r.workers), runner.Parallelism(r.parallelism), runner.Policy(policy), runner.Fusion(r.fusion),
		runner.Strict(r.strict), runner.MemoryLimit(limit), runner.SpillDir(r.spillDir), runner.DrainOn(r.drain.started),
	), errors.Join(limitErr, policyErr, err)
}

func (r *runCommand) run(ctx context.Context) error {
	options, err := r.options()
	if err != nil {
		return err
	}
	asJSON, err := wantsJSON(r.outputFormat, r.toTerminal())
	if err != nil {
		return err
	}
	size, err := checkFiles(r.inputs, r.output)
	if err != nil {
		return err
	}
	if err := r.provenance.prepare(&r.selection, r.output); err != nil {
		return err
	}
	p, s := beam.NewPipelineWithRoot()
	r.write(s, r.provenance.apply(s, &r.selection, r.results(s)), asJSON)

	ctx, finishProgress := r.showProgress(ctx, size)
	start := time.Now()
	r.drain.armed.Store(true)
	result, err := runner.Run(ctx, p, options...)
	if finishProgress(); err != nil {
		return err
	}
	if r.note(summary(r.name, result, time.Since(start))); r.drain.drained() {
		return errDrained
	}
	return nil
}

func (r *runCommand) toTerminal() bool { return r.output == "-" && isTerminal(os.Stdout) }

// wantsJSON interprets a --format flag.
func wantsJSON(format string, toTerminal bool) (bool, error) {
	if format != "" && format != "json" && format != "text" {
		return false, fmt.Errorf("unknown format %q: choose json or text", format)
	}
	return format == "json" || format == "" && !toTerminal, nil
}

func (r *runCommand) write(s beam.Scope, results beam.PCollection, asJSON bool) {
	format := &formatFn{JSON: asJSON}
	if r.toTerminal() && r.hasProgress() {
		format.Prefix = eraseLine
	}
	if format.JSON && format.Prefix == "" && !r.provenance.addSources {
		transforms.WriteJSON(s, r.output, results)
	} else {
		transforms.WriteLines(s, r.output, beam.ParDo(s, format, results))
	}
}
