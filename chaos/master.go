package chaos

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/chaos/internal/history"
	"github.com/redfence/redfence/internal/testbed"
)

// Master is one Redis server of a stage.
type Master struct {
	stage  *Stage
	number int
	name   string
	hasAOF bool
	server testbed.Master
	client *redis.Client // made on first use, for one run of the server

	fakeClock     bool
	skew          time.Duration
	hasSnapshot   bool
	keys          map[string]int // where in the history the keys are that the last look saw
	replica       *replica
	death, freeze *fault // nil unless it is in that state
}

func newMaster(s *Stage, number int) *Master {
	return &Master{
		stage: s, number: number, name: "M" + strconv.Itoa(number),
		hasAOF: slices.Contains(s.scenario.withAOF, number), fakeClock: s.scenario.FakeClock && s.backend == testbed.Processes,
	}
}

// launch starts a server for this master, with a real clock if a fake one is not to be had.
func (m *Master) launch() (testbed.Master, error) {
	config := testbed.Config{FakeClock: m.fakeClock, LateJumps: true, Args: []string{"--repl-diskless-sync", "no"}}
	if m.hasAOF {
		config.Args = append(config.Args, "--appendonly", "yes")
	}
	server, err := m.stage.backend.Start(m.stage.ctx, config)
	if m.fakeClock && errors.Is(err, testbed.ErrUnavailable) {
		m.fakeClock = false
		return m.launch()
	}
	return server, err
}

// Kill ends the server with SIGKILL.
func (m *Master) Kill() {
	m.stage.require(m.death == nil, "%s is down already", m.name)
	m.freeze.end()
	m.death, m.freeze = m.stage.recorder.begin(history.MasterKilled, m.name, "down"), nil
	m.stage.must(m.server.Kill())
	m.death.landed(true)
	m.stage.lookAtMasters()
}

// Snapshot saves the server's data for a later Restart.
func (m *Master) Snapshot() {
	m.ask(func(c *redis.Client) error { return c.Save(m.stage.ctx).Err() })
	m.hasSnapshot = true
}

// Restart kills the server if it runs, and starts it again: from its last
// Snapshot if keepData is set, and otherwise empty.
func (m *Master) Restart(keepData bool) {
	kind, label := history.RestartEmpty, "restarts empty"
	switch {
	case keepData && m.hasAOF:
		kind, label = history.RestartAOF, "restarts from its AOF"
	case keepData:
		m.stage.require(m.hasSnapshot, "%s has no snapshot to restart from", m.name)
		kind, label = history.RestartSnapshot, "restarts from a snapshot"
	default:
		m.hasSnapshot = false
	}
	f := m.stage.recorder.begin(kind, m.name, label)
	m.stage.must(m.server.Restart(keepData))
	m.isBack(f)
}

// flush empties the server, which keeps its identity and its connections.
func (m *Master) flush() {
	f := m.stage.recorder.begin(history.Flush, m.name, "flushed")
	m.ask(func(c *redis.Client) error { return c.FlushAll(m.stage.ctx).Err() })
	m.isBack(f)
}

// evict has the server evict every key that has a TTL, as a cache does that is full for a moment.
func (m *Master) evict() {
	s := m.stage
	s.await("a lock's key on "+m.name, func() bool { return len(m.holders()) > 0 })
	f := s.recorder.begin(history.Eviction, m.name, "evicts")
	m.ask(func(c *redis.Client) error {
		s.must(c.ConfigSet(s.ctx, "maxmemory-policy", "volatile-ttl").Err())
		s.must(c.ConfigSet(s.ctx, "maxmemory", "1").Err())
		s.await(m.name+" to evict", func() bool {
			keyspace, err := c.Info(s.ctx, "keyspace").Result()
			s.must(err)
			return !strings.Contains(keyspace, "expires=") || strings.Contains(keyspace, "expires=0")
		})
		f.landed(!strings.Contains(c.Info(s.ctx, "stats").Val(), "evicted_keys:0"))
		return c.ConfigSet(s.ctx, "maxmemory", "0").Err()
	})
	f.end()
	s.lookAtMasters()
}

func (m *Master) isBack(by *fault) {
	m.hangUp()
	by.landed(true)
	for _, f := range []*fault{by, m.death, m.freeze} {
		f.end()
	}
	m.death, m.freeze = nil, nil
	m.stage.lookAtMasters()
}

// Pause stops the server with SIGSTOP.
func (m *Master) Pause() {
	m.requireUp()
	m.freeze = m.stage.recorder.begin(history.MasterPaused, m.name, "paused")
	m.stage.must(m.server.Freeze())
	m.freeze.landed(true)
}

// Resume lets a paused server go on.
func (m *Master) Resume() {
	m.stage.require(m.freeze != nil, "%s is not paused", m.name)
	m.stage.must(m.server.Resume())
	m.freeze.end()
	m.freeze = nil
}

func (m *Master) requireUp() {
	m.stage.require(m.death == nil && m.freeze == nil, "%s is down or paused", m.name)
}

// ask talks to the server directly, past any broken link.
func (m *Master) ask(use func(*redis.Client) error) {
	m.requireUp()
	if m.client == nil {
		m.client = directClient(m.server)
	}
	m.stage.must(use(m.client))
}

func (m *Master) hangUp() {
	if m.client != nil {
		m.client.Close()
		m.client = nil
	}
}

func directClient(server testbed.Master) *redis.Client {
	return redis.NewClient(&redis.Options{Addr: server.Addr(), ReadTimeout: patience})
}

func (s *Stage) ask(server testbed.Master, use func(*redis.Client) error) {
	client := directClient(server)
	defer client.Close()
	s.must(use(client))
}

func (m *Master) close() (err error) {
	m.hangUp()
	if m.replica != nil {
		err = errors.Join(m.replica.server.Close(), m.replica.closeFeed())
	}
	if m.server != nil {
		err = errors.Join(err, m.server.Close())
	}
	return err
}
