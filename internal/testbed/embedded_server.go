package testbed

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
)

const noReplicationID = "0000000000000000000000000000000000000000"

// Server is one life of an embedded master: miniredis, with a hook that adds a
// running clock, INFO, SAVE, the role of a replica, freezing and faster scripts.
// It needs no socket, so it also runs under testing/synctest.
type Server struct {
	redis     *miniredis.Miniredis
	wire      *server.Server
	listener  net.Listener // nil unless it serves a port
	accepting sync.WaitGroup
	runID     string
	now       func() time.Time
	clients   sync.Map // the *clientState of each connection's *server.Peer

	turn      sync.Mutex // held while a command runs, as Redis runs one at a time
	thawed    *sync.Cond
	frozen    bool
	stopped   bool
	saved     Snapshot
	databases int // how many may hold keys; miniredis slows down with each that is touched
	scripts   map[string]*script
	denied    string // a command that it refuses, as an ACL would
	diskFull  bool   // so it refuses every write
	replication
	memory
}

type replication struct {
	replica              bool
	replicas             int // that follow it
	replID, formerReplID string
}

type clientState struct{ running, inMulti bool }

// NewServer starts a server with the keys of disk, and now as its wall clock.
func NewServer(disk Snapshot, now func() time.Time) (*Server, error) {
	s := &Server{
		redis: miniredis.NewMiniRedis(), runID: randomID(), now: now, saved: disk, databases: 1,
		scripts: map[string]*script{}, replication: replication{replID: randomID(), formerReplID: noReplicationID},
	}
	s.thawed = sync.NewCond(&s.turn)
	s.redis.SetTime(now())
	s.redis.ClockTTL(true)
	if err := s.Load(disk); err != nil {
		return nil, err
	}
	// Dial starts miniredis without a listener, so that no client can get in
	// before the hook is set.
	conn, err := s.redis.Dial()
	if err != nil {
		return nil, err
	}
	conn.Close()
	s.wire = s.redis.Server()
	s.wire.SetPreHook(s.intercept)
	return s, nil
}

func randomID() string {
	var id [20]byte
	rand.Read(id[:])
	return fmt.Sprintf("%x", id)
}

func startServer(listen func(addr string) (net.Listener, error), addr, password string, disk Snapshot, now func() time.Time) (*Server, error) {
	s, err := NewServer(disk, now)
	if err != nil {
		return nil, err
	}
	s.redis.RequireAuth(password)
	if s.listener, err = listen(addr); err != nil {
		s.Close()
		return nil, err
	}
	s.accepting.Go(s.accept)
	return s, nil
}

func (s *Server) accept() {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			return
		}
		s.wire.ServeConn(conn)
	}
}

// Session is a connection whose commands run on the caller's goroutine.
type Session struct {
	server *Server
	peer   *server.Peer
}

// Connect opens a session. Published messages reach replies from another goroutine.
func (s *Server) Connect(replies io.Writer) *Session {
	return &Session{server: s, peer: server.NewPeer(bufio.NewWriterSize(replies, 512))}
}

// Do runs a command and writes its reply.
func (c *Session) Do(command ...string) {
	c.server.wire.Dispatch(c.peer, command)
	c.peer.Flush()
}

// Close ends the session's subscriptions. Call it before the server's Close.
func (c *Session) Close() {
	c.Do("UNSUBSCRIBE")
	c.Do("PUNSUBSCRIBE")
	c.server.clients.Delete(c.peer)
}

// intercept sees a client's command twice: on arrival, and again when run
// dispatches it. It sees a script's commands once. If miniredis runs the script,
// they come from a peer that has a context from birth and is not among the clients.
func (s *Server) intercept(peer *server.Peer, cmd string, args ...string) (handled bool) {
	entry, known := s.clients.Load(peer)
	if !known && peer.Ctx == nil {
		entry = &clientState{}
		s.clients.Store(peer, entry)
		peer.OnDisconnect(func() { s.clients.Delete(peer) })
	}
	client, _ := entry.(*clientState)
	if client != nil && !client.running {
		client.running = true
		s.run(peer, client, cmd, args)
		client.running = false
		return true
	}
	switch {
	case cmd == s.denied:
		peer.WriteError("NOPERM this user has no permissions to run the '" + strings.ToLower(cmd) + "' command")
	case cmd == "INFO":
		return s.info(peer, args)
	case cmd == "SAVE":
		s.save(peer)
	case cmd == "REPLICAOF" && len(args) == 2:
		// No link is made: it is the replica of a master that never answers.
		s.setRole(!strings.EqualFold(args[0], "no"))
		peer.WriteOK()
	case s.replica && s.writes(cmd):
		peer.WriteError("READONLY You can't write against a read only replica.")
	case s.diskFull && s.writes(cmd):
		peer.WriteError("MISCONF Errors writing to the AOF file: No space left on device")
	case cmd == "SELECT" || cmd == "SWAPDB" || cmd == "MOVE" || cmd == "COPY":
		s.databases = databases
		return false
	default:
		return client != nil && s.scripting(peer, client, cmd, args)
	}
	return true
}

var (
	blockingCommands = []string{"BLMOVE", "BLPOP", "BRPOP", "BRPOPLPUSH", "BZPOPMAX", "BZPOPMIN", "XREAD", "XREADGROUP"}
	keylessCommands  = strings.Fields(`AUTH CLIENT CLUSTER COMMAND DISCARD ECHO EVAL EVALSHA EXEC HELLO MEMORY MULTI PING
		PSUBSCRIBE PUBLISH PUBSUB PUNSUBSCRIBE QUIT SCRIPT SELECT SUBSCRIBE TIME UNSUBSCRIBE UNWATCH WATCH`)
)

func (s *Server) writes(cmd string) bool {
	return s.wire.IsRegisteredCommand(cmd) && !s.wire.IsReadOnlyCommand(cmd) && !slices.Contains(keylessCommands, cmd)
}

func (s *Server) run(peer *server.Peer, client *clientState, cmd string, args []string) {
	s.turn.Lock()
	for s.frozen && !s.stopped {
		s.thawed.Wait()
	}
	if s.stopped {
		s.turn.Unlock()
		return
	}
	// Time moves between commands only, so no key expires in mid-script.
	s.redis.SetTime(s.now())
	if slices.Contains(blockingCommands, cmd) {
		s.turn.Unlock()
	} else {
		defer s.turn.Unlock()
	}
	s.wire.Dispatch(peer, append([]string{cmd}, args...))
	client.inMulti = cmd == "MULTI" || (client.inMulti && cmd != "EXEC" && cmd != "DISCARD")
}

func (s *Server) info(peer *server.Peer, sections []string) (handled bool) {
	wanted := func(name string) bool {
		return len(sections) == 0 || slices.ContainsFunc(sections, func(section string) bool { return strings.EqualFold(section, name) })
	}
	var parts []string
	if wanted("server") {
		parts = append(parts, "# Server\r\nredis_version:7.0.0\r\nredis_mode:standalone\r\nrun_id:"+s.runID+"\r\n")
	}
	if wanted("replication") {
		role := "master"
		if s.replica {
			role = "slave"
		}
		parts = append(parts, "# Replication\r\nrole:"+role+"\r\n"+s.replicaLines()+"master_replid:"+s.replID+"\r\nmaster_replid2:"+s.formerReplID+"\r\n")
	}
	if wanted("memory") {
		parts = append(parts, s.memorySection())
	}
	if wanted("stats") {
		parts = append(parts, fmt.Sprintf("# Stats\r\nevicted_keys:%d\r\n", s.evicted))
	}
	if parts != nil {
		peer.WriteBulk(strings.Join(parts, "\r\n"))
	}
	return parts != nil
}

func (s *Server) save(peer *server.Peer) {
	saved, err := s.snapshot()
	if err != nil {
		peer.WriteError("ERR " + err.Error())
		return
	}
	s.saved = saved
	peer.WriteOK()
}

func (s *Server) setRole(replica bool) {
	if s.replica && !replica {
		s.replID, s.formerReplID = randomID(), s.replID
	}
	s.replica = replica
}

// Follow makes s a replica of primary, with the keys that primary has now and no later ones.
func (s *Server) Follow(primary *Server) error {
	keys, err := primary.Snapshot()
	if err != nil {
		return err
	}
	primary.turn.Lock()
	id := primary.replID
	primary.turn.Unlock()
	s.turn.Lock()
	s.replication = replication{replica: true, replID: id, formerReplID: noReplicationID}
	s.turn.Unlock()
	return s.Load(keys)
}

// Promote is REPLICAOF NO ONE.
func (s *Server) Promote() {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.setRole(false)
}

// Deny has the server refuse a command, also in scripts. The empty string allows all again.
func (s *Server) Deny(command string) {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.denied = strings.ToUpper(command)
}

// RefuseWrites has the server refuse every write, also in scripts, as one with a full disk does.
func (s *Server) RefuseWrites(refuse bool) {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.diskFull = refuse
}

// RunID is the run_id that INFO shows.
func (s *Server) RunID() string { return s.runID }

// Get is the string under key in database 0, or empty.
func (s *Server) Get(key string) string {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.redis.SetTime(s.now())
	value, _ := s.redis.Get(key) // fails only if there is no such string
	return value
}

// Field is a field of the hash under key in database 0, or empty.
func (s *Server) Field(key, field string) string { return s.redis.HGet(key, field) }

// Fields names those of the hash under key in database 0.
func (s *Server) Fields(key string) []string {
	fields, _ := s.redis.HKeys(key) // fails only if there is no such hash
	return fields
}

func (s *Server) setFrozen(frozen bool) {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.frozen = frozen
	s.thawed.Broadcast()
}

// Close drops the commands that have not run.
func (s *Server) Close() {
	if s.listener != nil {
		s.listener.Close()
		s.accepting.Wait()
	}
	s.turn.Lock()
	s.stopped = true
	s.thawed.Broadcast()
	s.turn.Unlock()
	s.redis.Close()
}

// stop closes the server, and returns what is on "disk".
func (s *Server) stop(appendOnly bool) (Snapshot, error) {
	s.Close()
	if appendOnly {
		return s.Snapshot()
	}
	return s.saved, nil
}
