package redlock_test

import (
	"encoding/json"
	"maps"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/election"
	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/jobs"
	"github.com/redfence/redfence/internal/jobs/record"
	"github.com/redfence/redfence/internal/schedule"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlock"
)

// fixture is what a release left on a single master, or on each of Masters. Its tokens
// are far ahead of the clock, so a client that ignored the stored counters would fall below them.
type fixture struct {
	Tokens     map[string]fencing.Token // the last that each name was given
	SlotTokens []fencing.Token          // of the limited lock "pool"
	Handover   string                   // of the lock "held"
	Written    int64                    // in Unix milliseconds
	storedKeys
	Masters []storedKeys
}

type storedKeys struct {
	Strings map[string]string
	Hashes  map[string]map[string]string
	Holders map[string]map[string]int64 // sorted sets, scored by a time or 0
}

func (b *bed) load(path string) (f fixture) {
	text, err := os.ReadFile(path)
	require.NoError(b.t, err)
	require.NoError(b.t, json.Unmarshal(text, &f))
	if f.Masters == nil {
		f.Masters = []storedKeys{f.storedKeys}
	}
	age := time.Now().UnixMilli() - f.Written
	for i, keys := range f.Masters {
		raw := b.raw[i]
		for key, value := range keys.Strings {
			require.NoError(b.t, raw.Set(b.ctx, key, value, time.Hour).Err())
		}
		for key, fields := range keys.Hashes {
			require.NoError(b.t, raw.HSet(b.ctx, key, aged(fields, age)).Err())
		}
		for key, entries := range keys.Holders {
			for entry, end := range entries {
				if end != 0 {
					end += age
				}
				require.NoError(b.t, raw.ZAdd(b.ctx, key, redis.Z{Member: entry, Score: float64(end)}).Err())
			}
		}
	}
	return f
}

// aged returns the fields of a hash, with the ends of the ledger's entries later by some milliseconds.
func aged(fields map[string]string, age int64) map[string]string {
	fields = maps.Clone(fields)
	for field, text := range fields {
		digits, _, _ := strings.Cut(text, " ")
		if end, err := strconv.ParseInt(digits, 10, 64); err == nil && strings.HasPrefix(field, "entry:") {
			fields[field] = strconv.FormatInt(end+age, 10) + text[len(digits):]
		}
	}
	return fields
}

// neverRestarted makes the masters the ones that the fixture was written on.
func (b *bed) neverRestarted() {
	for _, raw := range b.raw {
		_, run, _ := strings.Cut(raw.Info(b.ctx, "server").Val(), "run_id:")
		require.NoError(b.t, raw.HSet(b.ctx, stateKey, "run", run[:40]).Err())
	}
}

func TestFormat1OpensWhole(t *testing.T) {
	t.Parallel()
	for _, master := range []string{"still running", "restored from a snapshot"} {
		t.Run(master, func(t *testing.T) {
			t.Parallel()
			b := bedOf(t, bedtest.Any(t, 1))
			stored, c := b.load("testdata/format-1.json"), b.client()
			if master == "still running" {
				b.neverRestarted()
			}
			require.NoError(t, c.Repair(b.ctx))

			b.requireHeld(c, "held")
			info, err := c.Inspect(b.ctx, "held")
			require.NoError(t, err)
			require.Equal(t, "nightly report", info.Holder.Label)
			resumed, err := c.Resume(b.ctx, stored.Handover, redlock.WithTTL(time.Minute))
			require.NoError(t, err)
			require.Equal(t, stored.Tokens["held"], resumed.Token())
			require.NoError(t, resumed.Release(b.ctx))

			require.Len(t, stored.Tokens, 4)
			for name, last := range stored.Tokens {
				require.Greater(t, b.cycle(c, name), last, name)
			}
			require.False(t, b.once(c, slot(1)))
			require.False(t, b.once(c, slot(3)))
			require.True(t, b.once(c, slot(4)))
		})
	}
}

func TestFormat1IsUpgradedByAResume(t *testing.T) {
	t.Parallel()
	b := bedOf(t, bedtest.Any(t, 1))
	stored := b.load("testdata/format-1.json")
	b.neverRestarted()
	resumed, err := b.client().Resume(b.ctx, stored.Handover)
	require.NoError(t, err)
	require.Equal(t, stored.Tokens["held"], resumed.Token())
}

// Both fixtures are of three members, of which one has rejoined, and a spare.
// In the second, a resize that replaces the first member has sealed them.
func TestFormat1WithSeatsOpensWhole(t *testing.T) {
	t.Parallel()
	for name, opened := range map[string]struct {
		file      string
		restarted bool
		members   []int
	}{
		"still running":          {"format-1-seats.json", false, []int{0, 1, 2}},
		"one from a snapshot":    {"format-1-seats.json", true, []int{0, 1, 2}},
		"halfway through resize": {"format-1-sealed.json", false, []int{1, 2, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := bedOf(t, bedtest.Any(t, 4))
			stored, c := b.load("testdata/"+opened.file), b.client()
			if opened.restarted {
				b.part(1, 2, 3).neverRestarted()
			} else {
				b.neverRestarted()
			}
			require.NoError(t, c.Repair(b.ctx))
			require.Equal(t, opened.members, b.members(c))
			if name == "still running" {
				for i, raw := range b.raw {
					require.Equal(t, stored.Masters[i].Hashes[stateKey]["nonce"], raw.HGet(b.ctx, stateKey, "nonce").Val(), "it needed no repair")
				}
			}
			require.NoError(t, b.Masters[opened.members[1]].Kill()) // so that the others must have it all

			b.requireHeld(c, "held")
			b.cycle(c, "read", asReader)
			b.requireHeld(c, "read")
			require.Equal(t, 2, b.readersOf(c, "read"))
			last := b.take(c, "pool", redlock.WithLimit(3))
			require.Equal(t, 1, last.Slot())
			require.Greater(t, last.Token(), stored.SlotTokens[1])
			b.requireRefused(c, "pool", redlock.WithLimit(3))
			require.Equal(t, election.Leader{ID: "replica 1", Term: stored.Tokens["leader"]}, <-election.Observe(t.Context(), c, "leader"))
			require.Greater(t, b.cycle(c, "free"), stored.Tokens["free"])
			require.False(t, b.once(c, slot(1)))
			require.True(t, b.once(c, slot(2)))
		})
	}
}

// The fixture is of three masters that restarted empty after a resize, and that
// a holder has told of their group, and of the spare that the resize removed.
func TestFormat1WithWhatAClientToldOpensWhole(t *testing.T) {
	t.Parallel()
	b := bedOf(t, bedtest.Any(t, 4))
	stored, c := b.load("testdata/format-1-told.json"), b.client()
	require.NoError(t, c.Repair(b.ctx))
	require.Equal(t, []int{0, 1, 2}, b.members(c))
	b.requireHeld(c, "held")
	require.Greater(t, b.cycle(c, "free"), stored.Tokens["free"])

	var told, seating struct {
		Roster struct {
			Group         string
			Since, Before int64
			Retired       []uint32
		}
	}
	require.NoError(t, json.Unmarshal([]byte(stored.Masters[0].Hashes[stateKey]["told"]), &told))
	require.NoError(t, json.Unmarshal([]byte(b.raw[0].HGet(b.ctx, stateKey, "seating").Val()), &seating))
	require.NotEmpty(t, told.Roster.Retired)
	require.Equal(t, told, seating)
}

// The fixture is of a daily job that has succeeded once, has failed once, and is running.
func TestFormat1WithAJobsNotesOpensWhole(t *testing.T) {
	t.Parallel()
	b := bedOf(t, bedtest.Any(t, 1))
	b.load("testdata/format-1.json")
	b.load("testdata/format-1-notes.json")
	b.neverRestarted()
	c := b.client()
	require.NoError(t, c.Repair(b.ctx))
	all, err := c.Jobs(b.ctx, "*")
	require.NoError(t, err)
	require.Len(t, all, 2)

	job, err := jobs.Show(b.ctx, (*engine.Client)(c), "held")
	require.NoError(t, err)
	require.Equal(t, jobs.Running, job.State)
	require.Equal(t, []int{1, 2, 3}, []int{job.Success.Due.Day(), job.Failure.Tries, job.Failure.ExitStatus})
	holder := b.holders(c, "held")[0]
	require.Equal(t, "XQ4ZK2M7PLD5TB3A.1f", holder.ID)
	require.InDelta(t, time.Since(time.Date(2026, 1, 3, 0, 0, 1, 0, time.UTC)), holder.HeldFor, float64(time.Minute))

	daily, err := schedule.Parse("@daily", time.UTC)
	require.NoError(t, err)
	noon := time.Date(2026, 1, 3, 12, 0, 0, 0, time.UTC)
	stored, err := record.Parse(b.raw[0].HGet(b.ctx, "lock:held__redfence__once", "value").Val())
	require.NoError(t, err)
	stored.Decide(record.Policy{Timetable: daily}, record.Instance{Starting: true}, stored.Clock(record.At(noon), record.At(noon)))
	require.Len(t, stored.Owed, 2)
	require.Equal(t, []time.Time{job.Failure.Due, job.Last.Due}, []time.Time{stored.Owed[0].Due.Time().UTC(), stored.Owed[1].Due.Time().UTC()})
}

// The fixture is of three members, with every kind of entry in their ledgers.
func TestFormat2OpensWhole(t *testing.T) {
	t.Parallel()
	for _, fate := range []string{"as written", "keys evicted", "one master emptied"} {
		t.Run(fate, func(t *testing.T) {
			t.Parallel()
			b := bedOf(t, bedtest.Any(t, 3))
			stored, c := b.load("testdata/format-2.json"), b.client()
			b.neverRestarted()
			switch fate {
			case "keys evicted":
				for key := range stored.Masters[0].Strings {
					b.everywhere("DEL", key)
				}
			case "one master emptied":
				require.NoError(t, b.Masters[0].Restart(false))
			}
			require.NoError(t, c.Repair(b.ctx))

			require.NoError(t, b.Masters[1].Kill()) // so that the others must have it all

			b.requireHeld(c, "held")
			require.Equal(t, "nightly report", b.holders(c, "held")[0].Holder.Label)
			resumed, err := c.Resume(b.ctx, stored.Handover)
			require.NoError(t, err)
			require.Equal(t, stored.Tokens["held"], resumed.Token())
			b.requireHeld(c, "read")
			require.Equal(t, 2, b.readersOf(c, "read"))
			b.requireRefused(c, "blocked", asReader)
			b.take(c, "pool", redlock.WithLimit(3))
			b.requireRefused(c, "pool", redlock.WithLimit(3))
			require.Equal(t, election.Leader{ID: "replica 1", Term: stored.Tokens["leader"]}, <-election.Observe(t.Context(), c, "leader"))
			require.Greater(t, b.cycle(c, "free"), stored.Tokens["free"])
			require.Greater(t, b.cycle(c, "forced"), stored.Tokens["forced"])
			notes, _, err := b.raw[0].HScan(b.ctx, stateKey, 0, "entry:lock:forced__redfence__forced:*", 1000).Result()
			require.NoError(t, err)
			require.NotEmpty(t, notes)
			jobs, err := c.Jobs(b.ctx, "*")
			require.NoError(t, err)
			require.Len(t, jobs, 1)
			require.False(t, b.once(c, slot(1)))
			require.True(t, b.once(c, slot(2)))
		})
	}
}

func TestANameKeepsItsGroupOnACluster(t *testing.T) {
	prefixes, _, err := master.Layouts([]redis.UniversalClient{closing(t, redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{"127.0.0.1:1"}}))}, "lock:", master.ShardCount)
	require.NoError(t, err)
	text, err := os.ReadFile("testdata/format-1-cluster.json")
	require.NoError(t, err)
	var stored map[string]string // a name of each group, and that group's prefix
	require.NoError(t, json.Unmarshal(text, &stored))
	require.Len(t, prefixes, len(stored))
	for name, prefix := range stored {
		require.Equal(t, prefix, prefixes[master.ShardOf(name, master.ShardCount)], name)
	}
}
