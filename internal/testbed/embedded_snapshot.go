package testbed

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/alicebob/miniredis/v2"
)

const databases = 16

// Snapshot stands in for the RDB file that miniredis cannot write.
type Snapshot []savedKey

type savedKey struct {
	db      int
	name    string
	expires time.Time // zero for never
	write   func(*miniredis.RedisDB) error
}

// Snapshot copies the server's keys.
func (s *Server) Snapshot() (Snapshot, error) {
	s.turn.Lock()
	defer s.turn.Unlock()
	return s.snapshot()
}

func (s *Server) snapshot() (Snapshot, error) {
	now := s.now()
	s.redis.SetTime(now)
	var keys Snapshot
	for i := range s.databases {
		db := s.redis.DB(i)
		for _, name := range db.Keys() {
			write, err := copyValue(db, name)
			if err != nil {
				return nil, err
			}
			key := savedKey{db: i, name: name, write: write}
			if ttl := db.TTL(name); ttl > 0 {
				key.expires = now.Add(ttl)
			}
			keys = append(keys, key)
		}
	}
	return keys, nil
}

// copyValue reads a key now, and returns a function that writes it later.
func copyValue(from *miniredis.RedisDB, key string) (func(*miniredis.RedisDB) error, error) {
	switch kind := from.Type(key); kind {
	case "string":
		value, err := from.Get(key)
		return func(to *miniredis.RedisDB) error { return to.Set(key, value) }, err
	case "hash":
		fields, err := from.HKeys(key)
		var pairs []string
		for _, field := range fields {
			pairs = append(pairs, field, from.HGet(key, field))
		}
		return func(to *miniredis.RedisDB) error { to.HSet(key, pairs...); return nil }, err
	case "list":
		items, err := from.List(key)
		items = slices.Clone(items)
		return func(to *miniredis.RedisDB) error { _, err := to.Push(key, items...); return err }, err
	case "set":
		members, err := from.Members(key)
		return func(to *miniredis.RedisDB) error { _, err := to.SetAdd(key, members...); return err }, err
	case "zset":
		scores, err := from.SortedSet(key)
		scores = maps.Clone(scores)
		return func(to *miniredis.RedisDB) error {
			for member, score := range scores {
				if _, err := to.ZAdd(key, score, member); err != nil {
					return err
				}
			}
			return nil
		}, err
	default:
		return nil, fmt.Errorf("testbed: the embedded server cannot persist a %s", kind)
	}
}

// Load replaces the server's keys. With nil it is FLUSHALL.
func (s *Server) Load(keys Snapshot) error {
	s.turn.Lock()
	defer s.turn.Unlock()
	now := s.now()
	s.redis.SetTime(now)
	s.redis.FlushAll()
	for _, key := range keys {
		expiring := !key.expires.IsZero()
		if expiring && !key.expires.After(now) {
			continue
		}
		s.databases = max(s.databases, key.db+1)
		db := s.redis.DB(key.db)
		if err := key.write(db); err != nil {
			return err
		}
		if expiring {
			db.SetTTL(key.name, key.expires.Sub(now))
		}
	}
	return nil
}
