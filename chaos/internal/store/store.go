// Package store is the resource of a chaos run: a service that keeps named
// values behind a fencing.Memory guard. Workers call it over TCP, so a write
// can be held up on its way, and it can change several values atomically.
package store

import (
	"context"
	"errors"
	"maps"
	"net"
	"net/rpc"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/fencing"
)

// Method is the name by which net/rpc calls [Store.Apply].
const Method = "Store.Apply"

// Request is one read, or one atomic write of several resources.
type Request struct {
	ID     int64
	Worker string
	Write  bool
	Fenced bool
	Call   time.Duration
	Parts  []Part
}

// Part is what a request does to one resource.
type Part struct {
	Name  string
	Token fencing.Token
	Base  int64 // the version that Value was computed from
	Value history.Value
}

// Response is the outcome. A rejection has one access: the part that was stale.
type Response struct {
	Accesses []history.Access
	Value    history.Value // of a read
}

// Store serves requests on a port of 127.0.0.1.
type Store struct {
	clock    history.Clock
	listener net.Listener
	serving  sync.WaitGroup

	mu             sync.Mutex
	guard          fencing.Memory
	values         map[string]history.Value
	latest         map[string]history.Access // of each worker
	unacknowledged map[int64][]history.Access
}

// Start starts an empty store.
func Start(clock history.Clock) (*Store, error) {
	s := &Store{
		clock: clock, values: map[string]history.Value{},
		latest: map[string]history.Access{}, unacknowledged: map[int64][]history.Access{},
	}
	server := rpc.NewServer()
	err := server.Register(s)
	if err != nil {
		return nil, err
	}
	if s.listener, err = net.Listen("tcp4", "127.0.0.1:0"); err != nil {
		return nil, err
	}
	s.serving.Go(func() {
		for {
			conn, err := s.listener.Accept()
			if err != nil {
				return
			}
			s.serving.Go(func() { server.ServeConn(conn) })
		}
	})
	return s, nil
}

// Addr is where the store listens.
func (s *Store) Addr() string { return s.listener.Addr().String() }

// Apply serves a request.
func (s *Store) Apply(request Request, response *Response) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	parts := slices.SortedFunc(slices.Values(request.Parts), func(a, b Part) int { return strings.Compare(a.Name, b.Name) })
	stale, err := s.firstStale(request.Fenced, parts)
	if err != nil {
		return err
	}
	if stale != nil {
		parts = []Part{*stale}
	}
	for _, part := range parts {
		access := history.Access{
			ID: request.ID, Worker: request.Worker, Name: part.Name, Token: part.Token, Version: part.Base,
			Write: request.Write, Fenced: request.Fenced, Rejected: stale != nil, Call: request.Call, Return: s.clock.Now(),
		}
		switch {
		case access.Rejected:
		case access.Write:
			s.values[part.Name] = part.Value
		default:
			response.Value = s.values[part.Name]
			access.Version = response.Value.Version
		}
		response.Accesses = append(response.Accesses, access)
		s.latest[request.Worker] = access
	}
	s.unacknowledged[request.ID] = response.Accesses
	return nil
}

// firstStale asks the guard about each part. The caller holds mu, which makes
// the checks and the access that follows one step.
func (s *Store) firstStale(fenced bool, parts []Part) (*Part, error) {
	if !fenced {
		return nil, nil
	}
	for _, part := range parts {
		err := s.guard.Do(context.Background(), part.Name, part.Token, func(context.Context) error { return nil })
		if errors.Is(err, fencing.ErrStale) {
			return &part, nil
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// Open gives a resource its first amount.
func (s *Store) Open(name string, amount int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.values[name] = history.Value{Amount: amount}
}

// Latest is the last access that a worker made.
func (s *Store) Latest(worker string) history.Access {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest[worker]
}

// Values returns what the store holds now.
func (s *Store) Values() map[string]history.Value {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.values)
}

// Acknowledge says that a worker has reported the outcome of a request.
func (s *Store) Acknowledge(id int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.unacknowledged, id)
}

// Close waits for the clients to hang up, and returns the accesses that no worker reported.
func (s *Store) Close() []history.Access {
	s.listener.Close()
	s.serving.Wait()
	return slices.Concat(slices.Collect(maps.Values(s.unacknowledged))...)
}
