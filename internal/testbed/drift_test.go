package testbed_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/link"
	"github.com/redfence/redfence/internal/engine/view"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
)

// operation is a row of the table in drift_table_test.go.
type operation struct {
	name string
	run  func(*probe) string
	want string // a part of the reply, so that the servers cannot agree on a mistake in the row
}

// outcome is an operation's reply, and every key after it.
type outcome struct {
	Reply string
	Keys  map[string]string
}

// probe runs operations on one server.
type probe struct {
	t     *testing.T
	ctx   context.Context
	raw   *redis.Client
	group *link.Masters
}

func TestTheEmbeddedServerDoesWhatRedisDoes(t *testing.T) {
	genuine, embedded := bedtest.Real(t, 1), bedtest.Start(t, testbed.Embedded, 1, testbed.Config{})
	var words sync.Map
	rows := maps.Clone(table)
	maps.Copy(rows, conditions)
	maps.Copy(rows, ledgerRows)
	maps.Copy(rows, parkingRows)
	for name, operations := range rows {
		t.Run(name, func(t *testing.T) {
			want, got := outcomes(t, genuine.Addrs()[0], operations, &words), outcomes(t, embedded.Addrs()[0], operations, &words)
			for i, op := range operations {
				require.Contains(t, want[i].Reply, op.want, "%d: %s", i, op.name)
				require.Equal(t, want[i], got[i], "%d: %s", i, op.name)
			}
		})
	}
	for _, file := range []string{"operations.lua", "pages.lua", "repair.lua"} {
		source, err := os.ReadFile("../engine/script/lua/" + file)
		require.NoError(t, err)
		functions := regexp.MustCompile(`function (?:operations|steps)\.(\w+)`).FindAllStringSubmatch(string(source), -1)
		require.NotEmpty(t, functions)
		for _, function := range functions {
			_, ran := words.Load(function[1])
			require.True(t, ran, "the table has no row for %s of %s", function[1], file)
		}
	}
}

// outcomes runs operations on an empty server. It starts again if the machine
// was so slow that a call may have been sent twice, or a waiter counted as dead.
func outcomes(t *testing.T, addr string, operations []operation, words *sync.Map) (all []outcome) {
	const slowCall, slowRun = 400 * time.Millisecond, 2 * time.Second
	raw := redis.NewClient(&redis.Options{Addr: addr})
	defer raw.Close()
	raw.AddHook(wordRecorder{words})
	run := func() (inTime bool) {
		require.NoError(t, raw.FlushAll(t.Context()).Err())
		p := &probe{t: t, ctx: t.Context(), raw: raw, group: link.Open([]redis.UniversalClient{raw}, []string{"master"}, link.Config{
			Layout: layout, ClientID: "CLIENT0123456789", OnDamage: func() {},
			Config: view.Config{Membership: true, OnHealth: func(string, view.Health) {}, OnChange: func(view.Change) {}},
		})}
		defer p.group.Drain()
		start := time.Now()
		all = nil
		for _, op := range operations {
			sent := time.Now()
			reply := op.run(p)
			if time.Since(sent) > slowCall {
				return false
			}
			all = append(all, outcome{Reply: steady(reply), Keys: p.keys()})
		}
		return time.Since(start) < slowRun
	}
	for limit := time.Now().Add(2 * patience); !run(); {
		require.True(t, time.Now().Before(limit), "every run was too slow")
	}
	return all
}

func (p *probe) keys() map[string]string {
	keys := map[string]string{}
	for _, key := range p.raw.Keys(p.ctx, "*").Val() {
		var parts []string
		switch kind := p.raw.Type(p.ctx, key).Val(); kind {
		case "string":
			parts = []string{p.raw.Get(p.ctx, key).Val()}
		case "hash":
			fields := p.raw.HGetAll(p.ctx, key).Val()
			for _, field := range slices.Sorted(maps.Keys(fields)) {
				// These fields have the time of a call, or depend on which of a lane's calls examined the master.
				if key != layout.State || !slices.Contains([]string{"sweep", "swept", "stamp", "stamps", "voids"}, field) {
					parts = append(parts, steady(field+"="+fields[field]))
				}
			}
		case "list":
			parts = p.raw.LRange(p.ctx, key, 0, -1).Val()
		case "set":
			parts = slices.Sorted(slices.Values(p.raw.SMembers(p.ctx, key).Val()))
		case "zset":
			for _, z := range p.raw.ZRangeWithScores(p.ctx, key, 0, -1).Val() {
				parts = append(parts, fmt.Sprintf("%s=%.0f", z.Member, z.Score))
			}
			slices.Sort(parts) // scores that follow the clock may tie on one server only
		default:
			p.t.Fatalf("%s is a %s", key, kind)
		}
		keys[key] = steady(strings.Join(parts, " | ")) + " for " + roughly(p.raw.PTTL(p.ctx, key).Val())
	}
	return keys
}

func roughly(d time.Duration) string {
	if d < 0 {
		return "ever"
	}
	return d.Round(time.Minute).String()
}

var (
	randomWord = regexp.MustCompile(`[0-9a-f]{40}|[A-Z2-7]{10}\d{13}`) // a server's id, or a nonce
	longNumber = regexp.MustCompile(`\d{13,}`)
)

// steady takes out of text what differs between any two runs. Tokens are far from the clock, and stay.
func steady(text string) string {
	return longNumber.ReplaceAllStringFunc(randomWord.ReplaceAllString(text, "<id>"), func(digits string) string {
		number, _ := strconv.ParseInt(digits, 10, 64)
		for unit, at := range map[string]time.Time{"ms": time.UnixMilli(number), "µs": time.UnixMicro(number)} {
			if ahead := time.Until(at); ahead.Abs() < 24*time.Hour {
				return "<" + unit + " in " + ahead.Round(time.Minute).String() + ">"
			}
		}
		return digits
	})
}

type wordRecorder struct{ words *sync.Map }

func (wordRecorder) DialHook(next redis.DialHook) redis.DialHook { return next }

func (wordRecorder) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (r wordRecorder) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		for _, arg := range cmd.Args() {
			if word, ok := arg.(string); ok && cmd.Name() == "evalsha" {
				r.words.Store(word, true)
			}
		}
		return next(ctx, cmd)
	}
}
