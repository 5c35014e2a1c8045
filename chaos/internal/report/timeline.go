package report

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// The measures of a timeline, in pixels.
const (
	width        = 680
	plotLeft     = 44
	plotRight    = width - 14
	axisHeight   = 22
	workerHeight = 54
	masterHeight = 20
	keyHeight    = 11
	letterWidth  = 6.2
)

// Timeline is a run laid out for drawing. Classes name styles of the template.
type Timeline struct {
	Width, Height int
	Boxes         []Box
	Marks         []Mark
	Labels        []Label
}

// Box is a rectangle.
type Box struct {
	Class, Hint string
	X, Y, W, H  float64
}

// Mark is a symbol for something that happened at one time.
type Mark struct {
	Class, Hint, Path string
	X, Y              float64
}

// Label is a text.
type Label struct {
	Class, Text string
	X, Y        float64
}

type lane struct{ top, height float64 }

// canvas builds a Timeline. It leaves out what would be drawn over its like, so
// the size of a picture is bounded by its pixels and not by the history.
type canvas struct {
	Timeline
	scale            scale
	workers, masters map[string]lane
	taken            map[spot]bool
	written          map[float64][][2]float64 // the extents of the labels on each line
}

type spot struct {
	class   string
	x, y, w int
}

// Timeline lays the run out.
func (r Run) Timeline() Timeline {
	c := &canvas{scale: newScale(r), taken: map[spot]bool{}, written: map[float64][][2]float64{}}
	var bottom float64
	c.workers, bottom = c.lanes(r.History.Workers, 0, workerHeight)
	height := float64(masterHeight)
	if len(r.History.Keys) > 0 {
		height += keyHeight
	}
	c.masters, bottom = c.lanes(r.History.Masters, bottom+4, height)
	c.Width, c.Height = width, int(bottom)+axisHeight
	c.axis(bottom)
	c.findings(r.Findings, float64(len(c.workers)*workerHeight))
	c.accesses(r.History.Accesses, r.Findings)
	c.refusals(r.History.Refusals)
	c.faults(r.History.Faults)
	c.leases(r.History.Leases)
	c.keys(r.History.Keys)
	return c.Timeline
}

func (c *canvas) lanes(names []string, top, height float64) (map[string]lane, float64) {
	lanes := map[string]lane{}
	for _, name := range names {
		lanes[name] = lane{top: top, height: height}
		c.Boxes = append(c.Boxes, Box{Class: "lane", Hint: name, X: plotLeft - 8, Y: top + 1, W: plotRight - plotLeft + 20, H: height - 2})
		c.Labels = append(c.Labels, Label{Class: "name", Text: fmt.Sprintf("%.4s", name), X: 2, Y: top + height/2 + 4})
		top += height
	}
	return lanes, top
}

func (c *canvas) axis(bottom float64) {
	for _, at := range c.scale.ticks() {
		x := c.scale.x(at)
		if c.label("tick", fmt.Sprintf("%.2f s", at.Seconds()), bottom+15, x-16, x-34) {
			c.Boxes = append(c.Boxes, Box{Class: "grid", X: x, W: 1, H: bottom + 4})
		}
	}
}

// box draws a span of time, and returns where it starts and ends.
func (c *canvas) box(class, hint string, from, until time.Duration, y, height float64) (left, right float64) {
	left = c.scale.x(from)
	right = max(c.scale.x(until), left+2)
	if c.claim(spot{class, int(left), int(y), int(right - left)}) {
		c.Boxes = append(c.Boxes, Box{Class: class, Hint: hint, X: left, Y: y, W: tenths(right - left), H: height})
	}
	return left, right
}

func (c *canvas) mark(class, path, hint string, at time.Duration, y float64) {
	const crowding = 4
	x := c.scale.x(at)
	if c.claim(spot{class: class, x: int(x) / crowding, y: int(y)}) {
		c.Marks = append(c.Marks, Mark{Class: class, Path: path, Hint: hint, X: x, Y: y})
		c.written[y+4] = append(c.written[y+4], [2]float64{x - 4, x + 4}) // keeps captions off it
	}
}

func (c *canvas) claim(s spot) bool {
	free := !c.taken[s]
	c.taken[s] = true
	return free
}

// label writes text at the first of some places that is free, if any is.
func (c *canvas) label(class, text string, y float64, places ...float64) bool {
	return slices.ContainsFunc(places, func(x float64) bool { return c.labelAt(class, text, y, x) })
}

func (c *canvas) labelAt(class, text string, y, x float64) bool {
	length := textWidth(text)
	if x < plotLeft-16 || x+length > width {
		return false
	}
	if slices.ContainsFunc(c.written[y], func(other [2]float64) bool { return x < other[1]+2 && other[0] < x+length+2 }) {
		return false
	}
	c.written[y] = append(c.written[y], [2]float64{x, x + length})
	c.Labels = append(c.Labels, Label{Class: class, Text: text, X: tenths(x), Y: y})
	return true
}

func textWidth(text string) float64 { return letterWidth * float64(len([]rune(text))) }

func tenths(x float64) float64 { return math.Round(10*x) / 10 }
