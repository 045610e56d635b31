package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"
	"github.com/spf13/cobra"

	"github.com/tiebeam/tiebeam/internal/policybench"
	"github.com/tiebeam/tiebeam/schedpolicy"
)

type benchCommand struct {
	base                                   policybench.Scenario
	workloads, arrivals, sources, policies []string
	assign, output, format                 string
	rounds                                 int
}

func newBenchCommand() *cobra.Command {
	b := new(benchCommand)
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Compare the scheduling policies on this machine",
		Long: "Run many unfused queries at once under each policy, and compare latency and queues.\n" +
			"The load is a share of what this machine can take, which is measured first. Records\n" +
			"are due at fixed times, and latency counts from those. The defaults take about a minute and a half.",
		Example: `  tiebeam bench --output policies.svg
  tiebeam bench --workload chains --arrivals steady --load 1.5 --shed --policy multi-class,dedicated`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return b.run(cmd.Context()) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringSliceVar(&b.workloads, "workload", policybench.Workloads(), "chains (Haren's synthetic filters), reference (the reference pipelines), or both")
	flags.StringSliceVar(&b.arrivals, "arrivals", []string{"steady", "bursty"}, "steady, bursty, or both")
	flags.StringSliceVar(&b.sources, "sources", []string{"separate"}, "separate (one for each query), shared, or both")
	flags.StringSliceVar(&b.policies, "policy", schedpolicy.Names(), "the policies to compare")
	flags.StringVar(&b.assign, "assign", "any", "which worker runs an operator: any, by-query or random")
	flags.Float64Var(&b.base.Load, "load", 0.9, "the offered load, where 1 is all that the machine can take")
	flags.BoolVar(&b.base.Shed, "shed", false, "let each query drop records when it misses its latency target")
	flags.IntVar(&b.base.Queries, "queries", 20, "number of queries; every tenth, from the second on, is of the high class")
	flags.IntVar(&b.base.Workers, "workers", runtime.GOMAXPROCS(0), "tasks that run at once")
	flags.IntVar(&b.base.QueueSize, "queue-size", 1000, "batches that may wait in memory between two operators")
	flags.DurationVar(&b.base.Duration, "duration", 2*time.Second, "how long each run offers records")
	flags.IntVar(&b.rounds, "rounds", 1, "runs of each policy, of which the medians count")
	flags.Uint64Var(&b.base.Seed, "seed", 1, "seed of the queries and the arrivals")
	flags.StringVarP(&b.output, "output", "o", "tiebeam-bench.svg", "`file` for the chart, as SVG; empty for none")
	flags.StringVar(&b.format, "format", "", "of the figures on standard output: json (JSON Lines) or text (default: text on a terminal, else json)")
	return cmd
}

func (b *benchCommand) scenarios() (all []policybench.Scenario, err error) {
	s := b.base
	for _, s.Workload = range b.workloads {
		for _, sources := range b.sources {
			for _, arrivals := range b.arrivals {
				s.Shared, s.Bursty = sources == "shared", arrivals == "bursty"
				if !s.Shared && sources != "separate" {
					return nil, fmt.Errorf("unknown --sources %q: choose separate or shared", sources)
				}
				if !s.Bursty && arrivals != "steady" {
					return nil, fmt.Errorf("unknown --arrivals %q: choose steady or bursty", arrivals)
				}
				if err := s.Validate(); err != nil {
					return nil, err
				}
				all = append(all, s)
			}
		}
	}
	return all, nil
}

func (b *benchCommand) chosenPolicies() (all []schedpolicy.Policy, err error) {
	assign, known := map[string]schedpolicy.Assignment{"any": nil, "by-query": schedpolicy.ByQuery, "random": schedpolicy.AtRandom}[b.assign]
	if !known {
		return nil, fmt.Errorf("unknown --assign %q: choose any, by-query or random", b.assign)
	}
	for _, name := range b.policies {
		policy, err := schedpolicy.ByName(strings.TrimSpace(name))
		if err != nil {
			return nil, err
		}
		policy.Assign = assign
		all = append(all, policy)
	}
	return all, nil
}

func (b *benchCommand) run(ctx context.Context) error {
	scenarios, scenarioErr := b.scenarios()
	policies, policyErr := b.chosenPolicies()
	asJSON, formatErr := wantsJSON(b.format, isTerminal(os.Stdout))
	if err := errors.Join(scenarioErr, policyErr, formatErr); err != nil {
		return err
	}
	runs := len(scenarios) * len(policies) * b.rounds
	if runs < 1 {
		return errors.New("nothing to run: --rounds must be at least 1, and no list may be empty")
	}
	if b.output == "-" {
		return errors.New("standard output takes the figures; give --output a file for the chart")
	}
	log.SetLogger(logger{log.SevError}) // every run that sheds would warn of it

	var comparisons []policybench.Comparison
	done := 0
	showProgress := func() {
		if done++; isTerminal(os.Stderr) {
			fmt.Fprintf(os.Stderr, "%srun %d of %d", eraseLine, done, runs)
		}
	}
	for _, s := range scenarios {
		// Drawing before each scenario finds a bad path at once, and leaves a chart
		// of what is done if the user stops.
		if err := b.draw(ctx, comparisons); err != nil {
			return err
		}
		c, err := policybench.Compare(ctx, s, policies, b.rounds, showProgress)
		if isTerminal(os.Stderr) {
			fmt.Fprint(os.Stderr, eraseLine)
		}
		if err == nil && asJSON {
			err = c.WriteJSON(os.Stdout)
		} else if err == nil {
			err = c.WriteText(os.Stdout)
		}
		if err != nil {
			return err
		}
		comparisons = append(comparisons, c)
	}
	err := b.draw(ctx, comparisons)
	if err == nil && b.output != "" {
		fmt.Fprintln(os.Stderr, "The chart is in", b.output)
	}
	return err
}

func (b *benchCommand) draw(ctx context.Context, comparisons []policybench.Comparison) error {
	if b.output == "" {
		return nil
	}
	return writeOutput(ctx, b.output, func(w io.Writer) error { return policybench.WriteSVG(w, comparisons) })
}
