package rivals

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/redfence/redfence/benchmarks/internal/contender"
)

// zooKeeperJar is Debian's, whose manifest names the jars that it needs.
const zooKeeperJar = "/usr/share/java/zookeeper.jar"

// A tick of half a second allows sessions as short as the shortest lease.
const zooKeeperConfig = `dataDir=%s
clientPortAddress=%s
clientPort=%s
tickTime=500
maxSessionTimeout=600000
admin.enableServer=false
`

var everyone = zk.WorldACL(zk.PermAll)

func serveZooKeeper(ctx context.Context) (*contender.Server, error) {
	java, javaErr := exec.LookPath("java")
	if _, err := os.Stat(zooKeeperJar); err != nil || javaErr != nil {
		return nil, fmt.Errorf("%w: no java or no %s (apt-get install libzookeeper-java default-jre-headless)", errNotInstalled, zooKeeperJar)
	}
	return serve(ctx, recipe{open: openZooKeeper, version: zooKeeperVersion, command: func(dir, addr string) ([]string, error) {
		host, port, _ := strings.Cut(addr, ":")
		config := filepath.Join(dir, "zoo.cfg")
		err := os.WriteFile(config, fmt.Appendf(nil, zooKeeperConfig, dir, host, port), 0o600)
		return []string{java, "-Xmx1g", "-XX:-UsePerfData", "-cp", zooKeeperJar, "org.apache.zookeeper.server.ZooKeeperServerMain", config}, err
	}})
}

func zooKeeperVersion(ctx context.Context, addr string) (string, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if _, err := io.WriteString(conn, "srvr"); err != nil {
		return "", err
	}
	var version string
	_, err = fmt.Fscanf(conn, "Zookeeper version: %s", &version)
	version, _, _ = strings.Cut(version, "-")
	return version, err
}

type zooKeeperLocker struct {
	conn *zk.Conn
	root string
}

func openZooKeeper(ctx context.Context, at contender.Site) (contender.Locker, error) {
	conn, _, err := zk.Connect(at.Addrs, max(at.Lease, time.Second), zk.WithLogger(log.New(io.Discard, "", 0)))
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, conn.Close) // its calls take no context
	return &zooKeeperLocker{conn, "/" + at.Prefix}, nil
}

// Prepare makes each name's parent node, which would cost its first acquire several calls.
func (l *zooKeeperLocker) Prepare(_ context.Context, names []string) error {
	if _, err := l.conn.Create(l.root, nil, 0, everyone); err != nil && !errors.Is(err, zk.ErrNodeExists) {
		return err
	}
	existing, _, err := l.conn.Children(l.root)
	if err != nil {
		return err
	}
	var creates []any
	for _, name := range names {
		if !slices.Contains(existing, name) {
			creates = append(creates, &zk.CreateRequest{Path: l.root + "/" + name, Acl: everyone})
		}
	}
	for batch := range slices.Chunk(creates, 1000) {
		if _, err := l.conn.Multi(batch...); err != nil {
			return err
		}
	}
	return nil
}

func (l *zooKeeperLocker) Acquire(_ context.Context, name string) (contender.Lock, error) {
	lock := zk.NewLock(l.conn, l.root+"/"+name, everyone)
	return contender.ReleaseFunc(func(context.Context) error { return lock.Unlock() }), lock.Lock()
}

func (l *zooKeeperLocker) Close() error {
	l.conn.Close()
	return nil
}
