// Package container is the testbed back end that runs each master in a Docker
// container. It is a package of its own so that only its users compile
// testcontainers-go.
//
// Faults strike the server inside the container, which stays up until Close. So
// Docker may accept a connection to a killed master and then close it, where a
// killed process would refuse it.
package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"sync"

	dockercontainer "github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	tclog "github.com/testcontainers/testcontainers-go/log"

	"github.com/redfence/redfence/internal/testbed"
	"github.com/redfence/redfence/internal/testbed/internal/launch"
)

// Backend runs containers of [Image], pulling it if need be. It offers no fake
// clock and no sentinel.
var Backend testbed.Backend = backend{}

// Image is $REDFENCE_REDIS_IMAGE, or else the official Redis image. It must hold
// redis-server, sh, cat and rm.
func Image() string { return cmp.Or(os.Getenv("REDFENCE_REDIS_IMAGE"), "redis:8") }

// Available returns nil if an engine answers and has [Image] without a pull.
// Otherwise the error matches [testbed.ErrUnavailable].
func Available(ctx context.Context) error {
	docker, err := connect(ctx)
	if err != nil {
		return err
	}
	defer docker.Close()
	if _, err := docker.ImageInspect(ctx, Image()); err != nil {
		return fmt.Errorf("%w: pull %s, or run scripts/build-redis-image.sh and set REDFENCE_REDIS_IMAGE: %w",
			testbed.ErrUnavailable, Image(), err)
	}
	return nil
}

// configure turns off the reaper, which needs a registry and has nothing to do
// here, and a log that would clutter the output of commands.
var configure = sync.OnceValue(func() error {
	tclog.SetDefault(log.New(io.Discard, "", 0))
	return os.Setenv("TESTCONTAINERS_RYUK_DISABLED", cmp.Or(os.Getenv("TESTCONTAINERS_RYUK_DISABLED"), "true"))
})

func connect(ctx context.Context) (*testcontainers.DockerClient, error) {
	if err := configure(); err != nil {
		return nil, err
	}
	docker, err := testcontainers.NewDockerClientWithOpts(ctx)
	if err == nil {
		if _, err = docker.Ping(ctx, client.PingOptions{}); err == nil {
			return docker, nil
		}
		docker.Close()
	}
	return nil, fmt.Errorf("%w: no Docker engine: %w", testbed.ErrUnavailable, err)
}

type backend struct{}

func (backend) Name() string { return "containers" }

func (backend) Start(ctx context.Context, cfg testbed.Config) (testbed.Master, error) {
	if cfg.FakeClock || cfg.Sentinel != "" {
		return nil, fmt.Errorf("%w: containers have no fake clock and no sentinel", testbed.ErrUnavailable)
	}
	port, err := launch.ReservePort()
	if err != nil {
		return nil, err
	}
	m := &master{port: port}
	if m.docker, err = connect(ctx); err != nil {
		port.Release()
		return nil, err
	}
	if err := m.boot(ctx, request(port.Number, cfg.Args)); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func request(port int, extra []string) testcontainers.ContainerRequest {
	exposed := network.MustParsePort(strconv.Itoa(port) + "/tcp")
	// The server is reached through Docker's forwarding, so not on its loopback.
	args := launch.Args(port, slices.Concat([]string{"--bind", "0.0.0.0", "--protected-mode", "no"}, extra))
	return testcontainers.ContainerRequest{
		Image:        Image(),
		Entrypoint:   []string{"sh", "-c", supervisorScript, "supervisor"},
		Cmd:          args,
		ExposedPorts: []string{exposed.String()},
		ConfigModifier: func(c *dockercontainer.Config) {
			c.OpenStdin, c.StdinOnce, c.AttachStdin = true, true, true
			c.WorkingDir = "/data"
		},
		HostConfigModifier: func(h *dockercontainer.HostConfig) {
			h.AutoRemove = true
			h.PortBindings = network.PortMap{exposed: {{HostIP: netip.MustParseAddr("127.0.0.1"), HostPort: exposed.Port()}}}
		},
	}
}
