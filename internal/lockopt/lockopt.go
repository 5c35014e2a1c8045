// Package lockopt is what redlock shares with multilock and keeps from users:
// the meaning of a lock's options, and how a context carries a lock.
package lockopt

import (
	"errors"
	"fmt"
	"time"

	"github.com/redfence/redfence/internal/engine/quorum"
)

const (
	// DefaultTTL is the length of a lease unless an option says otherwise.
	DefaultTTL = 30 * time.Second
	// MaxTTL keeps the arithmetic on leases far from overflow.
	MaxTTL = 10 * 365 * 24 * time.Hour
	// MaxLabel is the longest label in bytes.
	MaxLabel = 256
	// MaxLimit is the most slots of a limited lock.
	MaxLimit = 1024
)

// Options says how a lock is taken and held.
type Options struct {
	TTL       time.Duration
	Fixed     bool
	Wait      time.Duration
	LimitWait bool
	MaxHold   time.Duration
	LimitHold bool
	Label     string
	Shared    bool
	Limit     int
	Limited   bool
	Leads     bool // it shows its token and its changes to observers
}

// Resolve applies opts to the defaults and checks the result.
func Resolve[Option ~func(*Options)](opts []Option) (Options, error) {
	if len(opts) == 0 {
		return Options{TTL: DefaultTTL}, nil
	}
	o := Options{TTL: DefaultTTL}
	for _, apply := range opts {
		if apply == nil {
			return o, errors.New("redlock: a lock option is nil")
		}
		apply(&o)
	}
	switch {
	case o.Wait < 0:
		return o, fmt.Errorf("redlock: the wait %v is negative", o.Wait)
	case o.LimitHold && o.MaxHold <= 0:
		return o, fmt.Errorf("redlock: the hold limit %v is not positive", o.MaxHold)
	case o.Limited && (o.Limit < 1 || o.Limit > MaxLimit):
		return o, fmt.Errorf("redlock: the limit %d is not from 1 to %d", o.Limit, MaxLimit)
	case o.Limited && o.Shared:
		return o, errors.New("redlock: a lock cannot be both shared and limited")
	case len(o.Label) > MaxLabel:
		return o, fmt.Errorf("redlock: the label has %d bytes, and the limit is %d", len(o.Label), MaxLabel)
	default:
		return o, CheckTTL(o.TTL)
	}
}

// CheckTTL refuses a lease that could never be valid.
func CheckTTL(ttl time.Duration) error {
	switch {
	case ttl > MaxTTL:
		return fmt.Errorf("redlock: the TTL %v is over the limit of ten years", ttl)
	case ttl <= 0 || quorum.Validity(ttl, 0) == 0:
		return fmt.Errorf("redlock: the TTL %v is too short: 1%% plus 2ms is kept back for clock drift, which leaves no validity", ttl)
	default:
		return nil
	}
}

// NoWait reports whether the caller refuses to wait for a holder.
func (o Options) NoWait() bool { return o.LimitWait && o.Wait == 0 }

// Slots is how many holders of this kind the name can have, each with a key of its own.
func (o Options) Slots() int { return max(1, o.Limit) }

// Exclusive reports whether the lock has one holder.
func (o Options) Exclusive() bool { return !o.Shared && o.Slots() == 1 }

// Held is the key under which a context carries a lock, for re-entry. Without a
// name, it asks for any lock of the client, and without a client, for the
// innermost lock on the name.
type Held struct {
	ClientID string
	Name     string
}
