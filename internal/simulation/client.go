package simulation

import (
	"strconv"
	"time"

	"github.com/redfence/redfence/internal/quorum"
)

// client models one process that uses package redlock.
type client struct {
	world     *world
	index     int
	rate      float64       // of its monotonic clock
	skew      time.Duration // of its wall clock
	ids       int
	failedID  string // of its last attempt, if that failed
	repairing bool
}

// hold is a grant of a name. Its times are the world's, not its client's.
type hold struct {
	name     int
	id       string
	token    int64
	start    time.Duration // of its attempt
	won      time.Duration
	deadline time.Duration
	longest  time.Duration // of the leases asked for
}

func (c *client) newID() string {
	c.ids++
	return "c" + strconv.Itoa(c.index) + "." + strconv.Itoa(c.ids)
}

func (c *client) newHold(name int, ttl time.Duration) *hold {
	h := &hold{name: name, id: c.newID(), start: c.world.now, longest: ttl}
	if c.world.flaw == ReusedID && c.failedID != "" {
		h.id, c.failedID = c.failedID, ""
	}
	return h
}

func (c *client) since(start time.Duration) time.Duration { return scale(c.world.now-start, c.rate) }

// deadline is when the lease of a round that began at start ends. It is now if there is no validity.
func (c *client) deadline(start, ttl time.Duration) time.Duration {
	return c.world.now + scale(quorum.Validity(ttl, c.since(start)), 1/c.rate)
}

func (c *client) drawTTL() time.Duration {
	return oneOf(c.world.random, c.world.ttl, c.world.ttl/8+c.world.upTo(c.world.ttl/2)).Truncate(time.Millisecond)
}

// mayPause stands for a garbage collection, or a stopped process.
func (c *client) mayPause(p *process) {
	if w := c.world; w.happens(w.pause) {
		w.reach(Pause)
		p.sleep(w.upTo(min(w.ttl, 2*quorum.RoundLimit)))
	}
}

func (c *client) run(p *process) {
	w := c.world
	for ; !w.calm(); p.sleep(w.upTo(w.idle)) {
		c.call(p)
	}
}

func (c *client) call(p *process) {
	name := c.world.random.IntN(c.world.names)
	if c.world.happens(c.world.jobs) {
		c.once(p, name)
	} else if h := c.acquire(p, name, c.drawTTL()); h != nil {
		c.use(p, h)
	}
}

// use works under a lock, and gives it up in one of the ways that there are.
func (c *client) use(p *process, h *hold) {
	w := c.world
	for {
		p.sleep(w.upTo(w.work))
		switch {
		case w.happens(w.extension) && c.extend(p, h):
			continue
		case w.happens(0.05): // the holder crashes
		case w.happens(0.1) && w.now < h.deadline:
			c.handOver(h)
		default:
			c.release(h)
		}
		return
	}
}

// release ends the validity before any master hears of it.
func (c *client) release(h *hold) {
	h.deadline = min(h.deadline, c.world.now)
	c.send(quorum.All(len(c.world.masters)), request{op: opRelease, name: h.name, value: h.id, token: h.token}, nil)
}

// handOver gives the hand-over string to two clients, of which one at most may resume.
func (c *client) handOver(h *hold) {
	w := c.world
	w.log("c%d hands %s over", c.index, h.id)
	h.deadline = w.now
	for range 2 {
		heir := oneOf(w.random, w.clients...)
		w.spawn(func(p *process) {
			p.sleep(w.latency(w.slow))
			if resumed := heir.resume(p, h); resumed != nil {
				heir.use(p, resumed)
			}
		})
	}
}
