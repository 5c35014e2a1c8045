package master

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redfence/redfence/internal/engine/script"
)

// scanGathering is how long a shared scan waits for groups that ask at about the same time.
const scanGathering = 20 * time.Millisecond

// errNotShared tells a group to go on with its own scan.
var errNotShared = errors.New("the shared scan is of no use to this group")

// Scans lets the groups of one client share their scans of a Cluster's node. A
// SCAN passes over all of the node's keys, whichever group's it looks for.
//
// A group uses only a scan that began after it asked. A copy rests on finding
// every lock that was granted before its announcements (P1), and an earlier
// scan may have passed such a lock's place before the lock was there. So those
// that ask during one scan wait together for the next.
type Scans struct {
	anyGroup string // a pattern for the prefix of each group

	mu     sync.Mutex
	latest map[scanKey]*sharedScan
}

// NewScans is for the groups that Layouts spreads prefix over.
func NewScans(prefix string) *Scans {
	return &Scans{anyGroup: script.NewLayout(prefix).Match("{*}"), latest: map[scanKey]*sharedScan{}}
}

// scanKey is what groups must have in common to share a scan.
type scanKey struct {
	master  int
	run     string // the identity of the server, since one master may be many nodes
	pattern string
	// purpose keeps a repair from waiting for a scan that queues among inspections.
	purpose purpose
}

// sharedScan is one pass over a node. The first group to ask for it leads it.
type sharedScan struct {
	begun bool                // no group may join any more; Scans.mu guards it
	keys  map[string][]string // by the prefix of each group that has joined
	err   error               // nil, ErrSilent or errNotShared
	done  chan struct{}       // closed once keys and err may be read
}

// covers reports whether scans for a pattern can be shared. The wildcard for the
// hash tag could also swallow the start of a name, which is harmless only if
// the pattern lets a name start with anything.
func (s *Scans) covers(pattern string) bool { return s != nil && strings.HasPrefix(pattern, "*") }

// join enters a group for the next scan to begin. If the group is to lead that
// scan, previous is the one that it must wait for, if any.
func (s *Scans) join(key scanKey, prefix string) (scan, previous *sharedScan, leads bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	scan = s.latest[key]
	if scan == nil || scan.begun {
		previous, leads = scan, true
		scan = &sharedScan{keys: map[string][]string{}, done: make(chan struct{})}
		s.latest[key] = scan
	}
	scan.keys[prefix] = nil
	return scan, previous, leads
}

func (s *Scans) begin(scan *sharedScan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	scan.begun = true
}

func (s *Scans) end(key scanKey, scan *sharedScan, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.latest[key] == scan {
		delete(s.latest, key)
	}
	scan.err = err
	close(scan.done)
}

// scanTogether takes the names of the group's keys from a shared scan, and reads those keys.
func (g *Links) scanTogether(ctx context.Context, source Ref, key scanKey, visit func(Page) error) error {
	scan, previous, leads := g.config.Scans.join(key, g.Layout().Prefix)
	if leads {
		err := g.lead(ctx, key, scan, previous)
		// A silent server is silent for all. Any other failure may be the leader's alone.
		if err != nil && (ctx.Err() != nil || !errors.Is(err, ErrSilent)) {
			err = errNotShared
		}
		g.config.Scans.end(key, scan, err)
	}
	select {
	case <-scan.done:
	case <-ctx.Done():
		// A step whose context ends returns the same error.
		return ErrSilent
	}
	if scan.err != nil {
		return fmt.Errorf("%s: %w", g.Name(key.master), scan.err)
	}
	// One step runs even for no keys. It shows that the group is still on the
	// server that was scanned, and still as source names it, so has lost nothing.
	for keys := scan.keys[g.Layout().Prefix]; ; {
		page := firstPage(keys)
		reply, run, err := g.askWithRun(ctx, step{Ref: source, name: "describe", keys: page})
		if err != nil {
			return err
		}
		if run != key.run {
			return errNotShared
		}
		keys = keys[len(page):]
		if err := visit(parsePage(reply)); err != nil || len(keys) == 0 {
			return err
		}
	}
}

// lead waits for the scan's turn, and runs it over the group's own connection.
func (g *Links) lead(ctx context.Context, key scanKey, scan, previous *sharedScan) error {
	err := awaitTurn(ctx, previous)
	g.config.Scans.begin(scan)
	if err != nil {
		return err
	}
	if key.purpose == forRepair {
		ctx = ForRepair(ctx)
	}
	prefixes := slices.Collect(maps.Keys(scan.keys))
	for cursor, more := scanEdge, true; more; more = cursor != scanEdge {
		reply, answering, err := g.askWithRun(ctx, scanStep(Ref{Master: key.master}, cursor, g.config.Scans.anyGroup+key.pattern, "names"))
		if err != nil {
			return err
		}
		// The hash slot of the leading group may have moved to a node that lacks the others' keys.
		if answering != key.run {
			return errNotShared
		}
		for _, name := range reply[2:] {
			if i := slices.IndexFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) }); i >= 0 {
				scan.keys[prefixes[i]] = append(scan.keys[prefixes[i]], name)
			}
		}
		cursor = reply[0]
	}
	return nil
}

// awaitTurn fails at once if the previous scan met silence, so that no group waits that out twice.
func awaitTurn(ctx context.Context, previous *sharedScan) error {
	if previous != nil {
		select {
		case <-previous.done:
		case <-ctx.Done():
			return ctx.Err()
		}
		if errors.Is(previous.err, ErrSilent) {
			return ErrSilent
		}
	}
	select {
	case <-time.After(scanGathering):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
