package listen_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/listen"
	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/bedtest"
)

const patience = 10 * time.Second

// ear writes down what one listener is told.
type ear chan string

func (e ear) listener() listen.Listener {
	return listen.Listener{
		Subscribed: func(_ int, live bool) { e <- fmt.Sprint("live ", live) },
		Heard:      func(_ int, message string) { e <- message },
	}
}

// await skips what comes before want.
func (e ear) await(t *testing.T, want string) {
	t.Helper()
	for limit := time.After(patience); ; {
		select {
		case told := <-e:
			if told == want {
				return
			}
		case <-limit:
			t.Fatalf("the listener was not told %q", want)
		}
	}
}

func open(t *testing.T) (*listen.Subscriptions, testbed.Master, redis.UniversalClient) {
	group, crew := bedtest.Real(t, 1), master.NewCrew()
	t.Cleanup(crew.Cancel)
	client := bedtest.Clients(t, group)[0]
	server := master.NewServer(client, script.NewCaller(script.NewLayout(""), "", true), crew)
	return listen.New([]*master.Server{server}, crew, func(int) time.Duration { return patience }), group.Masters[0], client
}

func TestListenersShareOneConnectionThatEndsWithTheLast(t *testing.T) {
	subscriptions, _, raw := open(t)
	connections := func() int {
		list, _ := raw.Do(t.Context(), "CLIENT", "LIST", "TYPE", "pubsub").Text()
		return strings.Count(list, "\n")
	}
	ears := []ear{make(ear, 99), make(ear, 99), make(ear, 99)}
	var stops []func()
	for i, channel := range []string{"a", "a", "b"} {
		stops = append(stops, subscriptions.Listen(channel, ears[i].listener()))
		ears[i].await(t, "live true")
	}
	require.Equal(t, 1, connections())

	stops[0]()
	require.NoError(t, raw.Publish(t.Context(), "a", "news").Err())
	ears[1].await(t, "news")
	stops[1]()
	stops[2]()
	require.Eventually(t, func() bool { return connections() == 0 }, patience, time.Millisecond)
}

func TestAListenerIsToldOfTheGapWhenAMasterRestarts(t *testing.T) {
	subscriptions, server, raw := open(t)
	e := make(ear, 99)
	defer subscriptions.Listen("a", e.listener())()
	e.await(t, "live true")
	require.NoError(t, server.Restart(false))
	e.await(t, "live false")
	e.await(t, "live true")
	require.NoError(t, raw.Publish(t.Context(), "a", "news").Err())
	e.await(t, "news")
}
