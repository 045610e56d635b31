package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/tiebeam/tiebeam/runner/internal/autoscale"
	"github.com/tiebeam/tiebeam/runner/internal/engine"
	"github.com/tiebeam/tiebeam/runner/internal/placing"
	"github.com/tiebeam/tiebeam/runner/internal/plan"
)

// Scaler changes the tasks and workers of one job while it runs, which never changes its
// output. Pass it to [Run] with [ScaleWith]. The zero Scaler is ready, and safe for
// concurrent use. Its methods wait for the job to start.
type Scaler struct {
	claimed atomic.Bool
	once    sync.Once
	started chan struct{}
	job     *autoscale.Job // nil if it never started
}

// Protocol is the way in which shards of keys move between tasks.
type Protocol uint8

const (
	// PauseAndResume has a task hand over the shards themselves, between two epochs.
	PauseAndResume Protocol = iota
	// ParallelTrack builds up a copy of the shards while their task goes on, and then lets
	// the copy take over. A DoFn with state must be declared with transforms.Pure.
	ParallelTrack
)

// UnmarshalText takes "pause-and-resume" or "parallel-track".
func (p *Protocol) UnmarshalText(text []byte) error {
	i := slices.Index([]string{"pause-and-resume", "parallel-track"}, string(text))
	if i < 0 {
		return fmt.Errorf("unknown protocol %q: choose pause-and-resume or parallel-track", text)
	}
	*p = Protocol(i)
	return nil
}

// ErrEnded is wrapped by a [Scaler]'s error if the job ends before a change is made.
var ErrEnded = plan.ErrEnded

// ScaleWith lets scaler change the job, up to [MaxParallelism] and [Workers].
func ScaleWith(scaler *Scaler) Option {
	return func(s *settings) {
		if s.elasticity.scaler = scaler; scaler == nil {
			s.mistake = errors.New("the scaler is nil")
		}
	}
}

func (s *Scaler) start() chan struct{} {
	s.once.Do(func() { s.started = make(chan struct{}) })
	return s.started
}

// attach takes nil for a job that ends without having started. Only the first call counts.
func (s *Scaler) attach(job *autoscale.Job) {
	select {
	case <-s.start():
	default:
		s.job = job
		close(s.started)
	}
}

func (s *Scaler) await(ctx context.Context) (*autoscale.Job, error) {
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-s.start():
	}
	if s.job == nil {
		return nil, ErrEnded
	}
	return s.job, nil
}

// Scale is a job's size.
type Scale struct {
	Workers int
	// RecommendedWorkers is what the load calls for, also beyond this machine. It is 0 without [Autoscale].
	RecommendedWorkers int
	Stages             []StageScale
}

// StageScale is a stage's size.
type StageScale struct {
	// Name is that of the stage's first transform.
	Name  string
	Keyed bool
	// MaxTasks is 1 for a stage that must see all its input in order.
	Tasks, MaxTasks, RecommendedTasks int
	// Elements has how many each of the MaxTasks has taken.
	Elements []int64
	// SharedKeys are hot, and divided between two tasks.
	SharedKeys int
}

// Status returns the job's present size, or its last.
func (s *Scaler) Status(ctx context.Context) (Scale, error) {
	job, err := s.await(ctx)
	if err != nil {
		return Scale{}, err
	}
	scale := Scale{Workers: job.Pool.Capacity(), RecommendedWorkers: job.Recommended(autoscale.Workers)}
	for _, stage := range job.Stages {
		spread := stage.Spread()
		status := StageScale{
			Name: stage.Name, Keyed: stage.Keyed, Tasks: len(spread.Active), MaxTasks: len(stage.Tasks),
			RecommendedTasks: job.Recommended(stage.Name), SharedKeys: len(spread.Helpers),
		}
		for _, task := range stage.Tasks {
			status.Elements = append(status.Elements, task.Taken())
		}
		scale.Stages = append(scale.Stages, status)
	}
	return scale, nil
}

// SetWorkers changes how many tasks run at once. A job on a [Pool] has the pool's workers.
func (s *Scaler) SetWorkers(ctx context.Context, workers int) error {
	job, err := s.await(ctx)
	switch {
	case err != nil:
		return err
	case job.Tasks.Context().Err() != nil:
		return ErrEnded
	case job.MaxWorkers == 0:
		return errors.New("a job on a pool cannot change the pool's workers")
	case job.Pool.Capacity() == 0:
		return errors.New("the job's policy gives each task a thread, so it has no workers to change")
	case workers < 1 || workers > job.MaxWorkers:
		return fmt.Errorf("the job can have 1 to %d workers, not %d", job.MaxWorkers, workers)
	}
	job.SetWorkers(workers, "asked for")
	return nil
}

// Rescale gives a stage so many tasks, from the end of the present epoch on. It returns when
// they are at work. If ctx or the job ends first, it returns nil for a change that has begun,
// and else an error. After an error the stage is as it was.
func (s *Scaler) Rescale(ctx context.Context, stage string, tasks int, how Protocol) error {
	return s.change(ctx, stage, how, func(st *plan.Stage) (decision, error) {
		if tasks < 1 || tasks > len(st.Tasks) {
			return nil, fmt.Errorf("it can have 1 to %d tasks, not %d", len(st.Tasks), tasks)
		}
		return func(from *engine.Spread) *engine.Spread { return placing.Resize(from, tasks, st.Keyed) }, nil
	})
}

// Rebalance moves shards from a keyed stage's busiest task to its idlest, for as long as that helps.
func (s *Scaler) Rebalance(ctx context.Context, stage string, how Protocol) error {
	return s.change(ctx, stage, how, func(st *plan.Stage) (decision, error) {
		if st.Census == nil {
			return nil, errors.New("it has no shards that could move")
		}
		return new(st.Census.Load()).MoveShards, nil
	})
}

// ShareHotKeys divides each key that overloads a task between two, until the next [Scaler.Rescale].
// The stage must be a Combine that is declared with transforms.Exact.
func (s *Scaler) ShareHotKeys(ctx context.Context, stage string) error {
	return s.change(ctx, stage, PauseAndResume, func(st *plan.Stage) (decision, error) {
		if err := st.CanShareKeys(); err != nil {
			return nil, fmt.Errorf("it cannot divide a key: %w", err)
		}
		return new(st.Census.Load()).ShareHotKeys, nil
	})
}

type decision = func(from *engine.Spread) *engine.Spread

func (s *Scaler) change(ctx context.Context, name string, how Protocol, prepare func(*plan.Stage) (decision, error)) error {
	job, err := s.await(ctx)
	if err != nil {
		return err
	} else if how > ParallelTrack {
		return fmt.Errorf("there is no protocol %d", how)
	}
	var names []string
	for _, stage := range job.Stages {
		names = append(names, stage.Name)
	}
	i := slices.Index(names, name)
	if i < 0 {
		return fmt.Errorf("the job has no stage %q, only: %s", name, strings.Join(names, ", "))
	}
	decide, err := prepare(job.Stages[i])
	if err == nil {
		err = job.Change(ctx, job.Stages[i], how == ParallelTrack, "asked for", decide)
	}
	if err != nil {
		return fmt.Errorf("stage %s: %w", name, err)
	}
	return nil
}
