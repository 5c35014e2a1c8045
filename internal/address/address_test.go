package address_test

import (
	"net"
	"net/url"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/internal/address"
)

var good = map[string]string{
	"a:7000":                               "a:7000",
	" A.Example \r\n":                      "a.example:6379",
	"a:":                                   "a:6379",
	"10.0.0.1":                             "10.0.0.1:6379",
	"::1":                                  "[::1]:6379",
	"[::1]":                                "[::1]:6379",
	"[::1]:7000":                           "[::1]:7000",
	"REDIS://a/":                           "a:6379",
	"rediss://user:pw@a:7000/2":            "a:7000",
	"unix:///run/Redis.sock":               "/run/Redis.sock",
	"redis://a?dial_timeout=1s":            "a:6379",
	"redis://:p@ss@a:7000":                 "a:7000",
	"valkey://a/0":                         "a:6379",
	"Valkeys://default:k=,ssl=x;y@a:07000": "a:7000",
	"key=@a":                               "a:6379",
	"[0:0::1]:7000":                        "[::1]:7000",
	":7000":                                "localhost:7000",
	"redis_1":                              "redis_1:6379",
	"unix://:pw@/run/r@1.sock":             "/run/r@1.sock",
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

	"a:6380,password=secret=,ssl=True,abortConnect=False": "Azure",
	"a,password=se/cret+secret,ssl=True":                  "Azure",
	"rediss://a:6380,password=secret":                     "Azure",
	"password=secret":                                     "Azure",
	"Host=a;Port=1;Password=secret":                       "Azure",
	"REDIS_URL=redis://:secret@a":                         "sets a variable",
	"redis-cli --tls -u redis://:secret@a":                "redis-cli",
	"redis-cli -h a -a secret":                            "redis-cli",
	"a:6379:secret":                                       "port",
	"a\u200b":                                             "invisible",
	"/run/r.sock":                                         "unix:///path",
	"unix://run/r.sock":                                   "three slashes",
	"unix:///r.sock,password=secret":                      "after a ?",
	"unix://user:12/secret@/r.sock":                       "percent-encode",
	"redis://a?db=1;password=secret":                      "with &",
	"redis-sentinel://secret@a,b#main":                    "+sentinel",
	"redis+sentinel://a/main":                             "master_name",
	"redis+sentinel://a?master_name=m,password=secret":    "with &",
	"redis+sentinel://a?master_name=m&route_randomly=1":   "live on the master",
	"redis+cluster://a?addr=b:secret":                     "one host:port",
	"redis+cluster://a/2":                                 "path",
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
		_, _, err := address.Open(text)
		if assert.ErrorContains(t, err, message, text) {
			assert.NotContains(t, err.Error(), "secret")
		}
	}
}

func read(t *testing.T, text string, d address.Defaults) address.Master {
	t.Helper()
	master, err := address.Read(text, d)
	require.NoError(t, err, text)
	return master
}

func TestSentinelAndClusterAreNamedByTheirHosts(t *testing.T) {
	name, client, err := address.Open("valkeys+sentinel://:pw@A?master_name=main&addr=b:26380&password=own")
	require.NoError(t, err)
	defer client.Close()
	assert.Equal(t, "a:26379/main", name)
	sentinel := client.(*redis.Client).Options()
	assert.Equal(t, []string{"own", ""}, []string{sentinel.Password, sentinel.TLSConfig.ServerName})

	name, client, err = address.Open("redis+cluster://a?addr=B:7000&addr=c")
	require.NoError(t, err)
	defer client.Close()
	assert.Equal(t, "a:6379+b:7000+c:6379", name)
	assert.IsType(t, &redis.ClusterClient{}, client)
}

func TestALoginWithNoColonIsNeverShown(t *testing.T) {
	for shared, want := range map[string][2]string{"": {"", "word"}, "shared": {"word", "shared"}} {
		master := read(t, "redis://word@a", address.Defaults{Password: shared})
		assert.NotContains(t, master.Username, "word")
		client := master.NewClient().(*redis.Client)
		assert.Equal(t, want, [2]string{client.Options().Username, client.Options().Password})
		require.NoError(t, client.Close())
	}
}

func TestOneMasterIsKnownUnderItsSpellings(t *testing.T) {
	for pair, same := range map[[2]string]bool{
		{"a", "valkey://A:06379/3"}:       true,
		{"a", "a:6380"}:                   false,
		{"b", "redis+cluster://a?addr=b"}: true,
		{"redis+sentinel://a?master_name=m&addr=b", "redis+sentinel://b?master_name=m"}: true,
		{"redis+sentinel://a?master_name=m", "redis+sentinel://a?master_name=n"}:        false,
	} {
		assert.Equal(t, same, read(t, pair[0], address.Defaults{}).Same(read(t, pair[1], address.Defaults{})), pair)
	}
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
