package master

import (
	"fmt"
	"reflect"

	"github.com/redis/go-redis/v9"
)

// underlying returns the go-redis client that client is, or that it embeds. Applications put theirs in a type of their
// own for metrics or injection. Calls go through that type, but only the client inside shows where they lead.
func underlying(client redis.UniversalClient) redis.UniversalClient {
	const deepest = 8 // a type may embed itself
	for range deepest {
		switch client.(type) {
		case *redis.Client, *redis.ClusterClient, *redis.Ring, *redis.MultiDBClient:
			return client
		}
		inner, found := embedded(reflect.Indirect(reflect.ValueOf(client)))
		if !found {
			break
		}
		client = inner
	}
	return client
}

func embedded(value reflect.Value) (client redis.UniversalClient, found bool) {
	if value.Kind() != reflect.Struct {
		return nil, false
	}
	for _, field := range reflect.VisibleFields(value.Type()) {
		if inner, err := value.FieldByIndexErr(field.Index); err == nil && field.Anonymous && field.IsExported() && !inner.IsZero() {
			if client, found = reflect.TypeAssert[redis.UniversalClient](inner); found {
				return client, true
			}
		}
	}
	return nil, false
}

// checkKind refuses a client whose keys could move between servers, and one of which that cannot be told.
func checkKind(name string, client redis.UniversalClient) error {
	switch client := underlying(client).(type) {
	case *redis.Client, *redis.ClusterClient:
		return nil
	case *redis.Ring, *redis.MultiDBClient:
		return fmt.Errorf("%s is a %T, which moves keys between servers and so can give a lock two holders: list each server as a master of its own", name, client)
	default:
		return fmt.Errorf("%s is a %T, which does not show what servers it leads to: pass the *redis.Client or *redis.ClusterClient behind it, or a struct that embeds that", name, client)
	}
}
