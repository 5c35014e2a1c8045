package chaos

import "github.com/redfence/redfence/chaos/internal/report"

// Report is the outcome of [Run].
type Report struct{ report report.Report }

// Passed reports whether every control showed its violations and every defended run none.
func (r *Report) Passed() bool { return r.report.Passed }

// String is a table of verdicts, then the figures measured and the reason for each failure.
func (r *Report) String() string { return r.report.Text() }

// Save writes report.json, report.html and an SVG timeline for each scenario
// into dir, which it creates if need be.
func (r *Report) Save(dir string) error { return r.report.Save(dir) }
