package bench

import (
	"bufio"
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tiebeam/tiebeam/integration/internal/build"
)

var (
	expressways = flag.String("expressways", "200", "the values of L for BenchmarkLinearRoad, separated by commas")
	replayFor   = flag.Duration("replay", 7*time.Minute, "how long BenchmarkLinearRoad runs; the first two minutes fill the roads")
)

// BenchmarkLinearRoad replays traffic in real time, at the rate of the last minute of
// the three-hour run. The generator and the reader of the answers share the machine.
func BenchmarkLinearRoad(b *testing.B) {
	command := build.Command(b)
	for roads := range strings.SplitSeq(*expressways, ",") {
		b.Run("L="+roads, func(b *testing.B) {
			// 12 million records in three hours, growing evenly, end at 2,222 a second.
			traffic := strings.Fields(fmt.Sprintf("gen linear-road --vehicles 66000 --ramp 2m --accident-every 20m --expressways %s --duration %v", roads, *replayFor))
			history := filepath.Join(b.TempDir(), "history.csv")
			if out, err := exec.CommandContext(b.Context(), command, append(traffic, "--history", history, "-o", os.DevNull)...).CombinedOutput(); err != nil {
				b.Fatal(err, string(out))
			}
			for b.Loop() {
				replay(b, exec.CommandContext(b.Context(), command, traffic...),
					exec.CommandContext(b.Context(), command, "run", "linear-road", "-i", "-", "--history", history, "--pace", "1", "--format", "csv"))
			}
		})
	}
}

func replay(b *testing.B, generator, job *exec.Cmd) {
	var report bytes.Buffer
	reports, reportsErr := generator.StdoutPipe()
	job.Stdin, job.Stderr = reports, &report
	answers, err := job.StdoutPipe()
	if err := cmp.Or(reportsErr, err, generator.Start(), job.Start()); err != nil {
		b.Fatal(err)
	}
	count := 0
	for lines := bufio.NewScanner(answers); lines.Scan(); {
		count++
	}
	if err := cmp.Or(job.Wait(), generator.Wait()); err != nil {
		b.Fatal(err, &report)
	}
	b.Log("\n", &report)
	var longest, late float64
	for _, row := range regexp.MustCompile(`(?m)([\d.]+)s +\d+s +([\d,]+)$`).FindAllStringSubmatch(report.String(), -1) {
		seconds, _ := strconv.ParseFloat(row[1], 64)
		missed, _ := strconv.ParseFloat(strings.ReplaceAll(row[2], ",", ""), 64)
		longest, late = max(longest, seconds), late+missed
	}
	b.ReportMetric(longest, "max-response-s")
	b.ReportMetric(late, "late")
	b.ReportMetric(float64(count), "answers")
	b.ReportMetric((job.ProcessState.UserTime()+job.ProcessState.SystemTime()).Seconds()/replayFor.Seconds(), "cores")
	b.ReportMetric(float64(job.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)/1024, "peak-MiB")
}
