package container

import (
	"bufio"
	"context"
	_ "embed"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/client"

	"github.com/redfence/redfence/internal/testbed"
)

//go:embed supervisor.sh
var supervisorScript string

// supervisor is the connection to supervisor.sh in one container.
type supervisor struct {
	stream  client.HijackedResponse
	output  *io.PipeReader
	replies *bufio.Reader
	copying sync.WaitGroup
}

func attach(ctx context.Context, docker client.APIClient, id string) (*supervisor, error) {
	attached, err := docker.ContainerAttach(ctx, id, client.ContainerAttachOptions{Stream: true, Stdin: true, Stdout: true})
	if err != nil {
		return nil, err
	}
	output, sink := io.Pipe()
	s := &supervisor{stream: attached.HijackedResponse, output: output, replies: bufio.NewReader(output)}
	s.copying.Go(func() {
		_, err := stdcopy.StdCopy(sink, io.Discard, s.stream.Reader)
		sink.CloseWithError(err)
	})
	return s, nil
}

// ask gives an order and returns the reply.
func (s *supervisor) ask(order string) (string, error) {
	defer time.AfterFunc(testbed.StartTimeout, s.stream.Close).Stop()
	_, err := fmt.Fprintln(s.stream.Conn, order)
	var reply strings.Builder
	for err == nil {
		var line string
		if line, err = s.replies.ReadString('\n'); line == "done\n" {
			return strings.TrimSpace(reply.String()), nil
		}
		reply.WriteString(line)
	}
	return "", fmt.Errorf("testbed: the container did not answer %q: %w", order, err)
}

func (s *supervisor) tell(orders ...string) error {
	for _, order := range orders {
		if _, err := s.ask(order); err != nil {
			return err
		}
	}
	return nil
}

// state reports whether the server exists, and whether it is stopped.
func (s *supervisor) state() (alive, stopped bool, err error) {
	state, err := s.ask("state")
	return state != "" && state != "Z", state == "T", err
}

func (s *supervisor) close() {
	s.stream.Close()
	s.output.Close()
	s.copying.Wait()
}
