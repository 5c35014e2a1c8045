package simulation

import (
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/redfence/redfence/redlock"
)

// client is a process with one redlock.Client. Its methods tell the judge what they are told.
type client struct {
	*redlock.Client
	world *world
	name  string
	links []*link
	pools []redis.UniversalClient

	closed   bool
	resumeAt time.Duration // of its callers, after a pause

	sawGroup bool               // a member has answered it
	longest  time.Duration      // of the leases that it has had
	forcing  int                // its calls of ForceRecover that are under way
	forces   map[string]*period // its latest call of ForceRelease for each name
}

func (w *world) newClient(r random, list []*master, opts ...redlock.Option) *client {
	c := &client{world: w, forces: map[string]*period{}}
	for _, m := range list {
		l := &link{client: c, master: m, random: r.fork()}
		c.links = append(c.links, l)
		c.pools = append(c.pools, redis.NewClient(&redis.Options{
			Addr: m.address, Dialer: l.dial, DialerRetries: 1, DisableIdentity: true,
			MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
			ReadBufferSize:           1024, WriteBufferSize: 1024,
			// A full pool waits on a timer that all bubbles share, which is fatal.
			PoolSize: 64,
		}))
	}
	w.locked(func() {
		c.name = fmt.Sprint("c", len(w.clients))
		w.logLocked("%s starts with %v", c.name, list)
	})
	c.Client = must(redlock.New(c.pools, slices.Concat(w.options, opts)...))
	w.locked(func() {
		w.clients = append(w.clients, c)
		w.countMembersLocked()
	})
	return c
}

// clientOn starts a client that lists the group and can reach only some of it.
func (w *world) clientOn(reachable ...*master) *client {
	c := w.newClient(w.random, w.group)
	c.reachOnly(reachable...)
	return c
}

func (w *world) liveClients() (live []*client) {
	w.locked(func() { live = slices.DeleteFunc(slices.Clone(w.clients), func(c *client) bool { return c.closed }) })
	return live
}

func (c *client) mastersLocked() (masters []*master) {
	for _, l := range c.links {
		masters = append(masters, l.master)
	}
	return masters
}

func (c *client) link(m *master) (found *link) {
	c.world.locked(func() { found = c.links[slices.Index(c.mastersLocked(), m)] })
	return found
}

func (c *client) reachOnly(masters ...*master) {
	for _, l := range c.links {
		var wanted, refused bool
		c.world.locked(func() { wanted, refused = slices.Contains(masters, l.master), l.refused })
		switch {
		case wanted && refused:
			l.accept()
		case !wanted && !refused:
			l.refuse()
		}
	}
}

// retire reports whether the client was still live.
func (c *client) retire(how Milestone) (live bool) {
	c.world.locked(func() {
		if live = !c.closed; live {
			c.closed = true
			c.world.logLocked("%s: %s", c.name, how)
			c.world.result.Reached[how]++
		}
	})
	return live
}

func (c *client) disconnect() {
	check(c.Close())
	for _, pool := range c.pools {
		_ = pool.Close() // its connections may be broken
	}
}

func (c *client) close() {
	if c.retire("close") {
		c.disconnect()
	}
}

// crash ends the client with no word to the masters.
func (c *client) crash() {
	if !c.retire("crash") {
		return
	}
	c.world.locked(func() {
		for _, l := range c.links {
			l.refused = true
			l.resetLocked()
		}
	})
	c.world.tasks.Go(c.disconnect)
}
