package config

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/redfence/redfence/internal/address"
)

func noEnv(string) string { return "" }

func saved(t *testing.T, content string) *string {
	path := filepath.Join(t.TempDir(), "redfence.yaml")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return &path
}

func addrs(config Config) (all []string) {
	for _, master := range config.Masters {
		all = append(all, master.Addr)
	}
	return all
}

// options are those that a server's client would connect with.
func options(master address.Master) *redis.Options {
	client := master.NewClient()
	defer client.Close()
	return client.(*redis.Client).Options()
}

var lists = []string{
	"a:6379,b:6379,c:6379",
	" a:6379, b ,c:6379, ",
	"a b\tc",
	"u:1@a,u:2@b,u:3@c",
	"valkey://:pw@a,b,c # ask ops@example.com",
	"a,,b,\u00a0c",
	"\uFEFF# masters, all three\r\na\r\nb # the second\r\n#d\r\nredis://:p%23w@c\r\n",
}

func TestListsAsPeopleWriteThem(t *testing.T) {
	for _, list := range lists {
		config, err := Load(Flags{Masters: &list}, noEnv)
		require.NoError(t, err, list)
		assert.Equal(t, []string{"a:6379", "b:6379", "c:6379"}, addrs(config), list)
	}
}

func TestBadLists(t *testing.T) {
	for list, message := range map[string]string{
		" , ":                          "no masters",
		"a,b: 6379":                    "master 3: a number is not a host",
		"a:1;b:2":                      "master 1",
		"redis://user:12,secret@a":     "%2C",
		"redis://:my secret@a":         "%20",
		"redis://:a@secret,b@c:7000/2": "%2C",
		"redis://:a@secret,b,c@d":      "%2C",
		"redis://:a@secret,#b@c":       "%23",
		"secret,b@c":                   "%2C",
		"redis+sentinel://a?master_name=m&password=my,secret": "%2C",
		"a:6380,password=secret=,ssl=True,abortConnect=False": "master 2: options such as password=",
		"redis://a,password=se/cret+secret":                   "options such as password=",
		"host = a\npassword = secret":                         "options such as password=",
		"Endpoint: a:6379 Password: secret":                   "no label",
		"redis-cli -h a -a secret":                            "redis-cli line",
		"redis+cluster://:secret@a:1,b:2":                     "several hosts",
		"redis+sentinel://a:1,b:2?master_name=m":              "several hosts",
		"redis://:secret@a:1,b:2,c:3/0":                       "several hosts",
		"redis+sentinel://a":                                  "master_name",
		strings.Repeat("a,", 1000):                            "the limit is",
	} {
		_, err := Load(Flags{Masters: &list}, noEnv)
		require.ErrorContains(t, err, message)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "masters:\n  - a:7000\n  - b\npassword: 007\ndb: 2\nprefix: \"p:\"\ntls: true\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, content := range []string{
		clean, utf16,
		"\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"# locks\n---\n" + strings.ReplaceAll(clean, "\n", " # why\n") + "---\n",
		"masters: a:7000, b,\nusername: # none\npassword: |\n  007\ndb: '2'\nprefix: 'p:'\ntls: yes",
		`{"masters": ["a:7000,", "b",], "password": "007", "db": 2, "prefix": "p:", "tls": {}}`,
	} {
		config, err := Load(Flags{File: saved(t, content)}, noEnv)
		require.NoError(t, err, content)
		assert.Equal(t, []string{"a:7000", "b:6379"}, addrs(config), content)
		assert.Equal(t, "p:", config.Prefix)
		o := options(config.Masters[1])
		assert.Equal(t, "007", o.Password)
		assert.Equal(t, 2, o.DB)
		assert.NotNil(t, o.TLSConfig)
	}
}

func TestBadFilesAreRefusedWithTheirLine(t *testing.T) {
	for rest, message := range map[string]string{
		"pasword: secret":                 `line 3: unknown key "pasword"`,
		"password=secret: x":              "line 3: unknown key;",
		"password:secret\ndb: 1":          "line 3",
		"password: *secret":               "put it in quotes",
		"password: !secret":               "line 3: password: must be one piece of text",
		"password: &secret":               "line 3: password: must be one piece of text",
		"password: [secret]":              "line 3: password: must be one piece of text",
		"password: #secret":               "line 3: password: YAML takes a value that starts with #",
		"username: #secret\ndb: 1":        "line 3: username: YAML takes",
		"db: secret":                      "line 3: db: must be a whole number",
		"existing_group: secret":          "line 3: existing_group: must be true or false",
		"existing_group:":                 "line 3: existing_group: must be true or false",
		"db: -1":                          "line 3: db",
		"tls:\n\tserver_name: a":          "not tabs",
		"db:\u00a01\ntls: true":           "non-breaking",
		"prefix:":                         "line 3: prefix: has no value",
		"prefix: jobs\u00a0":              "invisible character",
		"prefix: lock:":                   "line 3",
		"masters: b":                      "line 3: masters was already given on line 1",
		"  - b: 6379":                     "line 3: a master is written as host:port",
		"  - redis://:secret@b:x":         "line 3: not a host:port",
		"tls: secret":                     "line 3: tls: must be true",
		"tls:\n  ca: x":                   `line 4: unknown key "ca"`,
		"tls:\n  ca_file: missing.pem":    "line 4: ca_file: open",
		"tls:\n  ca_file: redfence.yaml":  "line 4: ca_file: the file holds no PEM",
		"tls:\n  key_file: redfence.yaml": "line 3: tls: cert_file and key_file go together",
		"---\nmasters: b":                 "line 3: a second document",
		"password: secr\xe9t":             "save the file as UTF-8",
		strings.Repeat("#", maxFileSize):  "limit of 1 MiB",
	} {
		_, err := Load(Flags{File: saved(t, "masters:\n  - a\n"+rest)}, noEnv)
		require.ErrorContains(t, err, message)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestAFlagBeatsTheFileWhichBeatsTheEnvironment(t *testing.T) {
	env := func(name string) string {
		return map[string]string{"REDFENCE_MASTERS": "env", "REDFENCE_PREFIX": "env:\r", "REDFENCE_PASSWORD": "env"}[name]
	}
	file := saved(t, "masters: file\nprefix: 'file:'\npassword: file")
	for want, flags := range map[[3]string]Flags{
		{"env:6379", "env:", "env"}:    {File: saved(t, "# nothing yet")},
		{"file:6379", "file:", "file"}: {File: file},
		{"flag:6379", "", "file"}:      {File: file, Masters: new("flag"), Prefix: new("")},
	} {
		config, err := Load(flags, env)
		require.NoError(t, err)
		assert.Equal(t, want, [3]string{config.Masters[0].Addr, config.Prefix, options(config.Masters[0]).Password})
	}
}

func TestAURLBeatsTheSharedSettings(t *testing.T) {
	config, err := Load(Flags{File: saved(t,
		"masters: redis://:own@a/0, redis://10.0.0.1, unix:///1/r.sock, unix:///r.sock?db=0\nusername: u\npassword: shared\ndb: 2")}, noEnv)
	require.NoError(t, err)
	own, shared := options(config.Masters[0]), options(config.Masters[1])
	assert.Equal(t, []string{"", "own", "u", "shared"}, []string{own.Username, own.Password, shared.Username, shared.Password})
	assert.Equal(t, []int{0, 2, 2, 0}, []int{own.DB, shared.DB, config.Masters[2].DB, config.Masters[3].DB})
}

func TestTheManualsExampleLoads(t *testing.T) {
	manual, err := os.ReadFile("../../../../docs/cli.md")
	require.NoError(t, err)
	example := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindSubmatch(manual)
	require.NotNil(t, example)
	config, err := Load(Flags{File: saved(t, string(example[1]))}, noEnv)
	require.NoError(t, err)
	assert.Len(t, config.Masters, 3)
}

func FuzzMasterList(f *testing.F) {
	for _, list := range append(lists, "redis+sentinel://a?master_name=m", "rediss+cluster://u:p@a?addr=b:1,[::1]") {
		f.Add(list)
	}
	f.Fuzz(func(t *testing.T, list string) {
		config, err := Load(Flags{Masters: &list}, noEnv)
		if err != nil {
			return
		}
		require.NotEmpty(t, config.Masters)
		require.NotContains(t, addrs(config), "")
		// How a list is saved, or how its entries are spaced, does not change it.
		resaved := "\uFEFF# masters\r\n" + strings.NewReplacer("\n", "\r\n", ",", " , ").Replace(list) + "\r\n,"
		again, err := Load(Flags{Masters: &resaved}, noEnv)
		require.NoError(t, err)
		require.Equal(t, addrs(config), addrs(again))
	})
}

func FuzzFile(f *testing.F) {
	f.Add("masters:\n  - &a a:1\n  - *a\ndb: 1\nprefix: ''\ntls: on\n---\n")
	f.Fuzz(func(t *testing.T, content string) {
		if strings.Contains(content, "_file") {
			return // it would name a file to read
		}
		if _, err := (file{"redfence.yaml"}).parse([]byte(content)); err != nil {
			require.True(t, strings.HasPrefix(err.Error(), "redfence.yaml: "), err)
		}
	})
}
