package fencinggrpc

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/redfence/redfence/fencing"
)

// MetadataKey carries the token of a call, and the resource's mark in the
// google.rpc.ErrorInfo of a refusal.
const MetadataKey = "fencing-token"

const staleReason = "STALE_FENCING_TOKEN"

// RequestToken returns the token of the call that a server is handling. If it
// is missing, repeated or malformed, the error matches [fencing.ErrInvalidToken].
func RequestToken(ctx context.Context) (fencing.Token, error) {
	values := metadata.ValueFromIncomingContext(ctx, MetadataKey)
	if len(values) != 1 {
		return 0, fmt.Errorf("%w: want one %s in the metadata, got %d", fencing.ErrInvalidToken, MetadataKey, len(values))
	}
	return fencing.ParseToken(values[0])
}

// StatusError turns a [*fencing.StaleError] into the status that clients turn
// back into one, and returns any other error as it is. It is for handlers that
// check the token with a guard of their own, and have no interceptor to do this.
func StatusError(err error) error {
	stale, ok := errors.AsType[*fencing.StaleError](err)
	if !ok {
		return err
	}
	refusal, detailsErr := status.New(codes.Aborted, stale.Error()).WithDetails(&errdetails.ErrorInfo{
		Reason:   staleReason,
		Domain:   "redfence",
		Metadata: map[string]string{MetadataKey: stale.Highest.String()},
	})
	if detailsErr != nil {
		return errors.Join(err, detailsErr)
	}
	return refusal.Err()
}

// staleError undoes [StatusError]. The result keeps its status code.
func staleError(err error, method string, token fencing.Token) error {
	if status.Code(err) != codes.Aborted {
		return err
	}
	for _, detail := range status.Convert(err).Details() {
		info, ok := detail.(*errdetails.ErrorInfo)
		if !ok || info.GetReason() != staleReason {
			continue
		}
		if highest, parseErr := fencing.ParseToken(info.GetMetadata()[MetadataKey]); parseErr == nil && highest > token {
			return refusedError{&fencing.StaleError{Resource: method, Token: token, Highest: highest}, status.Convert(err)}
		}
	}
	return err
}

type refusedError struct {
	error
	status *status.Status
}

func (e refusedError) Unwrap() error              { return e.error }
func (e refusedError) GRPCStatus() *status.Status { return e.status }
