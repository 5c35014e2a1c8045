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

// shardTags are hash tags whose slots lie evenly round a Redis Cluster: tag i
// is in slot 1024i + 512. They and ShardOf are part of the stored format.
var shardTags = [...]string{
	"1768", "20261", "18360", "41271", "3453", "11199", "29098", "8591",
	"265", "45842", "13409", "17891", "46093", "3635", "2912", "48623",
}

// Prefixes returns the prefix of each group that names are spread over. There
// is one, unless a master is a Cluster and prefix does not choose a slot.
func Prefixes(clients []redis.UniversalClient, prefix string, shards int) ([]string, error) {
	clustered := slices.ContainsFunc(clients, func(client redis.UniversalClient) bool {
		_, is := client.(*redis.ClusterClient)
		return is
	})
	_, rest, opens := strings.Cut(prefix, "{")
	if !clustered || strings.Index(rest, "}") > 0 {
		return []string{prefix}, nil
	}
	if opens {
		return nil, fmt.Errorf(`the prefix %q has an empty or open hash tag: on a Cluster, use one like "{lock}:", or no brace`, prefix)
	}
	prefixes := make([]string, shards)
	for i, tag := range shardTags[:shards] {
		prefixes[i] = prefix + "{" + tag + "}"
	}
	return prefixes, nil
}

// ShardOf is the index of name's group, where there are several. It uses bits
// of the checksum that counterOf does not.
func ShardOf(name string, shards int) int { return int(crc32.ChecksumIEEE([]byte(name))>>16) % shards }
