package master

import (
	"fmt"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// ShardCount is the number of groups that names are spread over on a Redis Cluster.
const ShardCount = len(shardTags)

// shardTags are hash tags whose hash slots lie evenly round a Redis Cluster: tag i
// is in hash slot 1024i + 512. They and ShardOf are part of the stored format.
var shardTags = [...]string{
	"1768", "20261", "18360", "41271", "3453", "11199", "29098", "8591",
	"265", "45842", "13409", "17891", "46093", "3635", "2912", "48623",
}

// Layouts returns the prefix of each group that names are spread over, in the
// layout that a new group gets and in the other. A new one is one group, unless
// a master is a Cluster. A prefix that has a hash tag has no other layout.
func Layouts(clients []redis.UniversalClient, prefix string, shards int) (usual, other []string, err error) {
	clustered := !CanHoldOneGroup(clients)
	_, rest, opens := strings.Cut(prefix, "{")
	if opens && clustered && strings.Index(rest, "}") <= 0 {
		return nil, nil, fmt.Errorf(`the prefix %q has an empty or open hash tag: on a Cluster, use one like "{lock}:", or no brace`, prefix)
	}
	whole := []string{prefix}
	if opens {
		return whole, nil, nil
	}
	var spread []string
	for _, tag := range shardTags[:shards] {
		spread = append(spread, prefix+"{"+tag+"}")
	}
	if clustered {
		return spread, whole, nil
	}
	return whole, spread, nil
}

// CanHoldOneGroup reports whether a script may use keys of different hash slots on
// each master. go-redis also gives a Cluster's client for a Sentinel's one
// primary, when reads are routed, but that client has no addresses.
func CanHoldOneGroup(clients []redis.UniversalClient) bool {
	return !slices.ContainsFunc(clients, func(client redis.UniversalClient) bool {
		cluster, is := underlying(client).(*redis.ClusterClient)
		return is && len(cluster.Options().Addrs) > 0
	})
}

// ShardOf is the index of name's group, where there are several. It uses bits
// of the checksum that CounterOf in package script does not.
func ShardOf(name string, shards int) int { return int(crc32.ChecksumIEEE([]byte(name))>>16) % shards }
