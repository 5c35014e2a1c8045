package fencing_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
)

const storedMark = 7000000000000005

func requireStoredMark(t *testing.T, update func(string, fencing.Token, func(int) (int, error)) error, value int) {
	keep := func(n int) (int, error) {
		require.Equal(t, value, n)
		return n, nil
	}
	require.ErrorIs(t, update("stock:42", storedMark-1, keep), fencing.ErrStale)
	require.NoError(t, update("stock:42", storedMark, keep))
	require.NoError(t, update("stock:42", storedMark+1, keep))
	require.ErrorIs(t, update("stock:42", storedMark, keep), fencing.ErrStale)
}

func TestATableOfFormat1KeepsItsMarks(t *testing.T) {
	eachDatabase(t, func(t *testing.T, d database) {
		s := d.open(t)
		fixture, err := os.ReadFile("testdata/format-1." + string(d.dialect) + ".sql")
		require.NoError(t, err)
		for statement := range strings.SplitSeq("DROP TABLE marks;"+strings.TrimRight(string(fixture), ";\r\n"), ";") {
			_, err := s.db.Exec(statement)
			require.NoError(t, err)
		}
		requireStoredMark(t, s.counter(t.Context()).update, 0)
	})
}

func TestAHashOfFormat1KeepsItsMarkAndValue(t *testing.T) {
	client := anyRedis(t)
	require.NoError(t, client.HSet(t.Context(), "stock:42", "token", storedMark, "version", 3, "value", "17").Err())
	requireStoredMark(t, redisCounter(t, client).update, 17)
}
