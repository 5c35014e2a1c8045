package chaos

import (
	"errors"
	"net"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/link"
)

// replica is a second server that has a master's data as of some time ago.
type replica struct {
	server    testbed.Master
	feed      *link.Link // from the master; nil in an imitation
	lag       *fault
	imitation string
}

// addLaggingReplica gives the master a replica that has all its data so far, and gets no more.
func (m *Master) addLaggingReplica() { m.addReplicaThatLagsAfter(func() {}) }

// addReplicaThatLagsAfter is addLaggingReplica with some work that the replica still follows.
func (m *Master) addReplicaThatLagsAfter(work func()) {
	s := m.stage
	server, err := m.launch()
	s.must(err)
	m.replica = &replica{server: server}
	if s.backend == testbed.Processes {
		m.replicate(work)
	} else {
		work()
		m.replica.imitation = "a container cannot reach another's port, so the replica was filled by DUMP and RESTORE"
		m.ask(func(from *redis.Client) error {
			s.ask(server, func(to *redis.Client) error { return s.copyKeys(from, to) })
			return nil
		})
	}
	m.replica.lag = s.recorder.begin(history.ReplicaLag, m.name, "its replica lags")
	m.replica.lag.landed(true)
	m.replica.lag.imitated(m.replica.imitation)
}

// replicate runs real replication over a link, and breaks the link once work has been replicated.
func (m *Master) replicate(work func()) {
	s := m.stage
	feed, err := link.New(m.server.Addr())
	s.must(err)
	m.replica.feed = feed
	host, port, err := net.SplitHostPort(feed.Addr())
	s.must(err)
	s.ask(m.replica.server, func(c *redis.Client) error {
		s.must(c.Do(s.ctx, "REPLICAOF", host, port).Err())
		s.await("the replica of "+m.name+" to sync", func() bool {
			return strings.Contains(c.Info(s.ctx, "replication").Val(), "master_link_status:up")
		})
		return nil
	})
	work()
	m.ask(func(c *redis.Client) error {
		// WAIT is about the writes of its own connection, and the replica gets all earlier ones first.
		_, err := c.Pipelined(s.ctx, func(pipe redis.Pipeliner) error {
			pipe.Set(s.ctx, "replicated", "", 0)
			pipe.Del(s.ctx, "replicated")
			return pipe.Do(s.ctx, "WAIT", 1, 0).Err()
		})
		return err
	})
	feed.Sever()
}

func (s *Stage) copyKeys(from, to *redis.Client) error {
	keys, err := from.Keys(s.ctx, "*").Result()
	if err != nil {
		return err
	}
	for _, key := range keys {
		var dump *redis.StringCmd
		var left *redis.DurationCmd
		_, err := from.TxPipelined(s.ctx, func(tx redis.Pipeliner) error {
			dump, left = tx.Dump(s.ctx, key), tx.PTTL(s.ctx, key)
			return nil
		})
		if err == nil && left.Val() != 0 {
			err = to.Restore(s.ctx, key, max(0, left.Val()), dump.Val()).Err()
		}
		if err != nil && !errors.Is(err, redis.Nil) { // a key may have gone since it was listed
			return err
		}
	}
	return nil
}

// failOver kills the master, promotes its replica, and leads its address there.
func (m *Master) failOver() {
	f := m.stage.recorder.begin(history.Failover, m.name, "fails over")
	m.stage.must(m.server.Close())
	m.promote(f, nil)
	m.isBack(f)
}

// SplitFailover promotes a replica of the master, but the old server runs on and
// some workers stay with it. end stops that server, and they follow the others.
func (m *Master) SplitFailover(staying ...*Worker) (end func()) {
	s, old := m.stage, m.server
	s.require(len(staying) > 0, "name at least one worker to stay with the old %s", m.name)
	m.requireUp()
	m.addLaggingReplica()
	f := s.recorder.begin(history.SplitFailover, m.name, "fails over, and the old one runs on")
	m.promote(f, staying)
	s.strays = append(s.strays, old)
	m.hangUp()
	f.landed(true)
	return func() {
		for _, w := range staying {
			w.links[m.number-1].Move(m.server.Addr())
		}
		s.must(old.Close())
		f.end()
	}
}

// failOverBehind promotes the replica, as a hosted Redis does that changes a DNS name. The old server
// runs on, and w's open connections stay with it, while its new ones lead to the promoted server.
func (m *Master) failOverBehind(w *Worker) {
	s, old, imitated := m.stage, m.server, m.replica.imitation != ""
	f := s.recorder.begin(history.SplitFailover, m.name, "fails over, and the old one keeps its connections")
	m.promote(f, []*Worker{w})
	s.strays = append(s.strays, old)
	if l := w.links[m.number-1]; imitated && s.Defended() {
		// The defence begins with a replica that goes missing, and an imitated one was never attached.
		f.imitated("a container cannot have a real replica, so the old connections were closed")
		l.Move(m.server.Addr())
	} else {
		l.Redirect(m.server.Addr())
	}
	m.isBack(f)
}

// promote makes the replica the master, for all workers but those staying.
func (m *Master) promote(f *fault, staying []*Worker) {
	s, promoted := m.stage, m.replica
	promoted.lag.end()
	f.imitated(promoted.imitation)
	s.ask(promoted.server, func(c *redis.Client) error { return c.Do(s.ctx, "REPLICAOF", "NO", "ONE").Err() })
	if promoted.imitation == "" && m.hasAOF {
		s.ask(promoted.server, s.awaitAOF)
	}
	m.server, m.replica, m.hasSnapshot = promoted.server, nil, false
	for _, w := range s.workers {
		if !slices.Contains(staying, w) {
			w.links[m.number-1].Move(m.server.Addr())
		}
	}
	s.must(promoted.closeFeed())
}

// awaitAOF waits out the rewrite that follows a sync, before which there is no file to restart from.
func (s *Stage) awaitAOF(c *redis.Client) error {
	s.await("the append-only file", func() bool {
		info := c.Info(s.ctx, "persistence").Val()
		return strings.Contains(info, "aof_rewrite_in_progress:0") && strings.Contains(info, "aof_rewrite_scheduled:0")
	})
	return nil
}

func (r *replica) closeFeed() error {
	if r.feed == nil {
		return nil
	}
	return r.feed.Close()
}
