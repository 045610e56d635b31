package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tiebeam/tiebeam/elastic"
	"github.com/tiebeam/tiebeam/elastic/sim"
	"github.com/tiebeam/tiebeam/internal/broker"
	"github.com/tiebeam/tiebeam/internal/ratetrace"
	"github.com/tiebeam/tiebeam/internal/simreport"
	"github.com/tiebeam/tiebeam/internal/textfile"
)

type simulateCommand struct {
	config                        sim.Config
	trace, column, output, format string
	policies, nodes               []string
	intervals                     int
	decisions                     bool
}

func newSimulateCommand() *cobra.Command {
	s := new(simulateCommand)
	cmd := &cobra.Command{
		Use:   "simulate [TRACE.csv|-]",
		Short: "Try the scaling policies on a trace of rates",
		Long: "Run the controller of a real job against a model of queues, and plot replicas, latency and cost.\n" +
			"A trace has a row for each interval, in order, with its records per second. Without one,\n" +
			"the rate follows made-up days of 1,440 intervals, and a replica takes 180 records/s.",
		Example: `  tiebeam simulate
  tiebeam simulate rates.csv --service-rate 2000 --target 20ms --policy ds2,model-based
  tiebeam simulate --node 1:1,0.7:0.7,1.3:1.3 --policy all`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if s.trace = strings.Join(args, ""); len(args) > 0 && s.trace == "" {
				return errors.New("the name of the trace is empty")
			}
			if cmd.Flags().Changed("intervals") && s.intervals == 0 {
				return errors.New("--intervals must be at least 1")
			}
			return s.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&s.column, "column", "", `heading or number of the trace's rates (default: the only column, or that headed "rate")`)
	flags.Float64SliceVar(&s.config.ServiceRates, "service-rate", nil, "records per second of one busy replica; several `rates` make a chain of operators")
	flags.Lookup("service-rate").DefValue = ""
	flags.DurationVar(&s.config.Target, "target", 50*time.Millisecond, "the latency to hold")
	flags.StringSliceVar(&s.policies, "policy", []string{"threshold", "ds2", "model-based"}, "all, or some of "+strings.Join(elastic.Names(), ", "))
	flags.BoolVar(&s.config.Hierarchical, "hierarchical", false, "let a manager of the whole job grant the changes that operators propose")
	flags.StringSliceVar(&s.nodes, "node", []string{"1:1"}, "node types, each as `SPEED:PRICE`")
	flags.IntVar(&s.config.Max, "max-replicas", 0, "the most that an operator can have (default: twice what the peak keeps busy, and at least 10)")
	flags.IntVar(&s.config.Initial, "replicas", 1, "what an operator starts with")
	flags.IntVar(&s.intervals, "intervals", 0, "how many to simulate; a shorter trace repeats (default: the whole trace, or three days)")
	flags.Float64Var(&s.config.Noise, "noise", 0, "how much service times vary between intervals: 0.1 is about 10%")
	flags.Float64Var(&s.config.PeakRate, "peak-rate", 0, "the highest rate that learners should expect (default: unknown, as in a real job)")
	flags.Uint64Var(&s.config.Seed, "seed", 1, "seed of the noise and of the learners")
	flags.BoolVar(&s.decisions, "decisions", false, "write each decision and its reason to standard error")
	flags.StringVarP(&s.output, "output", "o", "tiebeam-simulation.svg", "`file` for the chart, as SVG; empty for none")
	flags.StringVar(&s.format, "format", "", "of the figures on standard output: json (JSON Lines) or text (default: text on a terminal, else json)")
	return cmd
}

func (s *simulateCommand) run(ctx context.Context) error {
	policies, policyErr := s.chosenPolicies()
	asJSON, formatErr := wantsJSON(s.format, isTerminal(os.Stdout))
	if err := errors.Join(policyErr, formatErr, s.parseNodes(), s.checkOutput()); err != nil {
		return err
	}
	rates, name, err := s.rates(ctx)
	if err != nil {
		return err
	}
	if s.config.Max == 0 {
		busy := slices.Max(rates) / (slices.Min(s.config.ServiceRates) * s.config.Nodes[0].Speed)
		if s.config.Max = max(10, s.config.Initial); busy > 0 { // and not NaN, which the simulator will explain
			s.config.Max = max(s.config.Max, int(min(2*busy+1, 1e6)))
		}
	}
	report := simreport.Report{
		Title: fmt.Sprintf("%s: %d intervals, a target of %v, up to %d replicas", name, len(rates), s.config.Target, s.config.Max), Target: s.config.Target,
	}
	log := bufio.NewWriter(os.Stderr)
	for _, s.config.Policy = range policies {
		run := simreport.Run{Policy: s.config.Policy.Name()}
		if run.Result, err = sim.Run(ctx, s.config, rates); err == nil && s.decisions {
			err = errors.Join(run.WriteDecisions(log), log.Flush())
		}
		if err != nil {
			return err
		}
		report.Runs = append(report.Runs, run)
	}
	write := report.WriteText
	if asJSON {
		write = report.WriteJSON
	}
	if err := write(os.Stdout); err != nil || s.output == "" {
		return err
	}
	if err := writeOutput(ctx, s.output, report.WriteSVG); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "The chart is in", s.output)
	return nil
}

func (s *simulateCommand) chosenPolicies() (all []elastic.Policy, err error) {
	if slices.Contains(s.policies, "all") {
		s.policies = elastic.Names()
	}
	if len(s.policies) == 0 {
		return nil, errors.New("--policy names none")
	}
	for _, name := range s.policies {
		policy, err := elastic.ByName(strings.TrimSpace(name))
		if err != nil {
			return nil, err
		}
		if !slices.ContainsFunc(all, func(p elastic.Policy) bool { return p.Name() == policy.Name() }) {
			all = append(all, policy)
		}
	}
	return all, nil
}

func (s *simulateCommand) parseNodes() error {
	if len(s.nodes) == 0 {
		return errors.New("--node names none")
	}
	for _, text := range s.nodes {
		before, after, _ := strings.Cut(strings.TrimSpace(text), ":")
		speed, speedErr := strconv.ParseFloat(before, 64)
		price, priceErr := strconv.ParseFloat(after, 64)
		if speedErr != nil || priceErr != nil {
			return fmt.Errorf("--node takes SPEED:PRICE, such as 1.3:1.5, not %q", text)
		}
		s.config.Nodes = append(s.config.Nodes, elastic.NodeType{Speed: speed, Price: price})
	}
	return nil
}

// checkOutput finds a mistake before a long simulation, and before it costs the user their trace.
func (s *simulateCommand) checkOutput() error {
	if s.output == "-" || broker.IsURL(s.output) {
		return errors.New("give --output a file for the chart; standard output takes the figures")
	}
	if _, err := os.Stat(filepath.Dir(s.output)); err != nil {
		return fmt.Errorf("%s: %w", s.output, errors.Unwrap(err))
	}
	if s.trace == "" {
		return nil
	}
	trace, err := statInput(s.trace)
	if chart, missing := os.Stat(s.output); err == nil && missing == nil && trace.Mode().IsRegular() && os.SameFile(trace, chart) {
		return fmt.Errorf("%s is both the trace and the output", s.output)
	}
	return nil // the reader tells of a missing trace
}

func (s *simulateCommand) rates(ctx context.Context) (rates []float64, name string, err error) {
	const threeDays, mostIntervals = 3 * 1440, 10_000_000
	switch {
	case s.intervals < 0 || s.intervals > mostIntervals:
		return nil, "", fmt.Errorf("--intervals must be 1 to %d, not %d", mostIntervals, s.intervals)
	case s.trace == "" && s.column != "":
		return nil, "", errors.New("--column needs a trace")
	case s.trace == "":
		if len(s.config.ServiceRates) == 0 {
			s.config.ServiceRates = []float64{180}
		}
		return sim.Days(cmp.Or(s.intervals, threeDays)), "Made-up days", nil
	case len(s.config.ServiceRates) == 0:
		return nil, "", errors.New("a trace needs --service-rate: the records per second that one busy replica gets through")
	}
	if rates, err = ratetrace.Read(ctx, s.trace, s.column); err == nil && s.intervals > 0 {
		rates = slices.Repeat(rates, s.intervals/len(rates)+1)[:s.intervals]
	}
	return rates, filepath.Base(textfile.DisplayName(s.trace)), err
}
