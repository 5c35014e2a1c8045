package replies

import (
	"iter"
	"slices"
)

const (
	alice = iota
	bob
)

var clientNames = [...]string{alice: "Alice", bob: "Bob"}

// kind is what a message asks or answers.
type kind uint8

const (
	noMessage kind = iota

	acquire
	endorse
	extend
	restore

	granted
	denied
	endorsed
	passed
	notHeld
	holds
	lacks
	occupied
)

// message is a request on its way to a master, or a reply on its way to a client.
type message struct {
	kind           kind
	client, master uint8
	token, counter uint8
	round          uint8 // tells a client's extensions apart
	resent         bool
	marked         bool
}

func (m message) isRequest() bool { return m.kind < granted }

func (m message) answer(k kind) message {
	m.kind = k
	return m
}

func (m message) order() uint64 {
	order := uint64(m.kind)<<48 | uint64(m.client)<<40 | uint64(m.master)<<32 | uint64(m.token)<<24 | uint64(m.counter)<<16 | uint64(m.round)<<8
	if m.resent {
		order |= 2
	}
	if m.marked {
		order |= 1
	}
	return order
}

// network is the messages in flight. They are kept sorted, so that the order of
// sending does not tell states apart. Any of them may arrive next. A loss needs
// no move of its own: every trace in which a message has not arrived yet is
// also one in which it is lost.
type network [16]message

func (n *network) send(m message) {
	if n[len(n)-1].kind != noMessage {
		panic("the bounds allow more messages than the network has room for")
	}
	at := 0
	for n[at].order() > m.order() {
		at++
	}
	copy(n[at+1:], n[at:])
	n[at] = m
}

func (n *network) remove(at int) {
	copy(n[at:], n[at+1:])
	n[len(n)-1] = message{}
}

func (n *network) has(m message) bool { return slices.Contains(n[:], m) }

// drop removes messages that can no longer have an effect.
func (n *network) drop(match func(message) bool) {
	for at := len(n) - 1; at >= 0; at-- {
		if n[at].kind != noMessage && match(n[at]) {
			n.remove(at)
		}
	}
}

func (n *network) each() iter.Seq2[int, message] {
	return func(yield func(int, message) bool) {
		for at := 0; at < len(n) && n[at].kind != noMessage && yield(at, n[at]); at++ {
		}
	}
}

// key is who has the name on one master.
type key uint8

const free key = 0

func keyOf(client uint8) key { return key(client + 1) }
