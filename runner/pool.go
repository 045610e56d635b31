package runner

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"runtime"
	"sync"
	"time"

	"github.com/tiebeam/tiebeam/runner/internal/engine"
	"github.com/tiebeam/tiebeam/runner/internal/shed"
	"github.com/tiebeam/tiebeam/schedpolicy"
)

// Pool is a set of workers that several pipelines share under one policy. Pass it
// to [Run] with [On]. It is safe for concurrent use, and needs no closing.
type Pool struct {
	workers int
	maxLoad float64
	shared  *crew

	ranking, assigning sync.Mutex

	mu      sync.Mutex
	policy  schedpolicy.Policy
	members map[*member]struct{}
}

// PoolConfig describes a pool. Each zero value stands for a default.
type PoolConfig struct {
	// Workers is how many tasks run at once. The default is one per core.
	Workers int
	// MaxLoad is the share of the workers that [Declare] and [Reserve] may commit.
	// The default is 0.9.
	MaxLoad float64
}

// crew is some workers, with the overload control of the jobs on them.
type crew struct {
	*engine.Pool
	overload *shed.Controller
	workers  int // at the start
}

func newCrew(workers int, policy schedpolicy.Policy) (*crew, error) {
	pool, err := engine.NewPool(workers, policy)
	usage := func() (time.Duration, int) { return pool.Usage().Busy, pool.Capacity() }
	return &crew{pool, &shed.Controller{Usage: usage}, workers}, err
}

// NewPool returns a pool on which nothing runs yet.
func NewPool(policy schedpolicy.Policy, config PoolConfig) (*Pool, error) {
	p := &Pool{
		workers: cmp.Or(config.Workers, runtime.GOMAXPROCS(0)), maxLoad: cmp.Or(config.MaxLoad, 0.9),
		members: map[*member]struct{}{},
	}
	if p.workers < 1 {
		return nil, fmt.Errorf("workers must be at least 1, not %d", p.workers)
	}
	if !(p.maxLoad > 0 && p.maxLoad <= 1) {
		return nil, fmt.Errorf("the maximum load must be above 0 and at most 1, not %v", p.maxLoad)
	}
	var err error
	p.policy = p.oneCallAtATime(policy)
	if p.shared, err = newCrew(p.workers, p.policy); err != nil {
		return nil, err
	}
	return p, nil
}

// oneCallAtATime keeps a policy's functions apart, which each crew calls under its own lock.
func (p *Pool) oneCallAtATime(policy schedpolicy.Policy) schedpolicy.Policy {
	if priority := policy.Priority; priority != nil {
		policy.Priority = func(o *schedpolicy.Operator) schedpolicy.Priority {
			p.ranking.Lock()
			defer p.ranking.Unlock()
			return priority(o)
		}
	}
	if assign := policy.Assign; assign != nil {
		policy.Assign = func(operators []schedpolicy.Operator, workers int) []int {
			p.assigning.Lock()
			defer p.assigning.Unlock()
			return assign(operators, workers)
		}
	}
	return policy
}

// SetPolicy changes the policy, also for the pipelines that are running. If it
// returns an error, the old one stays.
func (p *Pool) SetPolicy(policy schedpolicy.Policy) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	policy = p.oneCallAtATime(policy)
	if err := p.shared.SetPolicy(policy); err != nil {
		return err
	}
	p.policy = policy
	for m := range p.members {
		if m.reserved > 0 {
			_ = m.crew.SetPolicy(policy) // the shared workers have accepted it
		}
	}
	return nil
}

// PoolStatus describes a pool.
type PoolStatus struct {
	// Pipelines are running on it.
	Pipelines int
	// Committed is the load, in workers, that they have declared for the shared workers.
	Committed float64
	// Reserved workers belong to one pipeline each. ReservedIdle is the share of
	// their time that has gone unused.
	Reserved     int
	ReservedIdle float64

	// Queued is the number of elements that wait for a shared worker or are in its
	// hands. Waiting is its integral over the pool's life, in element-seconds, and
	// LongestQueue the most that one task has had.
	Queued       int
	Waiting      float64
	LongestQueue int
}

// Status returns the pool's present state.
func (p *Pool) Status() PoolStatus {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.status()
}

func (p *Pool) status() PoolStatus {
	usage := p.shared.Usage()
	status := PoolStatus{Pipelines: len(p.members), Queued: usage.Queued, Waiting: usage.Waiting, LongestQueue: usage.LongestQueue}
	for m := range p.members {
		status.Committed += m.load
		status.Reserved += m.reserved
		status.ReservedIdle += m.idleShare() * float64(m.reserved)
	}
	status.ReservedIdle /= math.Max(float64(status.Reserved), 1)
	return status
}

// On runs the pipeline on a shared pool, which then sets the workers and the policy.
func On(pool *Pool) Option {
	return func(s *settings) {
		if s.pool = pool; pool == nil {
			s.mistake = errors.New("the pool is nil")
		}
	}
}
