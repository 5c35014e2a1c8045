package container

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"

	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/internal/launch"
)

const pollInterval = 10 * time.Millisecond

type master struct {
	port   *launch.Port
	docker *testcontainers.DockerClient
	id     string

	mu         sync.Mutex
	supervisor *supervisor
	closed     bool
}

func (m *master) boot(ctx context.Context, req testcontainers.ContainerRequest) error {
	// A creation that is abandoned halfway leaves a container whose id nobody
	// knows. Only a pull, which comes before it, is worth interrupting.
	create := ctx
	if Available(ctx) == nil {
		create = context.WithoutCancel(ctx)
	}
	box, err := testcontainers.GenericContainer(create, testcontainers.GenericContainerRequest{ContainerRequest: req})
	if err != nil {
		return fmt.Errorf("testbed: image %s: %w", req.Image, err)
	}
	m.id = box.GetContainerID()
	// Attached first, so that the container never runs without its lifeline.
	if m.supervisor, err = attach(ctx, m.docker, m.id); err != nil {
		return err
	}
	if _, err := m.docker.ContainerStart(ctx, m.id, client.ContainerStartOptions{}); err != nil {
		return err
	}
	return m.start(ctx)
}

func (m *master) start(ctx context.Context) error {
	if err := m.supervisor.tell("start"); err != nil {
		return err
	}
	return poll(ctx, func() (bool, error) {
		alive, _, stateErr := m.supervisor.state()
		log, logErr := m.supervisor.ask("log")
		err := errors.Join(stateErr, logErr)
		if err == nil && !alive {
			err = launch.Failure(log)
		}
		return launch.Ready(log), err
	})
}

func poll(ctx context.Context, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, testbed.StartTimeout)
	defer cancel()
	return launch.Poll(ctx, pollInterval, done)
}

func (m *master) Addr() string { return m.port.Addr() }

func (m *master) Kill() error   { return m.tellUnlessClosed("kill") }
func (m *master) Resume() error { return m.tellUnlessClosed("resume") }

func (m *master) tellUnlessClosed(order string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil
	}
	return m.supervisor.tell(order)
}

func (m *master) Restart(keepData bool) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return testbed.ErrClosed
	}
	orders := []string{"kill"}
	if !keepData {
		orders = append(orders, "wipe")
	}
	if err := m.supervisor.tell(orders...); err != nil {
		return err
	}
	return m.start(context.Background())
}

func (m *master) Freeze() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return testbed.ErrNotRunning
	}
	if err := m.supervisor.tell("freeze"); err != nil {
		return err
	}
	return poll(context.Background(), func() (bool, error) {
		alive, stopped, err := m.supervisor.state()
		if err == nil && !alive {
			err = testbed.ErrNotRunning
		}
		return stopped, err
	})
}

func (m *master) Close() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.closed {
		return nil
	}
	m.closed = true
	defer m.port.Release()
	defer m.docker.Close()
	if m.supervisor != nil {
		defer m.supervisor.close()
	}
	if m.id == "" {
		return nil
	}
	return poll(context.Background(), m.remove)
}

// remove reports true once the container is gone. A conflict means that Docker
// is already removing it.
func (m *master) remove() (bool, error) {
	ctx, cancel := context.WithTimeout(context.Background(), testbed.StartTimeout)
	defer cancel()
	_, err := m.docker.ContainerRemove(ctx, m.id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	switch {
	case err == nil || errdefs.IsNotFound(err):
		return true, nil
	case errdefs.IsConflict(err):
		return false, nil
	default:
		return false, err
	}
}
