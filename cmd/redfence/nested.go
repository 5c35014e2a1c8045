package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redfence/redfence/cmd/redfence/internal/child"
	"github.com/redfence/redfence/internal/engine"
	"github.com/redfence/redfence/internal/engine/lease"
	"github.com/redfence/redfence/internal/engine/round"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/lockopt"
	"github.com/redfence/redfence/multilock"
	"github.com/redfence/redfence/redlock"
)

// enclosingLease stands for the lock of an enclosing run, which itself stops our command in time.
type enclosingLease time.Duration

func (l enclosingLease) Validity() time.Duration { return time.Duration(l) }
func (enclosingLease) Context() context.Context  { return context.Background() }

// clientsOf returns the ids of the clients that hold lock, of which a Cluster has one for each group.
func clientsOf(lock *multilock.Lock, names []string) (clients []string) {
	for _, name := range names {
		if handle, held := lock.Context().Value(lockopt.Held{Name: name}).(*lease.Handle); held {
			holder, _ := script.ParseHolder(handle.Value())
			clients = append(clients, clientOf(holder.ID))
		}
	}
	return distinct(clients)
}

func clientOf(holderID string) string { return holderID[:min(len(holderID), script.ClientIDLength)] }

// notEnclosed returns the names that this run has to take. A shared run enters those that
// an enclosing run holds, since behind a waiting writer it would wait for itself.
func (r *run) notEnclosed(ctx context.Context, names []string) (toTake []string, err error) {
	enclosing := child.Enclosing()
	if len(enclosing) == 0 {
		return names, nil
	}
	for _, name := range distinct(names) {
		slots, err := r.enclosedSlots(ctx, name, enclosing)
		if err != nil {
			return nil, err
		}
		// Slot 0 is the name's own key, so whoever holds that keeps every writer out.
		if r.shared && slots[0] {
			continue
		}
		toTake = append(toTake, name)
		blocked := !r.skipIfHeld
		for slot := range max(r.limit, 1) {
			blocked = blocked && slots[slot]
		}
		if blocked {
			r.warn(fmt.Sprintf("%q is held by a run that this one is part of, and that keeps it until this one has ended", name))
		}
	}
	return toTake, nil
}

// enclosedSlots asks the masters which slots of name the enclosing clients hold. That
// settles whether they have this name, on these masters and under this prefix.
func (r *run) enclosedSlots(ctx context.Context, name string, enclosing []string) (map[int]bool, error) {
	for {
		asking, partial := engine.AllowPartial(ctx)
		holders, err := r.client.Holders(asking, name)
		slots := map[int]bool{}
		for _, holder := range holders {
			if holder.Holder != (redlock.Holder{}) && slices.Contains(enclosing, clientOf(holder.ID)) {
				slots[holder.Slot] = true
			}
		}
		// After a restart, the enclosing run may have yet to put its key back.
		unsure := (partial() && len(slots) == 0) || (errors.Is(err, redlock.ErrNoQuorum) && round.MayPass(err))
		if !unsure || !r.shared || (r.limitWait && time.Since(r.began) >= r.wait) {
			return slots, nil // the acquire says what else is wrong
		}
		if partial() {
			repairing, cancel := context.WithTimeout(ctx, repairPause)
			_ = r.client.Repair(repairing) // in case the enclosing run has other masters, and nobody else repairs these
			cancel()
		}
		select {
		case <-time.After(repairPause):
		case <-ctx.Done():
			return nil, round.Interrupted(ctx, err)
		}
	}
}
