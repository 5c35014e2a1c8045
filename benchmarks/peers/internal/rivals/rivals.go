// Package rivals holds the locks of other projects, each set up as its own
// documentation advises.
package rivals

import (
	"github.com/redfence/redfence/benchmarks/internal/contender"
)

// All returns the contenders that need another library.
func All() []contender.Contender {
	return []contender.Contender{
		{Name: contender.Redsync, Masters: 5, Multi: true, Open: redsyncMode{}.open},
		{Name: "redsync-failfast", Masters: 5, Open: redsyncMode{failFast: true}.open},
		{Name: contender.RedsyncAutoPipeline, Masters: 5, Open: redsyncMode{autoPipeline: true}.open},
		{Name: contender.Rueidislock, Masters: 1, Renews: true, Open: openRueidislock},
		{Name: contender.Redislock, Masters: 1, Multi: true, Open: openRedislock},
		{Name: contender.Etcd, Renews: true, Serve: serveEtcd},
		{Name: "zookeeper", Renews: true, Serve: serveZooKeeper},
		{Name: "mysql", Multi: true, Serve: serveMySQL},
		{Name: contender.Postgres, Serve: servePostgres},
	}
}
