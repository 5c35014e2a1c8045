package report

import (
	"fmt"
	"slices"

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
		hint := fmt.Sprintf("%s holds %q with token %d, %.3f to %.3f s", lease.Worker, lease.Resource(), lease.Token, lease.From.Seconds(), lease.Until.Seconds())
		left, right := c.box("lease", hint, lease.From, lease.Until, y, rowHeight)
		token := shortToken(lease.Token)
		c.labelWithin("token", y+baseline, left, right, "token "+token, token)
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
	isPlain := func(a history.Access) bool { return !a.Rejected && !lost[a.ID] }
	// The remarkable come last, so that they lie on top.
	accesses = slices.Concat(
		slices.DeleteFunc(slices.Clone(accesses), func(a history.Access) bool { return !isPlain(a) }),
		slices.DeleteFunc(slices.Clone(accesses), isPlain))
	for _, a := range accesses {
		class, path := symbol(a, lost[a.ID])
		verb := "reads"
		if a.Write {
			verb = "writes"
		}
		hint := fmt.Sprintf("%s %s %q with token %d at %.3f s (%s)", a.Worker, verb, a.Name, a.Token, a.Return.Seconds(), class)
		c.mark(class, path, hint, a.Return, c.workers[a.Worker].top+accessRow)
	}
	for _, a := range slices.Backward(accesses) {
		if c.scale.stretched() || !isPlain(a) {
			class, _ := symbol(a, lost[a.ID])
			x := c.scale.x(a.Return)
			c.label(class, class, c.workers[a.Worker].top+accessRow+4, x+7, x-8-textWidth(class))
		}
	}
}

// symbol returns a class, which is also the caption.
func symbol(a history.Access, lost bool) (class, path string) {
	switch {
	case a.Rejected:
		return "rejected", cross
	case lost:
		return "lost", diamond
	case a.Write:
		return "write", diamond
	default:
		return "read", ring
	}
}

func (c *canvas) keys(keys []history.Key) {
	for _, key := range keys {
		y := c.masters[key.Master].top + masterHeight - 3
		hint := fmt.Sprintf("%s's key is seen on %s, %.3f to %.3f s", key.Worker, key.Master, key.From.Seconds(), key.Until.Seconds())
		left, right := c.box("key", hint, key.From, key.Until, y, keyHeight+1)
		c.labelWithin("key-name", y+keyHeight-1.5, left, right, key.Worker+"'s key", key.Worker)
	}
}

// labelWithin writes the first of some texts that fits into a box.
func (c *canvas) labelWithin(class string, y, left, right float64, texts ...string) {
	for _, text := range texts {
		if textWidth(text)+6 <= right-left && c.label(class, text, y, left+4) {
			return
		}
	}
}

func (c *canvas) refusals(refusals []history.Refusal) {
	for _, refusal := range refusals {
		c.mark("refused", barred, refusal.Worker+": "+refusal.Reason, refusal.At, c.workers[refusal.Worker].top+leaseRow+rowHeight/2)
	}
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
		length := textWidth(fault.Label)
		places := []float64{left + 4, right - length - 4, right + 4, left - length - 4}
		if length+6 > right-left {
			places = places[2:]
		}
		c.label("fault-name", fault.Label, y+baseline-1, places...)
	}
}

func (c *canvas) findings(findings []check.Finding, height float64) {
	for _, finding := range findings {
		if finding.Until < c.scale.times[0] || finding.From > c.scale.times[len(c.scale.times)-1] {
			continue
		}
		text, y := string(finding.Kind), c.workers[finding.Worker].top
		switch finding.Kind {
		case check.TwoHolders, check.TooManyHolders, check.ClockOverlap, check.NoProgress:
			left, _ := c.box("violation", finding.Detail, finding.From, finding.Until, 1, height-2)
			if finding.Kind == check.NoProgress {
				y = height - workerHeight
			}
			c.label("alarm", text, y+faultRow+baseline-1, left+4, width-textWidth(text))
		case check.TokenOrder, check.TokenReused:
			c.label("alarm", text, y+leaseRow+baseline, c.scale.x(finding.From)-textWidth(text)-8)
		}
	}
}
