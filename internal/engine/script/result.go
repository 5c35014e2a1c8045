package script

import (
	"errors"
	"fmt"
)

// The codes of release.lua.
const (
	codeOutsider int64 = -1
	codeMissing  int64 = 0
	codeHeld     int64 = 1
	codeUnknown  int64 = 3
	codeTaken    int64 = 4
	codeForced   int64 = 5
)

// Absence is why a master does not have a claim. A later one says more than an earlier one.
type Absence uint8

const (
	// Unexplained means that the master has not said.
	Unexplained Absence = iota
	// Vanished means that nobody has the key.
	Vanished
	// Taken means that another holder has it.
	Taken
	// Forced means that an operator has released the claim.
	Forced
)

// absence reads a code that says no.
func (r Result) absence() Absence {
	switch r.Value {
	case codeMissing:
		return Vanished
	case codeTaken:
		return Taken
	case codeForced:
		return Forced
	default:
		return Unexplained
	}
}

var (
	// ErrOutsider means that a master is not a member, or not yet.
	ErrOutsider = errors.New("catching up")

	errBlocked = errors.New("a repair found two holders and blocked the key")
)

// Result is what one master made of one operation.
type Result struct {
	// Value is as go-redis reads it, or an error if the master refused the operation. There is none if Err is set.
	Value any
	Err   error
	// Barred is why the master may not vote, and Caretaker says that it is among quorum.Membership.Caretakers.
	Barred    error
	Caretaker bool
	// Resent says that an earlier call may have run the operation.
	Resent bool
	// Unsent says that the operation ends a claim that the master never had.
	Unsent bool
}

// vote returns the value, if it is that of a master that may vote.
func (r Result) vote() (any, error) {
	if r.Err == nil && r.Barred != nil {
		return nil, r.Barred
	}
	if refusal, failed := r.Value.(error); failed {
		return nil, refusal
	}
	return r.Value, r.Err
}

// yes reads a code.
func (r Result) yes() (bool, error) {
	switch value, err := r.vote(); {
	case err != nil:
		return false, err
	case value == codeHeld || r.absence() != Unexplained:
		return value == codeHeld, nil
	case value == codeUnknown:
		return false, errBlocked
	case value == codeOutsider:
		return false, ErrOutsider
	default:
		return false, fmt.Errorf("unexpected reply %v", value)
	}
}

// field is one item of a reply that is a list, or zero.
func field[T string | int64](value any, i int) (item T) {
	if list, _ := value.([]any); i < len(list) {
		item, _ = list[i].(T)
	}
	return item
}
