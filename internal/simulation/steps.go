package simulation

import (
	"time"

	"github.com/redfence/redfence/internal/quorum"
)

// The methods of this file model repair.lua.

const reservation = time.Second

func keyOf(name int) string { return string(rune('0' + name)) }
func nameOf(key string) int { return int(key[0] - '0') }

func (m *master) currentNonce() string {
	if m.storedRun != m.run {
		return ""
	}
	return m.nonce
}

func (m *master) matches(ref quorum.Ref) bool {
	return ref.Nonce == m.currentNonce() && ref.Member == m.member()
}

func (m *master) status() quorum.Status {
	s := quorum.Status{Member: m.member(), Past: m.past, Nonce: m.currentNonce(), Cohort: m.cohort, Floor: m.floor, MaxTTL: m.maxTTL}
	if m.nonce != "" && !m.admitted {
		s.MarkAge = m.clock() - m.marked
	}
	return s
}

func (m *master) mark(nonce string) {
	if !m.member() && m.currentNonce() == "" {
		nonce += "@" + m.clock().String()
		m.storedRun, m.admitted, m.nonce, m.marked = m.run, false, nonce, m.clock()
		m.cohort, m.copying = nil, 0
	}
}

func (m *master) admit(admission quorum.Admission) {
	m.world.checker.noteMembers() // an outage lasts until this moment
	m.floor, m.maxTTL = max(m.floor, admission.Floor), max(m.maxTTL, admission.MaxTTL)
	m.admitted, m.past, m.cohort = true, true, admission.Cohort
}

func (m *master) reserve(client int) error {
	if m.copier != client && m.copying > m.clock() {
		return quorum.ErrBusy
	}
	m.copier, m.copying = client, m.clock()+reservation
	return nil
}

func (m *master) page(name int) (page quorum.Page) {
	if lease := m.view(keyOf(name)); lease.Holder != "" {
		page.Leases = append(page.Leases, lease)
	}
	if record := m.records[name]; record.Promised != 0 {
		record.Key = keyOf(name)
		page.Records = append(page.Records, record)
	}
	return page
}

func (m *master) view(key string) quorum.Lease {
	holder, left := m.lease(nameOf(key))
	return quorum.Lease{Key: key, Holder: holder, Left: left}
}

func (m *master) storedCounters() (counters []quorum.Counter) {
	for slot, value := range m.counters {
		if value > 0 {
			counters = append(counters, quorum.Counter{Slot: slot, Value: value})
		}
	}
	return counters
}

func (m *master) merge(page quorum.Page) {
	for _, counter := range page.Counters {
		m.counters[counter.Slot] = max(m.counters[counter.Slot], counter.Value)
	}
	for _, lease := range page.Leases {
		name := nameOf(lease.Key)
		holder, left := m.lease(name)
		if holder != "" && holder != lease.Holder {
			lease.Holder = quorum.Blocked
		}
		m.set(name, lease.Holder, max(left, lease.Left, time.Millisecond))
		m.world.reach(CopiedLock)
		if lease.Holder == quorum.Blocked {
			m.world.reach(BlockedKey)
		}
	}
	for _, copied := range page.Records {
		record := &m.records[nameOf(copied.Key)]
		record.Promised = max(record.Promised, copied.Promised)
		if copied.Ballot > record.Ballot {
			record.Ballot, record.Value = copied.Ballot, copied.Value
			m.world.reach(CopiedRecord)
		}
	}
}
