package simreport

import (
	"bytes"
	"encoding/xml"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tiebeam/tiebeam/elastic/sim"
)

func TestChart(t *testing.T) {
	const title = `<script>a & "b"</script>`
	for _, n := range []int{1, 50_000} {
		intervals := make([]sim.Interval, n)
		intervals[n/2].Latency = sim.Overloaded
		var out bytes.Buffer
		if err := (Report{title + "\x01", time.Second, []Run{{"<b>", sim.Result{Intervals: intervals}}}}).WriteSVG(&out); err != nil {
			t.Fatal(err)
		}
		var svg struct {
			Texts []string `xml:"text"`
			Lines []struct {
				Width  string `xml:"stroke-width,attr"`
				Points string `xml:"points,attr"`
			} `xml:"polyline"`
		}
		if err := xml.Unmarshal(out.Bytes(), &svg); err != nil {
			t.Fatal(err)
		}
		if !slices.Contains(svg.Texts, title+"\ufffd") || !slices.Contains(svg.Texts, "<b>") {
			t.Errorf("the user's text is not among %q", svg.Texts)
		}
		if strings.Contains(out.String(), "NaN") || out.Len() > 100_000 {
			t.Errorf("%d intervals: the chart has NaN, or is too large at %d bytes", n, out.Len())
		}
		var plotted []string
		for _, line := range svg.Lines {
			if line.Width == "1.2" {
				plotted = append(plotted, line.Points)
			}
		}
		if panelTop := fmt.Sprintf(",%d.0 ", top+2*panelPitch); len(plotted) != 4 || !strings.Contains(plotted[2], panelTop) {
			t.Errorf("%d intervals: the one that was overloaded does not show", n)
		}
	}
}
