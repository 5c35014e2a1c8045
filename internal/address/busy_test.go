//go:build unix

package address_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/address"
	"github.com/redfence/redfence/internal/testbed/bedtest"
)

func TestAnIdleConnectionThatTheServerHasClosedIsNotUsed(t *testing.T) {
	server := bedtest.Real(t, 1).Masters[0]
	_, client, err := address.Open("redis://" + server.Addr() + "?max_retries=-1")
	require.NoError(t, err)
	defer client.Close()
	require.NoError(t, client.Ping(t.Context()).Err())
	require.NoError(t, server.Restart(false))
	time.Sleep(200 * time.Millisecond) // so that the connection is idle
	require.NoError(t, client.Ping(t.Context()).Err())
}
