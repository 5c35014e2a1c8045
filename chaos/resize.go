package chaos

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/internal/engine/repair"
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
		err := s.administer(s.addrs(), limit, func(c *redlock.Client, ctx context.Context) error { return s.resizeOnceAllowed(ctx, c, addrs) })
		if i == len(limits)-1 || !errors.Is(err, context.DeadlineExceeded) {
			s.must(err)
		}
	}
	f.landed(true)
	f.end()
	s.lookAtMasters()
}

// resizeOnceAllowed asks again while a short lease is in the way, as an operator
// would. G2 allows that refusal, and a busy machine makes the pause long enough for it.
func (s *Stage) resizeOnceAllowed(ctx context.Context, c *redlock.Client, addrs []string) error {
	var refusal error
	for {
		switch err := c.Resize(ctx, addrs); {
		case err == nil:
			return nil
		case !errors.Is(err, repair.ErrShortLease):
			return errors.Join(err, refusal)
		case refusal == nil:
			refusal = err
			s.say(err.Error())
			// A holder that cannot reach the store would renew its lease for as long as the resize is asked for.
			for _, w := range s.workers {
				w.storeLink.Heal()
			}
		}
	}
}
