package redlock

import (
	"context"
	"log/slog"
	"time"

	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/lockopt"
)

// Option configures a Client.
type Option func(*settings)

type settings struct {
	config    engine.Config
	observers []func(context.Context, Event)
	loggers   []*slog.Logger
	// recoveryWait is nil unless the option was given.
	recoveryWait *time.Duration
}

// Engine lets the module's own packages make options, with engine.Option.
func (s *settings) Engine() *engine.Config { return &s.config }

// WithPrefix puts every key and channel under prefix. The default is "lock:".
// Each prefix is a group of its own, though a key is just prefix and name, so
// "v2:x" under "lock:" is "x" under "lock:v2:". On a Redis Cluster, names are spread
// over 16 groups in different hash slots, unless the prefix has a hash tag as in "{lock}:".
func WithPrefix(prefix string) Option { return func(s *settings) { s.config.Prefix = prefix } }

// WithoutMembership lets a master vote even when it has lost its data. A
// restart can then give a lock two holders and a token to two of them, so use
// it only for locks that merely save work, and on every client of the prefix.
// A master that has an allkeys eviction policy, or denies INFO, is not refused then either.
func WithoutMembership() Option { return func(s *settings) { s.config.Membership = false } }

// WithRecoveryWait caps the pause in grants after a majority restarts or fails over. It is at least 3 s.
//
// The pause lets forgotten leases run out, and by default lasts as long as the
// longest lease, up to a minute. A live holder puts its key back within about two
// seconds. Any holder that has not done so within d can get a rival, whose token is
// higher: one that is paused or cut off, and a lock in hand-over. So fence what
// must not overlap.
// The shortest setting among a group's clients decides.
//
// A holder loses its lock, whatever its lease, when no majority has answered for a
// minute. A longer d raises that limit too, and every client must then have it.
func WithRecoveryWait(d time.Duration) Option { return func(s *settings) { s.recoveryWait = &d } }

// WithExistingGroup says that the group has been used before. Blank masters are
// then a group that has lost its data, and never a new one, so the client waits a
// minute, or its WithRecoveryWait, for forgotten leases to end before it grants.
// Without it they wait 3 s, which is enough for holders that are running and in reach.
//
// Do not set this on a new deployment, whose first acquire would wait that long.
// Set it after one lock has been taken. On a Redis Cluster, call Repair first,
// which founds the groups that no name has used yet.
func WithExistingGroup() Option { return func(s *settings) { s.config.Existing = true } }

// WithObserver calls observe for every Event, with the context of the call or
// lock that it is about. It may be given more than once. observe runs
// concurrently: the events of a call before that call returns, and the rest on
// a goroutine that the automatic renewals never wait for. It must not call the client.
func WithObserver(observe func(context.Context, Event)) Option {
	return func(s *settings) {
		if observe != nil {
			s.observers = append(s.observers, observe)
		}
	}
}

// WithLogger logs losses, failed renewals, failing masters and pauses as warnings,
// and all other events at debug level.
//
// Without it, the client logs to slog.Default only what makes it unsafe or
// useless, such as an allkeys eviction policy or a wrong password, and each pause
// in grants. It says each thing once. A logger with slog.DiscardHandler silences it.
func WithLogger(logger *slog.Logger) Option {
	return func(s *settings) {
		if logger != nil {
			s.loggers = append(s.loggers, logger)
		}
	}
}

// LockOption configures one acquire. A re-entry keeps the lock as it is.
type LockOption func(*lockopt.Options)

// WithTTL sets the length of the lease, which is how long a crashed holder
// keeps others out. The default is 30 seconds. It is renewed every third of it.
// A longer lease than a minute still ends when no majority has answered for a minute.
func WithTTL(d time.Duration) LockOption { return func(o *lockopt.Options) { o.TTL = d } }

// WithoutRenewal makes the lease end after its TTL, unless Extend is called.
func WithoutRenewal() LockOption { return func(o *lockopt.Options) { o.Fixed = true } }

// WithWait limits the wait for the lock, and not the work under it. With 0 the
// call does not wait for a holder, like TryAcquire. The first lock on new masters
// takes about 3 s, whatever d is.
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
