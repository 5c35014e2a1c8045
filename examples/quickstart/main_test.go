package main

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/redlocktest"
)

func TestEachWriteIsStoredWithAHigherToken(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), redlocktest.New(t, 3).Addrs, &out))
	var first, second int64
	_, err := fmt.Sscanf(out.String(), "stored draft with token %d\nstored final with token %d\n", &first, &second)
	require.NoError(t, err, out.String())
	require.Greater(t, second, first)
}
