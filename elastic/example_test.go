package elastic_test

import (
	"context"
	"fmt"
	"time"

	"github.com/tiebeam/tiebeam/elastic"
	"github.com/tiebeam/tiebeam/elastic/sim"
)

// doubling doubles an operator's replicas whenever it is late.
type doubling struct{ max int }

func (doubling) Name() string { return "doubling" }

func (doubling) Start(op elastic.Operator) (elastic.Planner, error) { return doubling{op.Max}, nil }

func (d doubling) Plan(o elastic.Observation) elastic.Proposal {
	if o.Latency <= o.Target {
		return elastic.Proposal{}
	}
	o.Replicas[0] = min(2*o.Replicas[0], d.max)
	return elastic.Proposal{Replicas: o.Replicas, Reason: fmt.Sprintf("late at %.0f records/s", o.Rate)}
}

func Example() {
	config := sim.Config{Policy: doubling{}, Target: 50 * time.Millisecond, ServiceRates: []float64{180}, Max: 10}
	result, err := sim.Run(context.Background(), config, []float64{100, 300, 500, 500})
	if err != nil {
		panic(err)
	}
	for _, interval := range result.Intervals {
		fmt.Println(interval.Replicas, interval.Decisions)
	}
	// Output:
	// 1 []
	// 1 [operator 1: [1] to [2]: late at 300 records/s]
	// 2 [operator 1: [2] to [4]: late at 500 records/s]
	// 4 []
}
