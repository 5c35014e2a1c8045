package master

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/engine/quorum"
)

// PlaceName is the name of a master whose client does not show an address.
func PlaceName(master int) string { return fmt.Sprintf("master %d", master+1) }

// NameAll checks a list of masters, and returns their addresses without credentials.
func NameAll(clients []redis.UniversalClient) ([]string, error) {
	if len(clients) == 0 {
		return nil, errors.New("no masters: give at least one")
	}
	if len(clients) > quorum.MaxMasters {
		return nil, fmt.Errorf("%d masters: the limit is %d", len(clients), quorum.MaxMasters)
	}
	names := make([]string, len(clients))
	for i, client := range clients {
		value := reflect.ValueOf(client)
		if client == nil || (value.Kind() == reflect.Pointer && value.IsNil()) {
			return nil, fmt.Errorf("master %d is nil", i+1)
		}
		name := PlaceName(i)
		if err := checkKind(name, client); err != nil {
			return nil, err
		}
		switch client := underlying(client).(type) {
		case *redis.Client:
			if addr := client.Options().Addr; addr != sentinelAddress {
				name = addr
			}
		case *redis.ClusterClient:
			// One that routes reads behind Sentinel has no addresses.
			name = cmp.Or(strings.Join(client.Options().Addrs, "+"), name)
		}
		if slices.Contains(names[:i], name) || (value.Comparable() && slices.Contains(clients[:i], client)) {
			return nil, fmt.Errorf("master %s is listed twice: a duplicate is not an independent master", name)
		}
		names[i] = name
	}
	return names, nil
}
