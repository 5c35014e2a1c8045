package fencinggrpc

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/redfence/redfence/fencing"
)

const (
	// maxWait bounds the queue behind a stuck handler, for calls with no deadline.
	maxWait = 30 * time.Second
	// stallGrace is how long a handler may use its stream after its context has ended.
	stallGrace = time.Second
)

var errBusy = status.Errorf(codes.Unavailable, "fencing: an earlier call still had the resource after %v", maxWait)

// Resource names what a call works on, or exempts the call, such as a health
// check, by returning false. method is "/package.Service/Method". req is nil
// for a stream, which is fenced before its first message: take its name from
// the method or the metadata.
type Resource func(ctx context.Context, method string, req any) (name string, fenced bool)

// UnaryServerInterceptor fences each call on the resource named for it. A
// [*fencing.StaleError] from the handler reaches the client as one.
func UnaryServerInterceptor(guard *fencing.Memory, resource Resource) grpc.UnaryServerInterceptor {
	return func(ctx context.Context, req any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (reply any, err error) {
		name, fenced := resource(ctx, info.FullMethod, req)
		if !fenced {
			return handle(ctx, req)
		}
		err = fence(ctx, guard, name, func(ctx context.Context) (err error) {
			reply, err = handle(ctx, req)
			return err
		})
		return reply, err
	}
}

// StreamServerInterceptor fences each stream, which has its resource until the
// handler returns. Give it the same guard as [UnaryServerInterceptor].
//
// A second after the handler's context has ended, Send and Recv fail, so that
// a stalled client cannot hold up the new holder. The message of a failed call
// must not be used again.
func StreamServerInterceptor(guard *fencing.Memory, resource Resource) grpc.StreamServerInterceptor {
	return func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
		name, fenced := resource(stream.Context(), info.FullMethod, nil)
		if !fenced {
			return handle(server, stream)
		}
		return fence(stream.Context(), guard, name, func(ctx context.Context) error {
			cut := make(chan struct{})
			defer context.AfterFunc(ctx, func() { time.AfterFunc(stallGrace, func() { close(cut) }) })()
			return handle(server, &serverStream{stream, ctx, cut})
		})
	}
}

func fence(ctx context.Context, guard *fencing.Memory, name string, handle func(context.Context) error) error {
	token, err := RequestToken(ctx)
	if err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	// Not a deadline, which would bound the handler as well as the wait.
	patient, giveUp := context.WithCancel(ctx)
	defer giveUp()
	waiting := time.AfterFunc(maxWait, giveUp)
	defer waiting.Stop()

	handled := false
	err = guard.Do(patient, name, token, func(ctx context.Context) error {
		if handled = waiting.Stop(); !handled {
			return errBusy
		}
		err := handle(ctx)
		if status.Code(err) == codes.Canceled && errors.Is(context.Cause(ctx), fencing.ErrStale) {
			return context.Cause(ctx)
		}
		return err
	})
	switch {
	case handled || errors.Is(err, fencing.ErrStale):
		return StatusError(err)
	case ctx.Err() != nil:
		return status.FromContextError(ctx.Err()).Err()
	case errors.Is(err, errBusy) || errors.Is(err, context.Canceled):
		return errBusy
	}
	return status.Error(codes.InvalidArgument, err.Error())
}

// serverStream lets a handler walk away from a Send or Recv, which heed only
// the transport's own context. That ends them once the handler has returned.
type serverStream struct {
	grpc.ServerStream
	ctx context.Context
	cut <-chan struct{}
}

func (s *serverStream) Context() context.Context { return s.ctx }
func (s *serverStream) SendMsg(m any) error      { return s.untilCut(s.ServerStream.SendMsg, m) }
func (s *serverStream) RecvMsg(m any) error      { return s.untilCut(s.ServerStream.RecvMsg, m) }

func (s *serverStream) untilCut(call func(any) error, m any) error {
	select {
	case <-s.cut: // an abandoned call may still run, and a stream allows only one
		return context.Cause(s.ctx)
	default:
	}
	done := make(chan error, 1)
	go func() { done <- call(m) }()
	select {
	case err := <-done:
		return err
	case <-s.cut:
		return context.Cause(s.ctx)
	}
}
