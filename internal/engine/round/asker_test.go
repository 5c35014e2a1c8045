package round

import (
	"runtime"
	"testing"
	"weak"

	"github.com/stretchr/testify/require"
)

func TestItsPoolDoesNotKeepAnAskerAlive(t *testing.T) {
	asker := NewAsker(nil, nil, nil, nil)
	asker.wakeUps.Put(&wakeUp{})
	unused := weak.Make(asker)
	runtime.GC()
	require.Nil(t, unused.Value())
}
