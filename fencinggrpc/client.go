package fencinggrpc

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/redfence/redfence/fencing"
)

// WithToken returns a context whose calls carry token, in place of any that ctx has.
func WithToken(ctx context.Context, token fencing.Token) context.Context {
	md, ok := metadata.FromOutgoingContext(ctx) // a copy
	if !ok {
		md = metadata.MD{}
	}
	md.Set(MetadataKey, token.String())
	return metadata.NewOutgoingContext(ctx, md)
}

// outgoingToken returns zero for a call that has none.
func outgoingToken(ctx context.Context) (fencing.Token, error) {
	md, _ := metadata.FromOutgoingContext(ctx)
	if values := md.Get(MetadataKey); len(values) > 0 {
		return fencing.ParseToken(values[0])
	}
	return 0, nil
}

// UnaryClientInterceptor turns the refusal of a stale token into a
// [*fencing.StaleError] that has the method as its resource. It does not send a
// call whose token is invalid, and leaves alone one that has none.
func UnaryClientInterceptor() grpc.UnaryClientInterceptor {
	return func(ctx context.Context, method string, req, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption) error {
		token, err := outgoingToken(ctx)
		if err != nil {
			return err
		}
		err = invoke(ctx, method, req, reply, conn, opts...)
		if token == 0 {
			return err
		}
		return staleError(err, method, token)
	}
}

// StreamClientInterceptor is [UnaryClientInterceptor] for streams. As with any
// status, the refusal comes from Recv.
func StreamClientInterceptor() grpc.StreamClientInterceptor {
	return func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
		token, err := outgoingToken(ctx)
		if err != nil {
			return nil, err
		}
		stream, err := open(ctx, desc, conn, method, opts...)
		if err != nil || token == 0 {
			return stream, err
		}
		return &clientStream{stream, method, token}, nil
	}
}

type clientStream struct {
	grpc.ClientStream
	method string
	token  fencing.Token
}

func (s *clientStream) RecvMsg(m any) error {
	return staleError(s.ClientStream.RecvMsg(m), s.method, s.token)
}
