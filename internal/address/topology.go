package address

import (
	"errors"

	"github.com/redis/go-redis/v9"
)

var errTopologyURL = errors.New("the URL has a bad path, an addr that is not host:port, or an option that go-redis does not know")

// ParseSentinel reads the URL of a sentinel. Its query has master_name, and an
// addr for each further sentinel.
func ParseSentinel(text string) (*redis.FailoverOptions, error) {
	link, err := asURL(text, sentinelPort)
	if err != nil {
		return nil, err
	}
	options, err := redis.ParseFailoverURL(link.String())
	if err != nil {
		return nil, errTopologyURL
	}
	if options.MasterName == "" {
		return nil, errors.New("a sentinel's URL needs ?master_name=NAME")
	}
	if options.TLSConfig != nil {
		options.TLSConfig.ServerName = "" // each server is checked by its own name
	}
	options.DialerRetries = 1
	options.DisableIdentity = true
	return options, nil
}

// ParseCluster reads the URL of a Cluster node. Its query has an addr for each
// further node.
func ParseCluster(text string) (*redis.ClusterOptions, error) {
	link, err := asURL(text, defaultPort)
	if err != nil {
		return nil, err
	}
	options, err := redis.ParseClusterURL(link.String())
	if err != nil || link.Path != "" && link.Path != "/" && link.Path != "/0" {
		return nil, errTopologyURL
	}
	if options.TLSConfig != nil {
		options.TLSConfig.ServerName = "" // each server is checked by its own name
	}
	options.DialerRetries = 1
	options.DisableIdentity = true
	options.MaintNotificationsConfig = noNotifications()
	return options, nil
}
