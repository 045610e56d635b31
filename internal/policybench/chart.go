package policybench

import (
	"html/template"
	"io"
	"math"

	"github.com/tiebeam/tiebeam/schedpolicy"
)

// The chart has a row of panels for each scenario, a panel for each figure, and in
// it a bar for each policy.
const (
	margin, labelWidth    = 16, 96
	panelWidth, barWidth  = 136, 84
	titleHeight, barPitch = 46, 17
)

var chart = template.Must(template.New("").Parse(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {{.Width}} {{.Height}}" width="{{.Width}}" height="{{.Height}}" font-family="sans-serif" font-size="11" fill="#1f2328" role="img">
<title>Scheduling policies compared</title>
<rect width="100%" height="100%" fill="#fff"/>
{{- range .Texts}}
<text x="{{.X}}" y="{{.Y}}"{{if .Bold}} font-weight="bold"{{end}}>{{.Text}}</text>
{{- end}}
{{- range .Bars}}
<rect x="{{.X}}" y="{{.Y}}" width="{{.Width}}" height="12" fill="{{.Colour}}"/>
{{- end}}
</svg>
`))

type drawing struct {
	Width, Height int
	Texts         []text
	Bars          []bar
}

type text struct {
	X, Y int
	Text string
	Bold bool
}

type bar struct {
	X, Y, Width int
	Colour      string
}

// WriteSVG draws the comparisons as bar charts.
func WriteSVG(w io.Writer, comparisons []Comparison) error {
	d := drawing{Width: 2*margin + labelWidth + int(figureCount)*panelWidth, Height: 2 * margin}
	d.Texts = append(d.Texts, text{margin, margin + 4, "Shorter is better. Green is the best in its panel; grey is the baseline, a goroutine per operator.", false})
	for _, c := range comparisons {
		top := d.Height + titleHeight
		d.Texts = append(d.Texts, text{margin, top - 26, c.heading(), true})
		for row, r := range c.Results {
			d.Texts = append(d.Texts, text{margin, top + row*barPitch + 10, r.Policy, false})
		}
		for figure := range figureCount {
			d.addPanel(margin+labelWidth+int(figure)*panelWidth, top, figure, c.Results)
		}
		d.Height = top + len(c.Results)*barPitch + margin/2
	}
	d.Height += margin / 2
	return chart.Execute(w, d)
}

func (d *drawing) addPanel(left, top int, figure Figure, results []Result) {
	d.Texts = append(d.Texts, text{left, top - 7, figures[figure].Title, false})
	least, most := math.Inf(1), math.SmallestNonzeroFloat64
	for _, r := range results {
		least, most = min(least, r.Figures[figure]), max(most, r.Figures[figure])
	}
	for row, r := range results {
		value := r.Figures[figure]
		b := bar{left, top + row*barPitch, max(int(barWidth*(value/most)), 1), "#79a7d8"}
		if value == least {
			b.Colour = "#1a7f37"
		} else if r.Policy == schedpolicy.Dedicated().Name {
			b.Colour = "#8c959f"
		}
		d.Bars, d.Texts = append(d.Bars, b), append(d.Texts, text{b.X + b.Width + 4, b.Y + 10, short(value), value == least})
	}
}
