package round

import (
	"runtime"
	"testing"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/link"
)

func TestItsPoolDoesNotKeepAnAskerAlive(t *testing.T) {
	asker := NewAsker(&link.Masters{}, nil, nil, nil)
	asker.wakeUps.Put(&wakeUp{})
	unused := weak.Make(asker)
	runtime.GC()
	require.Nil(t, unused.Value())
}
