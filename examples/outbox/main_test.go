package main

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
	"github.com/redfence/redfence/redlocktest"
)

func TestMain(m *testing.M) {
	if len(os.Args) < 2 || os.Args[1] != "relay" {
		bedtest.Overlap(4)
		os.Exit(m.Run())
	}
	go func() {
		main()
		os.Exit(0)
	}()
	for parent := os.Getppid(); os.Getppid() == parent; { // a test that panics leaves no relay behind
		time.Sleep(time.Second)
	}
}

func TestTheProgramDeliversEverything(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	require.NoError(t, run(t.Context(), redlocktest.New(t, 3).Addrs, &out))
	require.Contains(t, out.String(), "the feed has all 100 events, once each and in order\n")
}

// caught is a batch that an owner has sent, and the network has not delivered.
type caught struct {
	*deployment
	owner   *os.Process
	deliver func() (status int)
}

// catchABatch keeps back the first batch that reaches event 25 of 50. Its sender gets no answer.
func catchABatch(t *testing.T, f *feed, front http.Handler) caught {
	t.Helper()
	if testing.Short() {
		t.Skip("it waits in real time")
	}
	var taken atomic.Bool
	var sender string
	late := make(chan *http.Request, 1)
	network := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the feed refuses what is cut short
		r.Body = io.NopCloser(bytes.NewReader(body))
		var b batch
		if json.Unmarshal(body, &b) != nil || lastID(b.Events) < 25 || taken.Swap(true) {
			front.ServeHTTP(w, r)
			return
		}
		sender = b.Relay
		late <- r.Clone(t.Context())
		<-r.Context().Done()
	})
	d, err := deploy(t.Context(), redlocktest.New(t, 3).Addrs, f, network)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, d.close()) })
	require.NoError(t, d.order(t.Context(), 50))
	require.Eventually(t, func() bool { return len(late) > 0 }, time.Minute, pollEvery, "no owner got that far")
	request := <-late
	return caught{d, d.relays[sender].Process, func() int {
		response := httptest.NewRecorder()
		front.ServeHTTP(response, request)
		return response.Code
	}}
}

// carryOn places more orders, and waits until they are in the feed.
func (c caught) carryOn(t *testing.T) {
	t.Helper()
	require.NoError(t, c.order(t.Context(), 15))
	_, err := c.awaitDelivery(t.Context())
	require.NoError(t, err)
}

// overtake pauses the owner until another has got further, and then delivers its batch.
func (c caught) overtake(t *testing.T) (status int) {
	t.Helper()
	if runtime.GOOS == "windows" {
		t.Skip("needs SIGSTOP")
	}
	require.NoError(t, testbed.Suspend(c.owner))
	c.carryOn(t)
	require.NoError(t, testbed.Continue(c.owner))
	return c.deliver()
}

func TestAPausedOwnerNeitherRepeatsNorReorders(t *testing.T) {
	t.Parallel()
	f := new(feed)
	c := catchABatch(t, f, f.guarded())
	require.Equal(t, http.StatusConflict, c.overtake(t))
	// It must take over again, from the feed's position and not from its own.
	for _, other := range c.relays {
		if other.Process != c.owner {
			require.NoError(t, other.Process.Kill())
		}
	}
	c.carryOn(t)
	require.NoError(t, c.compare(t.Context()))
}

func TestWithoutTheGuardAPausedOwnerSpoilsTheFeed(t *testing.T) {
	t.Parallel()
	f := new(feed)
	c := catchABatch(t, f, f)
	require.Equal(t, http.StatusOK, c.overtake(t))
	require.ErrorIs(t, c.compare(t.Context()), errFeedDiffers)
}

func TestAnOwnerKilledInMidBatchLosesNothing(t *testing.T) {
	t.Parallel()
	for name, arrives := range map[string]bool{"the batch is lost": false, "only the answer is": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := new(feed)
			c := catchABatch(t, f, f.guarded())
			if arrives {
				c.deliver()
			}
			require.NoError(t, c.owner.Kill())
			c.carryOn(t)
			require.NoError(t, c.compare(t.Context()))
		})
	}
}
