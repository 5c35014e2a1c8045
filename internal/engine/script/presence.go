package script

import (
	"strconv"
	"strings"
	"time"
)

// Format is the version of the stored format that the scripts read and write.
const Format = 2

// Presence is what a master shows of itself, as read_state in state.lua writes it.
type Presence struct {
	Run, Standing string
	Seats         int
	MaxTTL        time.Duration
	Nonce, Stamp  string
	LacksReplica  bool
	// Seating and Told are JSON, or empty.
	Seating, Told string
	Lead          int64
}

// ParsePresence reads the first item of a reply. It allocates nothing.
func ParsePresence(text string) (p Presence) {
	word := func() (first string) {
		first, text, _ = strings.Cut(text, " ")
		return first
	}
	number := func() (n int64) {
		if digits := word(); digits != "" {
			n, _ = strconv.ParseInt(digits, 10, 64) // what is no number counts as none
		}
		return n
	}
	p.Run, p.Standing = word(), word()
	p.Seats, p.MaxTTL = int(number()), time.Duration(number())*time.Millisecond
	p.Nonce, p.Stamp, p.LacksReplica, p.Seating, p.Told = word(), word(), word() == "1", word(), word()
	p.Lead = number()
	return p
}
