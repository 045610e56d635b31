// Package simreport shows simulations of several policies on one trace.
package simreport

import (
	"encoding/json"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/tiebeam/tiebeam/elastic/sim"
)

// Report has at least one run, and all have as many intervals.
type Report struct {
	Title  string
	Target time.Duration
	Runs   []Run
}

// Run is one policy's result.
type Run struct {
	Policy string
	sim.Result
}

type summary struct {
	Policy           string  `json:"policy"`
	Intervals        int     `json:"intervals"`
	MeanCost         float64 `json:"mean_cost"`
	Violations       int     `json:"violations"`
	Reconfigurations int     `json:"reconfigurations"`
	MeanReplicas     float64 `json:"mean_replicas"`
	PeakReplicas     int     `json:"peak_replicas"`
}

func (r Run) summary() summary {
	s := summary{r.Policy, len(r.Intervals), r.MeanCost, r.Violations, r.Reconfigurations, r.MeanReplicas, 0}
	for _, in := range r.Intervals {
		s.PeakReplicas = max(s.PeakReplicas, in.Replicas)
	}
	return s
}

// WriteText writes a table with a row for each policy.
func (r Report) WriteText(w io.Writer) error {
	text := r.Title + "\npolicy\tmean cost\ton target\tviolations\treconfigurations\tmean replicas\tpeak\t\n"
	for _, run := range r.Runs {
		s := run.summary()
		// Rounding down keeps 100% for a run without a violation.
		held := float64(10_000*int64(s.Intervals-s.Violations)/int64(s.Intervals)) / 100
		text += fmt.Sprintf("%s\t%.7f\t%.2f%%\t%d\t%d\t%.2f\t%d\t\n", s.Policy, s.MeanCost, held, s.Violations, s.Reconfigurations, s.MeanReplicas, s.PeakReplicas)
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	if _, err := io.WriteString(table, text); err != nil {
		return err
	}
	return table.Flush()
}

// WriteJSON writes a line for each policy.
func (r Report) WriteJSON(w io.Writer) error {
	for _, run := range r.Runs {
		if err := json.NewEncoder(w).Encode(run.summary()); err != nil {
			return err
		}
	}
	return nil
}

// WriteDecisions writes a line for each, with its interval counted from 1.
func (r Run) WriteDecisions(w io.Writer) error {
	for i, in := range r.Intervals {
		for _, decision := range in.Decisions {
			if _, err := fmt.Fprintf(w, "%s: interval %d: %s\n", r.Policy, i+1, decision); err != nil {
				return err
			}
		}
	}
	return nil
}
