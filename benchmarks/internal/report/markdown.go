package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/redfence/redfence/benchmarks/internal/measure"
)

// Markdown returns the set-up, a table for each workload, and the targets.
func Markdown(run *measure.Run) string {
	var page strings.Builder
	writeSetup(&page, run)
	for _, w := range measure.Workloads() {
		writeWorkload(&page, run, w)
	}
	writeTargets(&page, run)
	return page.String()
}

func writeSetup(page *strings.Builder, run *measure.Run) {
	m := run.Machine
	fmt.Fprintf(page, "### Set-up\n\n- Machine: %s, %d cores, %s\n- Client: %s, GOMAXPROCS=%d, GOGC=%s\n",
		m.CPU, m.Cores, m.Platform, m.Go, m.GOMAXPROCS, m.GOGC)
	for _, name := range slices.Sorted(maps.Keys(run.Servers)) {
		fmt.Fprintf(page, "- Server: %s %s\n", name, run.Servers[name])
	}
	fmt.Fprintf(page, "- Rounds: %d of %s\n", run.Rounds, run.Duration)
	if run.Lease > 0 {
		fmt.Fprintf(page, "- Lease of held locks: %s\n", run.Lease)
	}
	for _, skipped := range run.Skipped {
		fmt.Fprintf(page, "- Skipped %s\n", oneLine(skipped))
	}
}

func writeWorkload(page *strings.Builder, run *measure.Run, w measure.Workload) {
	if !slices.ContainsFunc(run.Results, func(r measure.Result) bool { return r.Workload == w.Name }) {
		return
	}
	fmt.Fprintf(page, "\n### %s (`%s`)\n", w.Title, w.Name)
	names := ranked(run, w.Name)
	table := [][]string{append([]string{"Lock"}, names...), {"Nodes"}}
	for _, name := range names {
		table[1] = append(table[1], strconv.Itoa(run.Nodes[name]))
	}
	for _, c := range columns {
		if cells := c.cells(run, w.Name, names); cells != nil {
			table = append(table, cells)
		}
	}
	if len(names) > 0 {
		writeTable(page, table)
	}
	writeTroubles(page, run, w.Name)
}

// ranked lists a workload's contenders, the fastest first.
func ranked(run *measure.Run, workload string) []string {
	rate := func(name string) float64 {
		middle, _ := median(run.ByRound(workload, name, measure.Rate))
		return middle
	}
	return slices.SortedFunc(slices.Values(run.Contenders(workload)), func(a, b string) int {
		return cmp.Or(cmp.Compare(rate(b), rate(a)), cmp.Compare(a, b))
	})
}

// cells returns the heading and a cell for each contender, or nil if there is nothing to say.
func (c column) cells(run *measure.Run, workload string, names []string) []string {
	cells, worthShowing := []string{c.heading}, false
	for _, name := range names {
		value, ok := c.combine(run.ByRound(workload, name, c.metric))
		if !ok {
			cells = append(cells, absent)
			continue
		}
		cells = append(cells, c.format(value))
		worthShowing = worthShowing || value != 0 || c.metric != measure.Unfinished
	}
	if !worthShowing {
		return nil
	}
	return cells
}

// writeTroubles gives each contender's first error, and its first failed cycle.
func writeTroubles(page *strings.Builder, run *measure.Run, workload string) {
	told := map[string]bool{}
	for _, r := range run.Results {
		lead, cause := "First failure of "+r.Contender, r.FirstFailure
		if r.Error != "" {
			lead, cause = "A round of "+r.Contender+" could not be measured", r.Error
		}
		if r.Workload == workload && cause != "" && !told[lead] {
			told[lead] = true
			fmt.Fprintf(page, "\n%s: `` %s ``\n", lead, oneLine(cause))
		}
	}
}

func writeTargets(page *strings.Builder, run *measure.Run) {
	page.WriteString("\n### Targets\n")
	verdicts, unmeasured := Verdicts(run)
	table := [][]string{{"Work"}, {"Compared"}, {"Median (range)"}, {"Target"}}
	for _, v := range verdicts {
		for i, cell := range []string{v.Work, v.Compared, v.format(v.Median) + v.spread(), v.Target + v.miss()} {
			table[i] = append(table[i], cell)
		}
	}
	if len(verdicts) > 0 {
		writeTable(page, table)
	}
	if unmeasured > 0 {
		fmt.Fprintf(page, "\nThis run has no figures for %d of the %d targets.\n", unmeasured, len(targets))
	}
}

func (v Verdict) spread() string {
	if v.Lowest == v.Highest {
		return ""
	}
	return " (" + v.format(v.Lowest) + "–" + v.format(v.Highest) + ")"
}

func (v Verdict) miss() string {
	switch {
	case v.Met:
		return ""
	case v.Faults > 0:
		return fmt.Sprintf(" **missed**: %d failed", v.Faults)
	default:
		return " **missed**"
	}
}

// writeTable takes columns, each with its heading first. It pads them, so that
// the table can be read in a terminal too.
func writeTable(page *strings.Builder, table [][]string) {
	lines := make([]string, len(table[0])+1)
	for i, cells := range table {
		width := 3
		for _, cell := range cells {
			width = max(width, len([]rune(cell)))
		}
		rule := strings.Repeat("-", width-1) + ":"
		if i == 0 {
			rule, width = strings.Repeat("-", width), -width
		}
		for row, cell := range slices.Insert(slices.Clone(cells), 1, rule) {
			lines[row] += fmt.Sprintf("| %*s ", width, cell)
		}
	}
	page.WriteString("\n" + strings.Join(lines, "|\n") + "|\n")
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
