package testbed

import (
	"cmp"
	"fmt"
	"strings"
)

// This file has what a hosted Redis adds to a plain one: an eviction policy, and replicas.

type memory struct {
	policy  string // empty if the server has no limit
	evicted int
}

func (m memory) memorySection() string {
	limit := 0
	if m.policy != "" {
		limit = 1 << 30
	}
	return fmt.Sprintf("# Memory\r\nmaxmemory:%d\r\nmaxmemory_policy:%s\r\n", limit, cmp.Or(m.policy, "noeviction"))
}

// SetPolicy has INFO show a memory limit with this eviction policy, or no limit if it is empty. Only Evict evicts.
func (s *Server) SetPolicy(policy string) {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.policy = policy
}

// Evict deletes the keys of database 0 that choose picks. expires says that a key has a TTL.
func (s *Server) Evict(choose func(key string, expires bool) bool) {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.redis.SetTime(s.now())
	for _, key := range s.redis.Keys() {
		if choose(key, s.redis.TTL(key) > 0) {
			s.redis.Del(key)
			s.evicted++
		}
	}
}

// SetReplicas has INFO show so many live replicas. As on Redis, the first to attach changes the replication id.
func (s *Server) SetReplicas(count int) {
	s.turn.Lock()
	defer s.turn.Unlock()
	if s.replicas == 0 && count > 0 && s.formerReplID == noReplicationID && s.replID != noReplicationID {
		s.replID = randomID()
	}
	s.replicas = count
}

// ForgetPromotion is what is left of a promotion once Redis has freed its backlog: a new replication id, and no former one.
func (s *Server) ForgetPromotion() {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.replID, s.formerReplID = randomID(), noReplicationID
}

// ZeroReplicationID has INFO show a replication id of zeros, as some other servers always do.
func (s *Server) ZeroReplicationID() {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.replID = noReplicationID
}

// ReplicationID is the master_replid that INFO shows.
func (s *Server) ReplicationID() string {
	s.turn.Lock()
	defer s.turn.Unlock()
	return s.replID
}

func (r replication) replicaLines() string {
	var lines strings.Builder
	fmt.Fprintf(&lines, "connected_slaves:%d\r\n", r.replicas)
	for i := range r.replicas {
		fmt.Fprintf(&lines, "slave%d:ip=127.0.0.1,port=%d,state=online,offset=0,lag=0\r\n", i, 6380+i)
	}
	return lines.String()
}
