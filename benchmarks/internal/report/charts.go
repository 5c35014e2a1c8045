package report

import (
	"cmp"
	"image/color"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/redfence/redfence/benchmarks/internal/measure"
)

// chart compares the contenders on one metric of one workload, a bar each.
type chart struct {
	file, title string
	workload    string
	metric      measure.Metric
	lowIsGood   bool
}

var charts = []chart{
	{"bench-throughput.svg", "Cycles a second, 256 goroutines on distinct names (more is better)", "distinct-256", measure.Rate, false},
	{"bench-latency.svg", "Median cycle, one goroutine (less is better)", "distinct-1", measure.P50, true},
	{"bench-frozen.svg", "Cycles a second, two of five masters frozen (more is better)", "frozen-2", measure.Rate, false},
	{"bench-hot.svg", "Longest wait, eight clients on one name (less is better)", "hot", measure.LongestWait, true},
}

var (
	ourColor   = color.RGBA{R: 0xc6, G: 0x30, B: 0x2b, A: 0xff}
	otherColor = color.RGBA{R: 0x9a, G: 0xa5, B: 0xb1, A: 0xff}
	typeface   = font.Font{Typeface: "Liberation", Variant: "Sans", Size: 11}
)

const (
	chartWidth = 600 // points, as are the others
	barPitch   = 21
	titleRoom  = 52
	margin     = 12
)

// bar is one contender's median.
type bar struct {
	name  string
	value float64
}

// Charts writes an SVG file into dir for each chart that the run has figures for.
func Charts(run *measure.Run, dir string) error {
	for _, c := range charts {
		bars := c.bars(run)
		if len(bars) == 0 {
			continue
		}
		p, err := c.plot(bars)
		if err != nil {
			return err
		}
		if err := save(p, vg.Length(titleRoom+barPitch*len(bars)), filepath.Join(dir, c.file)); err != nil {
			return err
		}
	}
	return nil
}

func save(p *plot.Plot, height vg.Length, path string) error {
	svg := vgsvg.New(chartWidth, height)
	canvas := draw.New(svg)
	canvas.SetColor(color.White) // or the margin would show a dark page through
	canvas.Fill(canvas.Path())
	p.Draw(draw.Crop(canvas, margin, -margin, 0, -margin))
	var file strings.Builder
	if _, err := svg.WriteTo(&file); err != nil {
		return err
	}
	// Most readers lack the font that the text was measured in; these two have its widths.
	portable := strings.ReplaceAll(file.String(), "Liberation Sans", "Liberation Sans,Arial,Helvetica,sans-serif")
	return os.WriteFile(path, []byte(portable), 0o644)
}

// bars are in the order drawn: from the bottom up, the worst first.
func (c chart) bars(run *measure.Run) (bars []bar) {
	for _, name := range run.Contenders(c.workload) {
		if value, ok := median(run.ByRound(c.workload, name, c.metric)); ok {
			bars = append(bars, bar{name + " (" + english.Plural(run.Nodes[name], "node", "") + ")", value})
		}
	}
	slices.SortFunc(bars, func(a, b bar) int { return cmp.Compare(a.value, b.value) })
	if c.lowIsGood {
		slices.Reverse(bars)
	}
	return bars
}

func (c chart) plot(bars []bar) (*plot.Plot, error) {
	p := plot.New()
	p.Title.Text, p.Title.Padding = c.title, 8
	p.Title.TextStyle.Font, p.Y.Tick.Label.Font = font.From(typeface, 13), typeface
	var names []string
	longest := math.SmallestNonzeroFloat64
	for row, b := range bars {
		if err := b.addTo(p, float64(row), columnOf(c.metric).format); err != nil {
			return nil, err
		}
		names, longest = append(names, b.name), max(longest, b.value)
	}
	p.NominalY(names...)
	p.HideX() // each bar has its figure
	p.X.Min, p.X.Max = 0, longest*1.15
	p.Y.Min, p.Y.Max = -0.7, float64(len(bars))-0.5
	return p, nil
}

func (b bar) addTo(p *plot.Plot, row float64, format func(float64) string) error {
	box, err := plotter.NewBarChart(plotter.Values{b.value}, barPitch*0.7)
	if err != nil {
		return err
	}
	box.Horizontal, box.XMin, box.LineStyle.Width, box.Color = true, row, 0, otherColor
	if strings.HasPrefix(b.name, "redfence") {
		box.Color = ourColor
	}
	label, err := plotter.NewLabels(plotter.XYLabels{XYs: plotter.XYs{{X: b.value, Y: row}}, Labels: []string{format(b.value)}})
	if err != nil {
		return err
	}
	label.Offset = vg.Point{X: 4, Y: 1}
	label.TextStyle[0].Font, label.TextStyle[0].YAlign = typeface, text.YCenter
	p.Add(box, label)
	return nil
}
