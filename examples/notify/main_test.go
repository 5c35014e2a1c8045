package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/redlocktest"
)

func TestEachNotificationGoesOutOnceWithAMasterDown(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits in real time")
	}
	group := redlocktest.New(t, 3)
	group.Masters[0].Kill()
	var out strings.Builder
	require.NoError(t, run(t.Context(), group.Addrs, &out))

	sent := map[string]bool{}
	for line := range strings.Lines(out.String()) {
		slot := strings.Fields(line)[0]
		require.False(t, sent[slot], "sent twice:\n%s", &out)
		sent[slot] = true
	}
	require.Len(t, sent, notifications, out.String())
}
