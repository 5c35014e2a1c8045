package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/rpc"
	"sync"
	"sync/atomic"

	"github.com/redis/go-redis/v9/logging"
)

type worker struct {
	Config
	locker   locker
	store    *rpc.Client
	sequence atomic.Int64
	ended    chan error // the first to arrive ends the process

	mu  sync.Mutex
	out *json.Encoder
}

// Serve obeys orders until they end or one fails. The process must then exit,
// since an order may still be running.
func Serve(in io.Reader, out io.Writer) error {
	logging.Disable()
	input := json.NewDecoder(in)
	w := &worker{out: json.NewEncoder(out), ended: make(chan error)}
	if err := input.Decode(&w.Config); err != nil {
		return fmt.Errorf("%s is set, but no harness sent a configuration: %w", Env, err)
	}
	orders := make(chan Order)
	go func() { w.ended <- w.obeyAll(context.Background(), orders) }()
	go func() {
		for {
			var order Order
			if input.Decode(&order) != nil {
				w.ended <- nil // the harness has gone
				return
			}
			orders <- order
		}
	}()
	return <-w.ended
}

func (w *worker) obeyAll(ctx context.Context, orders <-chan Order) (err error) {
	if w.locker, err = w.newLocker(ctx); err != nil {
		return err
	}
	if w.store, err = rpc.Dial("tcp", w.Store); err != nil {
		return err
	}
	scripted := &holder{worker: w}
	for ok := true; err == nil; {
		w.send(Message{Reply: &Reply{OK: ok}})
		ok, err = scripted.obey(ctx, <-orders)
	}
	return err
}

func (w *worker) label() string { return LabelPrefix + w.Name }

func (w *worker) send(message Message) {
	w.mu.Lock()
	defer w.mu.Unlock()
	_ = w.out.Encode(message) // if the harness has gone, the input ends too
}

func (w *worker) nextID() int64 {
	return w.Serial<<32 | w.sequence.Add(1)
}
