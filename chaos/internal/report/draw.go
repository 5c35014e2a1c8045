package report

import (
	"fmt"

	"github.com/redfence/redfence/chaos/internal/check"
	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/fencing"
)

// A worker's lane has three rows: faults, leases, and accesses.
const (
	faultRow  = 3
	leaseRow  = 19
	accessRow = 44
	rowHeight = 15
	baseline  = 11.5
)

const (
	ring    = "M-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0"
	diamond = "M0-5L5 0L0 5L-5 0Z"
	cross   = "M-4-4L4 4M4-4L-4 4"
	barred  = "M-5 0a5 5 0 1 0 10 0a5 5 0 1 0-10 0M-3.5 3.5L3.5-3.5"
)

func (c *canvas) leases(leases []history.Lease) {
	for _, lease := range leases {
		y := c.workers[lease.Worker].top + leaseRow
		hint := fmt.Sprintf("%s holds %q with token %d, %.3f to %.3f s", lease.Worker, lease.Name, lease.Token, lease.From.Seconds(), lease.Until.Seconds())
		left, right := c.box("lease", hint, lease.From, lease.Until, y, rowHeight)
		token := shortToken(lease.Token)
		for _, text := range []string{"token " + token, token} {
			if textWidth(text)+6 <= right-left && c.label("token", text, y+baseline, left+4) {
				break
			}
		}
	}
}

// shortToken keeps the digits that differ within a run.
func shortToken(token fencing.Token) string {
	const digits = 4
	text := token.String()
	if len(text) > digits {
		return "…" + text[len(text)-digits:]
	}
	return text
}

func (c *canvas) accesses(accesses []history.Access, findings []check.Finding) {
	lost := map[int64]bool{}
	for _, finding := range findings {
		lost[finding.Access] = true
	}
	// Labels go to the remarkable first, and to the rest only where they are few.
	for _, remarkable := range []bool{true, false} {
		for _, a := range accesses {
			if remarkable == (a.Rejected || lost[a.ID]) {
				c.access(a, lost[a.ID], len(c.scale.times) > 2)
			}
		}
	}
}

func (c *canvas) access(a history.Access, lost, labelled bool) {
	class, path, text := "read", ring, "read"
	switch {
	case a.Rejected:
		class, path, text = "rejected", cross, "rejected"
	case lost:
		class, path, text = "lost", diamond, "lost"
	case a.Write:
		class, path, text = "write", diamond, "write"
	}
	verb := map[bool]string{false: "reads", true: "writes"}[a.Write]
	y := c.workers[a.Worker].top + accessRow
	hint := fmt.Sprintf("%s %s %q with token %d at %.3f s (%s)", a.Worker, verb, a.Name, a.Token, a.Return.Seconds(), text)
	x := c.mark(class, path, hint, a.Return, y)
	if labelled {
		c.caption(class, text, x, y)
	}
}

func (c *canvas) refusals(refusals []history.Refusal) {
	for _, refusal := range refusals {
		c.mark("refused", barred, refusal.Worker+": "+refusal.Reason, refusal.At, c.workers[refusal.Worker].top+leaseRow+rowHeight/2)
	}
}

// caption names a mark on its right, or on its left near the edge.
func (c *canvas) caption(class, text string, x, y float64) {
	at := x + 7
	if at+textWidth(text) > width {
		at = x - 7 - textWidth(text)
	}
	c.label("caption "+class, text, y+4, at)
}

func (c *canvas) faults(faults []history.Fault) {
	for _, fault := range faults {
		lane, onWorker := c.workers[fault.Target]
		if !onWorker {
			lane = c.masters[fault.Target]
		}
		y := lane.top + faultRow
		hint := fmt.Sprintf("%s: %s, %.3f to %.3f s", fault.Target, fault.Label, fault.From.Seconds(), fault.Until.Seconds())
		left, right := c.box("fault", hint, fault.From, fault.Until, y, rowHeight-1)
		if textWidth(fault.Label)+6 > right-left {
			left = right
		}
		c.label("fault-name", fault.Label, y+baseline-1, left+4)
	}
}

func (c *canvas) findings(findings []check.Finding, height float64) {
	for _, finding := range findings {
		if finding.Until < c.scale.times[0] || finding.From > c.scale.times[len(c.scale.times)-1] {
			continue
		}
		text, y := string(finding.Kind), c.workers[finding.Worker].top
		switch finding.Kind {
		case check.TwoHolders, check.ClockOverlap, check.NoProgress:
			left, _ := c.box("violation", finding.Detail, finding.From, finding.Until, 1, height-2)
			if finding.Kind == check.NoProgress {
				y = height - workerHeight
			}
			c.label("alarm", text, y+faultRow+baseline-1, left+4)
		case check.TokenOrder, check.TokenReused:
			c.label("alarm", text, y+leaseRow+baseline, c.scale.x(finding.From)-textWidth(text)-8)
		}
	}
}
