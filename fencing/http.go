package fencing

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// Header carries the token of a request, and the resource's mark in the 409
// response to a stale one.
const Header = "Fencing-Token"

// maxRequestWait bounds the queue behind a stuck handler. The request's own
// context would not: net/http misses a client that leaves with its body unread.
const maxRequestWait = 30 * time.Second

// Middleware fences every request, reads too, on the resource that resource
// names for it. Requests for one resource run one at a time, so a slow stale
// request cannot finish after a newer one has begun. It answers:
//
//   - 400 to a missing, repeated or malformed token, or an empty or too long name;
//   - 409 to a stale token, with the mark in [Header];
//   - 503 after waiting 30 seconds for an earlier request.
//
// When a higher token arrives, the running request's context ends with a
// [*StaleError] as its cause. A handler whose context has ended, for that or
// any other reason, may keep another request waiting for a second. Then its
// connection is cut, so that a stalled client cannot hold up the new holder.
//
// The marks are in guard, so they cover this process alone. A handler that
// writes to a database passes [RequestToken] on to a [SQL] or [Redis] guard.
// Authenticate first: anyone who gets this far can raise a mark.
func Middleware(guard *Memory, resource func(*http.Request) string) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return &fencedHandler{guard: guard, resource: resource, next: next}
	}
}

type fencedHandler struct {
	guard    *Memory
	resource func(*http.Request) string
	next     http.Handler
}

func (h *fencedHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	resource := h.resource(r)
	token, err := RequestToken(r)
	if err == nil {
		err = validate(resource, token)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}

	work, overtake := context.WithCancelCause(r.Context())
	defer overtake(nil)
	wait, endWait := context.WithTimeout(r.Context(), maxRequestWait)
	defer endWait()
	g := h.guard.gate(resource)
	if err := g.enter(wait, token, overtake); err != nil {
		if !WriteStale(w, err) {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
		return
	}
	defer g.leave()
	serveOrCut(h.next, w, r.WithContext(work), g.whenWanted())
}

// RequestToken returns the token in r's [Header]. If the header is missing,
// repeated or malformed, the error matches [ErrInvalidToken].
func RequestToken(r *http.Request) (Token, error) {
	values := r.Header.Values(Header)
	if len(values) != 1 {
		return 0, fmt.Errorf("%w: want one %s header, got %d", ErrInvalidToken, Header, len(values))
	}
	return ParseToken(values[0])
}

// WriteStale reports whether err is a [*StaleError], and if so answers with the
// response that [Send] turns back into one. It is for handlers that check the
// token with a guard of their own.
func WriteStale(w http.ResponseWriter, err error) bool {
	stale, ok := errors.AsType[*StaleError](err)
	if ok {
		w.Header().Set(Header, stale.Highest.String())
		http.Error(w, stale.Error(), http.StatusConflict)
	}
	return ok
}

// Send sends a copy of req with token in its [Header]. If the server refuses
// the token as stale, Send returns a [*StaleError] that has the URL's path as
// its resource. Otherwise it returns what client.Do does, whatever the status.
func Send(client *http.Client, req *http.Request, token Token) (*http.Response, error) {
	if err := token.validate(); err != nil {
		if req.Body != nil {
			// client.Do closes the body on an error too.
			_ = req.Body.Close()
		}
		return nil, err
	}
	req = req.Clone(req.Context())
	if req.Header == nil {
		req.Header = make(http.Header)
	}
	req.Header.Set(Header, token.String())
	resp, err := client.Do(req)
	if err != nil || resp.StatusCode != http.StatusConflict {
		return resp, err
	}
	highest, err := ParseToken(resp.Header.Get(Header))
	if err != nil || highest <= token {
		// The conflict is the application's own, and not a guard's refusal.
		return resp, nil
	}
	_ = resp.Body.Close()
	return nil, &StaleError{Resource: req.URL.Path, Token: token, Highest: highest}
}
