package doctor

import (
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/master"
	"github.com/redfence/redfence/redlock"
)

const (
	skewWarning = time.Second
	// skewProblem is where a clock comes close to picking the wrong --once-per slot.
	skewProblem = 10 * time.Second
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
	about    []string // the master being looked at, if any
}

func (r *report) add(severity Severity, check, message, fix string) {
	i := slices.IndexFunc(r.findings, func(f Finding) bool { return f.Message == message })
	if i < 0 {
		i = len(r.findings)
		r.findings = append(r.findings, Finding{Severity: severity, Check: check, Masters: []string{}, Message: message, Fix: fix})
	}
	r.findings[i].Masters = append(r.findings[i].Masters, r.about...)
}

// Diagnose returns the findings, problems first.
func Diagnose(facts Facts) []Finding {
	r := report{findings: []Finding{}}
	r.group(facts)
	for _, m := range facts.Masters {
		r.about = []string{m.Addr}
		r.membership(m)
		r.failure(m)
		r.server(m)
		r.rights(m, facts.prefix)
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
	n := facts.Config().Seats
	if facts.Twins != nil {
		r.findings = append(r.findings, Duplicate(facts.Twins))
	}
	if voters := facts.Voters(); voters < facts.Config().Majority() {
		r.add(Problem, "quorum", fmt.Sprintf("%d of %d masters can vote, and a lock needs %d", voters, n, facts.Config().Majority()),
			"Fix the masters named here, then run `redfence status --wait`. If members are gone for good, see `redfence recover`.")
	}
	const resize = "Use 3 or 5 masters. A change of their number needs a stop of all clients."
	switch {
	case n == 1:
		r.add(Warning, "count", "there is one master, so locking stops when it does", resize)
	case n%2 == 0:
		r.add(Warning, "count", fmt.Sprintf("an even number of masters: %d survive no more failures than %d", n, n-1), resize)
	}
}

func (r *report) membership(m Master) {
	if m.State != redlock.CatchingUp {
		return
	}
	fix := "Run `redfence status --wait`, which repairs it."
	if m.Stuck {
		fix = "Too few members answer to copy from. Bring them back, or see `redfence recover`."
	}
	r.add(Warning, "membership", "it lost its data or is new, and does not vote yet", fix)
}

func (r *report) failure(m Master) {
	if m.Err == nil {
		return
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](m.Err)
	switch cause := m.Err.Error(); {
	case errors.Is(m.Err, master.ErrSize) || errors.Is(m.Err, master.ErrStranger):
		r.add(Problem, "list", cause, "List the same masters, with the same prefix and db, as the group's other clients.")
	case errors.Is(m.Err, master.ErrFormat):
		r.add(Problem, "format", cause, "Upgrade this command to the release that the other clients use.")
	case errors.Is(m.Err, master.ErrRefusesWrites) && strings.Contains(cause, "OOM"):
		r.add(Problem, "memory", cause, "Raise maxmemory, or move other data off the server.")
	case errors.Is(m.Err, master.ErrRefusesWrites) && len(m.denied.commands) == 0 && !m.denied.keys:
		r.add(Problem, "writes", cause, "See the server's log. A failed snapshot needs a working disk, and min-replicas-to-write needs its replicas.")
	case redis.IsAuthError(m.Err):
		r.add(Problem, "login", cause, "Set username and password in the config file, or REDFENCE_USERNAME and REDFENCE_PASSWORD.")
	case untrusted:
		r.add(Problem, "tls", cause, "Set ca_file or server_name under tls in the config file.")
	case !master.Answered(m.Err):
		r.add(Problem, "reachable", "cannot reach it: "+cause, "Start it, or check its address, the firewall and whether it expects TLS.")
	case m.denied.keys || len(m.denied.commands) > 0 || m.wrongMode != "" || m.info["role"] == "slave": // another check says it better
	default:
		r.add(Problem, "refusal", "it refuses the lock's script: "+cause, "See the server's log. It must be Redis 6.2 or later, or Valkey, with scripting allowed.")
	}
}

func (r *report) server(m Master) {
	if m.wrongMode != "" {
		r.add(Problem, "mode", "it runs in "+m.wrongMode+" mode, but is listed as a plain server",
			`Give it as redis+sentinel://HOST:PORT?master_name=NAME, or as redis+cluster://HOST:PORT with a prefix such as "{lock}:".`)
	}
	if policy := m.info["maxmemory_policy"]; policy != "" && policy != "noeviction" {
		r.add(Problem, "eviction", "maxmemory-policy is "+policy+", which drops held locks once maxmemory is reached",
			"Run CONFIG SET maxmemory-policy noeviction, and put the same in its configuration file.")
	}
	if role := m.info["role"]; role != "" && role != "master" {
		r.add(Problem, "replica", fmt.Sprintf("it is a replica of %s:%s, not an independent master", m.info["master_host"], m.info["master_port"]),
			"Run REPLICAOF NO ONE on it, or list an independent server in its place.")
	}
}

func (r *report) rights(m Master, prefix string) {
	const grant = "Run ACL SETUSER with the user's name and: "
	if len(m.denied.commands) > 0 {
		r.add(Problem, "acl", "the ACL denies commands that locks need: "+strings.Join(m.denied.commands, ", "),
			grant+"+"+strings.Join(m.denied.commands, " +"))
	}
	if m.denied.keys {
		r.add(Problem, "acl", fmt.Sprintf("the ACL denies the keys under the prefix %q", prefix), grant+"~"+prefix+"*")
	}
	if m.denied.wakeUps {
		r.add(Warning, "acl", "the ACL denies wake-up messages, so waiters poll and get the lock later", grant+"+publish +subscribe &"+prefix+"*")
	}
	if m.Err == nil && !m.SeesRestarts {
		r.add(Warning, "acl", "INFO is denied, so a restart from an old snapshot or a failover goes unnoticed and can break exclusion; "+
			"eviction, replicas and duplicates were not checked", grant+"+info")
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
		m.ClockSkew.Abs().Round(time.Second), direction), "Run NTP on both, set to slew the clock and not to step it.")
}
