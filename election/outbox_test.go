package election

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAReaderThatFallsBehindGetsOnlyTheLatestChange(t *testing.T) {
	out, ann, bob := outbox{leaders: make(chan Leader, 1)}, Leader{"ann", 1}, Leader{"bob", 2}
	out.put(ann)
	out.put(Leader{})
	require.Zero(t, <-out.leaders, "ann's lease ended before it was read")
	out.put(bob)
	require.Equal(t, bob, <-out.leaders)
	out.put(Leader{})
	out.put(bob)
	require.Empty(t, out.leaders, "nothing has changed for the reader")
}
