package master

import (
	"errors"
	"slices"
	"strings"
)

// advice says what the errors of Redis and of TLS mean for a lock.
var advice = []struct {
	// phrase is plain text and no pattern, since an overloaded client searches thousands of errors a second.
	phrase  string
	meaning string
	// lasting says that it takes an operator to end it.
	lasting bool
}{
	{" OOM ", "Redis is full: free some memory, or raise maxmemory", true},
	{" MISCONF ", "Redis cannot write to its disk", true},
	{" NOREPLICAS ", "Redis has fewer replicas than its min-replicas-to-write", true},
	{" CROSSSLOT ", "this address is a Redis Cluster: list it as redis+cluster://HOST:PORT, " +
		`or if a proxy hides the Cluster, use a prefix with a hash tag, such as "{lock}:"`, true},
	{" MOVED ", "another node of the Redis Cluster has these keys: a Cluster is listed as redis+cluster://HOST:PORT", false},
	{" WRONGPASS ", "the user name or the password is wrong", true},
	{" NOAUTH ", "it needs a password", true},
	// Redis gives this error for a command of more than ten words from a client that has not logged in.
	{" unauthenticated", "it needs a password", true},
	{" NOPERM ", "its ACL denies this user something that locks need, which `redfence doctor` names", true},
	{" undeclared key", "it refuses a script the keys that the script does not declare, which `redfence doctor` explains", true},
	{" READONLY ", "it is a replica, and locks need the primary", false},
	{" LOADING ", "it has restarted, and is loading its data", false},
	{" BUSY ", "a long script of some other client is holding it up", false},
	{" failed to verify certificate", "its TLS certificate is not accepted: check the authority and the server name", true},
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
func Explain(err error) error {
	if _, done := errors.AsType[*explained](err); done || err == nil || errors.Is(err, ErrOutsider) {
		return err
	}
	// A code may begin the text, or follow a colon directly.
	text := " " + strings.ReplaceAll(err.Error(), ":", ": ")
	for _, a := range advice {
		if strings.Contains(text, a.phrase) {
			return &explained{meaning: a.meaning, lasting: a.lasting, err: err}
		}
	}
	return err
}

// NeedsOperator reports whether a master that fails with err will go on failing until a person acts.
func NeedsOperator(err error) bool {
	known, ok := errors.AsType[*explained](Explain(err))
	lasting := []error{ErrFormat, ErrEvicts, ErrNoIdentity, ErrActiveReplica, ErrSize, ErrStranger}
	return (ok && known.lasting) || slices.ContainsFunc(lasting, func(kind error) bool { return errors.Is(err, kind) })
}
