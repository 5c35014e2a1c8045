package testbed

import (
	"crypto/rand"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/alicebob/miniredis/v2"
	"github.com/alicebob/miniredis/v2/server"
)

// miniServer is one life of an embedded master: miniredis, with a hook that adds
// a running clock, INFO server, SAVE and freezing.
type miniServer struct {
	redis     *miniredis.Miniredis
	wire      *server.Server
	listener  net.Listener
	accepting sync.WaitGroup
	runID     string
	now       func() time.Time
	idle      sync.Map // by the *server.Peer of each connection: is it between commands?

	turn    sync.Mutex // held while a command runs, as Redis runs one at a time
	thawed  *sync.Cond
	frozen  bool
	stopped bool
	saved   snapshot
}

func startMiniServer(addr, password string, disk snapshot, now func() time.Time) (*miniServer, error) {
	var id [20]byte
	rand.Read(id[:])
	s := &miniServer{redis: miniredis.NewMiniRedis(), runID: fmt.Sprintf("%x", id), now: now, saved: disk}
	s.thawed = sync.NewCond(&s.turn)
	s.redis.RequireAuth(password)
	s.redis.SetTime(now())
	s.redis.ClockTTL(true)
	if err := disk.restore(s.redis, now()); err != nil {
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
	if s.listener, err = net.Listen("tcp4", addr); err != nil {
		s.redis.Close()
		return nil, err
	}
	s.accepting.Go(s.accept)
	return s, nil
}

func (s *miniServer) accept() {
	for {
		conn, err := s.listener.Accept()
		if err != nil {
			return
		}
		s.wire.ServeConn(conn)
	}
}

// intercept sees a client's command twice: on arrival, and again when run
// dispatches it. It sees a script's commands once, from a peer that has a
// context from birth and is never idle.
func (s *miniServer) intercept(peer *server.Peer, cmd string, args ...string) (handled bool) {
	if peer.Ctx == nil {
		if _, known := s.idle.LoadOrStore(peer, true); !known {
			peer.OnDisconnect(func() { s.idle.Delete(peer) })
		}
	}
	if s.idle.CompareAndSwap(peer, true, false) {
		s.run(peer, cmd, args)
		s.idle.Store(peer, true)
		return true
	}
	switch {
	case cmd == "INFO" && (len(args) == 0 || strings.EqualFold(args[0], "server")):
		peer.WriteBulk("# Server\r\nredis_version:7.0.0\r\nredis_mode:standalone\r\nrun_id:" + s.runID + "\r\n")
	case cmd == "SAVE":
		s.save(peer)
	default:
		return false
	}
	return true
}

var blockingCommands = []string{"BLMOVE", "BLPOP", "BRPOP", "BRPOPLPUSH", "BZPOPMAX", "BZPOPMIN", "XREAD", "XREADGROUP"}

func (s *miniServer) run(peer *server.Peer, cmd string, args []string) {
	s.turn.Lock()
	endTurn := sync.OnceFunc(s.turn.Unlock)
	defer endTurn()
	for s.frozen && !s.stopped {
		s.thawed.Wait()
	}
	if s.stopped {
		return
	}
	// Time moves between commands only, so no key expires in mid-script.
	s.redis.SetTime(s.now())
	if slices.Contains(blockingCommands, cmd) {
		endTurn()
	}
	s.wire.Dispatch(peer, append([]string{cmd}, args...))
}

func (s *miniServer) save(peer *server.Peer) {
	saved, err := takeSnapshot(s.redis, s.now())
	if err != nil {
		peer.WriteError("ERR " + err.Error())
		return
	}
	s.saved = saved
	peer.WriteOK()
}

func (s *miniServer) setFrozen(frozen bool) {
	s.turn.Lock()
	defer s.turn.Unlock()
	s.frozen = frozen
	s.thawed.Broadcast()
}

// stop drops the commands that have not run, and returns what is on "disk".
func (s *miniServer) stop(appendOnly bool) (snapshot, error) {
	s.listener.Close()
	s.accepting.Wait()
	s.turn.Lock()
	s.stopped = true
	s.thawed.Broadcast()
	s.turn.Unlock()
	s.redis.Close()
	if appendOnly {
		return takeSnapshot(s.redis, s.now())
	}
	return s.saved, nil
}
