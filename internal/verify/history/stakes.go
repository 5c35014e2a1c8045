package history

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/verify/promise"
	"github.com/redfence/redfence/redlock"
)

const (
	// lease is longer than the shortest wait of a Recover, so a Recover that forgets it shows.
	lease = 5 * time.Second
	// staked is the part of a lease in which a second holder is surely one too many.
	staked = lease * 9 / 10
	// shortWait is the least that WithRecoveryWait takes.
	shortWait = 3 * time.Second
	// longestPause is that of a Recover on default options.
	longestPause = time.Minute
	// oldPrimaryLifetime is how much longer that takes after a promotion.
	oldPrimaryLifetime = 5 * time.Second
)

var (
	briefly = []redlock.LockOption{redlock.WithTTL(lease), redlock.WithoutRenewal(), redlock.WithWait(0)}

	jobNames   = namesOf("job")
	tokenNames = namesOf("token")
	lookNames  = namesOf("look")
)

// namesOf returns a name in each group.
func namesOf(stem string) (names [maxGroups]string) {
	for group := range names {
		names[group] = nameIn(group, stem)
	}
	return names
}

// stakes is what a process has taken in each group, and no other may get: a lock, a job's slot and a token.
type stakes struct {
	locks [maxGroups]string
	// until is when the locks end, on the servers' clocks.
	until time.Time
	// renewed says that the locks' holder keeps them alive. Otherwise it has been cut off since it took them.
	renewed bool
	// lockTokens are the locks' tokens, and epochs those in which they were granted.
	lockTokens [maxGroups]fencing.Token
	epochs     [maxGroups]int64
	slot       int64
	tokens     [maxGroups]fencing.Token
}

// look has the client hear from the servers, and start whatever repair they need.
func (c *client) look() {
	for group := range c.world.prefixes() {
		// It only has to try, and does not stay for a founding.
		_ = within(100*time.Millisecond, func(ctx context.Context) error {
			return c.Do(ctx, lookNames[group], func(context.Context, fencing.Token) error { return nil }, briefly...)
		})
	}
	time.Sleep(10 * time.Millisecond)
}

// token takes a lock, and releases it.
func (c *client) token(name string) (fencing.Token, error) {
	lock, err := c.TryAcquire(context.Background(), name, briefly...)
	if err != nil {
		return 0, err
	}
	return lock.Token(), lock.Release(context.Background())
}

func (c *client) runSlot(job string, slot int64) (ran bool, err error) {
	return c.Once(context.Background(), job, time.Unix(0, slot), func(context.Context, fencing.Token) error { return nil }, briefly...)
}

// awaitGrant tries each group now, and after each of pauses until all have granted.
func (c *client) awaitGrant(pauses ...time.Duration) (err error) {
	for _, pause := range append([]time.Duration{0}, pauses...) {
		time.Sleep(pause)
		err = nil
		for group := range c.world.prefixes() {
			_, failure := c.token(lookNames[group])
			err = errors.Join(err, failure)
		}
		if err == nil {
			break
		}
	}
	return err
}

// stake takes a new lock, slot and token as the world's stakes, on a group that has just granted.
func (c *client) stake() error {
	w := c.world
	taken := stakes{slot: w.stakes.slot + 1, until: w.now().Add(staked)}
	taken.locks = namesOf("lock" + strconv.FormatInt(taken.slot, 10))
	for group := range w.prefixes() {
		lock, lockErr := c.TryAcquire(context.Background(), taken.locks[group], briefly...)
		ran, slotErr := c.runSlot(jobNames[group], taken.slot)
		token, tokenErr := c.token(tokenNames[group])
		if err := errors.Join(lockErr, slotErr, tokenErr); err != nil || !ran {
			return fmt.Errorf("the group granted once, and then not again (the slot ran: %v): %w", ran, err)
		}
		taken.lockTokens[group], taken.epochs[group] = lock.Token(), w.latestEpoch(group)
		taken.tokens[group] = token
		if token <= w.stakes.tokens[group] {
			w.breach(promise.TokensRise, nil, "a client that %v gets a token that is not above an earlier one", c.settings)
		}
	}
	time.Sleep(10 * time.Millisecond) // for the slower servers
	w.stakes = taken
	return nil
}

// keepStakes stands for a holder that renews its locks for ever, wherever they are.
func (w *world) keepStakes() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stakes.until, w.stakes.renewed = w.now().Add(time.Hour), true
	for group, groupPrefix := range w.prefixes() {
		for _, server := range w.servers {
			prolong(server, groupPrefix, w.stakes.locks[group], w.stakes.until)
		}
	}
}

// contest tries for the world's stakes, and reports whether the group granted anything.
// recorded says in which groups a server that the client reaches knew of the slot.
func (c *client) contest(who string, recorded [maxGroups]bool) (granted bool) {
	w := c.world
	granted = true
	for group := range w.prefixes() {
		token, err := c.token(tokenNames[group])
		if err != nil {
			granted = false
			continue
		}
		lock, err := c.TryAcquire(context.Background(), w.stakes.locks[group], briefly...)
		circumstances := promise.Circumstances{promise.PauseShortened: w.cameTooLate(group), promise.RecordUntraced: !recorded[group]}
		if err == nil && w.now().Before(w.stakes.until) {
			w.breach(promise.OneHolder, circumstances, "%s gets a lock that is held", who)
		}
		if token <= w.stakes.tokens[group] || (err == nil && lock.Token() <= w.stakes.lockTokens[group]) {
			w.breach(promise.TokensRise, circumstances, "%s gets a token that is not above the holder's", who)
		}
		if ran, _ := c.runSlot(jobNames[group], w.stakes.slot); ran {
			w.breach(promise.JobsRunOnce, circumstances, "%s runs a slot that a server in its reach has a record of", who)
		}
	}
	return granted
}

// cameTooLate reports whether the holder was cut off, and a Recover with a short wait has waited for it in vain.
func (w *world) cameTooLate(group int) bool {
	held := w.now().Sub(w.stakes.until.Add(-staked))
	return w.start.shortWait && !w.stakes.renewed && held >= shortWait && w.latestEpoch(group) > w.stakes.epochs[group]
}

// latestEpoch is the latest under which a server votes.
func (w *world) latestEpoch(group int) (epoch int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, stored := range w.stored {
		if stored[group].member() {
			epoch = max(epoch, stored[group].seating.Roster.Epoch)
		}
	}
	return epoch
}

// slotRecorded says in which groups one of servers has a record of the staked slot.
func (w *world) slotRecorded(servers set) (recorded [maxGroups]bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for group, groupPrefix := range w.prefixes() {
		recorded[group] = (servers & w.working()).where(func(server int) bool {
			return hasSlot(w.servers[server], groupPrefix, jobNames[group], w.stakes.slot)
		}) != 0
	}
	return recorded
}
