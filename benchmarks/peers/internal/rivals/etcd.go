package rivals

import (
	"context"
	"errors"
	"fmt"
	"os/exec"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"
	"go.uber.org/zap"

	"github.com/redfence/redfence/benchmarks/internal/contender"
)

func serveEtcd(ctx context.Context) (*contender.Server, error) {
	program, err := exec.LookPath("etcd")
	if err != nil {
		return nil, fmt.Errorf("%w: no etcd (apt-get install etcd-server)", errNotInstalled)
	}
	return serve(ctx, recipe{open: openEtcd, version: etcdVersion, command: func(dir, addr string) ([]string, error) {
		peerAddr, err := freeAddr()
		client, peer := "http://"+addr, "http://"+peerAddr
		return []string{
			program, "--data-dir", dir, "--listen-client-urls", client, "--advertise-client-urls", client,
			"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default=" + peer,
		}, err
	}})
}

func dialEtcd(addr string) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: []string{addr}, Logger: zap.NewNop()})
}

func etcdVersion(ctx context.Context, addr string) (string, error) {
	client, err := dialEtcd(addr)
	if err != nil {
		return "", err
	}
	defer client.Close()
	status, err := client.Status(ctx, addr)
	if err != nil {
		return "", err
	}
	return status.Version, nil
}

// etcdLocker has one session for all its locks, which saves a lease for each.
type etcdLocker struct {
	session *concurrency.Session
	prefix  string
}

func openEtcd(ctx context.Context, at contender.Site) (contender.Locker, error) {
	client, err := dialEtcd(at.Addrs[0])
	if err != nil {
		return nil, err
	}
	session, err := concurrency.NewSession(client, concurrency.WithContext(ctx), concurrency.WithTTL(int(at.Lease.Seconds())))
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	return &etcdLocker{session, at.Prefix}, nil
}

func (l *etcdLocker) Acquire(ctx context.Context, name string) (contender.Lock, error) {
	mutex := concurrency.NewMutex(l.session, l.prefix+name)
	return contender.ReleaseFunc(func(ctx context.Context) error {
		select {
		case <-l.session.Done():
			return contender.ErrNotHeld
		default:
			return mutex.Unlock(ctx)
		}
	}), mutex.Lock(ctx)
}

func (l *etcdLocker) Campaign(ctx context.Context, name string) (contender.Lock, error) {
	election := concurrency.NewElection(l.session, l.prefix+name)
	return contender.ReleaseFunc(election.Resign), election.Campaign(ctx, "candidate")
}

// Close leaves the session's lease to expire.
func (l *etcdLocker) Close() error {
	l.session.Orphan()
	return l.session.Client().Close()
}
