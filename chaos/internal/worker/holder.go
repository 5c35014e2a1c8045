package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/chaos/internal/store"
	"github.com/redfence/redfence/redlock"
)

// holder is one goroutine of a worker, which holds one lock at a time.
type holder struct {
	*worker
	order  Order                    // of the latest acquire
	tenure *tenure                  // nil between a release and the next acquire
	seen   map[string]history.Value // what this tenure has read
}

func (h *holder) obey(ctx context.Context, order Order) (bool, error) {
	switch {
	case order.Verb == Acquire || order.Verb == Try:
		return h.acquire(ctx, order)
	case order.Verb == Work:
		h.start(ctx, order.Load)
		return true, nil
	case order.Verb == Observe:
		return true, h.observe(ctx, order.Names[0])
	case h.tenure == nil:
		return false, fmt.Errorf("cannot %s: it has acquired nothing", order.Verb)
	case order.Verb == Read:
		return h.read()
	case order.Verb == Write:
		return h.write()
	default:
		h.release(ctx)
		return true, nil
	}
}

func (h *holder) acquire(ctx context.Context, order Order) (bool, error) {
	if h.tenure != nil {
		return false, errors.New("cannot acquire: it has not released its last lock")
	}
	if order.Kind == "" {
		order.Kind = history.Plain
		if len(order.Names) > 1 {
			order.Kind = history.Multi
		}
	}
	asked := h.Clock.Now()
	lock, err := h.locker.acquire(ctx, order)
	if errors.Is(err, errNotRun) {
		return false, nil
	}
	if errors.Is(err, redlock.ErrHeld) || errors.Is(err, redlock.ErrNoQuorum) {
		h.send(Message{Refusal: &history.Refusal{Worker: h.Name, Reason: err.Error(), At: h.Clock.Now()}})
		return false, nil
	}
	if err != nil {
		return false, err
	}
	h.order, h.tenure, h.seen = order, h.beginTenure(lock, order, asked), map[string]history.Value{}
	return true, nil
}

func (h *holder) release(ctx context.Context) {
	h.tenure.end()
	// Any other error is a missing quorum, which is the fault at work.
	if err := h.tenure.lock.Release(ctx); h.order.MustKeep && errors.Is(err, redlock.ErrLost) {
		h.send(Message{Loss: &history.Loss{
			Worker: h.Name, Name: h.order.Names[0], Reason: err.Error(), TTL: h.order.TTL, At: cmp.Or(h.tenure.lostAt, h.Clock.Now()),
		}})
	}
	h.tenure = nil
}

// read and write never ask whether the lock is still held: a pause can come
// straight after any such check.
func (h *holder) read() (bool, error) {
	for _, lease := range h.tenure.leases {
		name := lease.Resource()
		response, err := h.call(store.Request{
			ID: h.nextID(), Fenced: h.Fence == Fenced && lease.Kind != history.Shared, Parts: []store.Part{{Name: name, Token: lease.Token}},
		})
		if err != nil || response.Accesses[0].Rejected {
			return false, err
		}
		h.seen[name] = response.Value
	}
	return true, nil
}

// write adds one to a single resource. Of several, the first pays each of the others.
func (h *holder) write() (bool, error) {
	request := store.Request{ID: h.nextID(), Write: true, Fenced: h.Fence != Unfenced}
	payees, payment := int64(len(h.tenure.leases)-1), int64(1)
	if payees > 0 {
		payment += request.ID % 97 // equal payments would let two lost updates cancel out in the total
	}
	for i, lease := range h.tenure.leases {
		name := lease.Resource()
		old, ok := h.seen[name]
		if !ok {
			return false, fmt.Errorf("cannot write %q: it has no read of it to start from", name)
		}
		value := history.Value{Version: request.ID, Amount: old.Amount + payment}
		if i == 0 && payees > 0 {
			value.Amount = old.Amount - payees*payment
		}
		if h.KeepSet {
			value.Set = append(slices.Clone(old.Set), request.ID)
		}
		request.Parts = append(request.Parts, store.Part{Name: name, Token: lease.Token, Base: old.Version, Value: value})
	}
	clear(h.seen)
	response, err := h.call(request)
	return err == nil && !response.Accesses[0].Rejected, err
}

func (h *holder) call(request store.Request) (response store.Response, err error) {
	request.Worker, request.Call = h.Name, h.Clock.Now()
	if err := h.store.Call(store.Method, request, &response); err != nil {
		return response, fmt.Errorf("the store: %w", err)
	}
	for i := range response.Accesses {
		response.Accesses[i].Acknowledged, response.Accesses[i].Return = true, h.Clock.Now()
	}
	h.send(Message{Accesses: response.Accesses})
	return response, nil
}
