package master

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/lane"
)

func TestACodeIsExplainedWhereverItStands(t *testing.T) {
	for _, text := range []string{"OOM command not allowed", "it refuses writes: OOM command not allowed", "@user_script: 1: -OOM command not allowed"} {
		cause := errors.New(text)
		err := Explain(cause)
		require.EqualError(t, err, "Redis is full: free some memory, or raise maxmemory ("+text+")")
		require.ErrorIs(t, err, cause)
		require.True(t, NeedsOperator(err))
	}
}

func TestAnErrorWithoutAKnownCodeIsLeftAlone(t *testing.T) {
	for _, err := range []error{errors.New("no ROOM here"), errors.New("BUSYKEY it exists"), lane.ErrOverloaded} {
		require.Same(t, err, Explain(err))
		require.False(t, NeedsOperator(err))
	}
}
