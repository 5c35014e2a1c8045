package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/rpc"
	"slices"
	"sync"

	"github.com/redis/go-redis/v9/logging"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/chaos/internal/store"
	"github.com/redfence/redfence/redlock"
)

type worker struct {
	Config
	locker   locker
	store    *rpc.Client
	sequence int64
	tenure   *tenure                  // nil between a release and the next acquire
	seen     map[string]history.Value // what this tenure has read

	mu  sync.Mutex
	out *json.Encoder
}

// Serve obeys orders until they end or one fails. The process must then exit,
// since an order may still be running.
func Serve(in io.Reader, out io.Writer) error {
	logging.Disable()
	input := json.NewDecoder(in)
	w := &worker{out: json.NewEncoder(out)}
	if err := input.Decode(&w.Config); err != nil {
		return fmt.Errorf("%s is set, but no harness sent a configuration: %w", Env, err)
	}
	orders, ended := make(chan Order), make(chan error, 2)
	go func() { ended <- w.obeyAll(context.Background(), orders) }()
	go func() {
		for {
			var order Order
			if input.Decode(&order) != nil {
				ended <- nil // the harness has gone
				return
			}
			orders <- order
		}
	}()
	return <-ended
}

func (w *worker) obeyAll(ctx context.Context, orders <-chan Order) (err error) {
	if w.locker, err = newLocker(ctx, w.Lock, w.Masters, LabelPrefix+w.Name); err != nil {
		return err
	}
	if w.store, err = rpc.Dial("tcp", w.Store); err != nil {
		return err
	}
	for ok := true; err == nil; {
		w.send(Message{Reply: &Reply{OK: ok}})
		ok, err = w.obey(ctx, <-orders)
	}
	return err
}

func (w *worker) obey(ctx context.Context, order Order) (bool, error) {
	switch {
	case order.Verb == Acquire || order.Verb == Try:
		return w.acquire(ctx, order)
	case order.Verb == Work:
		return false, w.work(ctx, order.Load)
	case w.tenure == nil:
		return false, fmt.Errorf("cannot %s: it has acquired nothing", order.Verb)
	case order.Verb == Read:
		return w.read()
	case order.Verb == Write:
		return w.write()
	default:
		w.release(ctx)
		return true, nil
	}
}

func (w *worker) send(message Message) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.out.Encode(message) // if the harness has gone, the input ends too
}

func (w *worker) nextID() int64 {
	w.sequence++
	return w.Serial<<32 | w.sequence
}

func (w *worker) acquire(ctx context.Context, order Order) (bool, error) {
	if w.tenure != nil {
		return false, errors.New("cannot acquire: it has not released its last lock")
	}
	asked := w.Clock.Now()
	lock, err := w.locker.acquire(ctx, order)
	if errors.Is(err, redlock.ErrHeld) || errors.Is(err, redlock.ErrNoQuorum) {
		w.send(Message{Refusal: &history.Refusal{Worker: w.Name, Reason: err.Error(), At: w.Clock.Now()}})
		return false, nil
	}
	if err != nil {
		return false, err
	}
	w.tenure, w.seen = w.beginTenure(lock, order.Names, asked), map[string]history.Value{}
	return true, nil
}

func (w *worker) release(ctx context.Context) {
	w.tenure.end()
	_ = w.tenure.lock.Release(ctx) // a loss shows in the lease, and a missing quorum is the fault at work
	w.tenure = nil
}

// read and write never ask whether the lock is still held: a pause can come
// straight after any such check.
func (w *worker) read() (bool, error) {
	for _, name := range w.tenure.names {
		response, err := w.call(store.Request{
			ID: w.nextID(), Fenced: w.Fence == Fenced, Parts: []store.Part{{Name: name, Token: w.tenure.lock.Token(name)}},
		})
		if err != nil || response.Accesses[0].Rejected {
			return false, err
		}
		w.seen[name] = response.Value
	}
	return true, nil
}

// write adds one to a single resource. Of several, the first pays one to each of the others.
func (w *worker) write() (bool, error) {
	request := store.Request{ID: w.nextID(), Write: true, Fenced: w.Fence != Unfenced}
	for i, name := range w.tenure.names {
		old, ok := w.seen[name]
		if !ok {
			return false, fmt.Errorf("cannot write %q: it has no read of it to start from", name)
		}
		value := history.Value{Version: request.ID, Amount: old.Amount + 1}
		if payees := len(w.tenure.names) - 1; i == 0 && payees > 0 {
			value.Amount = old.Amount - int64(payees)
		}
		if w.KeepSet {
			value.Set = append(slices.Clone(old.Set), request.ID)
		}
		request.Parts = append(request.Parts, store.Part{Name: name, Token: w.tenure.lock.Token(name), Base: old.Version, Value: value})
	}
	clear(w.seen)
	response, err := w.call(request)
	return err == nil && !response.Accesses[0].Rejected, err
}

func (w *worker) call(request store.Request) (response store.Response, err error) {
	request.Worker, request.Call = w.Name, w.Clock.Now()
	if err := w.store.Call(store.Method, request, &response); err != nil {
		return response, fmt.Errorf("the store: %w", err)
	}
	for i := range response.Accesses {
		response.Accesses[i].Acknowledged, response.Accesses[i].Return = true, w.Clock.Now()
	}
	w.send(Message{Accesses: response.Accesses})
	return response, nil
}
