// Package script is what a client says to a master: the Lua, its keys, and the
// encoding of its calls and replies. It does no I/O. Package lane decides when to
// send what, and package master sends it.
package script

import (
	"cmp"
	"crypto/sha1"
	"embed"
	"encoding/hex"
	"fmt"
)

//go:embed lua
var luaFiles embed.FS

var (
	batchScript  = newProgram("common", "lone", "release", "server", "state", "ledger", "holders", "slots", "queue", "operations", "batch")
	repairScript = newProgram("common", "server", "state", "ledger", "holders", "pages", "repair")
)

// program is a Lua script.
type program struct{ source, hash string }

func newProgram(parts ...string) *program { return programOf(textOf(parts...)) }

func textOf(parts ...string) string {
	var source []byte
	for _, part := range parts {
		text, err := luaFiles.ReadFile("lua/" + part + ".lua")
		if err != nil {
			panic(err)
		}
		source = append(source, text...)
	}
	return string(source)
}

func programOf(source string) *program {
	// The scripts work out the names of some keys, all in the hash slot of those that they declare.
	// Dragonfly allows that only after this first line, which is a comment to other servers.
	source = "--!df flags=allow-undeclared-keys\n" + source
	hash := sha1.Sum([]byte(source))
	return &program{source: source, hash: hex.EncodeToString(hash[:])}
}

// Steps is a script whose steps are called as those of repair.lua are.
type Steps struct{ program *program }

// NewSteps returns the script that has lua after common.lua and server.lua.
func NewSteps(lua string) Steps { return Steps{programOf(textOf("common", "server") + lua)} }

// Command is one call of a script. Its words have the type that go-redis takes.
// Strings are passed by pointer, so that a call allocates next to nothing.
type Command struct {
	program *program
	words   []any
	// identityAt is the place of the first argument after the keys, or in the short form of the last.
	identityAt int
	// lone is room for the result of a call in the short form, and is otherwise empty.
	lone []any
	// confirms is the presence that a short reply stands for, if any.
	confirms string
}

// FirstKey is the place of the first key among a command's words.
const FirstKey = 3

// newCommand begins a call with so many keys, reusing the space of words.
func newCommand(p *program, words []any, keys int) Command {
	return Command{program: p, words: append(words[:0], nil, nil, keys), identityAt: FirstKey + keys}
}

// ByHash is the command for a server that has the script. identity is the text
// of INFO, for a server whose scripts may not call it, and is otherwise empty.
func (c Command) ByHash(identity *string) []any {
	return c.with("evalsha", &c.program.hash, identity)
}

// BySource is the command for a server that lacks the script.
func (c Command) BySource(identity *string) []any {
	return c.with("eval", &c.program.source, identity)
}

// with completes the words. name has the type that go-redis takes, so that a constant needs no allocation.
func (c Command) with(name any, script, identity *string) []any {
	c.words[0], c.words[1], c.words[c.identityAt] = name, script, identity
	if len(c.lone) > 0 && *identity == "" {
		return c.words[:c.identityAt]
	}
	return c.words
}

// Reply is what every script returns.
type Reply struct {
	// Presence is what the master shows of itself. It is empty if the script did not read the state.
	Presence string
	// Refusal is why the master refuses writes, if it was asked and does.
	Refusal string
	Results []any
}

// ParseReply reads the command's reply as go-redis returns it.
func (c Command) ParseReply(value any) (Reply, error) {
	if _, short := value.(int64); short && len(c.lone) == 1 {
		c.lone[0] = value
		return Reply{Presence: c.confirms, Results: c.lone}, nil
	}
	items, _ := value.([]any)
	if len(items) < 2 {
		return Reply{}, fmt.Errorf("unexpected reply %v", value)
	}
	reply := Reply{Results: items[2:]}
	reply.Presence, _ = items[0].(string)
	reply.Refusal, _ = items[1].(string)
	return reply, nil
}

// Step is a call of one of the steps of repair.lua or pages.lua.
type Step struct {
	// Of is the script that has the step, if that is not repair.lua.
	Of   Steps
	Name string
	// Expects has the standing, nonce and seating that the master must still have, or is empty.
	Expects    [3]string
	Keys, Args []string
}

// Encode makes the call.
func (s Step) Encode(caller *Caller) Command {
	c := newCommand(cmp.Or(s.Of.program, repairScript), nil, 1+len(s.Keys))
	c.words = append(c.words, caller.Layout.State)
	for _, key := range s.Keys {
		c.words = append(c.words, key)
	}
	c.words = append(c.words, nil, caller.checked, s.Name, s.Expects[0], s.Expects[1], s.Expects[2])
	for _, arg := range s.Args {
		c.words = append(c.words, arg)
	}
	return c
}
