package bedtest_test

import (
	"crypto/tls"
	"crypto/x509"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/testbed/bedtest"
)

func TestClusterServesKeysOnThreeNodes(t *testing.T) {
	t.Parallel()
	c := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{bedtest.Cluster(t)}})
	defer c.Close()
	for i := range 30 {
		require.NoError(t, c.Set(t.Context(), strconv.Itoa(i), i, 0).Err())
	}
	require.Contains(t, c.ClusterInfo(t.Context()).Val(), "cluster_size:3")
}

func TestSentinelPromotesTheReplica(t *testing.T) {
	t.Parallel()
	failover := bedtest.Sentinel(t)
	c := redis.NewFailoverClient(failover.Options())
	defer c.Close()
	require.NoError(t, c.Set(t.Context(), "k", 1, 0).Err())
	require.NoError(t, failover.Master.Kill())
	require.Eventually(t, func() bool { return c.Set(t.Context(), "k", 2, 0).Err() == nil }, time.Minute, 100*time.Millisecond)
}

func TestTLSMastersAreVouchedForByTheCAFile(t *testing.T) {
	t.Parallel()
	group, caFile := bedtest.TLS(t, 1)
	ca, err := os.ReadFile(caFile)
	require.NoError(t, err)
	roots := x509.NewCertPool()
	require.True(t, roots.AppendCertsFromPEM(ca))
	require.NoError(t, group.Masters[0].Restart(false))
	c := redis.NewClient(&redis.Options{Addr: group.Addrs()[0], TLSConfig: &tls.Config{RootCAs: roots}})
	defer c.Close()
	require.NoError(t, c.Ping(t.Context()).Err())
}

// ending records how Missing ends a test.
type ending struct {
	testing.TB
	failed, skipped bool
}

func (e *ending) Fatalf(string, ...any) { e.failed = true }
func (e *ending) Skip(...any)           { e.skipped = true }

func TestMissingSkipsUnlessServersAreRequired(t *testing.T) {
	for value, wantFailure := range map[string]bool{"": false, "1": true} {
		t.Setenv("REDFENCE_REQUIRE_SERVERS", value)
		e := &ending{TB: t}
		bedtest.Missing(e, "no server")
		require.Equal(t, wantFailure, e.failed)
		require.True(t, e.failed || e.skipped)
	}
}

func TestLongSkipsUnlessLongTestsAreWanted(t *testing.T) {
	for value, wantSkip := range map[string]bool{"": true, "1": false} {
		t.Setenv("REDFENCE_LONG_TESTS", value)
		e := &ending{TB: t}
		bedtest.Long(e)
		require.Equal(t, wantSkip, e.skipped)
	}
}
