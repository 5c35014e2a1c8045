package script

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAKeyNeverExpiresBeforeItsLease(t *testing.T) {
	var b Batch
	require.Equal(t, "1000", *b.millis(time.Second))
	require.Equal(t, "1001", *b.millis(time.Second + 1))
}

func TestResultsComeBackInTheOrderOfTheOperations(t *testing.T) {
	layout := NewLayout("")
	request := Request{Claim: layout.NewClaim("x", "holder", Exclusive, time.Time{})}
	b := Batch{Ops: []Op{&Extend{Request: request}, &Acquire{Request: request}, &Release{Request: request}}}
	b.Encode(NewCaller(layout, "client", true))
	results, err := b.Decode(Reply{Results: []any{"released", "acquired", "extended"}})
	require.NoError(t, err)
	require.Equal(t, []any{"extended", "acquired", "released"}, results)

	_, err = b.Decode(Reply{})
	require.Error(t, err)
}

func TestAnAcquireRunsAfterTheReleaseThatItMustFollow(t *testing.T) {
	layout := NewLayout("")
	reader, writer := layout.NewClaim("x", "reader", Reader, time.Time{}), layout.NewClaim("x", "writer", Exclusive, time.Time{})
	b := Batch{Ops: []Op{&Release{Request: Request{Claim: reader}}, &Acquire{Request: Request{Claim: writer, After: []*Claim{reader}}}}}
	b.Encode(NewCaller(layout, "client", true))
	require.Equal(t, []int{0, 1}, slices.Collect(b.inScriptOrder))
}
