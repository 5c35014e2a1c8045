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

// feed stands for another service's logs, one for each partition. It appends whatever it
// is sent, so only the guard in front of it keeps out a former owner's batch.
type feed struct {
	mu   sync.Mutex
	logs map[string]batch // by path, with the relay that sent last
}

func pathOf(partition int) string { return fmt.Sprint("/", partition) }

// guarded keeps a mark for each partition, since only the tokens of one partition are in order.
func (f *feed) guarded() http.Handler {
	return fencing.Middleware(new(fencing.Memory), func(r *http.Request) string { return r.URL.Path })(f)
}

// ServeHTTP appends a batch to a partition's log, and answers with the id of the last event there.
func (f *feed) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var b batch
	if err := json.NewDecoder(r.Body).Decode(&b); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.logs == nil {
		f.logs = map[string]batch{}
	}
	b.Events = append(f.logs[r.URL.Path].Events, b.Events...)
	f.logs[r.URL.Path] = b
	fmt.Fprint(w, lastID(b.Events))
}

func (f *feed) read(partition int) (events []event, lastRelay string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	log := f.logs[pathOf(partition)]
	return slices.Clone(log.Events), log.Relay
}

func lastID(events []event) int64 {
	if len(events) == 0 {
		return 0
	}
	return events[len(events)-1].ID
}
