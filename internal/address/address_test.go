package address_test

import (
	"net"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/address"
)

var good = map[string]string{
	"a:7000":                    "a:7000",
	" A.Example \r\n":           "a.example:6379",
	"a:":                        "a:6379",
	"10.0.0.1":                  "10.0.0.1:6379",
	"::1":                       "[::1]:6379",
	"[::1]":                     "[::1]:6379",
	"[::1]:7000":                "[::1]:7000",
	"REDIS://a/":                "a:6379",
	"rediss://user:pw@a:7000/2": "a:7000",
	"unix:///run/Redis.sock":    "/run/Redis.sock",
	"redis://a?dial_timeout=1s": "a:6379",
	"redis://:p@ss@a:7000":      "a:7000",
}

var bad = map[string]string{
	" ":                         "empty",
	"6379":                      "not a host",
	"a:0":                       "1 to 65535",
	"a:65536":                   "1 to 65535",
	"a:port":                    "check the port",
	"a,b":                       "an address of its own",
	`"a"`:                       "without quotes",
	"-a:6379":                   "hyphen",
	"a]":                        "brackets",
	"redis://":                  "no host",
	"http://:secret@a":          "scheme",
	"redis://:secret@a/first":   "database number",
	"redis://a?password=secret": "option",
	"redis://:secret#1@a":       "percent-encode",
	"redis://user:12/secret@a":  "percent-encode",
	"redis://user:12?secret@a":  "percent-encode",
	"redis://:secret%zz@a":      "percent-encode",
	"unix://:secret@":           "socket's path",
}

func TestParseReadsAddressesAsPeopleWriteThem(t *testing.T) {
	for text, addr := range good {
		options, err := address.Parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, addr, options.Addr, text)
	}
	options, err := address.Parse("rediss://user:p%2Fw@a/2")
	require.NoError(t, err)
	assert.Equal(t, []string{"user", "p/w", "a"}, []string{options.Username, options.Password, options.TLSConfig.ServerName})
	assert.Equal(t, 2, options.DB)
}

func TestParseNamesTheMistakeAndNotThePassword(t *testing.T) {
	for text, message := range bad {
		_, err := address.Parse(text)
		require.ErrorContains(t, err, message, text)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestParseSentinelAndCluster(t *testing.T) {
	sentinel, err := address.ParseSentinel("rediss://:pw@a?master_name=main&addr=b:26380")
	require.NoError(t, err)
	assert.Equal(t, []string{"a:26379", "b:26380"}, sentinel.SentinelAddrs)
	assert.Equal(t, []string{"main", "pw", ""}, []string{sentinel.MasterName, sentinel.SentinelPassword, sentinel.TLSConfig.ServerName})
	_, err = address.ParseSentinel("a")
	require.ErrorContains(t, err, "master_name")

	cluster, err := address.ParseCluster("a?addr=b:7000")
	require.NoError(t, err)
	assert.Equal(t, []string{"a:6379", "b:7000"}, cluster.Addrs)
	_, err = address.ParseCluster("redis://a/2")
	require.ErrorContains(t, err, "path")
}

func FuzzParse(f *testing.F) {
	for _, seeds := range []map[string]string{good, bad} {
		for text := range seeds {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if options, err := address.Parse(text); err == nil && options.Network == "tcp" {
			host, _, err := net.SplitHostPort(options.Addr)
			require.NoError(t, err)
			require.NotEmpty(t, host)
		}

		// Encoded, any password arrives whole.
		options, err := address.Parse("redis://" + url.UserPassword("user", text).String() + "@a")
		require.NoError(t, err)
		require.Equal(t, []string{text, "a:6379"}, []string{options.Password, options.Addr})

		// Not encoded, no part of it is shown as an address or in an error.
		const marker = "zq7zq7"
		if options, err = address.Parse("redis://user:" + text + marker + "@a"); err != nil {
			require.NotContains(t, err.Error(), marker)
		} else {
			require.Equal(t, "a:6379", options.Addr)
		}
	})
}
