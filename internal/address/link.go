package address

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

const (
	defaultPort  = "6379"
	sentinelPort = "26379"
	// leastUsualPort is the first that a server may use without privileges.
	leastUsualPort = 1024
)

// link is an address as a URL that go-redis takes, with every host checked.
type link struct {
	*url.URL
	kind Kind
}

var (
	scheme   = regexp.MustCompile(`^(?:redis|valkey)(s?)(?:\+(sentinel|cluster))?$`)
	hostName = regexp.MustCompile(`^[\w.-]*$`)
)

var errNotOneHost = errors.New("not one host:port; give each master as an address of its own, without quotes or brackets around the list, " +
	"and write an IPv6 address as [ADDRESS]:PORT")

// foreignForms are what consoles print for other programs. They match only
// outside a URL's login and options.
var foreignForms = []struct {
	pattern *regexp.Regexp
	advice  string
}{
	{regexp.MustCompile(`^(export\s+)?\w+=["']?[\w+]+://`), "this sets a variable; give only the URL after the ="},
	{regexp.MustCompile(`^([^@/?]*[,;\s])?\w*\s*=[^@]*$|^(\w+://)?([^/]*@)?[^@/?]*[,;]\s*\w+=[^@]*$`),
		"options such as password=... and ssl=True, as Azure and .NET write them, are not read; " +
			"write rediss://:PASSWORD@HOST:PORT, or redis:// for no TLS, and percent-encode the password"},
	{regexp.MustCompile(`^(\S+-cli(\.exe)?\s+)?-`),
		"a host cannot start with a hyphen; in place of a redis-cli line give a URL, rediss:// for --tls, " +
			"and in YAML indent every item alike and put a space after its hyphen"},
	{regexp.MustCompile(`^(unix:)?/[^/]`), "write a socket as unix:///path"},
}

func readLink(text string) (link, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return link{}, errors.New("the address is empty")
	}
	for _, form := range foreignForms {
		if form.pattern.MatchString(text) {
			return link{}, errors.New(form.advice)
		}
	}
	text, err := bracketed(text)
	if err != nil {
		return link{}, err
	}
	if !strings.Contains(text, "://") {
		text = "redis://" + text
	}
	name, _, _ := strings.Cut(strings.ToLower(text), "://")
	parts := scheme.FindStringSubmatch(name)
	if parts == nil && name != "unix" {
		return link{}, errors.New("the URL's scheme must be redis, rediss, valkey or valkeys, alone or with +sentinel or +cluster, or unix; " +
			"put no quotes or brackets around it")
	}
	u, err := url.Parse(text)
	// An @ past the host means that a password has been taken for the host.
	if err != nil || u.Fragment != "" || (u.Host != "" && strings.Contains(u.Path+u.RawQuery, "@")) {
		return link{}, errors.New("not a host:port or URL; check the port, and percent-encode special characters in a password")
	}
	if _, err := url.ParseQuery(u.RawQuery); err != nil { // go-redis would silently drop an option that is malformed.
		return link{}, errors.New("join the URL's options with &, and percent-encode ; and % in their values")
	}
	if parts == nil {
		return link{u, Server}, checkSocket(u)
	}
	u.Scheme = "redis" + parts[1]
	l := link{u, cmp.Or(Kind(parts[2]), Server)}
	return l, l.checkHosts()
}

// bracketed puts brackets round a bare IPv6 address. Redis prints one with its
// port and no brackets, and a port of four digits could as well be its last group.
func bracketed(text string) (string, error) {
	isIPv6 := func(text string) bool {
		ip, err := netip.ParseAddr(text)
		return err == nil && ip.Is6()
	}
	colon := strings.LastIndexByte(text, ':')
	host, port := text[:max(colon, 0)], text[colon+1:]
	number, err := strconv.ParseUint(port, 10, 16)
	hasPort := err == nil && number >= leastUsualPort && isIPv6(host)
	switch {
	case hasPort && isIPv6(text):
		return "", fmt.Errorf("this IPv6 address can be read in two ways; write [%s]:%s if that is its port, and else [%s]", host, port, text)
	case hasPort:
		return net.JoinHostPort(host, port), nil
	case isIPv6(text):
		return "[" + text + "]", nil
	default:
		return text, nil
	}
}

func checkSocket(u *url.URL) error {
	if (u.Host != "" && u.Host != "localhost") || (strings.Contains(u.Path, "=") && strings.ContainsAny(u.Path, ",; ")) {
		return errors.New("write a socket as unix:///path, with three slashes, and any options after a ?")
	}
	return nil
}

// checkHosts also gives each host one spelling, so that a repeat shows.
func (l link) checkHosts() (err error) {
	port := defaultPort
	if l.kind == Sentinel {
		port = sentinelPort
	}
	if l.Host, err = hostPort(l.Host, port); err != nil {
		return err
	}
	query := l.Query()
	for i, addr := range query["addr"] {
		if query["addr"][i], err = hostPort(addr, port); err != nil {
			return errors.New("each addr in the URL must be one host:port")
		}
	}
	l.RawQuery = query.Encode()
	return nil
}

func hostPort(text, defaultPort string) (string, error) {
	parsed := url.URL{Host: text}
	host := parsed.Hostname()
	ip, err := netip.ParseAddr(host)
	switch {
	case text == "":
		return "", errors.New("the address has no host")
	case err == nil && ip.Is6() == strings.HasPrefix(text, "["):
		host = ip.String()
	case strings.ContainsAny(host, `,;:"'[]`):
		return "", errNotOneHost
	case !hostName.MatchString(host) || strings.HasPrefix(host, "-"):
		return "", errors.New("a host's name has only ASCII letters, digits, dots, underscores and inner hyphens; look for a stray or invisible character")
	case host != "" && strings.Trim(host, "0123456789") == "":
		return "", errors.New("a number is not a host; write host:port, with no space")
	default:
		host = strings.ToLower(host)
	}
	port, err := strconv.ParseUint(cmp.Or(parsed.Port(), defaultPort), 10, 16)
	if err != nil || port == 0 {
		return "", errors.New("the port must be from 1 to 65535")
	}
	return net.JoinHostPort(host, strconv.FormatUint(port, 10)), nil
}

// hasLoneWord reports a login with no colon, which is a user to some clients
// and a password to others.
func (l link) hasLoneWord() bool {
	_, hasPassword := l.User.Password()
	return l.User.Username() != "" && !hasPassword
}

func (l link) namesDatabase() bool {
	return l.Query().Has("db") || (l.Scheme != "unix" && strings.Trim(l.Path, "/") != "")
}
