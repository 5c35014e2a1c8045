package report

// poster is a scenario as one picture: the control above the defended run.
type poster struct {
	Title         string
	Width, Height int
	Panels        []panel
	LegendY       int
}

type panel struct {
	Run      Run
	Timeline Timeline
	Y        int
}

func newPoster(s Scenario) poster {
	const margin, titleHeight, headingHeight, legendHeight = 16, 38, 52, 48
	p := poster{Title: s.Title, Width: width + 2*margin, Height: titleHeight}
	for _, run := range s.Runs() {
		timeline := run.Timeline()
		p.Panels = append(p.Panels, panel{Run: run, Timeline: timeline, Y: p.Height})
		p.Height += headingHeight + timeline.Height
	}
	p.LegendY, p.Height = p.Height+4, p.Height+legendHeight
	return p
}
