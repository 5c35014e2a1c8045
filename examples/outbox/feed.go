package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"github.com/redfence/redfence/fencing"
)

type batch struct {
	Relay  string
	Events []event
}

// feed stands for another service's log. It appends whatever it is sent, so only
// the guard in front of it keeps out a former leader's batch.
type feed struct {
	mu        sync.Mutex
	events    []event
	lastRelay string
}

func (f *feed) guarded() http.Handler {
	return fencing.Middleware(new(fencing.Memory), func(*http.Request) string { return "feed" })(f)
}

// ServeHTTP appends a batch, and answers with the id of the last event.
func (f *feed) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var b batch
	if err := json.NewDecoder(r.Body).Decode(&b); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.events, f.lastRelay = append(f.events, b.Events...), b.Relay
	var position int64
	if len(f.events) > 0 {
		position = f.events[len(f.events)-1].ID
	}
	fmt.Fprint(w, position)
}

func (f *feed) read() (events []event, lastRelay string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.events), f.lastRelay
}
