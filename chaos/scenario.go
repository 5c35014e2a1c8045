package chaos

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/redfence/redfence/chaos/internal/check"
	"github.com/redfence/redfence/chaos/internal/worker"
)

// Scenario is a script of faults, and two setups to run it on.
type Scenario struct {
	Name  string // up to 40 letters, digits, - and _; it names the scenario's files
	Title string // one line
	Story string // what happens and what it shows, for the report

	// Control lacks a defence, and must show each violation in Expect.
	Control Setup
	Expect  []Violation
	// Defended has that defence, and must show no violation.
	Defended Setup

	// Script runs once for each setup, on separate stages at the same time.
	Script func(*Stage)
	// FakeClock runs the masters under libfaketime, for [Master.JumpClock].
	FakeClock bool

	minUpdates  int
	printCounts bool
	keepSet     bool
	withAOF     []int // masters, by number
	spares      int   // how many of the last masters begin without a vote
}

// Setup is how the workers of one run protect their updates.
type Setup struct {
	Label string
	Lock  Lock
	Fence Fence
}

// Lock is the lock that workers take.
type Lock int

// The first is redfence as it is shipped. The others are for controls.
const (
	Redfence          = Lock(worker.Redfence)
	WithoutMembership = Lock(worker.NoMembership) // redfence with redlock.WithoutMembership
	SingleNode        = Lock(worker.SingleNode)   // SET NX PX on master 1, never renewed
	HighestIncr       = Lock(worker.HighestIncr)  // textbook Redlock, never renewed; the token is the highest INCR

	noClockCheck = Lock(worker.NoClockCheck)
	noExpiry     = Lock(worker.NoExpiry)
	unordered    = Lock(worker.Unordered)
	countOnEach  = Lock(worker.CountOnEach)
)

// Fence says where the resource checks tokens.
type Fence int

// The fences.
const (
	Fenced     = Fence(worker.Fenced) // on reads and writes
	WritesOnly = Fence(worker.WritesOnly)
	Unfenced   = Fence(worker.Unfenced)
)

// Violation is something that the checker can find wrong with a run.
type Violation string

// The violations.
const (
	// TwoHolders is two leases of one name with validity left at the same time.
	// After a forward clock jump that is reported, but is not a violation.
	TwoHolders = Violation(check.TwoHolders)
	// TokenOrder is a token below one that was granted before it was asked for.
	TokenOrder = Violation(check.TokenOrder)
	// TokenReused is one token granted twice for one name.
	TokenReused = Violation(check.TokenReused)
	// LostUpdate is an acknowledged write that is missing from the final value.
	LostUpdate = Violation(check.LostUpdate)
	// NotLinearizable means that no order of atomic updates explains what workers saw.
	NotLinearizable = Violation(check.NotLinearizable)

	tooManyHolders = Violation(check.TooManyHolders)
	wrongTotal     = Violation(check.WrongTotal)
	noProgress     = Violation(check.NoProgress)
)

var plainName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$`)

const plainNameRule = "use up to 40 letters, digits, - and _, starting with a letter or digit"

func (sc Scenario) validate() error {
	switch {
	case !plainName.MatchString(sc.Name):
		return errors.New("the name cannot be a file name: " + plainNameRule)
	case sc.Script == nil:
		return errors.New("it has no Script")
	case len(sc.Expect) == 0:
		return errors.New("it has no Expect, so its control would prove nothing")
	}
	for _, violation := range sc.Expect {
		if !check.Kind(violation).IsViolation() {
			return fmt.Errorf("it expects %q, which is not a violation", violation)
		}
	}
	return errors.Join(sc.Control.validate(), sc.Defended.validate())
}

func (s Setup) validate() error {
	switch {
	case s.Lock < Redfence || s.Lock > countOnEach:
		return fmt.Errorf("%d is not a Lock", s.Lock)
	case s.Fence < Fenced || s.Fence > Unfenced:
		return fmt.Errorf("%d is not a Fence", s.Fence)
	default:
		return nil
	}
}

func (s Setup) hasMembership() bool { return s.Lock == Redfence || s.Lock == unordered }
