// Package testdb starts throwaway PostgreSQL, MariaDB and MySQL servers on loopback,
// from the programs in Debian's packages, for tests, benchmarks and
// examples. It works as root too. A server and its files go when it is closed,
// or when the process that started it ends in any way.
package testdb

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"
)

// ErrNotInstalled reports that this machine cannot run the server.
var ErrNotInstalled = errors.New("testdb: server not installed")

var errExited = errors.New("the server exited")

const (
	startTimeout = 2 * time.Minute
	// Another process can take a free port before the server binds it.
	startAttempts = 3
)

// Server is a running server with one empty database.
type Server struct {
	Driver string // a database/sql driver that this package registers
	DSN    string // ends in a query string, so "&name=value" adds a setting
	Addr   string // host:port

	process *process
}

// Open returns a new pool of connections, which the caller closes.
func (s *Server) Open() (*sql.DB, error) { return sql.Open(s.Driver, s.DSN) }

// Close stops the server and removes its files. A second call does nothing.
func (s *Server) Close() { s.process.stop() }

// site is where one server lives.
type site struct{ dir, port, password string }

func (s site) addr() string            { return net.JoinHostPort("127.0.0.1", s.port) }
func (s site) path(name string) string { return filepath.Join(s.dir, name) }

// recipe says how to run one kind of server at a site.
type recipe struct {
	driver, dsn string
	secret      string // written to the file "secret" before setup
	setup       []string
	serve       []string
	stopSignal  string
}

func start(ctx context.Context, name string, plan func(site) recipe) (server *Server, err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for range startAttempts {
		if server, err = startOnce(ctx, plan); !errors.Is(err, errExited) {
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("testdb: start %s: %w", name, err)
	}
	return server, nil
}

func startOnce(ctx context.Context, plan func(site) recipe) (*Server, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "redfence-db-")
	if err != nil {
		return nil, err
	}
	at := site{dir: dir, port: port, password: rand.Text()}
	r := plan(at)
	p, err := launch(at, r)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	server := &Server{Driver: r.driver, DSN: r.dsn, Addr: at.addr(), process: p}
	if err := server.awaitReady(ctx); err != nil {
		err = fmt.Errorf("%w; its log:\n%s", err, p.output())
		server.Close()
		return nil, err
	}
	return server, nil
}

func (s *Server) awaitReady(ctx context.Context) error {
	db, err := s.Open()
	if err != nil {
		return err
	}
	defer db.Close()
	for {
		err := db.PingContext(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-s.process.exited:
			return errExited
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func freePort() (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return strconv.Itoa(l.Addr().(*net.TCPAddr).Port), l.Close()
}

// find returns the path of a program, looking first where Debian puts it.
func find(program, debianDirs, debianPackage string) (string, error) {
	matches, _ := filepath.Glob(filepath.Join(debianDirs, program)) // the pattern is ours, and well formed
	if len(matches) > 0 {
		return matches[len(matches)-1], nil
	}
	path, err := exec.LookPath(program)
	if err != nil {
		return "", fmt.Errorf("%w: no %s (apt-get install %s)", ErrNotInstalled, program, debianPackage)
	}
	return path, nil
}
