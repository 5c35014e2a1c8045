package simulation

import (
	"slices"
	"strconv"
	"strings"
	"time"
)

// ledger records what a link is given to send. It goes by the keys that a script
// declares, and so need not know how requests are written. A nil ledger records nothing.
type ledger struct {
	bytes    int
	times    map[string][]time.Duration // when a request for each name was written
	underway map[string]int             // those that have yet to run
	// repeats counts the requests for a name that were written while another was under way.
	repeats int
}

// record starts a ledger. The link must have no request for a lock under way.
func (l *link) record() *ledger {
	book := &ledger{times: map[string][]time.Duration{}, underway: map[string]int{}}
	l.client.world.locked(func() { l.ledger = book })
	return book
}

func (b *ledger) sent(now time.Duration, request []string) {
	if b == nil {
		return
	}
	b.bytes += sizeOf(request)
	for _, name := range namesIn(request) {
		b.times[name] = append(b.times[name], now)
		if b.underway[name]++; b.underway[name] > 1 {
			b.repeats++
		}
	}
}

func (b *ledger) ran(request []string) {
	if b == nil {
		return
	}
	for _, name := range namesIn(request) {
		b.underway[name]--
	}
}

func isScript(request []string) bool {
	return slices.Contains([]string{"eval", "evalsha"}, strings.ToLower(request[0]))
}

// namesIn returns the locks that a call of a script is about.
func namesIn(request []string) (names []string) {
	if !isScript(request) {
		return nil
	}
	for _, key := range request[3 : 3+must(strconv.Atoi(request[2]))] {
		if !strings.Contains(key, "__redfence__") {
			names = append(names, strings.TrimPrefix(key, prefix))
		}
	}
	return names
}

// sizeOf is about the bytes that a request takes on the wire.
func sizeOf(request []string) (size int) {
	const framing = len("$10\r\n\r\n")
	for _, word := range request {
		size += framing + len(word)
	}
	return size
}
