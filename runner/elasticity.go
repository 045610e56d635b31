package runner

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"time"

	"github.com/tiebeam/tiebeam/elastic"
	"github.com/tiebeam/tiebeam/internal/mape"
	"github.com/tiebeam/tiebeam/runner/internal/autoscale"
	"github.com/tiebeam/tiebeam/runner/internal/engine"
	"github.com/tiebeam/tiebeam/runner/internal/plan"
	"github.com/tiebeam/tiebeam/runner/internal/tally"
)

// Autoscaling says how a job adapts to its load. Only the target is needed.
type Autoscaling struct {
	// Target is the latency to hold, from a record's arrival to its results (--tiebeam_latency_target).
	Target time.Duration
	// Policy decides how many tasks and workers there are (--tiebeam_scaling_policy). The
	// default is [elastic.Default].
	Policy elastic.Policy
	// Hierarchical lets the stages only propose changes, which a manager of the whole job
	// grants (--tiebeam_scaling_hierarchical).
	Hierarchical bool
	// Interval is the time between two decisions (--tiebeam_scaling_interval). The default is a second.
	Interval time.Duration
	// Protocol moves the shards of the stages that allow it (--tiebeam_scaling_protocol).
	Protocol Protocol
	// StateDir keeps what the policy learns for the next run (--tiebeam_scaling_state). The
	// default is that of [Checkpoints].
	StateDir string
	// MetricsFile gets the present and the recommended sizes each interval, in Prometheus's
	// text format (--tiebeam_scaling_metrics).
	MetricsFile string
}

// Autoscale has the job use only the tasks and workers that its load needs. It starts with
// [Parallelism] and [Workers], and never has more than [MaxParallelism] and [Workers].
// A field that is zero leaves the setting to its flag.
func Autoscale(a Autoscaling) Option {
	return func(s *settings) {
		to := &s.elasticity.auto
		to.Target, to.Interval, to.Protocol = cmp.Or(a.Target, to.Target), cmp.Or(a.Interval, to.Interval), cmp.Or(a.Protocol, to.Protocol)
		to.StateDir, to.MetricsFile = cmp.Or(a.StateDir, to.StateDir), cmp.Or(a.MetricsFile, to.MetricsFile)
		if to.Hierarchical = to.Hierarchical || a.Hierarchical; a.Policy != nil {
			to.Policy = a.Policy
		}
		if to.Target <= 0 {
			s.mistake = fmt.Errorf("autoscaling needs a latency target above 0, not %v", to.Target)
		}
	}
}

// MaxParallelism sets how many tasks a stage can be rescaled to (--tiebeam_max_parallelism).
// Idle tasks have their DoFns set up too. Zero, the default, means one per worker.
func MaxParallelism(n int) Option { return func(s *settings) { s.elasticity.maxParallelism = n } }

type elasticitySettings struct {
	auto           Autoscaling
	scaler         *Scaler
	maxParallelism int
}

var (
	latencyTargetFlag   = flag.Duration("tiebeam_latency_target", 0, "Latency to hold with as few tasks and workers as will do (0: no autoscaling).")
	scalingPolicyFlag   = flag.String("tiebeam_scaling_policy", "", "What decides on tasks and workers: "+strings.Join(elastic.Names(), ", ")+".")
	hierarchicalFlag    = flag.Bool("tiebeam_scaling_hierarchical", false, "Let a manager of the whole job grant the changes that stages propose.")
	scalingIntervalFlag = flag.Duration("tiebeam_scaling_interval", 0, "Time between two scaling decisions (default 1s).")
	scalingProtocolFlag = flag.String("tiebeam_scaling_protocol", "", "How state moves: pause-and-resume (default) or parallel-track.")
	scalingStateFlag    = flag.String("tiebeam_scaling_state", "", "Directory for what the scaling policy learns (default: the checkpoint directory).")
	scalingMetricsFlag  = flag.String("tiebeam_scaling_metrics", "", "File for the recommended tasks and workers, in Prometheus's text format.")
	maxParallelismFlag  = flag.Int("tiebeam_max_parallelism", 0, "Tasks that a stage can be rescaled to (0: one per worker).")
)

func elasticityFromFlags() (e elasticitySettings, err error) {
	e.maxParallelism = *maxParallelismFlag
	e.auto = Autoscaling{
		Target: *latencyTargetFlag, Hierarchical: *hierarchicalFlag, Interval: *scalingIntervalFlag, StateDir: *scalingStateFlag, MetricsFile: *scalingMetricsFlag,
	}
	if *scalingProtocolFlag != "" {
		if err := e.auto.Protocol.UnmarshalText([]byte(*scalingProtocolFlag)); err != nil {
			return e, fmt.Errorf("--tiebeam_scaling_protocol: %w", err)
		}
	}
	if *scalingPolicyFlag != "" {
		if e.auto.Policy, err = elastic.ByName(*scalingPolicyFlag); err != nil {
			return e, fmt.Errorf("--tiebeam_scaling_policy: %w", err)
		}
	}
	return e, nil
}

func (e elasticitySettings) on() bool { return e.auto.Target > 0 || e.scaler != nil }

func (s settings) validateElasticity() error {
	flagged := *hierarchicalFlag || *scalingIntervalFlag != 0 || *scalingStateFlag+*scalingMetricsFlag+*scalingProtocolFlag+*scalingPolicyFlag != ""
	switch e := s.elasticity; {
	case e.auto.Target == 0 && flagged:
		return errors.New("the --tiebeam_scaling_ flags need --tiebeam_latency_target")
	case e.auto.Target < 0:
		return errors.New("the latency target cannot be negative")
	case e.auto.Interval != 0 && e.auto.Interval < time.Millisecond:
		return fmt.Errorf("the scaling interval must be at least 1ms, not %v", e.auto.Interval)
	case e.auto.Protocol > ParallelTrack:
		return fmt.Errorf("there is no protocol %d", e.auto.Protocol)
	case e.maxParallelism == 0:
	case !e.on():
		return errors.New("the maximum parallelism has no effect without a latency target or a scaler")
	case e.maxParallelism < max(s.plan.Parallelism, 1) || e.maxParallelism > maxParallelism:
		return fmt.Errorf("the maximum parallelism must be %d to %d, not %d", max(s.plan.Parallelism, 1), maxParallelism, e.maxParallelism)
	}
	return nil
}

// makeElastic plans for the most tasks, of which the parallelism says how many work at first.
func (j *job) makeElastic(workers int) {
	most := cmp.Or(j.elasticity.maxParallelism, max(j.plan.Parallelism, min(workers, maxParallelism)))
	j.plan.Initial, j.plan.Parallelism = min(j.plan.Parallelism, most), most
}

// newLoop returns nil without autoscaling.
func (j *job) newLoop(ctx context.Context) (*autoscale.Loop, error) {
	a := j.elasticity.auto
	if a.Target == 0 {
		return nil, nil
	}
	return autoscale.NewLoop(ctx, autoscale.Config{
		Config:   mape.Config{Policy: a.Policy, Target: a.Target, Hierarchical: a.Hierarchical},
		Interval: cmp.Or(a.Interval, time.Second), Track: a.Protocol == ParallelTrack, StateDir: cmp.Or(a.StateDir, j.recovery.dir), MetricsFile: a.MetricsFile,
	})
}

// startScaling returns a function that runs until the tasks have ended.
func (j *job) startScaling(ctx context.Context, tasks *engine.Job, stages []*plan.Stage, loop *autoscale.Loop) func() {
	scaled := &autoscale.Job{Tasks: tasks, Pool: j.crew.Pool, Stages: stages}
	if j.pool == nil {
		scaled.MaxWorkers = j.crew.workers
	}
	if scaled.Start(j.tally.Context(ctx, "")); j.elasticity.scaler != nil {
		j.elasticity.scaler.attach(scaled)
	}
	return func() {
		if loop != nil {
			loop.Run(ctx, scaled, j.tally)
		}
		<-tasks.Context().Done()
		if scaled.Stop(); j.pool == nil {
			tally.WorkerMillis.Inc(j.tally.Context(ctx, ""), j.crew.Usage().Provided.Milliseconds())
		}
	}
}
