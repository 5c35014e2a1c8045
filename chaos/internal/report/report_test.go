package report_test

import (
	"encoding/json"
	"encoding/xml"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/chaos/internal/check"
	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/chaos/internal/report"
)

// save writes a report of one run, and returns a reader of its files.
func save(t *testing.T, text string, run report.Run) func(name string) []byte {
	t.Helper()
	dir := t.TempDir()
	scenario := report.Scenario{Name: "one", Title: text, Story: text, Control: run, Defended: run}
	require.NoError(t, report.New("processes", time.Now(), []report.Scenario{scenario}).Save(dir))
	return func(name string) []byte {
		data, err := os.ReadFile(filepath.Join(dir, name))
		require.NoError(t, err)
		return data
	}
}

func TestTextStaysText(t *testing.T) {
	const text = `</title><script>alert("&")</script>`
	h := history.History{
		Workers: []string{text}, Masters: []string{text}, End: time.Second,
		Leases:   []history.Lease{{Worker: text, Name: text, Token: 1, Until: time.Second}},
		Keys:     []history.Key{{Worker: text, Master: text, Until: time.Second}},
		Accesses: []history.Access{{Worker: text, Name: text}},
		Refusals: []history.Refusal{{Worker: text, Reason: text}},
		Faults:   []history.Fault{{Kind: text, Target: text, Label: text, Imitation: text}},
	}
	run := report.NewRun(report.Control, text, h, check.Verdict{Findings: []check.Finding{{Kind: check.TwoHolders, Detail: text}}})
	run.Problems, run.Figures = []string{text}, []report.Figure{{Name: text, Value: text}}
	read := save(t, text, run)

	for _, name := range []string{"report.html", "one.svg"} {
		require.NotContains(t, string(read(name)), "<script")
	}
	var picture struct {
		Title string `xml:"title"`
	}
	require.NoError(t, xml.Unmarshal(read("one.svg"), &picture))
	require.Equal(t, text, picture.Title)
	var decoded report.Report
	require.NoError(t, json.Unmarshal(read("report.json"), &decoded))
	require.Equal(t, text, decoded.Scenarios[0].Title)
}

func TestALongRunIsCutToItsFirstViolation(t *testing.T) {
	h := history.History{Workers: []string{"A"}, End: 15 * time.Minute}
	var verdict check.Verdict
	for at := time.Duration(0); at < h.End; at += 30 * time.Millisecond {
		h.Leases = append(h.Leases, history.Lease{Worker: "A", Token: 1, From: at, Until: at + time.Millisecond})
		h.Accesses = append(h.Accesses, history.Access{Worker: "A", Write: true, Call: at, Return: at})
		if at >= 5*time.Minute {
			verdict.Findings = append(verdict.Findings, check.Finding{Kind: check.TwoHolders, From: at, Until: at})
		}
	}
	run := report.NewRun(report.Defended, "", h, verdict)
	require.Less(t, run.From, 5*time.Minute)
	require.Greater(t, run.Until, 5*time.Minute)
	require.Equal(t, len(verdict.Findings), run.Found[check.TwoHolders])
	read := save(t, "", run)
	require.Less(t, len(read("report.html")), 1<<20)
	require.Less(t, len(read("report.json")), 4<<20)
}

func TestARunThatNeverStartedCanBeDrawn(t *testing.T) {
	read := save(t, "", report.NewRun(report.Control, "", history.History{}, check.Verdict{}))
	require.NotContains(t, string(read("one.svg")), "NaN")
}
