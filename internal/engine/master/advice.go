package master

import (
	"crypto/tls"
	"errors"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// advice says what the errors of Redis and of TLS mean for a lock.
var advice = []struct {
	is      func(error) bool
	meaning string
	// lasting says that it takes an operator to end it.
	lasting bool
}{
	{hasCode("OOM"), "Redis is full: free some memory, or raise maxmemory", true},
	{hasCode("MISCONF"), "Redis cannot write to its disk", true},
	{hasCode("NOREPLICAS"), "Redis has fewer replicas than its min-replicas-to-write", true},
	{hasCode("CROSSSLOT"), "this address is a Redis Cluster: list it as redis+cluster://HOST:PORT, " +
		`or if a proxy hides the Cluster, use a prefix with a hash tag, such as "{lock}:"`, true},
	{isMoved, "another node of the Redis Cluster has these keys: a Cluster is listed as redis+cluster://HOST:PORT", false},
	{hasCode("WRONGPASS"), "the user name or the password is wrong", true},
	{redis.IsAuthError, "it needs a password", true},
	{hasCode("NOPERM"), "its ACL denies this user something that locks need, which `redfence doctor` names", true},
	{hasCode("undeclared"), "it refuses a script the keys that the script does not declare, which `redfence doctor` explains", true},
	{demoted, "it is a replica, and locks need the primary", false},
	{redis.IsLoadingError, "it has restarted, and is loading its data", false},
	{hasCode("BUSY"), "a long script of some other client is holding it up", false},
	{isBadCertificate, "its TLS certificate is not accepted: check the authority and the server name", true},
}

// hasCode is for the errors that go-redis has no test for, and for those that a command can meet inside a
// script. Redis 6 puts a sentence of its own before such a code, where go-redis looks only at the start.
func hasCode(code string) func(error) bool {
	return func(err error) bool {
		return slices.Contains(strings.FieldsFunc(err.Error(), func(r rune) bool { return strings.ContainsRune(" :-", r) }), code)
	}
}

var demoted = hasCode("READONLY")

func isMoved(err error) bool {
	_, moved := redis.IsMovedError(err)
	return moved
}

func isBadCertificate(err error) bool {
	_, is := errors.AsType[*tls.CertificateVerificationError](err)
	return is
}

// explained is an error with its meaning before it.
type explained struct {
	meaning string
	lasting bool
	err     error
}

func (e *explained) Error() string { return e.meaning + " (" + strings.TrimSpace(e.err.Error()) + ")" }

func (e *explained) Unwrap() error { return e.err }

// Explain puts the meaning of a master's error before it, unless it speaks for itself.
// It is called once, where the error comes from the master, and not for each attempt that it fails.
func Explain(err error) error {
	for _, a := range advice {
		if a.is(err) {
			return &explained{meaning: a.meaning, lasting: a.lasting, err: err}
		}
	}
	return err
}

// NeedsOperator reports whether a master that fails with err will go on failing until a person acts.
func NeedsOperator(err error) bool {
	known, ok := errors.AsType[*explained](err)
	lasting := []error{ErrFormat, ErrEvicts, ErrNoIdentity, ErrActiveReplica, ErrSize, ErrStranger}
	return (ok && known.lasting) || slices.ContainsFunc(lasting, func(kind error) bool { return errors.Is(err, kind) })
}
