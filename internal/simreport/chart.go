package simreport

import (
	"encoding/xml"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/tiebeam/tiebeam/elastic/sim"
)

// The chart has four panels, one below the other, over the same intervals.
const (
	left, right, top        = 76, 40, 84
	panelWidth, panelHeight = 840, 130
	panelPitch, legendPitch = panelHeight + 54, 120
	grey, gridGrey          = "#57606a", "#d8dee4"
)

// colours are Okabe and Ito's, which the colour-blind can tell apart, with black for yellow.
var colours = []string{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"}

var chart = template.Must(template.New("").Funcs(template.FuncMap{"text": escape}).Parse(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {{.Width}} {{.Height}}" width="{{.Width}}" height="{{.Height}}" font-family="sans-serif" font-size="11" fill="#1f2328" role="img">
<title>{{text .Title}}</title>
<rect width="100%" height="100%" fill="#fff"/>
{{- range .Lines}}
<polyline fill="none" stroke="{{.Colour}}" stroke-width="{{.Width}}"{{if .Dashed}} stroke-dasharray="5 4"{{end}} points="{{.Points}}"/>
{{- end}}
{{- range .Texts}}
<text x="{{.X}}" y="{{.Y}}" text-anchor="{{.Anchor}}"{{if .Bold}} font-weight="bold"{{end}}>{{text .Text}}</text>
{{- end}}
</svg>
`))

// escape also replaces what XML cannot hold, as a file's name may.
func escape(s string) (string, error) {
	var out strings.Builder
	err := xml.EscapeText(&out, []byte(s))
	return out.String(), err
}

type drawing struct {
	Title         string
	Width, Height int
	Lines         []line
	Texts         []label
	intervals     int
}

type line struct {
	Points, Colour string
	Width          float64
	Dashed         bool
}

type label struct {
	X, Y         int
	Text, Anchor string
	Bold         bool
}

type series struct {
	colour string
	values []float64
}

// WriteSVG plots the rate, and each policy's replicas, latency and cost.
func (r Report) WriteSVG(w io.Writer) error {
	d := drawing{Title: r.Title, Width: left + panelWidth + right, Height: top, intervals: len(r.Runs[0].Intervals)}
	d.Texts = append(d.Texts, label{left, 22, r.Title, "start", true})
	target := r.Target.Seconds() * 1000
	var replicas, latency, cost []series
	for i, run := range r.Runs {
		colour, x := colours[i%len(colours)], left+i*legendPitch
		d.Lines, d.Texts = append(d.Lines, line{segment(x, 40, x+18, 40), colour, 3, false}), append(d.Texts, label{x + 23, 44, run.Policy, "start", false})
		sum, count := 0.0, 0.0
		replicas = append(replicas, series{colour, sample(run, mean, func(in sim.Interval) float64 { return float64(in.Replicas) })})
		latency = append(latency, series{colour, sample(run, slices.Max, func(in sim.Interval) float64 { return min(in.Latency.Seconds()*1000, 2*target) })})
		cost = append(cost, series{colour, sample(run, mean, func(in sim.Interval) float64 {
			sum, count = sum+in.Cost, count+1
			return sum / count
		})})
	}
	rate := []series{{grey, sample(r.Runs[0], mean, func(in sim.Interval) float64 { return in.Rate })}}
	d.addPanel("Records per second", rate, highest(rate, 0), 0)
	d.addPanel("Replicas", replicas, highest(replicas, 0), 0)
	d.addPanel("Worst latency in ms, cut off at twice the dashed target", latency, 2*target, target)
	// The first intervals would dwarf the rest.
	d.addPanel("Mean cost so far", cost, highest(cost, len(cost[0].values)/20), 0)
	d.Texts = append(d.Texts, label{left + panelWidth/2, d.Height - 20, "interval", "middle", false})
	return chart.Execute(w, d)
}

// sample merges intervals, in order, so that there is at most a point for each pixel.
func sample(run Run, merge func([]float64) float64, value func(sim.Interval) float64) []float64 {
	n := len(run.Intervals)
	all, points := make([]float64, n), make([]float64, min(n, panelWidth))
	for i, in := range run.Intervals {
		all[i] = value(in)
	}
	for i := range points {
		points[i] = merge(all[i*n/len(points) : (i+1)*n/len(points)])
	}
	return points
}

func mean(values []float64) (m float64) {
	for _, v := range values {
		m += v / float64(len(values))
	}
	return m
}

func highest(all []series, skip int) (most float64) {
	for _, s := range all {
		most = max(most, slices.Max(s.values[skip:]))
	}
	return most
}

func (d *drawing) addPanel(title string, all []series, most, mark float64) {
	bottom := d.Height + panelHeight
	d.Texts = append(d.Texts, label{left, d.Height - 9, title, "start", true})
	step := tickStep(most, 4)
	ticks := max(1, math.Ceil(most/step-1e-9))
	y := func(value float64) float64 { return float64(bottom) - panelHeight*min(value/(ticks*step), 1) }
	for tick := range int(ticks) + 1 {
		value := float64(tick) * step
		at := int(math.Round(y(value)))
		d.Lines = append(d.Lines, line{segment(left, at, left+panelWidth, at), gridGrey, 1, false})
		d.Texts = append(d.Texts, label{left - 6, at + 4, strconv.FormatFloat(value, 'g', 7, 64), "end", false})
	}
	for at := 0; at <= d.intervals; at += max(1, int(tickStep(float64(d.intervals), 8))) {
		d.Texts = append(d.Texts, label{left + panelWidth*at/d.intervals, bottom + 15, strconv.Itoa(at), "middle", false})
	}
	if at := int(math.Round(y(mark))); mark > 0 {
		d.Lines = append(d.Lines, line{segment(left, at, left+panelWidth, at), grey, 1, true})
	}
	for _, s := range all {
		var points strings.Builder
		// A value lasts for its interval, so even a single one shows.
		for i, value := range s.values {
			fmt.Fprintf(&points, "%d,%.1f %d,%.1[2]f ", left+panelWidth*i/len(s.values), y(value), left+panelWidth*(i+1)/len(s.values))
		}
		d.Lines = append(d.Lines, line{points.String(), s.colour, 1.2, false})
	}
	d.Height += panelPitch
}

// tickStep is the least round number that reaches most in so many steps.
func tickStep(most, steps float64) float64 {
	if most < 1e-300 {
		return 1
	}
	power := math.Pow(10, math.Floor(math.Log10(most/steps)))
	for _, factor := range []float64{1, 2, 5} {
		if factor*power*steps >= most {
			return factor * power
		}
	}
	return 10 * power
}

func segment(x1, y1, x2, y2 int) string { return fmt.Sprintf("%d,%d %d,%d", x1, y1, x2, y2) }
