// Package address reads the address of a master, for the library and the
// command alike. Its errors never repeat the input, which may hold a password.
package address

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// Kind says what stands behind a master's address.
type Kind string

// The kinds of master.
const (
	Server   Kind = "server"
	Sentinel Kind = "sentinel"
	Cluster  Kind = "cluster"
)

// Master is the address of one master. Its exported fields are safe to show.
type Master struct {
	Addr        string `json:"addr"`
	Kind        Kind   `json:"kind"`
	Username    string `json:"username"`
	HasPassword bool   `json:"has_password"`
	DB          int    `json:"db"`
	TLS         bool   `json:"tls"`

	routes    []string // each leads to this master
	newClient func() redis.UniversalClient
}

// NewClient returns a client that the caller closes. It connects on first use,
// and dials only once, since a lock's client retries and backs off by itself.
func (m Master) NewClient() redis.UniversalClient { return m.newClient() }

// Same reports whether the addresses alone show that both are one master.
func (m Master) Same(other Master) bool {
	return slices.ContainsFunc(m.routes, func(route string) bool { return slices.Contains(other.routes, route) })
}

// Defaults apply where an address does not say otherwise.
type Defaults struct {
	Username, Password string
	// ReadPassword, unless it is nil, gives the present Password for each new connection.
	ReadPassword    func() (string, error)
	DB              int
	TLS             *tls.Config // nil leaves TLS to the scheme
	ContextTimeouts bool        // a context's deadline bounds reads and writes
}

// Open returns a name for messages, and a client that the caller closes.
func Open(text string) (name string, client redis.UniversalClient, err error) {
	m, err := Read(text, Defaults{})
	if err != nil {
		return "", nil, err
	}
	return m.Addr, m.NewClient(), nil
}

// Read reads host, host:port, a unix:// URL, or a URL whose scheme is redis,
// rediss, valkey or valkeys, alone or with +sentinel or +cluster.
func Read(text string, d Defaults) (Master, error) {
	l, err := readLink(text)
	if err != nil {
		return Master{}, err
	}
	switch l.kind {
	case Sentinel:
		return l.sentinel(d)
	case Cluster:
		return l.cluster(d)
	default:
		m, _, err := l.server(d)
		return m, err
	}
}

// Parse is Read for a caller that needs the options of a single server.
func Parse(text string) (*redis.Options, error) {
	l, err := readLink(text)
	if err != nil {
		return nil, err
	}
	if l.kind != Server {
		return nil, errors.New("a single server is needed here, not Sentinel or a Cluster")
	}
	_, options, err := l.server(Defaults{})
	return options, err
}

func (l link) server(d Defaults) (Master, *redis.Options, error) {
	o, err := redis.ParseURL(l.String())
	if err != nil {
		if l.RawQuery != "" {
			return Master{}, nil, errors.New("the URL has a bad database number or an option that go-redis does not know; " +
				"the login goes before an @, and TLS is rediss://")
		}
		return Master{}, nil, errors.New("the URL's path must be a database number, or the socket's path after unix://")
	}
	m := l.fill(d, login{&o.Username, &o.Password, &o.CredentialsProviderContext}, &o.DB, &o.TLSConfig)
	o.DialerRetries, o.DisableIdentity, o.MaintNotificationsConfig = 1, true, noNotifications()
	o.ContextTimeoutEnabled = o.ContextTimeoutEnabled || d.ContextTimeouts
	m.Addr, m.routes = o.Addr, []string{o.Addr}
	m.newClient = func() redis.UniversalClient {
		own := *o
		own.Dialer = sparingChecks(&own)
		return redis.NewClient(&own)
	}
	return m, o, nil
}

func (l link) sentinel(d Defaults) (Master, error) {
	o, err := redis.ParseFailoverURL(l.String())
	switch {
	case l.Query().Get("master_name") == "":
		return Master{}, errors.New("a sentinel's URL needs ?master_name=NAME, and &addr=HOST:PORT for each further sentinel")
	case err != nil:
		return Master{}, errTopologyURL
	case strings.ContainsAny(o.MasterName, ",=? "):
		return Master{}, errors.New("master_name runs into something else; join the URL's options with &")
	case o.ReplicaOnly || o.RouteByLatency || o.RouteRandomly:
		return Master{}, errReplicas
	}
	if l.hasLoneWord() {
		o.SentinelUsername, o.SentinelPassword = "", o.SentinelUsername
	}
	// The login before the @ is for the sentinels, and not for the master.
	l.User = nil
	m := l.fill(d, login{&o.Username, &o.Password, &o.CredentialsProviderContext}, &o.DB, &o.TLSConfig)
	o.DialerRetries, o.DisableIdentity, o.ContextTimeoutEnabled = 1, true, d.ContextTimeouts
	// A sentinel that hangs is given up only after every retry, and no connection can be made until then.
	o.MaxRetries = cmp.Or(o.MaxRetries, -1)
	for _, addr := range o.SentinelAddrs {
		m.routes = append(m.routes, addr+"/"+o.MasterName)
	}
	m.Addr = m.routes[0]
	m.newClient = func() redis.UniversalClient { return redis.NewFailoverClient(o) }
	return m, nil
}

func (l link) cluster(d Defaults) (Master, error) {
	o, err := redis.ParseClusterURL(l.String())
	switch {
	case err != nil || (l.Path != "" && l.Path != "/" && l.Path != "/0"):
		return Master{}, errTopologyURL
	case d.DB != 0 && !l.namesDatabase():
		return Master{}, errors.New("a Cluster has only database 0, but db is set")
	}
	m := l.fill(d, login{&o.Username, &o.Password, &o.CredentialsProviderContext}, new(int), &o.TLSConfig)
	o.DialerRetries, o.DisableIdentity, o.MaintNotificationsConfig = 1, true, noNotifications()
	o.ContextTimeoutEnabled = o.ContextTimeoutEnabled || d.ContextTimeouts
	if o.TLSConfig != nil && o.TLSConfig.ServerName == "" {
		o.Dialer = dialNode(o.TLSConfig, l.Hostname(), o.DialTimeout)
	}
	m.Addr, m.routes = strings.Join(o.Addrs, "+"), o.Addrs
	m.newClient = func() redis.UniversalClient { return redis.NewClusterClient(o) }
	return m, nil
}

var (
	errTopologyURL = errors.New("the URL has a bad path, or an option that go-redis does not know")
	errReplicas    = errors.New("locks live on the master; remove replica_only, route_by_latency and route_randomly")
)

// login points to the fields of go-redis's options that say how to log in.
type login struct {
	username, password *string
	provider           *func(context.Context) (username, password string, err error)
}

// fill completes the fields that go-redis's three kinds of options have in
// common, and describes the result.
func (l link) fill(d Defaults, to login, db *int, secure **tls.Config) Master {
	username, password := to.username, to.password
	switch {
	case l.hasLoneWord() && d.Password == "": // The word is then the password, as redis-cli reads it.
		*username, *password = "", *username
	case *password == "": // a URL with a password is a whole login, even for the default user
		*username, *password = cmp.Or(*username, d.Username), d.Password
		if user := *username; d.ReadPassword != nil {
			*to.provider = func(context.Context) (string, string, error) {
				present, err := d.ReadPassword()
				return user, present, err
			}
		}
	}
	if !l.namesDatabase() {
		*db = d.DB
	}
	if *secure != nil && l.kind != Server {
		(*secure).ServerName = "" // each server is checked by its own name
	}
	if d.TLS != nil {
		fromURL := cmp.Or(*secure, &tls.Config{})
		*secure = d.TLS.Clone()
		(*secure).ServerName = cmp.Or(d.TLS.ServerName, fromURL.ServerName)
		(*secure).InsecureSkipVerify = fromURL.InsecureSkipVerify
	}
	m := Master{Kind: l.kind, Username: *username, HasPassword: *password != "", DB: *db, TLS: *secure != nil}
	if l.hasLoneWord() && m.Username != "" {
		m.Username = "***" // it may have been meant as the password
	}
	return m
}

func noNotifications() *maintnotifications.Config {
	return &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
}
