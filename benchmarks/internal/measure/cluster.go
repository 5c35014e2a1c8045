package measure

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/testbed"
)

// onCluster measures cycles with a Redis Cluster of its own as the one master.
func (t *trial) onCluster(ctx context.Context) (Figures, error) {
	group, err := testbed.Start(ctx, testbed.Processes, t.primaries, testbed.Config{Args: []string{"--cluster-enabled", "yes"}})
	if err != nil {
		return nil, err
	}
	t.helpers, t.admin = append(t.helpers, group), nil
	for _, addr := range group.Addrs() {
		node := redis.NewClient(&redis.Options{Addr: addr})
		t.helpers, t.admin = append(t.helpers, node), append(t.admin, node)
	}
	if err := formCluster(ctx, t.admin); err != nil {
		return nil, fmt.Errorf("form a Cluster: %w", err)
	}
	t.site.Addrs = []string{"redis+cluster://" + group.Addrs()[0]}
	return t.cycles(ctx)
}

// formCluster gives each node an equal range of the slots.
func formCluster(ctx context.Context, nodes []*redis.Client) error {
	const slots = 16384
	ctx, cancel := context.WithTimeout(ctx, testbed.StartTimeout)
	defer cancel()
	for i, node := range nodes {
		err := errors.Join(
			node.Do(ctx, "CLUSTER", "SET-CONFIG-EPOCH", i+1).Err(),
			node.ClusterAddSlotsRange(ctx, i*slots/len(nodes), (i+1)*slots/len(nodes)-1).Err())
		for _, other := range nodes[:i] {
			host, port, _ := net.SplitHostPort(other.Options().Addr) // the testbed made it
			err = errors.Join(err, node.ClusterMeet(ctx, host, port).Err())
		}
		if err != nil {
			return err
		}
	}
	for _, node := range nodes {
		for info := ""; !strings.Contains(info, "cluster_state:ok"); time.Sleep(10 * time.Millisecond) {
			var err error
			if info, err = node.ClusterInfo(ctx).Result(); err != nil {
				return err
			}
		}
	}
	return nil
}
