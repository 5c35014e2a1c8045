package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/redlocktest"
)

func TestNoTransferIsLost(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(t.Context(), redlocktest.New(t, 3).Addrs, &out))
	// 40 transfers of 7 one way, and 40 of 3 the other.
	require.Equal(t, "before: checking 500, savings 500, total 1000\nafter:  checking 340, savings 660, total 1000\n", out.String())
}

func TestATransferThatWasOvertakenWritesNothing(t *testing.T) {
	ctx, group := t.Context(), redlocktest.New(t, 3)
	b, err := openBank(ctx)
	require.NoError(t, err)
	defer b.db.Close()

	err = b.transfer(ctx, group.Client, checking, savings, 500, func() error {
		rival := group.NewClient()
		for _, name := range []string{checking, savings} {
			_, err := rival.ForceRelease(ctx, name)
			require.NoError(t, err)
		}
		return b.transfer(ctx, rival, checking, savings, 100, checkForFraud)
	})
	require.ErrorIs(t, err, fencing.ErrStale)
	require.ErrorContains(t, b.transfer(ctx, group.Client, checking, savings, 500, checkForFraud), "has only 400")

	statement, err := b.statement(ctx)
	require.NoError(t, err)
	require.Equal(t, "checking 400, savings 600, total 1000", statement)
}
