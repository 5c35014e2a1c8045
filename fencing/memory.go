package fencing

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
)

// Memory guards resources that live in this process. It keeps one mark for each
// resource until the process ends. The zero value is ready to use and safe for
// concurrent use; it must not be copied.
type Memory struct {
	mu    sync.Mutex
	gates map[string]*gate
}

// Do raises the resource's mark to token and runs fn, or returns a
// [*StaleError] without running it. Calls for one resource run one at a time,
// so put both the read and the write in fn, and do not call Do for the same
// resource from it. The mark stays raised if fn fails or panics.
//
// When a higher token arrives, fn's context ends with a *StaleError as its
// cause. The newer call still waits until fn returns or its own ctx ends. If fn
// gives up with its context's error, Do returns that cause.
func (m *Memory) Do(ctx context.Context, resource string, token Token, fn func(context.Context) error) error {
	if err := validate(resource, token); err != nil {
		return err
	}
	work, overtake := context.WithCancelCause(ctx)
	defer overtake(nil)
	g := m.gate(resource)
	if err := g.enter(ctx, token, overtake); err != nil {
		return err
	}
	defer g.leave()

	err := fn(work)
	if cause := context.Cause(work); errors.Is(err, context.Canceled) && errors.Is(cause, ErrStale) {
		return cause
	}
	return err
}

func (m *Memory) gate(resource string) *gate {
	m.mu.Lock()
	defer m.mu.Unlock()
	g, ok := m.gates[resource]
	if !ok {
		if m.gates == nil {
			m.gates = make(map[string]*gate)
		}
		// The name may be a slice of something large, such as a request.
		g = &gate{resource: strings.Clone(resource), turn: make(chan struct{}, 1)}
		m.gates[g.resource] = g
	}
	return g
}

// gate lets callers at one resource one at a time.
type gate struct {
	resource string
	turn     chan struct{} // full while a caller is inside

	mu       sync.Mutex
	mark     Token
	overtake func(cause error) // tells the caller inside of a higher token; nil once told
	waiting  int               // callers that wait for their turn
	wanted   chan struct{}     // closed when one comes; nil unless asked for
}

// enter waits for the caller's turn. After a nil result the caller must leave,
// and until then overtake is called if a higher token arrives.
func (g *gate) enter(ctx context.Context, token Token, overtake func(cause error)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Raising before the wait keeps older callers in the queue from going first.
	if err := g.raise(token); err != nil {
		return err
	}
	if !g.awaitTurn(ctx) {
		return fmt.Errorf("fencing: an earlier call is still using %q: %w", g.resource, ctx.Err())
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if err := judge(g.resource, token, g.mark); err != nil {
		<-g.turn
		return err
	}
	g.overtake = overtake
	return nil
}

func (g *gate) awaitTurn(ctx context.Context) bool {
	g.addWaiting(1)
	defer g.addWaiting(-1)
	select {
	case g.turn <- struct{}{}:
		return true
	case <-ctx.Done():
		return false
	}
}

func (g *gate) addWaiting(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waiting += n
	g.tellIfWanted()
}

// whenWanted gives the caller inside a channel that is closed once another waits.
func (g *gate) whenWanted() <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	wanted := make(chan struct{})
	g.wanted = wanted
	g.tellIfWanted()
	return wanted
}

func (g *gate) tellIfWanted() {
	if g.waiting > 0 && g.wanted != nil {
		close(g.wanted)
		g.wanted = nil
	}
}

func (g *gate) raise(token Token) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if token <= g.mark {
		return judge(g.resource, token, g.mark)
	}
	if g.overtake != nil {
		g.overtake(&StaleError{Resource: g.resource, Token: g.mark, Highest: token})
		g.overtake = nil
	}
	g.mark = token
	return nil
}

func (g *gate) leave() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.overtake, g.wanted = nil, nil
	<-g.turn
}
