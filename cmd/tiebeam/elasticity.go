package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/tiebeam/tiebeam/elastic"
	"github.com/tiebeam/tiebeam/runner"
)

// elasticityFlags holds how run adapts to its load.
type elasticityFlags struct {
	runner.Autoscaling
	policy, protocol string
	maxParallelism   int
}

func (e *elasticityFlags) attach(flags *pflag.FlagSet) {
	flags.DurationVar(&e.Target, "latency-target", 0, "latency to hold with as few tasks and workers as will do, such as 200ms")
	flags.StringVar(&e.policy, "elastic", elastic.Default().Name(), "`policy` that decides on tasks and workers: "+strings.Join(elastic.Names(), ", "))
	flags.BoolVar(&e.Hierarchical, "scaling-hierarchical", false, "let a manager of the whole job grant the changes that stages propose")
	flags.DurationVar(&e.Interval, "scaling-interval", time.Second, "time between two scaling decisions")
	flags.StringVar(&e.protocol, "scaling-protocol", "pause-and-resume", "how state moves: pause-and-resume or parallel-track")
	flags.StringVar(&e.StateDir, "scaling-state", "", "`directory` for what the policy learns (default: --checkpoint-dir)")
	flags.StringVar(&e.MetricsFile, "scaling-metrics", "", "`file` for the recommended tasks and workers, in Prometheus's text format")
	flags.IntVar(&e.maxParallelism, "max-parallelism", 0, "tasks that a stage can be rescaled to (default: one per worker)")
}

func (e *elasticityFlags) options(flags *pflag.FlagSet) (options []runner.Option, err error) {
	if !flags.Changed("latency-target") {
		flags.Visit(func(f *pflag.Flag) {
			if f.Name == "elastic" || f.Name == "max-parallelism" || strings.HasPrefix(f.Name, "scaling-") {
				err = fmt.Errorf("--%s needs --latency-target", f.Name)
			}
		})
		return nil, err
	}
	if e.Policy, err = elastic.ByName(e.policy); err != nil {
		return nil, fmt.Errorf("--elastic: %w", err)
	}
	if err := e.Protocol.UnmarshalText([]byte(e.protocol)); err != nil {
		return nil, fmt.Errorf("--scaling-protocol: %w", err)
	}
	return []runner.Option{runner.Autoscale(e.Autoscaling), runner.MaxParallelism(e.maxParallelism)}, nil
}
