package history

import (
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/jobs/record"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/verify/promise"
)

// This file has all that the search knows of the stored format. It reads the
// servers by itself, so that the judge does not share a mistake with the client.

const prefix = "lock:"

// layout is how a client names its keys.
type layout uint8

const (
	// oneGroup is the layout of a client of plain servers.
	oneGroup layout = iota
	// sharded is the layout of a client of Clusters. Two groups stand for the sixteen.
	sharded
)

// shardPrefixes are the first two of a Cluster's groups.
var shardPrefixes = [...]string{prefix + "{1768}", prefix + "{20261}"}

const maxGroups = len(shardPrefixes)

func (l layout) prefixes() []string {
	if l == sharded {
		return shardPrefixes[:]
	}
	return []string{prefix}
}

func (l layout) other() layout { return sharded - l }

// nameIn returns a name that starts with stem, and belongs to group on a Cluster.
func nameIn(group int, stem string) string {
	for i := 0; ; i++ {
		if name := stem + "-" + strconv.Itoa(i); master.ShardOf(name, maxGroups) == group {
			return name
		}
	}
}

func stateKey(groupPrefix string) string { return groupPrefix + "__redfence__state" }

type roster struct {
	Group        string
	Epoch, Since int64
	Before       int
	Retired      []uint32
	Seats        []struct {
		Gen   int64
		Nonce string
	}
}

type seating struct {
	Nonce    string
	Seat     int
	Spare    bool
	Roster   roster
	Promised int64
	Next     *proposal
}

type proposal struct {
	Ballot int64
	Roster roster
}

// told is what the client that marked a server knew.
type told struct {
	Roster                  roster
	Next                    *proposal
	Chosen, Named, Replaced bool
}

// stored is the state of one group on one server.
type stored struct {
	// current says that the server has not restarted since it wrote the state.
	current  bool
	admitted bool
	version  string
	standing string
	// size is empty on a server that knows of no past.
	size    string
	nonce   string
	seating seating
	told    told
}

func readStored(server *testbed.Server, groupPrefix string) stored {
	key := stateKey(groupPrefix)
	s := stored{
		current: server.Field(key, "run") == server.RunID(), admitted: server.Field(key, "member") == "1",
		version: server.Field(key, "v"), standing: server.Field(key, "standing"), size: server.Field(key, "n"), nonce: server.Field(key, "nonce"),
	}
	if s.size == "sealed" || s.size == "spare" {
		s.standing = s.size // as format 1 has it
	}
	if text := server.Field(key, "seating"); text != "" {
		check(json.Unmarshal([]byte(text), &s.seating))
	}
	if text := server.Field(key, "told"); text != "" {
		check(json.Unmarshal([]byte(text), &s.told))
	}
	return s
}

func (s stored) sealed() bool { return s.current && s.admitted && s.standing == "sealed" }

// member reports whether the server takes itself for one that votes.
func (s stored) member() bool { return s.current && s.admitted && s.standing != "sealed" }

// roster is the one that the server has had a seat under, or else the one that it was told of.
func (s stored) roster() roster {
	if s.seating.Roster.Group != "" {
		return s.seating.Roster
	}
	return s.told.Roster
}

// rosters has each roster that the state names, as a plan or as a fact.
func (s stored) rosters() []roster {
	all := []roster{s.seating.Roster, s.told.Roster}
	for _, next := range []*proposal{s.seating.Next, s.told.Next} {
		if next != nil {
			all = append(all, next.Roster)
		}
	}
	return all
}

// rank orders the rosters of one group: by epoch, and then by how many seats have been taken anew.
func (r roster) rank() []int64 {
	rank := []int64{r.Epoch, 0}
	for _, seat := range r.Seats {
		rank[1] += seat.Gen
	}
	return rank
}

// entryField is the field of a key's entry in the ledger.
func entryField(key string) string { return "entry:" + key }

// hasLock reports whether the server has a lease on name, in its key or in the ledger.
func hasLock(server *testbed.Server, groupPrefix, name string, now time.Time) (inKey, inLedger bool) {
	ends, _, _ := strings.Cut(server.Field(stateKey(groupPrefix), entryField(groupPrefix+name)), " ")
	millis, _ := strconv.ParseInt(ends, 10, 64) // a missing entry counts as long over
	return server.Get(groupPrefix+name) != "", millis >= now.UnixMilli()
}

// prolong does what a renewal of a lease on name would, if the server has that lease.
func prolong(server *testbed.Server, groupPrefix, name string, until time.Time) {
	key, millis, session := groupPrefix+name, strconv.FormatInt(until.UnixMilli(), 10), server.Connect(io.Discard)
	session.Do("PEXPIREAT", key, millis)
	if _, rest, found := strings.Cut(server.Field(stateKey(groupPrefix), entryField(key)), " "); found {
		session.Do("HSET", stateKey(groupPrefix), entryField(key), millis+" "+rest)
	}
}

// toFormat1 rewrites a group's state as the last release of format 1 would have stored it.
func toFormat1(server *testbed.Server, groupPrefix string) {
	key, session := stateKey(groupPrefix), server.Connect(io.Discard)
	if server.Field(key, "v") == "" {
		return
	}
	nonce, standing := server.Field(key, "nonce"), server.Field(key, "standing")
	session.Do("HSET", key, "v", "1", "copied", nonce)
	if lineage := server.Field(key, "lineage"); lineage != "" {
		session.Do("HSET", key, "lineage", nonce+" "+lineage)
	}
	if standing == "sealed" || standing == "spare" {
		session.Do("HSET", key, "n", standing)
	}
	for _, field := range server.Fields(key) {
		// A holder's id ended in the length of the state's key.
		if lock, isEntry := strings.CutPrefix(field, entryField("")); isEntry && server.Get(lock) != "" {
			words := strings.SplitN(server.Get(lock), " ", 3)
			words[1] += "~" + strconv.Itoa(len(key))
			session.Do("SET", lock, strings.Join(words, " "), "KEEPTTL")
		}
		if job, isJob := strings.CutPrefix(field, "job:"); isJob {
			var pairs []string
			for _, due := range must(record.Parse(server.Field(job, "value"))).Done.Times {
				pairs = append(pairs, fmt.Sprintf("%d=caller", int64(due)))
			}
			session.Do("HSET", job, "value", strings.Join(pairs, " "))
		}
		if kind, _, _ := strings.Cut(field, ":"); slices.Contains([]string{"entry", "job", "standing", "stamp", "sweep", "swept"}, kind) {
			session.Do("HDEL", key, field)
		}
	}
}

// hasSlot reports whether the server has a record of a job's slot.
func hasSlot(server *testbed.Server, groupPrefix, job string, slot int64) bool {
	return promise.ShowsDone(server.Field(groupPrefix+job+"__redfence__once", "value"), time.Unix(0, slot))
}

// counterOf is the highest token of name that the server can have given out.
func counterOf(server *testbed.Server, groupPrefix, name string) int64 {
	key, field := stateKey(groupPrefix), strconv.Itoa(int(crc32.ChecksumIEEE([]byte(name))%4096))
	return max(numberIn(server, key, field), numberIn(server, key, "floor"))
}

func numberIn(server *testbed.Server, key, field string) int64 {
	number, _ := strconv.ParseInt(server.Field(key, field), 10, 64) // a missing field counts as 0
	return number
}

// must stops at a fault of the search itself.
func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
