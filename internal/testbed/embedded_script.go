package testbed

import (
	"bufio"
	"bytes"
	"crypto/sha1"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	luajson "github.com/alicebob/miniredis/v2/gopher-json"
	"github.com/alicebob/miniredis/v2/server"
	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"
)

// Scripts run here and not in miniredis, which builds a new interpreter for
// each call, and buries the code of an error, such as READONLY, that clients act on.

type script struct {
	source, hash string
	code         *lua.FunctionProto
}

var compiled sync.Map // the *script of each source

func hashOf(text string) string { return fmt.Sprintf("%x", sha1.Sum([]byte(text))) }

func (s *Server) loadScript(source string) (*script, error) {
	entry, known := compiled.Load(source)
	if !known {
		chunk, err := parse.Parse(strings.NewReader(source), "user_script")
		if err != nil {
			return nil, err
		}
		code, err := lua.Compile(chunk, "user_script")
		if err != nil {
			return nil, err
		}
		entry = &script{source: source, hash: hashOf(source), code: code}
		compiled.Store(source, entry)
	}
	loaded := entry.(*script)
	s.scripts[loaded.hash] = loaded
	return loaded, nil
}

// scripting handles EVAL and EVALSHA, and keeps up with SCRIPT. What it does
// not handle, which includes a script in a transaction, is left to miniredis.
func (s *Server) scripting(peer *server.Peer, client *clientState, cmd string, args []string) (handled bool) {
	var found *script
	switch {
	case cmd == "SCRIPT" && len(args) == 2 && strings.EqualFold(args[0], "load"):
		_, _ = s.loadScript(args[1]) // miniredis reports the error
	case cmd == "SCRIPT" && len(args) > 0 && strings.EqualFold(args[0], "flush"):
		clear(s.scripts)
	case cmd == "EVAL" && len(args) > 1:
		found, _ = s.loadScript(args[0]) // likewise
	case cmd == "EVALSHA" && len(args) > 1:
		found = s.scripts[args[0]]
	}
	if found == nil {
		return false
	}
	if client.inMulti {
		if cmd == "EVALSHA" {
			s.wire.Dispatch(peer, append([]string{"EVAL", found.source}, args[1:]...))
		}
		return cmd == "EVALSHA"
	}
	keys, err := strconv.Atoi(args[1])
	if args = args[2:]; err != nil || keys < 0 || keys > len(args) {
		peer.WriteError("ERR Number of keys can't be greater than number of args")
		return true
	}
	in := interpreters.Get().(*interpreter)
	defer interpreters.Put(in)
	s.clients.Store(in.peer, &clientState{running: true})
	defer s.clients.Delete(in.peer)
	in.run(s.wire, peer, found, args[:keys], args[keys:])
	return true
}

var interpreters = sync.Pool{New: func() any { return newInterpreter() }}

// interpreter runs one script at a time. Scripts can set no global, so none leaves a trace in it.
type interpreter struct {
	state   *lua.LState
	wire    *server.Server
	peer    *server.Peer // sends the script's commands
	replies bytes.Buffer
	reader  *bufio.Reader
	raised  string // the last error of redis.call
}

func newInterpreter() *interpreter {
	l := lua.NewState(lua.Options{SkipOpenLibs: true})
	in := &interpreter{state: l}
	in.peer, in.reader = server.NewPeer(bufio.NewWriter(&in.replies)), bufio.NewReader(&in.replies)
	for _, open := range []lua.LGFunction{lua.OpenBase, lua.OpenTable, lua.OpenString, lua.OpenMath, luajson.Loader} {
		open(l)
	}
	l.SetGlobal("cjson", l.Get(-1))
	l.SetTop(0)
	returns := func(value func() lua.LValue) lua.LGFunction {
		return func(*lua.LState) int { l.Push(value()); return 1 }
	}
	l.SetGlobal("redis", l.SetFuncs(l.NewTable(), map[string]lua.LGFunction{
		"call":         returns(func() lua.LValue { return in.call(true) }),
		"pcall":        returns(func() lua.LValue { return in.call(false) }),
		"error_reply":  returns(func() lua.LValue { return in.tagged("err", l.CheckString(1)) }),
		"status_reply": returns(func() lua.LValue { return in.tagged("ok", l.CheckString(1)) }),
		"sha1hex":      returns(func() lua.LValue { return lua.LString(hashOf(l.CheckString(1))) }),

		"replicate_commands": returns(func() lua.LValue { return lua.LTrue }),
	}))
	refuse := func(*lua.LState) int {
		l.RaiseError("Script attempted to access nonexistent global variable '%s'", l.Get(2))
		return 0
	}
	l.SetMetatable(l.G.Global, l.SetFuncs(l.NewTable(), map[string]lua.LGFunction{"__index": refuse, "__newindex": refuse}))
	return in
}

func (in *interpreter) run(wire *server.Server, client *server.Peer, s *script, keys, args []string) {
	l := in.state
	in.wire, in.peer.Ctx = wire, client.Ctx
	// The script has the client's rights and database. PING shows a missing password.
	_, err := in.send([]string{"PING"})
	client.Ctx = in.peer.Ctx
	if err != nil {
		client.WriteError(err.Error())
		return
	}
	for name, values := range map[string][]string{"KEYS": keys, "ARGV": args} {
		table := l.CreateTable(len(values), 0)
		for _, value := range values {
			table.Append(lua.LString(value))
		}
		l.G.Global.RawSetString(name, table)
	}
	defer l.SetTop(0)
	l.Push(l.NewFunctionFromProto(s.code))
	failure, failed := errors.AsType[*lua.ApiError](l.PCall(0, 1, nil))
	switch {
	case !failed:
		client.Block(func(w *server.Writer) { writeValue(w, l.Get(-1)) })
	case failure.Object.Type() == lua.LTTable:
		client.Block(func(w *server.Writer) { writeValue(w, failure.Object) })
	case failure.Object.String() == in.raised:
		client.WriteError(in.raised + " script: " + s.hash)
	default:
		client.WriteError("ERR " + failure.Object.String() + " script: " + s.hash)
	}
}

func (in *interpreter) send(command []string) (any, error) {
	in.wire.Dispatch(in.peer, command)
	in.peer.Flush()
	defer in.reader.Reset(&in.replies)
	defer in.replies.Reset()
	return server.ParseReply(in.reader)
}

var notFromScripts = append([]string{"EVAL", "EVALSHA", "MULTI", "PSUBSCRIBE", "SUBSCRIBE"}, blockingCommands...)

// call is redis.call if it raises errors, and else redis.pcall.
func (in *interpreter) call(raises bool) lua.LValue {
	l := in.state
	command := make([]string, max(l.GetTop(), 1))
	for i := range command {
		command[i] = l.CheckString(i + 1)
	}
	if slices.Contains(notFromScripts, strings.ToUpper(command[0])) {
		l.RaiseError("This Redis command is not allowed from script")
	}
	reply, err := in.send(command)
	if err == nil {
		return in.value(reply)
	}
	if raises {
		in.raised = err.Error()
		l.Error(lua.LString(in.raised), 0)
	}
	return in.tagged("err", err.Error())
}

func (in *interpreter) tagged(tag, text string) lua.LValue {
	table := in.state.CreateTable(0, 1)
	table.RawSetString(tag, lua.LString(text))
	return table
}

func (in *interpreter) value(reply any) lua.LValue {
	switch reply := reply.(type) {
	case int:
		return lua.LNumber(reply)
	case string:
		return lua.LString(reply)
	case server.Simple:
		return in.tagged("ok", string(reply))
	case []any:
		table := in.state.CreateTable(len(reply), 0)
		for _, item := range reply {
			table.Append(in.value(item))
		}
		return table
	default:
		return lua.LFalse
	}
}

func writeValue(w *server.Writer, value lua.LValue) {
	switch value := value.(type) {
	case lua.LNumber:
		w.WriteInt(int(value))
	case lua.LString:
		w.WriteBulk(string(value))
	case *lua.LTable:
		writeTable(w, value)
	default:
		if value == lua.LTrue {
			w.WriteInt(1)
		} else {
			w.WriteNull()
		}
	}
}

func writeTable(w *server.Writer, table *lua.LTable) {
	if text, ok := table.RawGetString("err").(lua.LString); ok {
		w.WriteError(string(text))
		return
	}
	if text, ok := table.RawGetString("ok").(lua.LString); ok {
		w.WriteInline(string(text))
		return
	}
	length := 0
	for table.RawGetInt(length+1) != lua.LNil {
		length++
	}
	w.WriteLen(length)
	for i := range length {
		writeValue(w, table.RawGetInt(i+1))
	}
}
