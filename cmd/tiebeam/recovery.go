package main

import (
	"errors"
	"time"

	"github.com/spf13/pflag"

	"github.com/tiebeam/tiebeam/runner"
)

// recoveryFlags holds what run can do about crashes.
type recoveryFlags struct {
	dir, record, replay, replica string
	interval                     time.Duration
}

var errStopped = errors.New("stopped; the same command goes on from here")

func (r *recoveryFlags) attach(flags *pflag.FlagSet) {
	flags.StringVar(&r.dir, "checkpoint-dir", "", "`directory` for the job's state; after a crash or Ctrl-C the same command resumes from it")
	flags.DurationVar(&r.interval, "checkpoint-interval", time.Second, "time between two checkpoints")
	flags.StringVar(&r.record, "record", "", "`directory` in which to keep what is read from brokers and pipes, for --replay")
	flags.StringVar(&r.replay, "replay", "", "`directory` of a recorded run to repeat, with the same --input but without its brokers")
	flags.StringVar(&r.replica, "replica", "", "`URL` of a Kafka or JetStream topic through which this job agrees with another that runs the same command")
}

func (r *recoveryFlags) options(flags *pflag.FlagSet) ([]runner.Option, error) {
	switch {
	case r.dir != "":
	case flags.Changed("checkpoint-dir"):
		return nil, errors.New("--checkpoint-dir is empty")
	case flags.Changed("checkpoint-interval"):
		return nil, errors.New("--checkpoint-interval needs --checkpoint-dir")
	case r.replica != "":
		return nil, errors.New("--replica needs --checkpoint-dir, a different one for each replica")
	}
	return []runner.Option{
		runner.Checkpoints(r.dir), runner.CheckpointInterval(r.interval), runner.Record(r.record), runner.Replay(r.replay), runner.Replica(r.replica),
	}, nil
}

// drains reports whether a signal should fire the open windows. A job that can resume
// keeps them open instead, and a replay ends where its recording does.
func (r *recoveryFlags) drains() bool { return r.dir == "" && r.replay == "" }
