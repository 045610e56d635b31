package schedpolicy_test

import (
	"fmt"
	"strings"

	"github.com/tiebeam/tiebeam/schedpolicy"
)

// A policy of your own: whatever concerns tunnels first, and otherwise the queue
// that takes the least time to clear. Pass it to runner.Policy.
func Example() {
	policy := schedpolicy.Policy{
		Name:  "tunnels first",
		Needs: schedpolicy.Cost | schedpolicy.Queues,
		Priority: func(o *schedpolicy.Operator) schedpolicy.Priority {
			if strings.HasPrefix(o.Name, "Tunnels/") {
				return schedpolicy.Priority{1}
			}
			return schedpolicy.Priority{0, -o.Cost * float64(o.InputQueue)}
		},
	}

	fmt.Println(policy.Priority(&schedpolicy.Operator{Name: "Tunnels/detectSmoke", Cost: 900, InputQueue: 50}))
	fmt.Println(policy.Priority(&schedpolicy.Operator{Name: "Billing/sum", Cost: 200, InputQueue: 10}))
	// Output:
	// [1 0 0 0]
	// [0 -2000 0 0]
}
