package measure

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/benchmarks/internal/contender"
	"github.com/redfence/redfence/internal/testbed/bedtest"
)

func redfenceTrial(w Workload) *trial {
	all := contender.Builtin()
	open := all[slices.IndexFunc(all, isRedfence5)].Open
	return &trial{Workload: w, opener: open, site: contender.Site{Prefix: KeyPrefix, Lease: contender.Lease}}
}

func TestListRepairAndResizeAreTimedBesideACache(t *testing.T) {
	server := bedtest.Real(t, 1) // which skips the test if there is no Redis
	admin := &masters{}
	require.NoError(t, admin.connect(t.Context(), server.Addrs()[0]))
	defer func() { assert.NoError(t, admin.close()) }()
	require.NoError(t, fillCache(t.Context(), admin.admin[0], 20_001))
	assert.EqualValues(t, 20_001, admin.admin[0].DBSize(t.Context()).Val())

	w := workload("cache-1m")
	w.cacheKeys, w.locks = 100, 20
	f, err := redfenceTrial(w).measure(t.Context())
	require.NoError(t, err)
	for _, metric := range []Metric{ListTime, RepairTime, ResizeTime} {
		assert.Positive(t, f[metric], metric)
	}
	assert.Zero(t, f[Lost])
}

func TestTheWaiterIsInLineBeforeInstructionsAreCounted(t *testing.T) {
	group := bedtest.Real(t, 1)
	trial := redfenceTrial(workload("instructions-waiter"))
	holder, err := trial.openAt(t.Context(), group.Addrs())
	require.NoError(t, err)
	defer func() {
		for _, locker := range trial.lockers {
			assert.NoError(t, locker.Close())
		}
	}()
	stop, err := trial.keepWaiting(t.Context(), holder, group.Addrs()[0])
	require.NoError(t, err)
	defer stop()
	assert.EqualValues(t, 1, bedtest.Clients(t, group)[0].ZCard(t.Context(), KeyPrefix+reserved+"waiters").Val())
}
