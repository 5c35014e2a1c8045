package script

import (
	"strconv"
	"time"
)

// usualRecord is about the bytes of a register's value, which a lane allows for in the reply to a Promise.
const usualRecord = 1024

// Promise reads the register under key, and has this ballot and all lower ones refused. Ballot 0 only reads.
func Promise(key string, ballot int64) Question {
	return Question{
		Request: Request{Claim: ExistingClaim(key, "")}, Name: "promise", Args: []string{strconv.FormatInt(ballot, 10)},
		Sequel: true, ReplyBytes: usualRecord,
	}
}

// Promised is the answer to a Promise. A no has only Bar.
type Promised struct {
	// Bar is the highest ballot that the master would have refused, and Floor its floor.
	Bar, Floor int64
	Ballot     int64
	Value      string
	Time       time.Time
}

// PromisedOf reads the answer to a Promise.
func PromisedOf(a Answer) Promised {
	p := Promised{Bar: a.Number(0), Floor: a.Number(1), Time: time.UnixMilli(a.Number(2)), Ballot: a.Number(3)}
	if a.Yes {
		p.Value = a.Fields[4]
	}
	return p
}

// Accept writes value to the register under key, and announces the ballot on channel.
func Accept(key string, ballot int64, value, channel string) Question {
	return Question{Request: Request{Claim: ExistingClaim(key, value)}, Name: "accept", Args: []string{strconv.FormatInt(ballot, 10), value, channel}, Sequel: true}
}

// AcceptedOf reads a yes to an Accept: whether anyone may have heard of it, and whether the master has replicas.
func AcceptedOf(a Answer) (heard, hasReplicas bool) { return a.Number(0) != 0, a.Number(1) != 0 }

// Replication asks for the master's offset, and the lowest of its connected replicas. They are the two Numbers of the answer.
func Replication(key string) Question {
	return Question{Request: Request{Claim: ExistingClaim(key, "")}, Name: "replication", Sequel: true}
}
