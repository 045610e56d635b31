// Package policybench compares scheduling policies on the real engine.
//
// The load is open-loop. Each packet of records has a time at which it is due,
// drawn before the run, and latency counts from that time however late the source
// got to send it.
package policybench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/cespare/xxhash/v2"

	"github.com/tiebeam/tiebeam/runner"
	"github.com/tiebeam/tiebeam/schedpolicy"
	"github.com/tiebeam/tiebeam/transforms"
)

// Scenario describes a load.
type Scenario struct {
	Workload string `json:"workload"` // one of [Workloads]
	// Bursty sources send at three times their mean rate for a fifth of the time.
	Bursty bool `json:"bursty"`
	// Shared says that the queries share a source for each kind of record.
	Shared bool `json:"shared_source"`
	// Shed lets every query drop records when it misses its target.
	Shed bool `json:"shedding"`
	// Load is the offered rate over what the dedicated policy can take flat out.
	Load     float64       `json:"load"`
	Queries  int           `json:"queries"`
	Workers  int           `json:"workers"`
	Duration time.Duration `json:"-"`
	Seed     uint64        `json:"seed"`
	// QueueSize is in batches. Haren's 10,000 records are 1,000 packets of a chain.
	QueueSize int `json:"queue_size"`
}

// Validate reports what makes s impossible to run.
func (s Scenario) Validate() error {
	switch {
	case !slices.Contains(Workloads(), s.Workload):
		return fmt.Errorf("unknown workload %q: choose from %s", s.Workload, strings.Join(Workloads(), ", "))
	case !(s.Load >= 0.01 && s.Load <= 10):
		return fmt.Errorf("the load must be from 0.01 to 10, where 1 is full, not %v", s.Load)
	case s.Queries < 1 || s.Queries > 1000:
		return fmt.Errorf("there must be 1 to 1000 queries, not %d", s.Queries)
	case s.Workers < 1 || s.QueueSize < 1:
		return fmt.Errorf("the workers and the queue size must be at least 1, not %d and %d", s.Workers, s.QueueSize)
	case s.Duration < 100*time.Millisecond || s.Duration > time.Hour:
		return fmt.Errorf("the duration must be from 100ms to 1h, not %v", s.Duration)
	}
	return nil
}

func (s Scenario) String() string {
	either := func(is bool, yes, no string) string { return map[bool]string{true: yes, false: no}[is] }
	return fmt.Sprintf("%s, %d queries, %s, %s at %.0f%% load%s", s.Workload, s.Queries,
		either(s.Shared, "shared source", "separate sources"), either(s.Bursty, "bursty", "steady"), 100*s.Load, either(s.Shed, ", shedding", ""))
}

// Comparison is the outcome of one scenario.
type Comparison struct {
	Scenario
	// Rate is the records a second that each query was offered.
	Rate    float64
	Results []Result // one for each policy
}

// Compare runs the scenario under each policy in turn, for some rounds, and keeps
// the median of each figure. Within a round all get the same packets at the same
// times, and unless they shed they must give the same output.
func Compare(ctx context.Context, s Scenario, policies []schedpolicy.Policy, rounds int, afterRun func()) (Comparison, error) {
	b, err := Prepare(ctx, s)
	if err != nil {
		return Comparison{}, err
	}
	samples := make([][]Result, len(policies))
	for round := range rounds {
		for turn := range policies {
			i := (turn + round) % len(policies)
			result, err := b.Run(ctx, policies[i], round)
			if err != nil {
				return Comparison{}, err
			}
			samples[i] = append(samples[i], result)
			afterRun()
		}
		for i := range policies {
			if !s.Shed && samples[i][round].digest != samples[0][round].digest {
				return Comparison{}, fmt.Errorf("%v: the output under %s differs from that under %s", s, policies[i].Name, policies[0].Name)
			}
		}
	}
	c := Comparison{Scenario: s, Rate: b.packetRate * float64(b.workload.packet)}
	for _, results := range samples {
		c.Results = append(c.Results, medians(results))
	}
	return c, nil
}

// Bench is a scenario whose rate has been fitted to this machine.
type Bench struct {
	scenario   Scenario
	workload   workload
	packetRate float64 // of each source, per second
}

// Prepare measures the machine's capacity for the scenario.
func Prepare(ctx context.Context, s Scenario) (*Bench, error) {
	if err := s.Validate(); err != nil {
		return nil, err
	}
	b := &Bench{scenario: s}
	var err error
	if b.workload, err = workloads[s.Workload](s); err != nil {
		return nil, err
	}
	enough := min(s.Duration/4, time.Second)
	var rates []float64
	for packets := 4; len(rates) < 3; {
		flatOut := func() *timetable { return &timetable{due: make([]time.Duration, packets), flatOut: true} }
		result, err := b.run(ctx, schedpolicy.Dedicated(), flatOut, runner.Shedding(false))
		if err != nil {
			return nil, err
		}
		if len(rates) == 0 && result.elapsed < enough {
			packets *= 2
		} else {
			rates = append(rates, float64(packets)/result.elapsed.Seconds())
		}
	}
	b.packetRate = s.Load * percentile(rates, 50)
	return b, nil
}

// Run measures one policy on the packets of one round.
func (b *Bench) Run(ctx context.Context, policy schedpolicy.Policy, round int) (Result, error) {
	s := b.scenario
	random := rand.New(rand.NewPCG(s.Seed, uint64(round)+1))
	return b.run(ctx, policy, func() *timetable { return draw(random, b.packetRate, s.Duration, s.Bursty) }, runner.QueueSize(s.QueueSize))
}

// urgency gives a tenth of the queries the high class. Of the others, every second
// has a tight target.
func urgency(query int) (class int, target time.Duration) {
	switch {
	case query%10 == 1:
		return 1, 50 * time.Millisecond
	case query/4%2 == 0:
		return 0, 100 * time.Millisecond
	}
	return 0, time.Second
}

func (b *Bench) run(ctx context.Context, policy schedpolicy.Policy, newTimetable func() *timetable, option runner.Option) (Result, error) {
	pool, err := runner.NewPool(policy, runner.PoolConfig{Workers: b.scenario.Workers})
	if err != nil {
		return Result{}, err
	}
	p, root := beam.NewPipelineWithRoot()
	clock := new(stopwatch)
	sources := map[*stream]*source{}
	var sinks []*sink
	for i, q := range b.workload.queries {
		if sources[q.input] == nil || !b.scenario.Shared {
			sources[q.input] = &source{stream: q.input, timetable: newTimetable(), packet: b.workload.packet, clock: clock}
			sources[q.input].addTo(root)
		}
		k := &sink{source: sources[q.input], digest: xxhash.New()}
		k.class, k.target = urgency(i)
		s := transforms.Target(transforms.Class(root.Scope(scopeOf(k.class)), k.class), k.target)
		records := k.source.records
		if b.scenario.Shed {
			records = transforms.Shed(s, records)
		}
		beam.ParDo0(s, &sinkFn{k}, q.build(s, records))
		sinks = append(sinks, k)
	}
	outcome, err := runner.Run(ctx, p, runner.On(pool), runner.Parallelism(1), runner.Fusion(false), option)
	if err != nil {
		return Result{}, errors.Join(fmt.Errorf("%v, under %s", b.scenario, policy.Name), err)
	}
	return measure(policy.Name, sinks, outcome, pool.Status(), clock.elapsed()), nil
}

func scopeOf(class int) string { return fmt.Sprint("in class ", class) }
