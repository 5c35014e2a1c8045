package script

import (
	"strconv"

	"github.com/redfence/redfence/internal/engine/quorum"
)

// Promise reads the record under key, and has lower ballots refused. Ballot 0 only reads.
func Promise(key string, ballot int64) Question {
	return Question{Request: Request{Claim: ExistingClaim(key, "")}, Name: "promise", Args: []string{strconv.FormatInt(ballot, 10)}, Sequel: true}
}

// RecordOf reads a yes to a Promise.
func RecordOf(answer Answer) quorum.Record {
	ballot, _ := strconv.ParseInt(answer.Fields[0], 10, 64)
	return quorum.Record{Ballot: ballot, Value: answer.Fields[1], Started: answer.Fields[2], Failed: answer.Fields[3]}
}

// Accept writes value to the record under key.
func Accept(key string, ballot int64, value string) Question {
	return Question{Request: Request{Claim: ExistingClaim(key, value)}, Name: "accept", Args: []string{strconv.FormatInt(ballot, 10), value}, Sequel: true}
}
