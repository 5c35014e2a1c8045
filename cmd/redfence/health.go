package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/redfence/redfence/cmd/redfence/internal/display"
	"github.com/redfence/redfence/cmd/redfence/internal/doctor"
	"github.com/redfence/redfence/redlock"
)

type statusJSON struct {
	Quorum  bool              `json:"quorum"`
	Voters  int               `json:"voters"`
	Needed  int               `json:"needed"`
	Seats   int               `json:"seats"`
	Spares  int               `json:"spares"`
	Groups  int               `json:"groups"`
	Masters []masterJSON      `json:"masters"`
	Began   *doctor.Beginning `json:"began,omitempty"`
}

type masterJSON struct {
	Addr           string              `json:"addr"`
	Group          string              `json:"group,omitempty"`
	State          redlock.MasterState `json:"state"`
	Seat           int                 `json:"seat"`
	Version        string              `json:"version"`
	LatencyMS      float64             `json:"latency_ms"`
	ClockSkewMS    int64               `json:"clock_skew_ms"`
	CatchUpMS      int64               `json:"catch_up_ms"`
	Stuck          bool                `json:"stuck"`
	RestartsUnseen bool                `json:"restarts_unseen"`
	Detail         string              `json:"detail,omitempty"`
	Error          string              `json:"error,omitempty"`
}

func summarize(facts doctor.Facts) statusJSON {
	votes := facts.Worst()
	status := statusJSON{Voters: votes.Voters(), Needed: votes.Needed(), Seats: votes.Seats(), Spares: votes.Spares(), Groups: len(facts.Groups())}
	status.Began = facts.Beginning()
	status.Quorum = votes.Quorum() && facts.Twins == nil
	for _, m := range facts.Masters {
		master := masterJSON{
			Addr: m.Addr, Group: m.Group, State: m.State, Seat: m.Seat, Version: m.Version(),
			LatencyMS: float64(m.Latency.Microseconds()) / 1000, ClockSkewMS: m.ClockSkew.Milliseconds(),
			CatchUpMS: m.CatchUp.Milliseconds(), Stuck: m.Stuck, RestartsUnseen: m.MissesRestarts(),
		}
		if m.State != redlock.Unused || m.Stuck {
			master.Detail = m.Detail
		}
		if m.Err != nil {
			master.Error = m.Err.Error()
		}
		status.Masters = append(status.Masters, master)
	}
	return status
}

func printStatus(out io.Writer, status statusJSON) error {
	rows := [][]string{{"MASTER", "GROUP", "STATE", "SEAT", "LATENCY", "VERSION", "DETAIL"}}
	var unseen []string
	for _, m := range status.Masters {
		var seat, latency string
		if m.Seat > 0 {
			seat = strconv.Itoa(m.Seat)
		}
		if m.Error == "" {
			latency = fmt.Sprintf("%.1fms", m.LatencyMS)
		}
		if m.RestartsUnseen && !slices.Contains(unseen, m.Addr) {
			unseen = append(unseen, m.Addr)
		}
		rows = append(rows, []string{m.Addr, m.Group, string(m.State), seat, latency, m.Version, cmp.Or(m.Error, m.Detail)})
	}
	if status.Groups == 1 {
		display.DropColumn(rows, "GROUP")
	}
	if err := display.Table(out, rows); err != nil {
		return err
	}
	if !status.Quorum && status.Voters >= status.Needed {
		return nil // one server is listed twice, which the error says
	}
	text := "\n" + verdict(out, status) + "\n"
	if status.Began != nil {
		text += status.Began.String() + "\n"
	}
	if len(unseen) > 0 {
		text += fmt.Sprintf("%s: on %s, %s. See `redfence doctor`.\n",
			display.Yellow.Paint(out, "Warning"), display.Text(strings.Join(unseen, ", ")), doctor.UnseenRestarts)
	}
	_, err := io.WriteString(out, text)
	return err
}

func verdict(out io.Writer, status statusJSON) string {
	word := display.Green.Paint(out, "Healthy")
	if !status.Quorum {
		word = display.Red.Paint(out, "No quorum")
	} else if status.Voters < status.Seats {
		word = display.Yellow.Paint(out, "Degraded")
	}
	text := fmt.Sprintf("%s: %d of %d masters can vote, and a lock needs %d.", word, status.Voters, status.Seats, status.Needed)
	if status.Spares > 0 {
		text += " The list also has " + count(status.Spares, "spare") + "."
	}
	if status.Groups > 1 {
		text += fmt.Sprintf(" That is the worst of %d groups.", status.Groups)
	}
	return text
}
