package upgrade_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/redfence/redfence/redlock"
)

// The tests in this file are of when an upgrade is made, and of what the masters may do after it.

func TestTheFirstLockUpgradesWithoutAWait(t *testing.T) {
	b := oldBed(t, 3)
	c := b.client(nil)
	b.requireHeld(c, "held")
	for i := range b.raw {
		require.Equal(t, "2", b.field(i, "v"))
		require.Equal(t, "member", b.field(i, "standing"))
		require.Equal(t, []any{nil, nil, nil, nil}, b.raw[i].HMGet(b.ctx, stateKey, "cohort", "copied", "cursor", "scanned").Val())
	}
	b.requireWhole(c)
}

func TestALookChangesNothingAndSaysHowToUpgrade(t *testing.T) {
	for name, opts := range map[string][]redlock.Option{"checked": nil, "without membership": {redlock.WithoutMembership()}} {
		t.Run(name, func(t *testing.T) {
			b := oldBed(t, 3)
			require.NoError(t, b.Masters[2].Restart(false))
			defer b.unchanged(0, 1, 2)()
			c := b.client(nil, opts...)
			const how = "redfence status --wait"
			_, err := c.Inspect(b.ctx, "held")
			require.ErrorContains(t, err, how)
			_, err = c.Holders(b.ctx, "read")
			require.ErrorContains(t, err, how)
			_, err = c.List(b.ctx, "*")
			require.ErrorContains(t, err, how)
			_, err = c.Jobs(b.ctx, "*")
			require.ErrorContains(t, err, how)
			statuses, _ := c.Status(b.ctx) // the error only says that there is no quorum
			require.Contains(t, fmt.Sprint(statuses[0]), how)
			require.NoError(t, c.Close())
		})
	}
}

// A client repairs in the background whenever a master has failed it, also if it only looks.
func TestAClientThatWasNotAskedBeginsNoUpgrade(t *testing.T) {
	for _, checked := range []bool{true, false} {
		t.Run(fmt.Sprint("membership ", checked), func(t *testing.T) {
			b := oldBed(t, 3)
			require.NoError(t, b.Masters[2].Restart(false))
			defer b.unchanged(0, 1, 2)()
			require.ErrorContains(t, b.runUnasked(checked)[0], "the first lock")
		})
	}
}

const oldRights = "~lock:* &lock:* +eval +evalsha +info +time +scan +get +mget +set +del +exists +pttl +pexpire +hget +hmget +hset " +
	"+hincrby +hdel +zadd +zrem +zrange +zscore +zremrangebyscore +publish +subscribe"

func (b *bed) grant(rights string) {
	args := []any{"ACL", "SETUSER", "redfence", "on", ">secret"}
	for right := range strings.FieldsSeq(rights) {
		args = append(args, right)
	}
	b.everywhere(args...)
}

func TestTheOldRightsChangeNothingAndWhatTheyLackIsNamed(t *testing.T) {
	b := oldBed(t, 3)
	b.grant(oldRights)
	var addrs []string
	for _, addr := range b.Addrs() {
		addrs = append(addrs, "redis://redfence:secret@"+addr)
	}
	check := b.unchanged(0, 1, 2)
	_, named, found := strings.Cut(b.refused(b.dial(addrs)).Error(), "its ACL denies ")
	require.True(t, found)
	check()

	// What it names is all that is missing.
	named, _, _ = strings.Cut(named, ":")
	b.grant("+" + strings.ReplaceAll(named, ", ", " +"))
	c := b.dial(addrs)
	require.NoError(t, c.Repair(b.ctx))
	b.requireWhole(c)
}

// The other two could be upgraded, but would need a Recover, which the third holds up.
func TestOneUnfitMasterChangesNothingAndIsNamed(t *testing.T) {
	for named, settings := range map[string][]any{
		"allkeys-lru": {"maxmemory-policy", "allkeys-lru", "maxmemory", "1gb"},
		"OOM":         {"maxmemory-policy", "noeviction", "maxmemory", "1"},
	} {
		t.Run(named, func(t *testing.T) {
			b := oldBed(t, 3)
			for i := 0; i < len(settings); i += 2 {
				b.do(2, "CONFIG", "SET", settings[i], settings[i+1])
			}
			defer b.unchanged(0, 1, 2)()
			require.ErrorContains(t, b.refused(b.client(nil)), named)
		})
	}
}

func TestAMinorityIsNotUpgraded(t *testing.T) {
	b := oldBed(t, 3)
	defer b.unchanged(0)()
	require.ErrorContains(t, b.refused(b.client([]int{0})), "majority")
	require.NoError(t, b.Masters[1].Kill())
	require.NoError(t, b.Masters[2].Kill())
	_ = b.refused(b.client(nil)) // any cause will do
}

// foundStranger gives a master the first of so many seats in another group of format 1.
func (b *bed) foundStranger(master, seats int) {
	seating := fmt.Sprintf(`{"nonce":"N%d","seat":0,"roster":{"group":"other%[1]d","epoch":1,"seats":[{"nonce":"N%[1]d"}%s]}}`,
		master, strings.Repeat(`,{"nonce":"unlisted"}`, seats-1))
	b.do(master, "HSET", stateKey, "v", "1", "n", seats, "member", "1", "nonce", fmt.Sprint("N", master), "seating", seating,
		"run", b.info(master, "run_id"))
}

func TestAnotherGroupsMasterIsNotUpgraded(t *testing.T) {
	b := oldBed(t, 4)
	b.foundStranger(3, 3)
	defer b.unchanged(3)()
	c := b.client(nil)
	require.Greater(t, b.cycle(c, "free"), int64(lastToken))
	require.NoError(t, c.Close())
}

func TestAListOfTwoGroupsUpgradesNeither(t *testing.T) {
	b := blankBed(t, 2)
	b.foundStranger(0, 1)
	b.foundStranger(1, 1)
	defer b.unchanged(0, 1)()
	require.ErrorContains(t, b.refused(b.client(nil)), "two groups")
}

func TestAListWithALoneGroupBesideItsOwnUpgradesNeither(t *testing.T) {
	b := oldBed(t, 4)
	b.foundStranger(3, 1)
	defer b.unchanged(0, 1, 2, 3)()
	require.ErrorContains(t, b.refused(b.client(nil)), "two groups")
}

func TestClientsThatRaceUpgradeOnce(t *testing.T) {
	b := oldBed(t, 3)
	const many = 1000 // so that the scan has several pages
	b.everywhere("EVAL", `for i = 1, ARGV[1] do redis.call('SET', 'lock:many' .. i, 'rf1 X.' .. i .. '~22 1 host ', 'EX', 3600) end return 1`, 0, many)
	var racing errgroup.Group
	for range 6 {
		c := b.client(nil)
		racing.Go(func() error { return c.Repair(b.ctx) })
	}
	require.NoError(t, racing.Wait())
	c := b.client(nil)
	b.requireWhole(c)
	locks, err := c.List(b.ctx, "many*")
	require.NoError(t, err)
	require.Len(t, locks, many)
}

func TestAMasterThatReturnsInFormat1IsUpgraded(t *testing.T) {
	b := oldBed(t, 3)
	b.do(2, "SAVE")
	require.NoError(t, b.Masters[2].Kill())
	c := b.client(nil)
	token := b.cycle(c, "free")
	later, err := c.Acquire(b.ctx, "later", redlock.WithTTL(time.Hour))
	require.NoError(t, err)
	_, err = later.Handover(b.ctx) // so that it outlasts the client
	require.NoError(t, err)
	require.NoError(t, c.Close())

	// This client has a quorum from the start, and so never asks for a repair.
	require.NoError(t, b.Masters[2].Restart(true))
	c = b.client(nil)
	b.await("it is a member", func() bool {
		require.Greater(t, b.cycle(c, "free"), token)
		return b.field(2, "standing") == "member" && b.field(2, "run") == b.info(2, "run_id")
	})
	require.NotEmpty(t, b.field(2, "entry:lock:later"))
	b.requireWhole(c)
}

// requirePause checks that the masters wait for the longest lease, which a Recover caps at a minute.
func (b *bed) requirePause() {
	b.t.Helper()
	_ = b.refused(b.client(nil))               // any cause will do
	statuses, _ := b.client(nil).Status(b.ctx) // the error only says that there is no quorum
	require.Greater(b.t, statuses[0].CatchUp, 30*time.Second)
}

func TestMastersThatHaveEvictedWait(t *testing.T) {
	b := oldBed(t, 3)
	for i := range b.raw {
		b.evict(i)
	}
	b.requirePause()
}

// CONFIG RESETSTAT clears the count of evicted keys, so a count of 0 proves nothing.
func TestMastersThatMayEvictWait(t *testing.T) {
	b := oldBed(t, 3)
	b.everywhere("CONFIG", "SET", "maxmemory-policy", "volatile-lru")
	b.everywhere("CONFIG", "SET", "maxmemory", "1gb")
	b.requirePause()
}

func TestOneMasterThatHasEvictedCopiesFromTheOthers(t *testing.T) {
	b := oldBed(t, 3)
	b.evict(0)
	c := b.upgraded()
	require.NotEmpty(t, b.field(0, "entry:lock:held"))
	b.requireWhole(c)
}

func TestMastersThatWerePromotedBeforeTheUpgradeWait(t *testing.T) {
	b := oldBed(t, 3)
	b.everywhere("REPLICAOF", "127.0.0.1", strings.TrimPrefix(b.spare(), "127.0.0.1:"))
	b.everywhere("REPLICAOF", "NO", "ONE")
	b.requirePause()
}

func TestMastersThatWereWaitingGoOnWaiting(t *testing.T) {
	b := oldBed(t, 3)
	b.everywhere("HSET", stateKey, "member", "0", "marked", time.Now().UnixMilli())
	for i := range b.raw {
		b.do(i, "HSET", stateKey, "nonce", fmt.Sprint("later", i))
	}
	b.mustStep("begin")
	require.Empty(t, b.runUnasked(true))
	require.Equal(t, "marked", b.field(0, "standing"))
	b.requirePause()
}

// The first release gave no seats.
func TestMembersWithoutSeatsDoNotWait(t *testing.T) {
	b := oldBed(t, 3)
	b.everywhere("HDEL", stateKey, "seating")
	b.requireWhole(b.upgraded())
}

func TestWithoutMembershipUpgradesToo(t *testing.T) {
	b := oldBed(t, 3)
	for i := range b.raw {
		b.do(i, "ZREMRANGEBYSCORE", readers, 0, 0)
		b.do(i, "ZADD", readers, 0, "@22 ")
	}
	b.everywhere("HDEL", stateKey, "seating", "nonce", "run", "lineage", "member", "n", "cohort", "copied")
	c := b.client(nil, redlock.WithoutMembership())
	b.requireHeld(c, "held")
	b.requireWhole(c)
}

func TestASealedMasterStaysSealed(t *testing.T) {
	b := oldBed(t, 3)
	b.do(0, "HSET", stateKey, "n", "sealed")
	b.mustStep("begin")
	require.Empty(t, b.runUnasked(true))
	require.Equal(t, []string{"sealed", "3"}, []string{b.field(0, "standing"), b.field(0, "n")})
}
