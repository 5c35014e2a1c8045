package fencinggrpc_test

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/fencinggrpc"
	"github.com/redfence/redfence/internal/testbed/guardtest"
)

const base = guardtest.Base

type duplex = pb.TestService_FullDuplexCallServer

type service struct {
	pb.UnimplementedTestServiceServer
	unary  func(context.Context) error
	stream func(duplex) error
}

func (service) EmptyCall(context.Context, *pb.Empty) (*pb.Empty, error) { return &pb.Empty{}, nil }
func (s service) FullDuplexCall(stream duplex) error                    { return s.stream(stream) }
func (s service) UnaryCall(ctx context.Context, _ *pb.SimpleRequest) (*pb.SimpleResponse, error) {
	if s.unary == nil {
		return &pb.SimpleResponse{Hostname: "served"}, nil
	}
	return &pb.SimpleResponse{}, s.unary(ctx)
}

func resource(_ context.Context, method string, req any) (string, bool) {
	if req, ok := req.(*pb.SimpleRequest); ok {
		return string(req.GetPayload().GetBody()), true
	}
	return "stock", method != pb.TestService_EmptyCall_FullMethodName
}

func serve(t *testing.T, s service) pb.TestServiceClient {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	var guard fencing.Memory
	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(fencinggrpc.UnaryServerInterceptor(&guard, resource)),
		grpc.ChainStreamInterceptor(fencinggrpc.StreamServerInterceptor(&guard, resource)))
	pb.RegisterTestServiceServer(server, s)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	conn, err := grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithChainUnaryInterceptor(fencinggrpc.UnaryClientInterceptor()),
		grpc.WithChainStreamInterceptor(fencinggrpc.StreamClientInterceptor()))
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return pb.NewTestServiceClient(conn)
}

func request(name string) *pb.SimpleRequest {
	return &pb.SimpleRequest{Payload: &pb.Payload{Body: []byte(name)}}
}

func call(ctx context.Context, client pb.TestServiceClient, name string, token fencing.Token) error {
	_, err := client.UnaryCall(fencinggrpc.WithToken(ctx, token), request(name))
	return err
}

func TestUnaryCallsKeepTheRule(t *testing.T) {
	guardtest.Rule(t, func(t *testing.T) guardtest.Counter {
		var work sync.Map // each call's function, by the id in its metadata
		client := serve(t, service{unary: func(ctx context.Context) error {
			fn, _ := work.Load(metadata.ValueFromIncomingContext(ctx, "id")[0])
			return fn.(func() error)()
		}})
		var value atomic.Int64
		return guardtest.Counter{Update: func(name string, token fencing.Token, fn func(int) (int, error)) error {
			id := rand.Text()
			work.Store(id, func() error {
				n, err := fn(int(value.Load()))
				runtime.Gosched()
				if err == nil {
					value.Store(int64(n))
				}
				return err
			})
			err := call(metadata.AppendToOutgoingContext(t.Context(), "id", id), client, name, token)
			if status.Convert(err).Message() == guardtest.ErrWork.Error() {
				return guardtest.ErrWork
			}
			return err
		}}
	})
}

func TestAStaleCallKeepsItsStatusAndAnExemptOneNeedsNoToken(t *testing.T) {
	client := serve(t, service{})
	ctx := fencinggrpc.WithToken(t.Context(), 1) // which the next replaces
	reply, err := client.UnaryCall(fencinggrpc.WithToken(ctx, base), request("stock"))
	require.NoError(t, err)
	require.Equal(t, "served", reply.GetHostname())

	_, err = client.UnaryCall(ctx, request("stock"))
	guardtest.RequireStale(t, err, 1, base)
	require.Equal(t, codes.Aborted, status.Code(err))
	_, err = client.EmptyCall(t.Context(), &pb.Empty{})
	require.NoError(t, err)
}

func TestServerRefusesBadCalls(t *testing.T) {
	intercept := fencinggrpc.UnaryServerInterceptor(new(fencing.Memory), resource)
	refused := func(name string, tokens ...string) {
		ctx := metadata.NewIncomingContext(t.Context(), metadata.MD{fencinggrpc.MetadataKey: tokens})
		_, err := intercept(ctx, request(name), &grpc.UnaryServerInfo{}, nil)
		require.Equal(t, codes.InvalidArgument, status.Code(err), tokens)
	}
	for _, tokens := range [][]string{nil, {""}, {"x"}, {"0"}, {"1", "1"}, {"9007199254740992"}} {
		refused("stock", tokens...)
	}
	refused("", "1")
	refused(strings.Repeat("x", 1025), "1")
}

func TestOnlyAGuardsRefusalBecomesStale(t *testing.T) {
	client := serve(t, service{unary: func(ctx context.Context) error {
		if token, _ := fencinggrpc.RequestToken(ctx); token < base {
			return errors.Join(guardtest.ErrWork, &fencing.StaleError{Token: token, Highest: base})
		}
		return status.Error(codes.Aborted, "sold out")
	}})
	guardtest.RequireStale(t, call(t.Context(), client, "stock", 1), 1, base)
	err := call(t.Context(), client, "stock", base)
	require.NotErrorIs(t, err, fencing.ErrStale)
	require.Equal(t, "sold out", status.Convert(err).Message())
}

func TestNewerCallWaitsForTheOvertakenOneButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		intercept := fencinggrpc.UnaryServerInterceptor(new(fencing.Memory), resource)
		start := func(token string, handle func(context.Context) error) <-chan error {
			defer synctest.Wait()
			return guardtest.InBackground(func() error {
				ctx := metadata.NewIncomingContext(t.Context(), metadata.Pairs(fencinggrpc.MetadataKey, token))
				_, err := intercept(ctx, request("stock"), &grpc.UnaryServerInfo{}, func(ctx context.Context, _ any) (any, error) { return nil, handle(ctx) })
				return err
			})
		}
		resume := make(chan struct{})
		old := start("1", func(ctx context.Context) error {
			<-resume
			return status.FromContextError(ctx.Err()).Err()
		})
		require.Equal(t, codes.Unavailable, status.Code(<-start("2", nil)))
		slow := start("3", func(ctx context.Context) error {
			time.Sleep(time.Hour)
			return ctx.Err()
		})
		close(resume)
		require.Equal(t, codes.Aborted, status.Code(<-old))
		require.NoError(t, <-slow, "the bound is on the wait alone")
	})
}

func TestStreamsShareTheMarksOfUnaryCalls(t *testing.T) {
	client := serve(t, service{stream: func(stream duplex) error {
		req, err := stream.Recv()
		if err != nil {
			return err
		}
		return stream.Send(&pb.StreamingOutputCallResponse{Payload: req.GetPayload()})
	}})
	stream, err := client.FullDuplexCall(fencinggrpc.WithToken(t.Context(), base))
	require.NoError(t, err)
	require.NoError(t, stream.Send(&pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: []byte("echo")}}))
	reply, err := stream.Recv()
	require.NoError(t, err)
	require.Equal(t, "echo", string(reply.GetPayload().GetBody()))
	_, err = stream.Recv()
	require.Equal(t, io.EOF, err)

	guardtest.RequireStale(t, call(t.Context(), client, "stock", 1), 1, base)
	stream, err = client.FullDuplexCall(fencinggrpc.WithToken(t.Context(), 1))
	require.NoError(t, err)
	_, err = stream.Recv()
	guardtest.RequireStale(t, err, 1, base)
}

func TestStalledStreamDoesNotBlockTheNewHolder(t *testing.T) {
	large := &pb.StreamingOutputCallResponse{Payload: &pb.Payload{Body: make([]byte, 1<<16)}}
	for name, step := range map[string]func(duplex) error{
		"upload":   func(stream duplex) error { _, err := stream.Recv(); return err },
		"download": func(stream duplex) error { return stream.Send(large) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			began, failed := make(chan struct{}), make(chan error, 1)
			client := serve(t, service{stream: func(stream duplex) (err error) {
				close(began)
				for err == nil {
					err = step(stream)
				}
				failed <- err
				return err
			}})
			stream, err := client.FullDuplexCall(fencinggrpc.WithToken(t.Context(), base))
			require.NoError(t, err)
			<-began

			require.NoError(t, call(t.Context(), client, "stock", base+1))
			require.Len(t, failed, 1, "the stale stream ended first")
			for err == nil {
				_, err = stream.Recv()
			}
			guardtest.RequireStale(t, err, base, base+1)
		})
	}
}
