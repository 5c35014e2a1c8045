package master

import (
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// policyDelay keeps the first look at a master's eviction policy from taking
	// the one connection that a new client has, just when its first lock needs it.
	policyDelay = 500 * time.Millisecond
	// policyPause spaces the later looks, since the policy can be changed while the master runs.
	policyPause = 5 * time.Minute
)

// checkPolicy follows an answer at about now, and tells OnEviction if the master may evict keys.
func (g *Links) checkPolicy(master int, now time.Time) {
	s := g.servers[master]
	due := s.policyDue.Load()
	if due == nil {
		s.policyDue.Store(new(now.Add(policyDelay)))
	}
	if g.config.OnEviction == nil || due == nil || now.Before(*due) || !s.policyDue.CompareAndSwap(due, new(now.Add(policyPause))) {
		return
	}
	g.start(func() {
		r := s.enter()
		defer s.leave(r)
		node, err := s.node(g.ctx, r)
		if err != nil {
			return
		}
		// A master that denies INFO shows no policy, and is reported for that.
		info := redis.NewInfoCmd(g.ctx, "info", "memory")
		_ = node.Process(g.ctx, info)
		policy := info.Item("Memory", "maxmemory_policy")
		if policy != "" && policy != "noeviction" && info.Item("Memory", "maxmemory") != "0" {
			g.config.OnEviction(g.Name(master), policy)
		}
	})
}
