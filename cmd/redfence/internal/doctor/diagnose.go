package doctor

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/redlock"
)

const (
	skewWarning = time.Second
	// skewProblem is where a clock comes close to picking the wrong --once-per slot.
	skewProblem = 10 * time.Second
	// leastMajor is the major version of the oldest Redis that runs the scripts.
	leastMajor = 6
)

// UnseenRestarts is the warning for a master that does not see restarts, which votes only without membership.
const UnseenRestarts = "INFO does not show which run of the server this is, so a restart from an old snapshot, " +
	"or a failover, can go unseen and give a lock two holders"

const (
	noIdentity = "so it does not vote: a restart from an old snapshot, or a failover, could go unseen and give a lock two holders"
	acceptRisk = "To accept that risk instead, give every client --without-membership or WithoutMembership."
	grant      = "Add to the user's rules, with ACL SETUSER or in the provider's access settings: "
	scriptsFix = "Undo any rename-command, and let scripts use keys that they do not declare. " +
		"If the provider allows neither, use a plan with Redis or Valkey nodes of your own."
	versionFix  = "Use Redis 6.0 or later, or Valkey, on a plan that allows Lua scripts."
	evictionFix = "Set maxmemory-policy to noeviction, or to a volatile one such as volatile-lru. " +
		"On hosted Redis that is in the provider's console or parameter group; on your own, use CONFIG SET and the configuration file."
)

// Severity says whether a finding fails the check.
type Severity string

const (
	// Problem endangers locks, or takes a master's vote away.
	Problem Severity = "problem"
	// Warning costs speed or margin.
	Warning Severity = "warning"
)

// Finding is one thing that is wrong.
type Finding struct {
	Severity Severity `json:"severity"`
	Check    string   `json:"check"`
	Masters  []string `json:"masters"` // empty if it is about the whole group
	Message  string   `json:"message"`
	Fix      string   `json:"fix"`
}

// report collects findings, and folds those that several masters share into one.
type report struct {
	findings []Finding
	about    string // the master being looked at, if any
}

func (r *report) add(severity Severity, check, message, fix string) {
	i := slices.IndexFunc(r.findings, func(f Finding) bool { return f.Message == message })
	if i < 0 {
		i = len(r.findings)
		r.findings = append(r.findings, Finding{Severity: severity, Check: check, Masters: []string{}, Message: message, Fix: fix})
	}
	if r.about != "" && !slices.Contains(r.findings[i].Masters, r.about) {
		r.findings[i].Masters = append(r.findings[i].Masters, r.about)
	}
}

// Diagnose returns the findings, problems first.
func Diagnose(facts Facts) []Finding {
	r := report{findings: []Finding{}}
	r.group(facts)
	r.jobs(facts)
	for _, m := range facts.Masters {
		r.about = m.Addr
		r.membership(m)
		r.failure(m)
		r.server(m)
		r.eviction(m, facts.withoutMembership)
		r.rights(m, facts.prefix)
		r.scripts(m)
		r.clock(m)
	}
	slices.SortStableFunc(r.findings, func(a, b Finding) int { return strings.Compare(string(a.Severity), string(b.Severity)) })
	return r.findings
}

// Duplicate is the finding for a master that is listed twice, as err says.
func Duplicate(err error) Finding {
	return Finding{Severity: Problem, Check: "duplicate", Masters: []string{}, Message: err.Error(), Fix: "Put an independent server in the duplicate's place."}
}

func (r *report) group(facts Facts) {
	if facts.Twins != nil {
		r.findings = append(r.findings, Duplicate(facts.Twins))
	}
	if facts.withoutMembership {
		r.add(Warning, "membership", "--without-membership lets a master vote after it has lost its data, so a restart can give a lock two holders",
			"Use it only for locks that merely save work, and then on every client of the prefix.")
	}
	votes := facts.Worst()
	if !votes.Quorum() {
		r.add(Problem, "quorum", fmt.Sprintf("%d of %d masters can vote, and a lock needs %d", votes.Voters(), votes.Seats(), votes.Needed()),
			"Fix the masters named here, then run `redfence status --wait`. If members are gone for good, see `redfence recover`.")
	}
	const resize = "Use 3 or 5 independent masters. `redfence resize` changes their number while clients run."
	switch n := votes.Seats(); {
	case n == 1:
		r.add(Warning, "count", "there is one master, so locking pauses when it stops or fails over", resize)
	case n%2 == 0:
		r.add(Warning, "count", fmt.Sprintf("an even number of masters: %d survive no more failures than %d", n, n-1), resize)
	}
}

func (r *report) membership(m Master) {
	switch {
	case m.isOutdated():
		r.add(Problem, "format", "its state has the format of an earlier release, so it does not vote until it is upgraded",
			"Stop the clients of earlier releases, which the upgrade locks out, and fix any other problem named here. "+
				"Then run `redfence status --wait`; the first lock upgrades it too. CHANGELOG.md has the steps.")
	case m.showsTwoGroups():
		r.add(Problem, "list", m.Detail, "Take the addresses of the group that you do not mean out of the list. "+
			"If those servers are to join, stop their own clients, empty them, and run `redfence status --wait`.")
	case m.Stuck:
		r.add(Warning, "membership", m.Detail, "No repair is safe until that is done. Before forcing one, read the risks that `redfence recover` prints.")
	case m.State == redlock.CatchingUp:
		r.add(Warning, "membership", m.Detail,
			fmt.Sprintf("Run `redfence status --wait`, which repairs it in %v plus the copy.", m.CatchUp.Round(time.Second)))
	}
}

func (r *report) failure(m Master) {
	if m.Err == nil {
		return
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](m.Err)
	switch cause := m.Err.Error(); {
	case errors.Is(m.Err, master.ErrSize) || errors.Is(m.Err, master.ErrStranger):
		r.add(Problem, "list", cause, "List the same masters, with the same prefix and db, as the group's other clients. Run `redfence config` on a host that works, to see them.")
	case errors.Is(m.Err, master.ErrLayout):
		r.add(Problem, "list", cause, "List the masters that the group's other clients do, or move the group as this says.")
	case errors.Is(m.Err, master.ErrFormat):
		r.add(Problem, "format", cause, "Upgrade this command to the release that the other clients use.")
	case errors.Is(m.Err, master.ErrNoIdentity) && m.needs.info:
		r.add(Problem, "acl", "the ACL denies INFO, "+noIdentity, grant+"+info. "+acceptRisk)
	case errors.Is(m.Err, master.ErrNoIdentity):
		r.add(Problem, "restarts", "INFO shows neither its run id nor a replication id, "+noIdentity,
			"Use a server that offers INFO, and undo any rename-command. "+acceptRisk)
	case errors.Is(m.Err, master.ErrActiveReplica):
		r.add(Problem, "replica", cause, "Turn active-active replication off, or keep the locks in a database that has one primary.")
	case errors.Is(m.Err, errHangsUp):
		r.add(Problem, "proxy", cause, "Give the address of one Redis primary. Such a proxy spreads keys over servers, and a lock's keys must be on one.")
	case errors.Is(m.Err, errUndeclared):
		r.add(Problem, "scripts", cause, scriptsFix)
	case errors.Is(m.Err, master.ErrEvicts):
		if m.info["maxmemory_policy"] == "" { // otherwise the check of eviction names it
			r.add(Problem, "eviction", cause, evictionFix)
		}
	case errors.Is(m.Err, master.ErrRefusesWrites) && strings.Contains(cause, "OOM"):
		r.add(Problem, "memory", cause, "Move other data off the server, or raise maxmemory: on hosted Redis, with a larger plan.")
	case errors.Is(m.Err, master.ErrRefusesWrites) && !m.needs.denied():
		r.add(Problem, "writes", cause, "See the server's log, or the provider's events. A failed snapshot needs a working disk, and min-replicas-to-write needs its replicas.")
	case redis.IsAuthError(m.Err):
		r.add(Problem, "login", cause, "Set username and password or password_file in the config file, or REDFENCE_USERNAME and REDFENCE_PASSWORD.")
	case untrusted:
		r.add(Problem, "tls", cause, "Set ca_file or server_name under tls in the config file.")
	case !master.Answered(m.Err):
		r.add(Problem, "reachable", "cannot reach it: "+cause, "Start it, or check its address, the firewall and whether it expects TLS.")
	case m.needs.denied() || len(m.needs.inScripts) > 0 || m.wrongMode != "" || m.info["role"] == "slave": // another check says it better
	default:
		r.add(Problem, "refusal", "it refuses the lock's script: "+cause, versionFix)
	}
}

func (r *report) server(m Master) {
	if m.wrongMode != "" {
		r.add(Problem, "mode", "it runs in "+m.wrongMode+" mode, but is listed as a plain server",
			`Give it as redis+sentinel://HOST:PORT?master_name=NAME, or as redis+cluster://HOST:PORT.`)
	}
	major, _, _ := strings.Cut(m.info["redis_version"], ".")
	if number, err := strconv.Atoi(major); err == nil && number < leastMajor {
		r.add(Problem, "version", "it is "+m.Version()+", which is too old for the lock's scripts", versionFix)
	}
	if role := m.info["role"]; role != "" && role != "master" && !errors.Is(m.Err, master.ErrActiveReplica) {
		r.add(Problem, "replica", fmt.Sprintf("it is a replica of %s:%s, not an independent master", m.info["master_host"], m.info["master_port"]),
			"List the primary's endpoint and not a reader's, once for each primary and its replicas.")
	}
}

// eviction passes the volatile policies, which take only keys that have a TTL. The ledger has none.
func (r *report) eviction(m Master, withoutMembership bool) {
	const harm = "may evict any key, and with it the locks, their tokens and the jobs' records"
	switch policy := m.info["maxmemory_policy"]; {
	case policy == "" && m.Err == nil:
		r.add(Warning, "eviction", "it does not show its maxmemory-policy, and an allkeys one "+harm, evictionFix)
	case !strings.HasPrefix(policy, "allkeys") || m.info["maxmemory"] == "0":
	case withoutMembership:
		r.add(Warning, "eviction", "maxmemory-policy is "+policy+", so it "+harm, evictionFix)
	default:
		r.add(Problem, "eviction", "maxmemory-policy is "+policy+", so it does not vote: it "+harm, evictionFix)
	}
}

func (r *report) rights(m Master, prefix string) {
	if len(m.needs.commands) > 0 {
		r.add(Problem, "acl", "the ACL denies commands that locks need: "+strings.Join(m.needs.commands, ", "),
			grant+"+"+strings.Join(m.needs.commands, " +")+". The line in docs/operations.md gives all rights by category.")
	}
	if m.needs.keys {
		r.add(Problem, "acl", fmt.Sprintf("the ACL denies the keys under the prefix %q", prefix), grant+"~"+prefix+"*")
	}
	if m.needs.wakeUps {
		r.add(Warning, "acl", "wake-up messages are refused, so waiters poll and get the lock later", grant+"+publish +subscribe +unsubscribe &"+prefix+"*")
	}
	switch {
	case !m.MissesRestarts():
	case m.needs.info:
		r.add(Warning, "acl", UnseenRestarts+"; the ACL denies it", grant+"+info")
	default:
		r.add(Warning, "restarts", UnseenRestarts,
			"Use a server that offers INFO. Failing that, turn replicas and persistence off: a master that comes back empty is noticed.")
	}
}

func (r *report) scripts(m Master) {
	writeless := errors.Is(m.Err, master.ErrRefusesWrites) || m.info["role"] == "slave" // which has a finding of its own
	if len(m.needs.inScripts) > 0 && !errors.Is(m.Err, errUndeclared) && !writeless && !m.needs.denied() && m.wrongMode == "" {
		r.add(Problem, "scripts", fmt.Sprintf("its scripts cannot call %s: %s", strings.Join(m.needs.inScripts, ", "), m.needs.reply), scriptsFix)
	}
}

func (r *report) clock(m Master) {
	// The master read its clock at some point during the call.
	skew := m.ClockSkew.Abs() - m.Latency/2
	if skew < skewWarning {
		return
	}
	severity, direction := Warning, "ahead of"
	if skew >= skewProblem {
		severity = Problem
	}
	if m.ClockSkew < 0 {
		direction = "behind"
	}
	r.add(severity, "clock", fmt.Sprintf("its clock is %v %s this machine's; a step that corrects it can end leases early",
		m.ClockSkew.Abs().Round(time.Second), direction), "Run NTP here, and on the server if it is yours, set to slew the clock and not to step it.")
}
