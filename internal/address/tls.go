package address

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"time"

	"github.com/redis/go-redis/v9"
)

// defaultDialTimeout is go-redis's own, which it does not apply to a dialler that it is given.
const defaultDialTimeout = 5 * time.Second

// dialNode connects to a node of a Cluster, whose certificate must be for the
// node's own name or for the endpoint that the user gave. Some providers' nodes
// announce IP addresses, and have certificates only for the endpoint.
func dialNode(config *tls.Config, endpoint string, timeout time.Duration) func(context.Context, string, string) (net.Conn, error) {
	forEndpoint := config.Clone()
	forEndpoint.ServerName, timeout = endpoint, cmp.Or(timeout, defaultDialTimeout)
	asNode := redis.NewDialer(&redis.Options{TLSConfig: config, DialTimeout: timeout})
	asEndpoint := redis.NewDialer(&redis.Options{TLSConfig: forEndpoint, DialTimeout: timeout})
	return func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := asNode(ctx, network, addr)
		if _, otherName := errors.AsType[x509.HostnameError](err); otherName {
			return asEndpoint(ctx, network, addr)
		}
		return conn, err
	}
}
