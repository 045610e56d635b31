package policybench

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// WriteText writes the comparison as a table.
func (c Comparison) WriteText(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	text := c.heading() + "\npolicy\t"
	for _, figure := range figures {
		text += figure.Title + "\t"
	}
	if c.Shed {
		text += "offered\tprocessed\tshed\tof the high class\t"
	}
	for _, r := range c.Results {
		text += "\n" + r.Policy + "\t"
		for _, value := range r.Figures {
			text += short(value) + "\t"
		}
		if c.Shed {
			text += fmt.Sprintf("%d\t%d\t%d\t%d\t", r.Offered, r.Processed, r.Shed, r.HighShed)
		}
	}
	if _, err := fmt.Fprint(table, text, "\n\n"); err != nil {
		return err
	}
	return table.Flush()
}

func (c Comparison) heading() string {
	return fmt.Sprintf("%v (%s records/s per query)", c.Scenario, humanize.Comma(int64(c.Rate)))
}

// short gives three digits, or all those of a whole number.
func short(value float64) string {
	if value >= 100 {
		return humanize.Comma(int64(value + 0.5))
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

// WriteJSON writes a line for each policy.
func (c Comparison) WriteJSON(w io.Writer) error {
	for _, r := range c.Results {
		line := struct {
			Scenario
			Rate      float64            `json:"records_per_second"`
			Policy    string             `json:"policy"`
			Figures   map[string]float64 `json:"figures"`
			Offered   int64              `json:"offered"`
			Processed int64              `json:"processed"`
			Shed      int64              `json:"shed"`
			HighShed  int64              `json:"high_class_shed"`
		}{c.Scenario, c.Rate, r.Policy, map[string]float64{}, r.Offered, r.Processed, r.Shed, r.HighShed}
		for i, figure := range figures {
			line.Figures[figure.Key] = r.Figures[i]
		}
		if err := json.NewEncoder(w).Encode(line); err != nil {
			return err
		}
	}
	return nil
}
