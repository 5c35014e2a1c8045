// Package address reads the address of a master. Its errors never repeat the
// input, which may hold a password.
package address

import (
	"errors"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

const (
	defaultPort  = "6379"
	sentinelPort = "26379"
)

// Parse reads host, host:port, or a redis://, rediss:// or unix:// URL. The
// options suit a lock's client, which retries and backs off by itself.
func Parse(text string) (*redis.Options, error) {
	link, err := asURL(text, defaultPort)
	if err != nil {
		return nil, err
	}
	options, err := redis.ParseURL(link.String())
	if err != nil {
		if link.RawQuery != "" {
			return nil, errors.New("the URL has a bad database number or an option that go-redis does not know")
		}
		return nil, errors.New("the URL's path must be a database number, or the socket's path after unix://")
	}
	options.DialerRetries = 1
	options.DisableIdentity = true
	options.MaintNotificationsConfig = noNotifications()
	return options, nil
}

func noNotifications() *maintnotifications.Config {
	return &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
}

func asURL(text, defaultPort string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return nil, errors.New("the address is empty")
	}
	if ip, err := netip.ParseAddr(text); err == nil && ip.Is6() {
		text = "[" + text + "]"
	}
	if !strings.Contains(text, "://") {
		text = "redis://" + text
	}
	link, err := url.Parse(text)
	if err != nil || link.Fragment != "" || link.Scheme != "unix" && strings.Contains(link.Path+link.RawQuery, "@") {
		return nil, errors.New("not a host:port or URL; check the port, and percent-encode special characters in a password")
	}
	switch link.Scheme {
	case "unix":
		return link, nil
	case "redis", "rediss":
		return link, checkHost(link, defaultPort)
	default:
		return nil, errors.New("the URL's scheme must be redis, rediss or unix")
	}
}

func checkHost(link *url.URL, defaultPort string) error {
	host := link.Hostname()
	if strings.ContainsAny(host, `,;"'[]`) || strings.Contains(host, ":") && !strings.HasPrefix(link.Host, "[") {
		return errors.New("not one host:port; give each master as an address of its own, without quotes or brackets around the list")
	}
	if strings.HasPrefix(host, "-") {
		return errors.New("a host cannot start with a hyphen; in YAML, indent every item alike and put a space after its hyphen")
	}
	if link.Host == "" {
		return errors.New("the address has no host")
	}
	if host != "" && strings.Trim(host, "0123456789") == "" {
		return errors.New("a number is not a host; write host:port, with no space")
	}
	if link.Port() != "" {
		if port, err := strconv.ParseUint(link.Port(), 10, 16); err != nil || port == 0 {
			return errors.New("the port must be from 1 to 65535")
		}
	}
	// go-redis reads a bracketed host correctly only with a port after it.
	if link.Port() == "" {
		link.Host = strings.TrimSuffix(link.Host, ":") + ":" + defaultPort
	}
	link.Host = strings.ToLower(link.Host)
	return nil
}
