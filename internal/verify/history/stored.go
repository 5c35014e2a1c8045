package history

import (
	"encoding/json"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/testbed"
)

// This file has all that the search knows of docs/format.md. It reads the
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
	Moved        bool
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
	Roster        roster
	Next          *proposal
	Chosen, Named bool
}

// stored is the state of one group on one server.
type stored struct {
	// current says that the server has not restarted since it wrote the state.
	current  bool
	admitted bool
	// size is a number, "spare" or "sealed", and is empty on a server that knows of no past.
	size    string
	nonce   string
	seating seating
	told    told
}

func readStored(server *testbed.Server, groupPrefix string) stored {
	key := stateKey(groupPrefix)
	s := stored{
		current: server.Field(key, "run") == server.RunID(), admitted: server.Field(key, "member") == "1",
		size: server.Field(key, "n"), nonce: server.Field(key, "nonce"),
	}
	if text := server.Field(key, "seating"); text != "" {
		check(json.Unmarshal([]byte(text), &s.seating))
	}
	if text := server.Field(key, "told"); text != "" {
		check(json.Unmarshal([]byte(text), &s.told))
	}
	return s
}

func (s stored) sealed() bool { return s.current && s.admitted && s.size == "sealed" }

// member reports whether the server takes itself for one that votes.
func (s stored) member() bool { return s.current && s.admitted && s.size != "sealed" }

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

// hasSlot reports whether the server has a record of a job's slot.
func hasSlot(server *testbed.Server, groupPrefix, job string, slot int64) bool {
	record := " " + server.Field(groupPrefix+job+"__redfence__once", "value")
	return strings.Contains(record, " "+strconv.FormatInt(slot, 10)+"=")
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
