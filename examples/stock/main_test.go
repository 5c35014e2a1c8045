package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/redlocktest"
)

func TestStockIsNeverOversold(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), redlocktest.New(t, 3).Addrs, &out))
	require.Contains(t, out.String(), "the stalled buyer was refused")
	require.Contains(t, out.String(), "20 lamps: 20 sold, 0 left\n")
}
