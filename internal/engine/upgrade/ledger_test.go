package upgrade_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/redlock"
)

// The tests in this file are of how one master's keys become its ledger.

func TestTheFirstStepRefusesClientsOfBothFormats(t *testing.T) {
	b := oldBed(t, 3)
	b.mustStep("begin")
	require.NotContains(t, []string{"1", "2"}, b.field(0, "v"))
}

func TestAnyClientFinishesAnUpgradeThatWasCut(t *testing.T) {
	b := oldBed(t, 3)
	b.mustStep("begin")
	require.Empty(t, b.runUnasked(true))
	require.Equal(t, "2", b.field(2, "v"))
	b.requireWhole(b.client(nil))
}

func TestNoMasterIsFinishedBeforeItsScanOrFromAnotherState(t *testing.T) {
	b := oldBed(t, 3)
	nonce, seating := b.field(0, "nonce"), b.field(0, "seating")
	finish := func(nonce, seating string) error {
		_, err := b.step(0, "finish", nonce, seating, "member", "3", seating, "", "")
		return err
	}
	b.mustStep("begin")
	require.ErrorContains(t, finish(nonce, seating), "RFMOVED")
	b.mustStep("convert", b.info(0, "run_id"), "0", "0")
	require.ErrorContains(t, finish("another", seating), "RFMOVED")
	require.ErrorContains(t, finish(nonce, "another"), "RFMOVED")
	require.NoError(t, finish(nonce, seating))

	// A page that comes late could bring back a holder that has been released.
	_, err := b.step(0, "convert", b.info(0, "run_id"), "0", "0")
	require.ErrorContains(t, err, "RFMOVED")
	b.mustStep("begin")
	require.Equal(t, "2", b.field(0, "v"))
}

func TestTheScanPassesOverNoKey(t *testing.T) {
	b := oldBed(t, 3)
	from := func() string { return b.mustStep("scan", "lock:*")[1] }
	run := b.info(0, "run_id")
	b.mustStep("begin")
	b.mustStep("convert", run, "4", "6")
	require.Equal(t, "0", from(), "a page that is not the next")
	b.mustStep("convert", run, "0", "4")
	require.Equal(t, "4", from())

	// A server that has restarted has its keys in another order.
	b.do(0, "SAVE")
	require.NoError(t, b.Masters[0].Restart(true))
	require.Equal(t, "0", from(), "a cursor of the earlier run")
	b.mustStep("convert", run, "0", "4")
	require.Equal(t, "0", from(), "a page of the earlier run")
}

func TestAnEntryHasItsKeysEndAndItsCounter(t *testing.T) {
	b := oldBed(t, 3)
	b.everywhere("HINCRBY", stateKey, "2257", 41) // the counter of "held"
	b.upgraded()
	entry := strings.SplitN(b.field(0, "entry:lock:held"), " ", 3)
	ends, err := strconv.ParseInt(entry[0], 10, 64)
	require.NoError(t, err)
	require.WithinDuration(t, time.Now().Add(time.Hour), time.UnixMilli(ends), patience)
	require.Equal(t, []string{"7000000000000042", b.raw[0].Get(b.ctx, "lock:held").Val()}, entry[1:])
}

func TestForcingOutOldHoldersFreesTheirNames(t *testing.T) {
	b := oldBed(t, 3)
	c := b.upgraded()
	for _, name := range []string{"held", "leader", "read", "pool"} {
		_, err := c.ForceRelease(b.ctx, name)
		require.NoError(t, err)
		b.cycle(c, name)
	}
}

func TestHoldersThatASetDoesNotNameStillExclude(t *testing.T) {
	for name, damage := range map[string]func(b *bed, master int){
		"no set": func(b *bed, i int) { b.do(i, "DEL", readers) },
		"a set of an earlier stay": func(b *bed, i int) {
			b.do(i, "DEL", readers)
			b.do(i, "ZADD", readers, 0, "@22 earlier", 1, "rrf1 X.1~22 1 host ")
		},
		"a bare reader": func(b *bed, i int) {
			b.do(i, "ZREMRANGEBYSCORE", readers, 1, "+inf")
			b.do(i, "ZADD", readers, time.Now().Add(time.Hour).UnixMilli(), "r", 1, "rrf1 X.1~22 1 host ")
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := oldBed(t, 3)
			for i := range b.raw {
				damage(b, i)
			}
			c := b.upgraded()
			b.cycle(c, "read", redlock.Shared(), redlock.WithTTL(2*time.Hour))
			b.requireHeld(c, "read")
		})
	}
}

func TestABlockedNameStaysBlocked(t *testing.T) {
	b := oldBed(t, 3)
	ends := time.Now().Add(time.Hour).UnixMilli()
	for i := range b.raw {
		b.do(i, "SET", "lock:blocked", "rf1 blocked", "EX", 3600)
		b.do(i, "ZADD", "lock:blocked__redfence__holders", 0, "@22 "+b.field(i, "nonce"), ends, "wrf1 X.1~22 1 host ", ends, "w")
	}
	c := b.upgraded()
	b.requireWhole(c)
	b.requireHeld(c, "blocked")
	b.requireHeld(c, "blocked", redlock.Shared())
}

func TestTheNoteOfAForcedReleaseIsKept(t *testing.T) {
	b := oldBed(t, 3)
	notes := []string{"lock:x__redfence__forced:rf1 X.1~22 1 host ", "lock:x__redfence__slot1__redfence__forced:rf1 X.2+~22 1 host "}
	for _, note := range notes {
		b.everywhere("SET", note, "1", "EX", 3600)
	}
	b.upgraded()
	for _, note := range notes {
		ends, err := strconv.ParseInt(b.field(0, "entry:"+note), 10, 64)
		require.NoError(t, err)
		require.WithinDuration(t, time.Now().Add(time.Hour), time.UnixMilli(ends), patience)
	}
}

func TestTheLocksOfOthersAreLeftAlone(t *testing.T) {
	b := oldBed(t, 3)
	b.everywhere("SET", "lock:library", "another library's", "EX", 3600)
	b.everywhere("SET", "lock:old:held", "rf1 X.1@mjxjdi3s~26 1 host ", "EX", 3600)
	b.everywhere("SET", "lock:old:read", "rf1 shared", "EX", 3600)
	b.everywhere("ZADD", "lock:old:read__redfence__holders", 0, "@26 nonce", time.Now().Add(time.Hour).UnixMilli(), "rrf1 X.2~26 1 host ")
	inner := b.client(nil, redlock.WithPrefix("lock:new:"))
	require.NoError(t, inner.Repair(b.ctx))
	writer, err := inner.Acquire(b.ctx, "held", redlock.WithTTL(time.Hour))
	require.NoError(t, err)
	reader, err := inner.Acquire(b.ctx, "read", redlock.WithTTL(time.Hour), redlock.Shared())
	require.NoError(t, err)

	c := b.upgraded()
	for _, name := range []string{"library", "old:held", "old:read", "new:held", "new:read"} {
		b.requireHeld(c, name)
		for i := range b.raw {
			require.Empty(t, b.field(i, "entry:lock:"+name), name)
		}
	}
	require.NoError(t, redlock.ReleaseAll(b.ctx, writer, reader))
	b.cycle(inner, "read")
}
