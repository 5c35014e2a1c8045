package master

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/engine/lane"
	"github.com/redfence/redfence/internal/engine/script"
)

// Why a master does not vote.
var (
	// ErrOutsider means that it is not a member, or not yet.
	ErrOutsider = script.ErrOutsider
	// ErrSpare means that it belongs to the group and has no seat.
	ErrSpare = errors.New("it is a spare")
	// ErrStranger means that it belongs to another group with the same prefix.
	ErrStranger = errors.New("it belongs to another group: check the list for a wrong address, or take the server over with `redfence recover --force`")
	// ErrSilent means that it has not answered.
	ErrSilent = lane.ErrSilent
	// ErrRefusesWrites means that it answers, but could not store a lock.
	ErrRefusesWrites = errors.New("it refuses writes")
	// ErrFormat means that a newer version wrote its state.
	ErrFormat = errors.New("its state has a newer format than this release reads")
	// ErrOutdated means that its state has yet to be upgraded. It matches ErrOutsider.
	ErrOutdated = fmt.Errorf("%w: its state has the format of an earlier release", ErrOutsider)
	// ErrEvicts means that it may evict keys that have no TTL.
	ErrEvicts = errors.New("it may evict any key, and with it the locks, their tokens and the jobs' records")
	// ErrNoIdentity means that nothing would show that it has restarted or failed over.
	ErrNoIdentity = errors.New("INFO shows neither its run id nor a replication id, so a restart could go unseen and give a lock two holders: " +
		"add +info to the user's ACL, or accept that risk with WithoutMembership or --without-membership")
	// ErrActiveReplica means that it takes writes, and so do the servers that it replicates with.
	ErrActiveReplica = errors.New("it is one of several servers that all take writes, so each could grant the same lock: use a server with one primary")
	// ErrLayout means that the masters have the prefix in the other key layout.
	ErrLayout = errors.New("the prefix has another key layout on these masters")
	// ErrSize means that the client lists fewer masters than the group has.
	ErrSize = errors.New("the list of masters differs from the group's")
)

// Why a step of a repair does nothing.
var (
	// ErrMoved means that a master is no longer as a survey showed it.
	ErrMoved = errors.New("its membership changed during the repair")
	// ErrBusy means that another client has reserved the master.
	ErrBusy = errors.New("another client is repairing it")
)

// StepError is the failure of a repair's step on one master.
type StepError struct {
	Master int
	Name   string
	Err    error
}

func (e *StepError) Error() string { return e.Name + ": " + e.Err.Error() }

func (e *StepError) Unwrap() error { return e.Err }

// translate turns the scripts' own error replies into errors that explain themselves.
func translate(err error) error {
	code, detail, _ := strings.Cut(strings.TrimPrefix(err.Error(), "ERR "), " ")
	switch code {
	case "RFBLIND":
		return ErrNoIdentity
	case "RFROLE":
		return fmt.Errorf("%w (its role is %s)", ErrActiveReplica, detail)
	case "RFEVICTS":
		return fmt.Errorf("%w: its maxmemory-policy is %s, and must be noeviction or a volatile one, such as volatile-lru", ErrEvicts, detail)
	case "RFFORMAT":
		if version, err := strconv.ParseFloat(detail, 64); err == nil && version < script.Format {
			return fmt.Errorf("%w, which the first lock upgrades, and so does `redfence status --wait`", ErrOutdated)
		}
		return fmt.Errorf("%w (format version %q): upgrade redfence", ErrFormat, detail)
	case "RFMOVED":
		return ErrMoved
	case "RFBUSY":
		return ErrBusy
	default:
		return err
	}
}

// SizeError is ErrSize for a group with so many seats.
func SizeError(seats int) error {
	return fmt.Errorf("%w: it belongs to a group of %d, and every client must list them all (`redfence config` shows the list of a host that works)", ErrSize, seats)
}

// Answered reports whether err is a master's reply, and not the lack of one.
func Answered(err error) bool {
	if _, replied := errors.AsType[redis.Error](err); replied {
		return true
	}
	for _, reply := range []error{ErrFormat, ErrOutdated, ErrEvicts, ErrNoIdentity, ErrActiveReplica, ErrSize, ErrRefusesWrites, ErrStranger, ErrMoved, ErrBusy} {
		if errors.Is(err, reply) {
			return true
		}
	}
	return false
}
