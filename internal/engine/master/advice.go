package master

import (
	"errors"
	"regexp"
	"strings"

	"github.com/redfence/redfence/internal/engine/lane"
)

// advice says what the errors of Redis and of TLS mean for a lock.
var advice = []struct {
	pattern *regexp.Regexp
	meaning string
	// lasting says that it takes an operator to end it.
	lasting bool
}{
	{code("OOM"), "Redis is full: free some memory, or raise maxmemory", true},
	{code("MISCONF"), "Redis cannot write to its disk", true},
	{code("NOREPLICAS"), "Redis has fewer replicas than its min-replicas-to-write", true},
	{code("CROSSSLOT"), "this address is a Redis Cluster: list it as redis+cluster://HOST:PORT, " +
		`or if a proxy hides the Cluster, use a prefix with a hash tag, such as "{lock}:"`, true},
	{code("MOVED"), "another node of the Redis Cluster has these keys: a Cluster is listed as redis+cluster://HOST:PORT", false},
	{code("WRONGPASS"), "the user name or the password is wrong", true},
	{code("NOAUTH"), "it needs a password", true},
	{regexp.MustCompile(`\bunauthenticated\b`), "it needs a password", true}, // until it has one, Redis limits a command to ten words
	{code("NOPERM"), "its ACL denies this user something that locks need, which `redfence doctor` names", true},
	{code("READONLY"), "it is a replica, and locks need the primary", false},
	{code("LOADING"), "it has restarted, and is loading its data", false},
	{code("BUSY"), "a long script of some other client is holding it up", false},
	{regexp.MustCompile(`failed to verify certificate`), "its TLS certificate is not accepted: check the authority and the server name", true},
}

func code(word string) *regexp.Regexp { return regexp.MustCompile(`(^|[ :])` + word + ` `) }

// explained is an error with its meaning before it.
type explained struct {
	meaning string
	lasting bool
	err     error
}

func (e *explained) Error() string { return e.meaning + " (" + strings.TrimSpace(e.err.Error()) + ")" }

func (e *explained) Unwrap() error { return e.err }

// Explain puts the meaning of a master's error before it, unless it speaks for itself.
func Explain(err error) error {
	if _, done := errors.AsType[*explained](err); done || err == nil || errors.Is(err, ErrOutsider) {
		return err
	}
	// An overloaded client sheds thousands of attempts a second, and has no time to search their text.
	if errors.Is(err, lane.ErrOverloaded) {
		return err
	}
	text := err.Error()
	for _, a := range advice {
		if a.pattern.MatchString(text) {
			return &explained{meaning: a.meaning, lasting: a.lasting, err: err}
		}
	}
	return err
}

// NeedsOperator reports whether a master that fails with err will go on failing until a person acts.
func NeedsOperator(err error) bool {
	known, ok := errors.AsType[*explained](Explain(err))
	return (ok && known.lasting) || errors.Is(err, ErrFormat) || errors.Is(err, ErrSize) || errors.Is(err, ErrStranger)
}
