// Package report turns judged runs into text, JSON, HTML and SVG.
package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/redfence/redfence/chaos/internal/check"
	"github.com/redfence/redfence/chaos/internal/history"
)

// A report has the same size however long the run was: it keeps maxSpan of the
// history, or less if that has over maxAccesses, and examples of the findings.
const (
	maxSpan     = 30 * time.Second
	maxAccesses = 40_000
	maxExamples = 200 // of each kind
)

// Report is the outcome of some scenarios.
type Report struct {
	Passed    bool       `json:"passed"`
	Backend   string     `json:"backend"`
	Started   time.Time  `json:"started"`
	Seconds   float64    `json:"seconds"`
	Scenarios []Scenario `json:"scenarios"`
}

// Scenario is the outcome of one.
type Scenario struct {
	Name     string `json:"name"`
	Title    string `json:"title"`
	Story    string `json:"story"`
	Passed   bool   `json:"passed"`
	Control  Run    `json:"control"`
	Defended Run    `json:"defended"`
}

// Role is the part that a run has in its scenario.
type Role string

// The roles.
const (
	Control  Role = "control"
	Defended Role = "defended"
)

// Run is the outcome of one setup.
type Run struct {
	Role       Role                      `json:"role"`
	Label      string                    `json:"label"`
	Problems   []string                  `json:"problems,omitempty"` // why it fails the scenario
	Counts     check.Counts              `json:"counts"`
	Found      map[check.Kind]int        `json:"found"`
	Faults     map[history.FaultKind]int `json:"faults"`
	Figures    []Figure                  `json:"figures,omitempty"`
	Imitations []string                  `json:"imitations,omitempty"`
	Findings   []check.Finding           `json:"findings,omitempty"`
	Sized      bool                      `json:"-"` // its counts are part of its result, as a soak's are
	// History holds only what touches From..Until.
	From    time.Duration   `json:"from_ns"`
	Until   time.Duration   `json:"until_ns"`
	History history.History `json:"history"`
}

// Figure is something that a script measured.
type Figure struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// New sums up scenarios that have just ended.
func New(backend string, started time.Time, scenarios []Scenario) Report {
	return Report{
		Backend: backend, Started: started.UTC().Truncate(time.Second), Seconds: time.Since(started).Seconds(), Scenarios: scenarios,
		Passed: !slices.ContainsFunc(scenarios, func(s Scenario) bool { return !s.Passed }),
	}
}

// NewRun sums up a judged history.
func NewRun(role Role, label string, h history.History, verdict check.Verdict) Run {
	r := Run{Role: role, Label: label, Counts: verdict.Counts, Found: map[check.Kind]int{}, Faults: map[history.FaultKind]int{}}
	for _, finding := range verdict.Findings {
		if r.Found[finding.Kind]++; r.Found[finding.Kind] <= maxExamples {
			r.Findings = append(r.Findings, finding)
		}
	}
	for _, fault := range h.Faults {
		r.Faults[fault.Kind]++
		if fault.Imitation != "" && !slices.Contains(r.Imitations, fault.Imitation) {
			r.Imitations = append(r.Imitations, fault.Imitation)
		}
	}
	for length := maxSpan; ; length /= 2 {
		r.From, r.Until = span(h.End, length, verdict.Findings)
		if r.History = h.Excerpt(r.From, r.Until); len(r.History.Accesses) <= maxAccesses || length < time.Second {
			return r
		}
	}
}

// span is what is kept of a run: around its first violation, or else its end.
func span(end, length time.Duration, findings []check.Finding) (from, until time.Duration) {
	until = end
	if at := slices.IndexFunc(findings, func(f check.Finding) bool { return f.Kind.IsViolation() }); at >= 0 {
		until = min(end, max(length, findings[at].From+length/3))
	}
	return max(0, until-length), until
}

// Passed reports whether the run did what its role requires.
func (r Run) Passed() bool { return len(r.Problems) == 0 }

// Runs is the control, then the defended run.
func (s Scenario) Runs() []Run { return []Run{s.Control, s.Defended} }

// Summary says in a few words what the checker found.
func (r Run) Summary() string {
	if r.Counts.Violations > 0 {
		return r.list(check.Violations...)
	}
	if unharmful := cmp.Or(r.list(check.ClockOverlap), r.list(check.Overstay)); unharmful != "" {
		return "no violation, despite " + unharmful
	}
	return "no violation"
}

func (r Run) list(kinds ...check.Kind) string {
	var parts []string
	for _, kind := range kinds {
		if r.Found[kind] > 0 {
			parts = append(parts, times(string(kind), r.Found[kind]))
		}
	}
	return strings.Join(parts, ", ")
}

func times(what string, count int) string {
	if count == 1 {
		return what
	}
	return fmt.Sprintf("%s ×%d", what, count)
}

// Tally gives the counts of the run.
func (r Run) Tally() string {
	c := r.Counts
	return fmt.Sprintf("operations %d (grants %d, updates %d, rejected as stale %d), faults %d, violations %d",
		c.Operations, c.Grants, c.Updates, c.Rejected, c.Faults, c.Violations)
}

// FaultTally gives the number of faults of each kind.
func (r Run) FaultTally() string {
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(r.Faults)) {
		parts = append(parts, fmt.Sprintf("%s %d", kind, r.Faults[kind]))
	}
	return strings.Join(parts, ", ")
}

// Outcome is one line on a run that has ended.
func (r Run) Outcome() string {
	if !r.Passed() {
		return "FAILED: " + r.Problems[0]
	}
	return r.Summary()
}

// Examples is the first finding of each kind.
func (r Run) Examples() (examples []check.Finding) {
	for _, finding := range r.Findings {
		if !slices.ContainsFunc(examples, func(f check.Finding) bool { return f.Kind == finding.Kind }) {
			examples = append(examples, finding)
		}
	}
	return examples
}

// PassedCount is the number of scenarios that passed.
func (r Report) PassedCount() (count int) {
	for _, s := range r.Scenarios {
		if s.Passed {
			count++
		}
	}
	return count
}
