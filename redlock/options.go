package redlock

import (
	"context"
	"log/slog"
	"time"

	"github.com/redfence/redfence/internal/lockopt"
)

// Option configures a Client.
type Option func(*settings)

type settings struct {
	prefix     string
	membership bool
	existing   bool
	observers  []func(context.Context, Event)
}

// WithPrefix puts every key and channel under prefix. The default is "lock:".
// Each prefix is a group of its own, though a key is just prefix and name, so
// "v2:x" under "lock:" is "x" under "lock:v2:". On a Redis Cluster, names are spread
// over 16 groups in different slots, unless the prefix has a hash tag as in "{lock}:".
func WithPrefix(prefix string) Option { return func(s *settings) { s.prefix = prefix } }

// WithoutMembership lets a master vote even when it has lost its data. A
// restart can then give a lock two holders and a token to two of them, so use
// it only for locks that merely save work, and on every client of the prefix.
func WithoutMembership() Option { return func(s *settings) { s.membership = false } }

// WithExistingGroup says that the group has been used before, so that blank
// masters are a group that has lost its data, and never a new one. If every
// trace is gone, the client then waits a minute for forgotten leases to end
// before it grants. Set it once the first client has run, and on a Redis
// Cluster once Repair has, which founds the groups that no name has used yet.
func WithExistingGroup() Option { return func(s *settings) { s.existing = true } }

// WithObserver calls observe for every Event, with the context of the call or
// lock that it is about. It may be given more than once. observe runs
// concurrently: the events of a call before that call returns, and the rest on
// a goroutine that nothing else waits for. It must not call the client.
func WithObserver(observe func(context.Context, Event)) Option {
	return func(s *settings) {
		if observe != nil {
			s.observers = append(s.observers, observe)
		}
	}
}

// WithLogger logs losses, failed renewals and failing masters as warnings, and
// all other events at debug level. By default the client logs nothing.
func WithLogger(logger *slog.Logger) Option {
	if logger == nil {
		return WithObserver(nil)
	}
	return WithObserver(func(ctx context.Context, event Event) { logEvent(ctx, logger, event) })
}

// LockOption configures one acquire. A re-entry keeps the lock as it is.
type LockOption func(*lockopt.Options)

// WithTTL sets the length of the lease, which is how long a crashed holder
// keeps others out. The default is 30 seconds. It is renewed every third of it.
func WithTTL(d time.Duration) LockOption { return func(o *lockopt.Options) { o.TTL = d } }

// WithoutRenewal makes the lease end after its TTL, unless Extend is called.
func WithoutRenewal() LockOption { return func(o *lockopt.Options) { o.Fixed = true } }

// WithWait limits the wait for the lock, and not the work under it. With 0 the
// call does not wait for a holder, like TryAcquire.
func WithWait(d time.Duration) LockOption {
	return func(o *lockopt.Options) { o.Wait, o.LimitWait = d, true }
}

// WithMaxHold gives the lock up as lost d after it was acquired, so that a
// holder whose work is stuck does not renew it for ever.
func WithMaxHold(d time.Duration) LockOption {
	return func(o *lockopt.Options) { o.MaxHold, o.LimitHold = d, true }
}

// WithLabel adds up to 256 bytes of text to the host and process id that
// Inspect shows of the holder.
func WithLabel(label string) LockOption { return func(o *lockopt.Options) { o.Label = label } }

// Shared takes a read lock: any number of holders with it share the name, and
// exclude those without it. A waiting writer holds back later readers. A reader
// has no token, since several at once would refuse each other at a guard; it
// learns from Do or Release whether its lease held.
func Shared() LockOption { return func(o *lockopt.Options) { o.Shared = true } }

// WithLimit makes the lock a semaphore with up to k holders, from 1 to 1,024.
// Each has a Slot of its own, and tokens are in order within a slot, so fence a
// resource by name and slot. A plain or shared lock of the same name takes slot
// 0, and callers that disagree on k have up to the largest k between them.
func WithLimit(k int) LockOption { return func(o *lockopt.Options) { o.Limit, o.Limited = k, true } }
