package master

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/engine/script"
)

func TestCallsThatHangUseUpOnlyTheShareOfTheirPurpose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:1"}) // which is never dialled
		defer client.Close()
		server := NewServer(client, script.NewCaller(script.NewLayout(""), "", true), NewCrew())
		patience, hang := Patience{Limit: time.Second, Stall: time.Hour}, make(chan struct{})
		defer close(hang)
		var begun atomic.Int32
		for range 2 * maxSteps {
			_, err := Aside(t.Context(), server, ForInspection, patience, func(context.Context) (int, error) {
				begun.Add(1)
				<-hang
				return 0, nil
			})
			require.ErrorIs(t, err, ErrSilent)
		}
		require.EqualValues(t, maxSteps, begun.Load())
		answer, err := Aside(t.Context(), server, ForRepair, patience, func(context.Context) (int, error) { return 7, nil })
		require.NoError(t, err)
		require.Equal(t, 7, answer)
	})
}
