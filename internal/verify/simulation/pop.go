package simulation

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// popLocked stands for BLPOP, which would block the world, and reports whether that has ended. A pop goes
// on waiting when its client has hung up, as it does on a master that the news has yet to reach.
func (c *conn) popLocked(request []string) (ended bool) {
	w, lists, reply := c.world, request[1:len(request)-1], "*-1\r\n"
	if c.popEnds == 0 {
		// Redis looks for pops that have timed out ten times a second.
		wait := must(time.ParseDuration(request[len(request)-1]+"s")) + c.link.random.upTo(100*ms)
		c.popEnds = w.now() + wait
		time.AfterFunc(wait, func() { w.locked(c.serveLocked) })
		w.result.Reached["parked acquire"]++
	}
	ended = w.now() >= c.popEnds
	for _, list := range lists {
		c.output.expect()
		c.session.Do("LPOP", list)
		item := string(c.output.take())
		if strings.HasPrefix(item, "-") {
			reply, ended = item, true
			break
		}
		if size, _ := strconv.Atoi(strings.Fields(item)[0][1:]); item[0] == '$' && size >= 0 {
			reply, ended = fmt.Sprintf("*2\r\n$%d\r\n%s\r\n%s", len(list), list, item), true
			w.result.Reached["parked acquire woken"]++
			break
		}
	}
	if ended {
		c.popEnds = 0
		c.output.expect()
		must(c.output.Write([]byte(reply)))
		c.sendRepliesLocked()
	}
	return ended
}

// servePopsLocked follows a request, which may have filled a list. The pops go on once that request's connection rests.
func (m *master) servePopsLocked() {
	for _, c := range slices.Clone(m.conns) {
		if c.popEnds != 0 {
			time.AfterFunc(1, func() { c.world.locked(c.serveLocked) })
		}
	}
}
