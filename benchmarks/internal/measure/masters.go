package measure

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/address"
	"github.com/redfence/redfence/internal/testbed"
)

// masters are the Redis servers of a run.
type masters struct {
	addrs []string
	admin []*redis.Client
	own   *testbed.Group // nil for the user's, which therefore cannot be broken
}

// openMasters connects to addrs, or starts five servers if there are none.
func openMasters(ctx context.Context, addrs []string) (m *masters, err error) {
	m = &masters{addrs: addrs}
	if len(addrs) == 0 {
		// The embedded server would measure only itself.
		if m.own, err = testbed.Start(ctx, testbed.Processes, 5, testbed.Config{}); err != nil {
			return nil, fmt.Errorf("%w; install Redis or Valkey, or pass --masters", err)
		}
		m.addrs = m.own.Addrs()
	}
	for i, addr := range m.addrs {
		if err := m.connect(ctx, addr); err != nil {
			return nil, errors.Join(fmt.Errorf("master %d of %d: %w", i+1, len(m.addrs), err), m.close())
		}
	}
	return m, nil
}

func (m *masters) connect(ctx context.Context, addr string) error {
	options, err := address.Parse(addr)
	if err != nil {
		return err
	}
	client := redis.NewClient(options)
	m.admin = append(m.admin, client)
	return client.Ping(ctx).Err()
}

func (m *masters) close() (err error) {
	for _, client := range m.admin {
		err = errors.Join(err, client.Close())
	}
	if m.own != nil {
		err = errors.Join(err, m.own.Close())
	}
	return err
}

func (m *masters) version(ctx context.Context) string {
	info := m.admin[0].InfoMap(ctx, "server")
	if version := info.Item("Server", "valkey_version"); version != "" {
		return "Valkey " + version
	}
	if version := info.Item("Server", "redis_version"); version != "" {
		return version
	}
	return "of unknown version"
}

// usage is the work that servers have done since they started.
type usage struct{ cpuSeconds, commands float64 }

// usageOf reports false if there are no servers, or one does not allow INFO.
func usageOf(ctx context.Context, servers []*redis.Client) (each []usage, known bool) {
	for _, server := range servers {
		info := server.InfoMap(ctx)
		system, err1 := strconv.ParseFloat(info.Item("CPU", "used_cpu_sys"), 64)
		user, err2 := strconv.ParseFloat(info.Item("CPU", "used_cpu_user"), 64)
		commands, err3 := strconv.ParseFloat(info.Item("Stats", "total_commands_processed"), 64)
		if errors.Join(err1, err2, err3) != nil {
			return nil, false
		}
		each = append(each, usage{system + user, commands})
	}
	return each, len(servers) > 0
}

// scan passes visit the keys under a prefix that holds no glob characters, in pages.
func scan(ctx context.Context, server *redis.Client, prefix string, visit func(keys []string) error) error {
	for cursor := uint64(0); ; {
		keys, next, err := server.Scan(ctx, cursor, prefix+"*", 1000).Result()
		if err == nil && len(keys) > 0 {
			err = visit(keys)
		}
		if cursor = next; err != nil || cursor == 0 {
			return err
		}
	}
}

// sweep deletes the keys under prefix, also after an interrupt.
func (m *masters) sweep(ctx context.Context, prefix string) (err error) {
	ctx = context.WithoutCancel(ctx)
	for _, server := range m.admin {
		err = errors.Join(err, scan(ctx, server, prefix, func(keys []string) error { return server.Unlink(ctx, keys...).Err() }))
	}
	if err != nil {
		return fmt.Errorf("remove the keys under %s: %w", prefix, err)
	}
	return nil
}

// reserved is in every key of redfence that is not a lock, as docs/protocol.md promises.
const reserved = "__redfence__"

// heldByMajority counts the locks under prefix that most of the servers have.
func heldByMajority(ctx context.Context, servers []*redis.Client, prefix string) (held int, err error) {
	copies := map[string]int{}
	for _, server := range servers {
		seen := map[string]bool{} // SCAN may repeat a key
		err = errors.Join(err, scan(ctx, server, prefix, func(keys []string) error {
			for _, key := range keys {
				seen[key] = true
			}
			return nil
		}))
		for key := range seen {
			if copies[key]++; copies[key] == len(servers)/2+1 && !strings.Contains(key, reserved) {
				held++
			}
		}
	}
	return held, err
}
