package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redfence/redfence/election"
	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlock"
)

// lease is the options of one acquire.
type lease struct {
	ttl    time.Duration
	fixed  bool
	shared bool
	limit  int // 0 for none
}

func (l lease) String() string {
	text := l.ttl.String()
	if l.fixed {
		text += ", not renewed"
	}
	if l.shared {
		text += ", shared"
	}
	if l.limit > 0 {
		text += fmt.Sprint(", limit ", l.limit)
	}
	return text
}

func (l lease) options() []redlock.LockOption {
	options := []redlock.LockOption{redlock.WithTTL(l.ttl)}
	if l.fixed {
		options = append(options, redlock.WithoutRenewal())
	}
	if l.shared {
		options = append(options, redlock.Shared())
	}
	if l.limit > 0 {
		options = append(options, redlock.WithLimit(l.limit))
	}
	return options
}

// call is a request for locks.
type call struct {
	client *client
	what   Milestone
	lease  lease
	start  time.Duration
}

func (c *client) begin(what Milestone, l lease, names ...string) call {
	w := c.world
	w.locked(func() {
		w.logLocked("%s calls %s %q, %v", c.name, what, names, l)
		w.longest = max(w.longest, l.ttl)
		for _, name := range names {
			if !slices.Contains(w.names, name) {
				w.names = append(w.names, name)
			}
		}
	})
	return call{client: c, what: what, lease: l, start: w.now()}
}

// failed traces err, if there is one.
func (c call) failed(err error) bool {
	if err != nil {
		c.client.world.log("%s: %s fails: %v", c.client.name, c.what, err)
	}
	return err != nil
}

// hold is one grant of a name.
type hold struct {
	call
	name    string
	slot    int
	token   fencing.Token
	valid   func() bool   // as the holder is told
	lock    *redlock.Lock // nil if the call gives none
	resumed bool          // so it shares its token
	won     time.Duration
	longest time.Duration // of the leases that it has asked for
}

func (h *hold) String() string {
	return fmt.Sprintf("%s (%s, token %d)", h.client.name, h.what, h.token)
}

// resource is what the hold excludes others from, and what its token is in order for.
func (h *hold) resource() string {
	if h.slot == 0 {
		return h.name
	}
	return fmt.Sprint(h.name, "/", h.slot)
}

func (c call) holds(name string, token fencing.Token, valid func() bool) *hold {
	h := &hold{call: c, name: name, token: token, valid: valid}
	c.client.world.granted(h)
	return h
}

func (c call) holdsLock(lock *redlock.Lock, err error) *hold {
	if c.failed(err) {
		return nil
	}
	h := &hold{call: c, name: lock.Name(), slot: lock.Slot(), token: lock.Token(), lock: lock, resumed: c.what == "Resume"}
	h.valid = func() bool { return lock.Validity() > 0 }
	c.client.world.granted(h)
	return h
}

func (c call) holdsDuring(ctx context.Context, name string, token fencing.Token) *hold {
	return c.holds(name, token, func() bool { return ctx.Err() == nil })
}

// acquire returns nil if the name could not be had within wait.
func (c *client) acquire(name string, l lease, wait time.Duration) *hold {
	call := c.begin("Acquire", l, name)
	return call.holdsLock(c.Acquire(context.Background(), name, append(l.options(), redlock.WithWait(wait))...))
}

func (c *client) try(name string, l lease) *hold {
	call := c.begin("TryAcquire", l, name)
	return call.holdsLock(c.TryAcquire(context.Background(), name, l.options()...))
}

// release reports whether the holder was told of a loss. A nil hold does nothing.
func (h *hold) release() (lost bool) {
	if h == nil {
		return false
	}
	w := h.client.world
	w.checkKept(h)
	w.log("%s releases %q", h, h.name)
	err := h.lock.Release(context.Background())
	if err != nil {
		w.log("%s: Release fails: %v", h, err)
	}
	return errors.Is(err, redlock.ErrLost)
}

// once asks for a slot of jobName.
func (c *client) once(slot int64, l lease, wait time.Duration, work func(*hold)) {
	call := c.begin("Once", l, jobName)
	ran, err := c.Once(context.Background(), jobName, time.Unix(slot, 0), func(ctx context.Context, token fencing.Token) error {
		h := call.holdsDuring(ctx, jobName, token)
		c.world.ran(h, slot)
		work(h)
		return nil
	}, append(l.options(), redlock.WithWait(wait))...)
	if !call.failed(err) && !ran {
		c.world.reach("slot found taken")
	}
}

// ensure asks for a slot of choreName, and returns work's error or the call's.
func (c *client) ensure(slot int64, l lease, wait time.Duration, work func(*hold) error) (ran bool, err error) {
	w, call := c.world, c.begin("Ensure", l, choreName)
	var h *hold
	ran, err = c.Ensure(context.Background(), choreName, time.Unix(slot, 0), func(ctx context.Context, token fencing.Token) error {
		h = call.holdsDuring(ctx, choreName, token)
		w.starts(h, slot)
		err := work(h)
		w.locked(func() { w.judge.succeeded[slot] = w.judge.succeeded[slot] || err == nil })
		return err
	}, append(l.options(), redlock.WithWait(wait))...)
	if !call.failed(err) {
		w.ensured(h, slot)
	}
	return ran, err
}

// campaign stands for election until ctx ends, or lead returns while it leads.
func (c *client) campaign(ctx context.Context, l lease, lead func(context.Context, *hold)) {
	call := c.begin("election", l, officeName)
	call.failed(election.Run(ctx, c.Client, officeName, c.name, func(ctx context.Context, term fencing.Token) error {
		lead(ctx, call.holdsDuring(ctx, officeName, term))
		return nil
	}, l.options()...))
}

// observe follows the election for a time, and returns the last leader that it saw.
func (c *client) observe(d time.Duration) (last election.Leader) {
	ctx, cancel := context.WithTimeout(context.Background(), d)
	defer cancel()
	for leader := range election.Observe(ctx, c.Client, officeName) {
		if leader.Term != 0 {
			c.world.reach("leader observed")
			c.world.expect(TermsRise, leader.Term >= last.Term, "%s sees %v after %v", c.name, leader, last)
			last = leader
		}
	}
	return last
}

// shutdown lets the client's holders finish within limit.
func (c *client) shutdown(limit time.Duration) error {
	call := c.begin("Shutdown", lease{})
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	// From then on it may give its locks up.
	giveUp := time.AfterFunc(limit-1, func() { c.retire("shutdown cut short") })
	err := c.Shutdown(ctx)
	giveUp.Stop()
	call.failed(err)
	c.retire(call.what)
	c.disconnect()
	return err
}

func (c *client) forceRelease(name string) {
	w := c.world
	var forced *period
	call := c.begin("ForceRelease", lease{}, name)
	w.locked(func() {
		forced = &period{}
		c.forces[name] = forced
		forced.set(w.now(), true)
		w.judge.forced[name] = append(w.judge.forced[name], forced)
	})
	if _, err := c.ForceRelease(context.Background(), name); !call.failed(err) {
		w.reach(call.what)
	}
	w.locked(func() { forced.set(w.now(), false) })
}

func (c *client) forceRecover(limit time.Duration) {
	w := c.world
	call := c.begin("ForceRecover", lease{})
	w.locked(func() { w.judge.forcing++; c.forcing++; w.countMembersLocked() })
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	if !call.failed(c.ForceRecover(ctx)) {
		w.reach(call.what)
	}
	w.locked(func() { w.judge.forcing--; c.forcing--; w.countMembersLocked() })
}
