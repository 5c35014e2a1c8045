// Package link joins the ways in which a client talks to the masters of one group. Each
// part has one job and a type of its own, and a caller is given only those that it needs.
package link

import (
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/redfence/redfence/internal/engine/lane"
	"github.com/redfence/redfence/internal/engine/listen"
	"github.com/redfence/redfence/internal/engine/master"
	"github.com/redfence/redfence/internal/engine/script"
	"github.com/redfence/redfence/internal/engine/step"
	"github.com/redfence/redfence/internal/engine/view"
)

// Config describes a group. The callbacks must not block.
type Config struct {
	view.Config
	Layout script.Layout
	// OtherLayout has the state keys that the same prefix would have in the other key layout.
	OtherLayout []string
	ClientID    string
	// OnDamage is told of every answer to a lane from a master that may need a repair.
	OnDamage func()
}

// Masters is a group's masters.
type Masters struct {
	Layout        *script.Layout
	View          *view.View
	Lanes         *Lanes
	Parking       *Parking
	Membership    step.Membership
	Ledgers       step.Ledgers
	Subscriptions *listen.Subscriptions

	servers []*master.Server
	crew    *master.Crew
}

// Open takes the names that master.NameAll gave the clients. It sends nothing.
func Open(clients []redis.UniversalClient, names []string, config Config) *Masters {
	caller := script.NewCaller(config.Layout, config.ClientID, config.Membership)
	m := &Masters{Layout: &caller.Layout, View: view.New(config.Config, names), crew: master.NewCrew()}
	m.Lanes = &Lanes{view: m.View}
	m.Parking = &Parking{view: m.View, lanes: m.Lanes, crew: m.crew}
	for i, client := range clients {
		// Each lane numbers its own calls. If two names led to one server for a moment, one's calls must not void the other's.
		own := script.NewCaller(config.Layout, config.ClientID+"."+strconv.Itoa(i), config.Membership)
		server := master.NewServer(client, own, m.crew)
		carrier := &transport{index: i, server: server, caller: own, view: m.View, lanes: m.Lanes, onDamage: config.OnDamage}
		m.servers = append(m.servers, server)
		m.Lanes.lanes = append(m.Lanes.lanes, lane.New(i, server.MostCalls(), carrier, &m.crew.Workers))
		m.Parking.masters = append(m.Parking.masters, parkingAt{master.NewParking(server), carrier})
	}
	runner := &step.Runner{Servers: m.servers, View: m.View, Caller: caller, Stall: m.Lanes.stall}
	m.Membership, m.Ledgers = step.NewMembership(runner, config.ClientID, config.OtherLayout), step.NewLedgers(runner)
	m.Subscriptions = listen.New(m.servers, m.crew, m.Lanes.stall)
	return m
}

// Drain sends what is queued, within a bound, and stops the lanes and the subscriptions.
func (m *Masters) Drain() {
	m.crew.Close()
	m.Lanes.drain()
	m.crew.Cancel()
	for i, l := range m.Lanes.lanes {
		l.Stop()
		m.servers[i].Close()
	}
}

// Wait follows Drain, and gives the goroutines a moment to end.
func (m *Masters) Wait() { m.crew.Wait(lane.MinStall / 5) }
