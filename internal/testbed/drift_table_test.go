package testbed_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/quorum"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/step"
)

// floor is so high that Lua would print a token inexactly.
const floor = 7_000_000_000_000_000

const (
	plain  = script.Exclusive
	reader = script.Reader
	slot1  = "x__redfence__slot1"
)

var (
	layout = script.NewLayout("lock:")
	two    = script.Limited(2)
	anyWay = step.Ref{}
)

var table = map[string][]operation{
	"a plain lock": {
		acquire("x", "ann", plain, "catching up"),
		mark(), admit(),
		acquire("x", "ann", plain, "granted 7000000000000001"),
		acquire("x", "ann", plain, "granted 7000000000000002"),
		acquire("x", "bob", plain, "ann"),
		endorse("ann", floor+2, "Counter:7000000000000002"),
		endorse("ann", floor+9, "Endorsed:true"),
		endorse("bob", floor+10, "Endorsed:false"),
		extend("ann", plain, false, "Holds:true"),
		extend("bob", plain, false, "Holds:false"),
		transfer("cat", "true"),
		transfer("bob", "false"),
		inspect("cat"),
		release("x", "ann", plain, "Held:false"),
		release("x", "cat", plain, "Held:true"),
		extend("cat", plain, false, "Holds:false"),
		extend("cat", plain, true, "Holds:true"),
		acquire("konto ü\x00", "ann", plain, "granted"),
		announce("x"),
		command("1", "HSET", "lock:hash", "field", "value"),
	},
	"readers": {
		mark(), admit(),
		acquire("x", "ann", reader, "granted 0"),
		acquire("x", "bob", reader, "granted 0"),
		acquire("x", "cat", plain, script.Shared),
		extend("bob", reader, false, "Holds:true"),
		extend("cat", reader, false, "Holds:false"),
		extend("cat", reader, true, "Holds:true"),
		inspect("Readers:3"),
		holders("x", "cat"),
		release("x", "bob", reader, "Held:true"),
		release("x", "bob", reader, "Held:false"),
		release("x", "cat", reader, "Held:true"),
		release("x", "ann", reader, "Held:true"),
		acquire("moved", "bob", reader, "granted"),
		command("1", "DEL", "lock:moved__redfence__holders"),
		acquire("moved", "ann", reader, "granted"),
		release("moved", "ann", reader, "Held:true"),
		holders("moved", `"rf1 unnamed <ms in 1h0m0s>" true 1h`),
	},
	"more readers than a step's budget": {
		mark(), admit(),
		{"add readers", func(p *probe) string {
			edits := make([]step.Edit, 1100)
			for i := range edits {
				edits[i] = step.Edit{Action: step.Add, Key: layout.Key("x"), Holder: quorum.Holder{Value: valueOf(fmt.Sprint(i)), Reader: true, Left: time.Hour}}
			}
			return fmt.Sprint(p.group.Ledgers.EditHolders(p.ctx, anyWay, edits))
		}, "<nil>"},
		inspect("Readers:1100"),
		holders("x", "rf1 1099 "),
	},
	"slots": {
		mark(), admit(),
		acquire(slot1, "ann", two, "granted"),
		acquire(slot1, "bob", two, "free [0]"),
		acquire("x", "bob", two, "granted"),
		join("x", "cat", two, 5),
		{"slots", func(p *probe) string { return fmt.Sprint(p.group.Ledgers.TakenSlots(p.ctx, 0, "x", 1024)) }, slot1},
		release(slot1, "ann", two, "Held:true"),
		acquire(slot1, "dan", two, `refused by ""`),
		wait(slot1, "cat", two, 5, "granted"),
		leave("x", "cat", two),
	},
	"waiters": {
		mark(), admit(),
		acquire("x", "ann", plain, "granted"),
		wait("x", "bob", plain, floor+1, "ann"),
		join("x", "cat", reader, floor+2),
		join("x", "bob", plain, floor), // a ticket only rises
		inspect("Waiters:2"),
		entries("locks [lock:x], waited for [lock:x]"),
		release("x", "ann", plain, "Held:true"),
		acquire("x", "dan", plain, `refused by "", ticket 7000000000001002`),
		wait("x", "cat", reader, floor+2, "refused"),
		wait("x", "bob", plain, floor+1, "granted"),
		extend("ann", plain, true, "Holds:false"),
		leave("x", "bob", plain),
		leave("x", "cat", reader),
	},
	"a job's record": {
		mark(), admit(),
		promise(0, "true"),
		promise(floor, "false"),
		accept(floor, "false"),
		promise(floor+2, "true"),
		promise(floor+2, "false"),
		asked(script.Replication(layout.Waiters), "true"),
		accept(floor+1, "false"),
		accept(floor+2, "true"),
		promise(floor+1, "false"),
		asked(script.RaiseTokens(layout.Waiters, floor+1), "true"),
		promise(0, "60=ann"),
		{"merge records", func(p *probe) string {
			return fmt.Sprint(p.group.Ledgers.MergeRecords(p.ctx, anyWay, []quorum.Record{
				{Key: layout.RecordKey("job"), Value: "older", Ballot: floor + 1, Promised: floor + 7},
				{Key: layout.RecordKey("other"), Value: "60=bob", Ballot: floor + 3, Promised: floor + 3},
			}))
		}, "<nil>"},
		jobs("60=bob"),
	},
	"a repair": {
		status("Floor:0"),
		mark(), mark(),
		{"reserve", func(p *probe) string { return fmt.Sprint(p.group.Membership.Reserve(p.ctx, 0, time.Second)) }, "<nil>"},
		edit(step.Add, "ann"), edit(step.Lengthen, "bob"), edit(step.Add, "bob"),
		holders("x", "bob"),
		inspect(script.Blocked),
		edit(step.Remove, "bob"),
		inspect("ann"),
		{"merge counters", func(p *probe) string {
			return fmt.Sprint(p.group.Ledgers.MergeCounters(p.ctx, anyWay, []script.Counter{{Index: 0, Value: floor + 3}, {Index: 0, Value: floor + 1}, {Index: 4095, Value: 1}}))
		}, "<nil>"},
		{"counters", func(p *probe) string { return fmt.Sprint(p.group.Ledgers.Counters(p.ctx, anyWay)) }, "{0 7000000000000003} {4095 1}"},
		command("OK", "SET", "lock:foreign", "of another library"),
		command("1", "HSET", "lock:v2:__redfence__state", "v", "1"),
		entries("locks [lock:x], waited for [], forced []"),
		admit(),
		status("Floor:7000000000000000"),
		{"a step for another stay", func(p *probe) string {
			return fmt.Sprint(p.group.Ledgers.Counters(p.ctx, step.RefTo(0, quorum.Status{Presence: quorum.Presence{Standing: quorum.Member, Nonce: "other"}})))
		}, master.ErrMoved.Error()},
		change(quorum.Sealed),
		acquire("y", "ann", plain, "catching up"),
		change(quorum.Spare),
		release("x", "ann", plain, "Held:true"),
	},
	"what a master refuses": {
		mark(), admit(),
		command("1", "HSET", "lock:x", "not", "a lock"),
		acquire("x", "ann", plain, "WRONGTYPE"),
		acquire("x", "ann", reader, "WRONGTYPE"),
		release("x", "ann", reader, "Held:false"),
		command("0", "HSET", layout.State, "run", "another", "lineage", "another"),
		acquire("y", "ann", plain, "catching up"),
		command("0", "HSET", layout.State, "v", "3"),
		status("newer format"),
	},
	"the Redis guard": {
		guardSet(floor+2, "<nil>"),
		guardSet(floor+1, "stale"),
		{"get", func(p *probe) string { return fmt.Sprintln(fencing.NewRedis(p.raw).Get(p.ctx, "k", floor+3)) }, "value true"},
		{"delete", func(p *probe) string { return fmt.Sprint(fencing.NewRedis(p.raw).Delete(p.ctx, "k", floor+4)) }, "<nil>"},
	},
	"scripts": {
		command("[1 text 7]", "EVAL", "return {true, 'text', 7.9, nil, 'cut off'}", "0"),
		command("redis: nil", "EVAL", "return redis.call('GET', 'missing')", "0"),
		command("OK", "EVAL", "return redis.call('SET', KEYS[1], ARGV[1]).ok", "1", "k", "text"),
		command("WRONGTYPE", "EVAL", "return redis.pcall('HGET', KEYS[1], 'f').err", "1", "k"),
		command("RFOWN words", "EVAL", "return redis.error_reply('RFOWN words')", "0"),
		command("9007199254740991", "EVAL", "return string.format('%d', 2^53 - 1)", "0"),
		command("NOSCRIPT", "EVALSHA", strings.Repeat("0", 40), "0"),
	},
}

// kindOf keeps of an error of Redis the first word, since versions differ in the rest.
func kindOf(err error) string {
	for _, kind := range []string{"WRONGTYPE", "NOSCRIPT"} {
		if strings.Contains(err.Error(), kind) {
			return kind
		}
	}
	return err.Error()
}

func command(want string, args ...any) operation {
	return operation{fmt.Sprintln(args...), func(p *probe) string {
		reply, err := p.raw.Do(p.ctx, args...).Result()
		if err != nil {
			return kindOf(err)
		}
		return fmt.Sprint(reply)
	}, want}
}

func guardSet(token fencing.Token, want string) operation {
	return operation{"set", func(p *probe) string { return fmt.Sprint(fencing.NewRedis(p.raw).Set(p.ctx, "k", token, "value")) }, want}
}

func valueOf(who string) string { return script.HolderValue(who, "1 host", "") }

// request is about a claim that is old enough to be on any master.
func request(name, value string, mode script.Mode) script.Request {
	return script.Request{Claim: layout.NewClaim(name, value, mode, time.Now().Add(-time.Minute)), Start: time.Now()}
}

type replies chan string

func (r replies) put(reply any, err error) {
	if err != nil {
		r <- kindOf(err)
	} else {
		r <- fmt.Sprintf("%+v", reply)
	}
}

// sent is an operation of batch.lua. A lane may answer one more than once.
func sent(name, want string, build func(replies) script.Op) operation {
	return operation{name, func(p *probe) string {
		r := make(replies, 16)
		p.group.Lanes.Send(build(r))
		select {
		case reply := <-r:
			return reply
		case <-time.After(quorum.VoteLifetime):
			return "no reply"
		}
	}, want}
}

// unanswered sends operations that have no reply, and waits for one that follows them.
func unanswered(name string, build func() []script.Op) operation {
	return operation{name, func(p *probe) string {
		p.group.Lanes.Send(build()...)
		reply := promise(0, "").run(p)
		for p.group.Lanes.Stalled(quorum.Only(0), 0) { // they may be in another call
			time.Sleep(time.Millisecond)
		}
		return reply
	}, "true"}
}

func acquire(name, who string, mode script.Mode, want string) operation {
	return wait(name, who, mode, 0, want)
}

// wait is an acquire that also keeps a place in the queue, unless ticket is 0.
func wait(name, who string, mode script.Mode, ticket int64, want string) operation {
	return sent("acquire by "+who, want, func(r replies) script.Op {
		op := &script.Acquire{Request: request(name, valueOf(who), mode), TTL: time.Hour, Ticket: ticket}
		if ticket != 0 {
			op.Place = request(name, who, mode).Claim
		}
		op.OnReply = func(_ int, reply script.AcquireReply, err error) {
			if reply.Granted {
				r.put(fmt.Sprint("granted ", reply.Counter), err)
			} else {
				r.put(fmt.Sprintf("refused by %q, ticket %d, for %s, free %v", reply.Holder, reply.Ticket, roughly(reply.Left), reply.Free), err)
			}
		}
		return op
	})
}

func endorse(who string, token int64, want string) operation {
	return sent("endorse for "+who, want, func(r replies) script.Op {
		return &script.Endorse{Request: request("x", valueOf(who), plain), Token: token, OnReply: func(_ int, reply script.EndorseReply, err error) { r.put(reply, err) }}
	})
}

func extend(who string, mode script.Mode, restore bool, want string) operation {
	return extendWith(who, mode, restore, 0, want)
}

func extendWith(who string, mode script.Mode, restore bool, token int64, want string) operation {
	return sent("extend by "+who, want, func(r replies) script.Op {
		return &script.Extend{
			Request: request("x", valueOf(who), mode), TTL: 2 * time.Hour, Restore: restore, Token: token, Deadline: time.Now().Add(time.Hour),
			OnReply: func(_ int, reply script.ExtendReply, err error) { r.put(reply, err) },
		}
	})
}

// transfer passes x on from ann.
func transfer(to, want string) operation {
	return asked(script.Transfer(request("x", valueOf(to), plain).Claim, request("x", valueOf("ann"), plain).Claim, time.Hour), want)
}

// asked shows the yes or no of an answer, and then its fields.
func asked(q script.Question, want string) operation {
	return sent(q.Name, want, func(r replies) script.Op {
		op := q
		op.Start, op.OnReply = time.Now(), func(_ int, answer script.Answer, err error) {
			r.put(steady(fmt.Sprint(answer.Yes, answer.Fields)), err)
		}
		return &op
	})
}

func release(name, who string, mode script.Mode, want string) operation {
	return sent("release by "+who, want, func(r replies) script.Op {
		return &script.Release{
			Request: request(name, valueOf(who), mode), TTL: time.Hour, Won: true, Token: floor + 20,
			OnReply: func(_ int, reply script.ReleaseReply, err error) { r.put(reply, err) },
		}
	})
}

func join(name, who string, mode script.Mode, ticket int64) operation {
	return sent("join by "+who, "ticket", func(r replies) script.Op {
		return &script.Join{Request: request(name, who, mode), Ticket: ticket, OnReply: func(next int64) { r.put(fmt.Sprint("ticket ", next), nil) }}
	})
}

func leave(name, who string, mode script.Mode) operation {
	return unanswered("leave by "+who, func() []script.Op {
		place := script.ExistingClaim(layout.Key(name), who)
		place.Mode = mode
		return []script.Op{&script.Leave{Request: script.Request{Claim: place, Start: time.Now()}}}
	})
}

func announce(name string) operation {
	return unanswered("announce", func() []script.Op {
		claim := script.ExistingClaim(layout.Key(name), "")
		claim.Channel = layout.LeaderChannel(name)
		return script.WithAnnouncement(nil, claim)
	})
}

func promise(ballot int64, want string) operation {
	return asked(script.Promise(layout.RecordKey("job"), ballot), want)
}

func accept(ballot int64, want string) operation {
	return asked(script.Accept(layout.RecordKey("job"), ballot, "60=ann", layout.RegisterChannel("job")), want)
}

func (p *probe) status() quorum.Status {
	return p.group.Membership.Reports(p.ctx, func(_, _ quorum.Set) bool { return true })[0].Status
}

func describe(s quorum.Status) string {
	s.MarkAge = s.MarkAge.Round(time.Minute)
	return fmt.Sprintf("%+v", s)
}

func status(want string) operation {
	return operation{"status", func(p *probe) string { return describe(p.status()) }, want}
}

func mark() operation {
	return operation{"mark", func(p *probe) string {
		return describe(p.group.Membership.Mark(p.ctx, quorum.Survey{Statuses: make([]quorum.Status, 1)}, quorum.Plan{}, quorum.Marking{}))
	}, "Nonce:<id>"}
}

func admit() operation { return change(quorum.Member) }

func change(standing quorum.Standing) operation {
	return operation{fmt.Sprint("change to ", standing), func(p *probe) string {
		s := p.status()
		seating := quorum.Seating{Nonce: s.Nonce, Roster: quorum.Roster{Group: "group", Epoch: 1, Seats: []quorum.Occupant{{Nonce: s.Nonce}}}}
		if standing == quorum.Spare {
			seating.Seat, seating.Roster.Seats[0] = quorum.NoSeat, quorum.Occupant{Generation: 1, Nonce: "other"}
		}
		_, err := p.group.Membership.Change(p.ctx, step.RefTo(0, s), quorum.Change{Standing: standing, Seating: seating}, step.Admission{Floor: floor})
		return fmt.Sprint(err)
	}, "<nil>"}
}

func edit(action step.Action, who string) operation {
	return operation{string(action) + " " + who, func(p *probe) string {
		return fmt.Sprint(p.group.Ledgers.EditHolders(p.ctx, anyWay, []step.Edit{{Action: action, Key: layout.Key("x"), Holder: quorum.Holder{Value: valueOf(who), Left: time.Hour}}}))
	}, "<nil>"}
}

func holders(name, want string) operation {
	return operation{"holders", func(p *probe) string {
		found, err := p.group.Ledgers.Holders(p.ctx, anyWay, []string{layout.Key(name), layout.Key("free")})
		require.NoError(p.t, err)
		var all []string
		for _, holder := range slices.Concat(found...) {
			all = append(all, fmt.Sprintf("%q %v %s #%d", holder.Value, holder.Reader, roughly(holder.Left), holder.Number))
		}
		slices.Sort(all)
		return strings.Join(all, ", ")
	}, want}
}

func inspect(want string) operation {
	return operation{"inspect", func(p *probe) string {
		views, err := p.group.Ledgers.Views(p.ctx, 0, []string{layout.Key("x")})
		require.NoError(p.t, err)
		views[0].Left = views[0].Left.Round(time.Minute)
		return fmt.Sprintf("%+v", views)
	}, want}
}

func entries(want string) operation {
	return operation{"entries", func(p *probe) string {
		var locks, waited, forced []string
		require.NoError(p.t, p.group.Ledgers.Entries(p.ctx, anyWay, "*", func(page step.Page) error {
			locks, waited = append(locks, page.Locks...), append(waited, page.Waited...)
			for _, note := range page.Forced {
				forced = append(forced, note.Entry+" "+roughly(note.Left))
			}
			return nil
		}))
		slices.Sort(locks)
		slices.Sort(waited)
		slices.Sort(forced)
		return fmt.Sprintf("locks %v, waited for %v, forced %v", locks, waited, forced)
	}, want}
}

func jobs(want string) operation {
	return operation{"jobs", func(p *probe) string {
		var found []string
		require.NoError(p.t, p.group.Ledgers.Jobs(p.ctx, anyWay, "*", func(records []quorum.Record) error {
			for _, record := range records {
				record.Skew = 0
				found = append(found, fmt.Sprint(record))
			}
			return nil
		}))
		slices.Sort(found)
		return strings.Join(found, ", ")
	}, want}
}
