package config

import (
	"cmp"
	"crypto/tls"
	"errors"
	"regexp"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/address"
)

// Kind says what stands behind a master's address.
type Kind string

// The kinds of master.
const (
	Server   Kind = "server"
	Sentinel Kind = "sentinel"
	Cluster  Kind = "cluster"
)

// Master is one vote of the group. Its exported fields are safe to show.
type Master struct {
	Addr        string `json:"addr"`
	Kind        Kind   `json:"kind"`
	Username    string `json:"username"`
	HasPassword bool   `json:"has_password"`
	DB          int    `json:"db"`
	TLS         bool   `json:"tls"`

	newClient func() redis.UniversalClient
}

// NewClient returns a client that the caller closes. It connects on first use.
func (m Master) NewClient() redis.UniversalClient { return m.newClient() }

var (
	topologyScheme = regexp.MustCompile(`(?i)^(rediss?)\+(sentinel|cluster)(://.*)$`)
	namesDatabase  = regexp.MustCompile(`^(?i:rediss?://)?[^/]*[^/:]/\d|[?&]db=`)
)

func parseMaster(text string, s shared) (Master, error) {
	kind := Server
	if match := topologyScheme.FindStringSubmatch(text); match != nil {
		kind, text = Kind(strings.ToLower(match[2])), match[1]+match[3]
	}
	if namesDatabase.MatchString(text) {
		s.db = 0 // so that even a 0 in the URL wins
	}
	switch kind {
	case Sentinel:
		return sentinelMaster(text, s)
	case Cluster:
		return clusterMaster(text, s)
	default:
		return serverMaster(text, s)
	}
}

func serverMaster(text string, s shared) (Master, error) {
	o, err := address.Parse(text)
	if err != nil {
		return Master{}, err
	}
	m := s.fill(&o.Username, &o.Password, &o.DB, &o.TLSConfig)
	o.ContextTimeoutEnabled = true
	m.Addr, m.Kind = o.Addr, Server
	m.newClient = func() redis.UniversalClient { return redis.NewClient(o) }
	return m, nil
}

func sentinelMaster(text string, s shared) (Master, error) {
	o, err := address.ParseSentinel(text)
	if err != nil {
		return Master{}, err
	}
	m := s.fill(&o.Username, &o.Password, &o.DB, &o.TLSConfig)
	o.ContextTimeoutEnabled = true
	m.Addr, m.Kind = o.SentinelAddrs[0]+"/"+o.MasterName, Sentinel
	m.newClient = func() redis.UniversalClient { return redis.NewFailoverClient(o) }
	return m, nil
}

func clusterMaster(text string, s shared) (Master, error) {
	o, err := address.ParseCluster(text)
	if err != nil {
		return Master{}, err
	}
	if s.db != 0 {
		return Master{}, errors.New("a Cluster has only database 0, but db is set")
	}
	m := s.fill(&o.Username, &o.Password, new(int), &o.TLSConfig)
	o.ContextTimeoutEnabled = true
	m.Addr, m.Kind = strings.Join(o.Addrs, "+"), Cluster
	m.newClient = func() redis.UniversalClient { return redis.NewClusterClient(o) }
	return m, nil
}

// fill completes what a URL left out, in fields that go-redis's three kinds of
// options have in common, and describes the result.
func (s shared) fill(username, password *string, db *int, secure **tls.Config) Master {
	// A URL with a password is a whole login, even for the default user.
	if *password == "" {
		*username, *password = cmp.Or(*username, s.username), s.password
	}
	*db = cmp.Or(*db, s.db)
	*secure = s.tls.applyTo(*secure)
	return Master{Username: *username, HasPassword: *password != "", DB: *db, TLS: *secure != nil}
}
