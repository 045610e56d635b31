package autoscale

import (
	"fmt"
	"os"
	"strings"
	"time"
)

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

// export writes Prometheus's text format, and replaces the file in one step. It needs no
// sync: the next interval writes it again.
func (l *Loop) export(latency time.Duration) error {
	var text strings.Builder
	gauge := func(name, help string) {
		fmt.Fprintf(&text, "# HELP tiebeam_%s %s\n# TYPE tiebeam_%[1]s gauge\n", name, help)
	}
	perStage := func(name, help string, value func(i int) int) {
		gauge(name, help)
		for i, stage := range l.Stages {
			fmt.Fprintf(&text, "tiebeam_%s{stage=\"%s\"} %d\n", name, labelEscapes.Replace(strings.ToValidUTF8(stage.Name, "?")), value(i))
		}
	}
	perStage("replicas", "Tasks of a stage.", func(i int) int { return len(l.Stages[i].Spread().Active) })
	perStage("recommended_replicas", "Tasks that the load calls for.", func(i int) int { return l.Recommended(l.Stages[i].Name) })
	gauge("workers", "Tasks that may run at once.")
	fmt.Fprintln(&text, "tiebeam_workers", l.Pool.Capacity())
	gauge("recommended_workers", "Workers that the load calls for, also beyond this machine.")
	fmt.Fprintln(&text, "tiebeam_recommended_workers", l.Recommended(Workers))
	gauge("latency_seconds", "The 99th percentile in the last interval.")
	fmt.Fprintln(&text, "tiebeam_latency_seconds", latency.Seconds())

	draft := l.MetricsFile + ".tmp"
	if err := os.WriteFile(draft, []byte(text.String()), 0o644); err != nil {
		return err
	}
	return os.Rename(draft, l.MetricsFile)
}
