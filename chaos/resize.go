package chaos

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/redlock"
)

// Resize makes some masters the ones that vote, and the rest spares. With a
// lock that has no membership it changes nothing.
func (s *Stage) Resize(masters ...int) { s.resize(masters, patience) }

// resize makes a call for each limit in turn. All but the last may be cut short.
func (s *Stage) resize(masters []int, limits ...time.Duration) {
	s.require(len(masters) > 0, "name at least one master")
	var names, addrs []string
	for _, number := range masters {
		m := s.Master(number)
		names, addrs = append(names, m.name), append(addrs, m.server.Addr())
	}
	if !s.setup.hasMembership() {
		return
	}
	f := s.recorder.begin(history.Resize, names[0], "resize to "+strings.Join(names, ", "))
	for i, limit := range limits {
		err := s.administer(s.addrs(), limit, func(c *redlock.Client, ctx context.Context) error { return c.Resize(ctx, addrs) })
		if i == len(limits)-1 || !errors.Is(err, context.DeadlineExceeded) {
			s.must(err)
		}
	}
	f.landed(true)
	f.end()
	s.lookAtMasters()
}
