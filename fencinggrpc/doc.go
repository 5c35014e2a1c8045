// Package fencinggrpc fences gRPC calls by the rules of [fencing.Middleware].
// It is a module of its own, so that only its users depend on gRPC.
//
// A client installs [UnaryClientInterceptor] and [StreamClientInterceptor], and
// calls with a context from [WithToken]. A server installs
// [UnaryServerInterceptor] and [StreamServerInterceptor] after its
// authentication: anyone who gets that far can raise a mark.
//
// Calls for one resource run one at a time, reads too. The server answers:
//
//   - InvalidArgument to a missing, repeated or malformed token, or an empty or too long name;
//   - Aborted to a stale token, which the client turns into a [*fencing.StaleError];
//   - Unavailable after waiting 30 seconds for an earlier call.
//
// When a higher token arrives, the running call's context ends with a
// *StaleError as its cause.
//
// The marks cover one process. A handler that writes to a database passes
// [RequestToken] on to a guard there.
package fencinggrpc
