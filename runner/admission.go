package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/tiebeam/tiebeam/runner/internal/tally"
)

// ErrNoCapacity is wrapped by the error for a pipeline that its pool has no room
// for. No user code has run by then.
var ErrNoCapacity = errors.New("the pool has no room for the pipeline")

// Declare states the pipeline's load: so many records a second, each of which costs
// so much worker time in all its steps together. The pool refuses a pipeline that
// would take the declared load past [PoolConfig.MaxLoad]. One that declares nothing
// counts as no load.
func Declare(rate float64, cost time.Duration) Option {
	return func(s *settings) { s.demand = demand{rate, cost, false} }
}

// Reserve holds enough whole workers for the pipeline's peak, for as long as it
// runs. It runs on those, and nothing else does. The gauge
// tiebeam.reserved_idle_percent says afterwards how much of them went unused.
func Reserve(peakRate float64, cost time.Duration) Option {
	return func(s *settings) { s.demand = demand{peakRate, cost, true} }
}

type demand struct {
	rate    float64
	cost    time.Duration
	reserve bool
}

// load is in workers.
func (d demand) load() float64 { return d.rate * d.cost.Seconds() }

func (d demand) validate() error {
	if !(d.rate >= 0) || d.cost < 0 || math.IsInf(d.rate, 0) || d.reserve && d.load() == 0 {
		return fmt.Errorf("%v records a second at %v each is no load that can be declared or reserved", d.rate, d.cost)
	}
	return nil
}

// onPool calls run once the job has been admitted to its pool, or to one of its own.
func (j *job) onPool(ctx context.Context, run func() error) (err error) {
	pool := j.pool
	if pool == nil {
		if pool, err = NewPool(j.policy, PoolConfig{Workers: j.workers}); err != nil {
			return err
		}
	}
	m, err := pool.admit(j.demand)
	if err != nil {
		return err
	}
	defer pool.dismiss(m)
	j.crew, j.plan.Parallelism = m.crew, cmp.Or(j.plan.Parallelism, min(m.workers, maxParallelism))
	if j.elasticity.on() {
		j.makeElastic(m.workers)
	}
	if err = run(); m.reserved > 0 {
		tally.ReservedIdle.Set(j.tally.Context(ctx, ""), int64(math.Round(100*m.idleShare())))
	}
	return err
}

// member is a pipeline that a pool has admitted.
type member struct {
	crew     *crew
	workers  int     // that it can use
	load     float64 // on the shared workers
	reserved int
	joined   time.Time
}

func (m *member) idleShare() float64 {
	held := float64(m.reserved) * float64(time.Since(m.joined))
	if held == 0 {
		return 0
	}
	return max(1-float64(m.crew.Usage().Busy)/held, 0)
}

// slack keeps a rounding error from refusing a load that just fits.
const slack = 1e-9

func (p *Pool) admit(d demand) (*member, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	status := p.status()
	shared, sharers := p.workers-status.Reserved, 0
	for m := range p.members {
		if m.reserved == 0 {
			sharers++
		}
	}
	m := &member{crew: p.shared, workers: shared, joined: time.Now()}
	if !d.reserve {
		switch m.load = d.load(); {
		case shared == 0:
			return nil, fmt.Errorf("%w: all %d workers are reserved", ErrNoCapacity, p.workers)
		case status.Committed+m.load > p.maxLoad*float64(shared)+slack:
			return nil, fmt.Errorf("%w: it needs %.3g workers, and %.3g of the %.3g that may be committed already are",
				ErrNoCapacity, m.load, status.Committed, p.maxLoad*float64(shared))
		}
		p.members[m] = struct{}{}
		return m, nil
	}

	wanted := max(math.Ceil(d.load()/p.maxLoad-slack), 1)
	inUse := max(math.Ceil(status.Committed/p.maxLoad-slack), float64(min(sharers, 1)))
	if wanted+inUse > float64(shared) {
		return nil, fmt.Errorf("%w: it would reserve %.0f of %d workers, but %d are reserved and other pipelines need %.0f",
			ErrNoCapacity, wanted, p.workers, status.Reserved, inUse)
	}
	m.reserved, m.workers = int(wanted), int(wanted)
	var err error
	if m.crew, err = newCrew(m.reserved, p.policy); err != nil {
		return nil, err
	}
	p.members[m] = struct{}{}
	p.shared.SetWorkers(shared - m.reserved)
	return m, nil
}

func (p *Pool) dismiss(m *member) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if delete(p.members, m); m.reserved > 0 {
		p.shared.SetWorkers(p.workers - p.status().Reserved)
	}
}
