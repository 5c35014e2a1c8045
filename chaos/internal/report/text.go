package report

import (
	"fmt"
	"strings"
	"text/tabwriter"
)

// Text is the report for a terminal.
func (r Report) Text() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SCENARIO\tVERDICT\tCONTROL\tDEFENDED")
	for _, s := range r.Scenarios {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", s.Name, s.Verdict(), s.Control.Summary(), s.Defended.Summary())
	}
	_ = table.Flush() // a Builder does not fail
	for _, s := range r.Scenarios {
		for _, run := range s.Runs() {
			if notes := run.notes(); len(notes) > 0 {
				fmt.Fprintf(&text, "\n%s, %s\n  %s\n", s.Name, run.Role, strings.Join(notes, "\n  "))
			}
		}
	}
	fmt.Fprintf(&text, "\n%d of %d passed in %.0f s, with masters as %s\n", r.PassedCount(), len(r.Scenarios), r.Seconds, r.Backend)
	return text.String()
}

// Verdict is "pass" or "FAIL".
func (s Scenario) Verdict() string {
	if s.Passed {
		return "pass"
	}
	return "FAIL"
}

func (r Run) notes() (notes []string) {
	for _, figure := range r.Figures {
		notes = append(notes, figure.Name+": "+figure.Value)
	}
	if r.Sized {
		notes = append(notes, r.Tally(), "faults: "+r.FaultTally())
	}
	for _, imitation := range r.Imitations {
		notes = append(notes, "imitated: "+imitation)
	}
	for _, problem := range r.Problems {
		notes = append(notes, "FAILED: "+problem)
	}
	if !r.Passed() {
		for _, finding := range r.Examples() {
			notes = append(notes, fmt.Sprintf("%s at %.3f s: %s", finding.Kind, finding.From.Seconds(), finding.Detail))
		}
	}
	return notes
}
