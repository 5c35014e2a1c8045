package fencing_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/redfence/redfence/fencing"
	"github.com/redfence/redfence/internal/testbed/guardtest"
)

func fenced(handler http.HandlerFunc) http.Handler {
	return fencing.Middleware(new(fencing.Memory), func(r *http.Request) string { return r.URL.Path })(handler)
}

func answer(handler http.Handler, path string, tokens ...string) *httptest.ResponseRecorder {
	r, w := httptest.NewRequest(http.MethodPut, path, nil), httptest.NewRecorder()
	r.Header[fencing.Header] = tokens
	handler.ServeHTTP(w, r)
	return w
}

func send(ctx context.Context, server *httptest.Server, method string, token fencing.Token, body io.Reader) (string, error) {
	req, err := http.NewRequestWithContext(ctx, method, server.URL+"/stock", body)
	if err != nil {
		return "", err
	}
	resp, err := fencing.Send(server.Client(), req, token)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		return "", errors.New(resp.Status)
	}
	return string(text), err
}

func TestMiddlewareRefusesBadRequests(t *testing.T) {
	handler := fenced(func(http.ResponseWriter, *http.Request) { t.Error("the handler ran") })
	for _, tokens := range [][]string{nil, {""}, {"x"}, {"0"}, {"-1"}, {"1", "1"}, {"1, 2"}, {"9007199254740992"}} {
		w := answer(handler, "/stock", tokens...)
		require.Equal(t, http.StatusBadRequest, w.Code, tokens)
		require.Contains(t, w.Body.String(), "invalid token")
	}
	require.Equal(t, http.StatusBadRequest, answer(handler, "/"+strings.Repeat("x", 1024), "1").Code)
}

func TestHTTPReadFencesOutTheOldHoldersWrite(t *testing.T) {
	stored := []byte("100")
	server := httptest.NewServer(fenced(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			stored, _ = io.ReadAll(r.Body)
		}
		_, _ = w.Write(stored)
	}))
	defer server.Close()

	_, err := send(t.Context(), server, http.MethodGet, guardtest.Base+1, nil)
	require.NoError(t, err)
	_, err = send(t.Context(), server, http.MethodPut, guardtest.Base, strings.NewReader("101"))
	guardtest.RequireStale(t, err, guardtest.Base, guardtest.Base+1)
	value, err := send(t.Context(), server, http.MethodGet, guardtest.Base+1, nil)
	require.NoError(t, err)
	require.Equal(t, "100", value)
}

func TestNewerRequestBeginsOnlyAfterTheSlowOneHasEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var writes []string
		var cause error
		resume := make(chan struct{})
		handler := fenced(func(_ http.ResponseWriter, r *http.Request) {
			token := r.Header.Get(fencing.Header)
			if token == "1" {
				<-resume
				cause = context.Cause(r.Context())
			}
			writes = append(writes, r.URL.Path+token)
		})
		go answer(handler, "/a", "1")
		synctest.Wait()
		require.Equal(t, http.StatusOK, answer(handler, "/b", "5").Code)
		require.Equal(t, http.StatusServiceUnavailable, answer(handler, "/a", "2").Code, "the wait has a bound")
		go answer(handler, "/a", "3")
		synctest.Wait()
		close(resume)
		synctest.Wait()
		require.Equal(t, []string{"/b5", "/a1", "/a3"}, writes)
		guardtest.RequireStale(t, cause, 1, 2)
	})
}

func TestStalledStaleClientDoesNotBlockTheNewHolder(t *testing.T) {
	t.Parallel()
	stalls := map[string]func(http.ResponseWriter, *http.Request) (int64, error){
		"upload": func(_ http.ResponseWriter, r *http.Request) (int64, error) { return io.Copy(io.Discard, r.Body) },
		"download": func(w http.ResponseWriter, _ *http.Request) (int64, error) {
			for chunk := make([]byte, 1<<16); ; {
				if _, err := w.Write(chunk); err != nil {
					return 0, err
				}
			}
		},
	}
	for name, stall := range stalls {
		for protocol, http2 := range map[string]bool{"HTTP1": false, "HTTP2": true} {
			t.Run(name+" "+protocol, func(t *testing.T) {
				t.Parallel()
				began, failed := make(chan struct{}), make(chan error, 1)
				server := httptest.NewUnstartedServer(fenced(func(w http.ResponseWriter, r *http.Request) {
					if r.Method == http.MethodPut {
						close(began)
						_, err := stall(w, r)
						failed <- err
					}
				}))
				server.EnableHTTP2 = http2
				server.StartTLS()
				t.Cleanup(server.Close)
				startStalledClient(t, server, name == "upload")
				<-began

				_, err := send(t.Context(), server, http.MethodGet, guardtest.Base+1, nil)
				require.NoError(t, err)
				require.Len(t, failed, 1, "the stale request ended first")
				require.Error(t, <-failed)
			})
		}
	}
}

// startStalledClient never reads the response, nor finishes its upload if it has one.
func startStalledClient(t *testing.T, server *httptest.Server, upload bool) {
	var body io.Reader
	endless, feed := io.Pipe()
	if upload {
		body = endless
	}
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPut, server.URL+"/stock", body)
	require.NoError(t, err)
	done := guardtest.InBackground(func() error {
		resp, err := fencing.Send(server.Client(), req, guardtest.Base)
		if err != nil {
			return err
		}
		<-t.Context().Done()
		return resp.Body.Close()
	})
	t.Cleanup(func() { _, _ = feed.Close(), <-done })
}

func TestUploadThatStallsPastAnOuterTimeoutGivesUpTheResource(t *testing.T) {
	t.Parallel()
	const timeout = 200 * time.Millisecond
	outers := map[string]func(http.Handler) http.Handler{
		"context": func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				ctx, cancel := context.WithTimeout(r.Context(), timeout)
				defer cancel()
				next.ServeHTTP(w, r.WithContext(ctx))
			})
		},
		"TimeoutHandler": func(next http.Handler) http.Handler { return http.TimeoutHandler(next, timeout, "") },
	}
	for name, outer := range outers {
		for next, token := range map[string]fencing.Token{"new holder": guardtest.Base + 1, "same holder": guardtest.Base} {
			t.Run(name+" "+next, func(t *testing.T) {
				t.Parallel()
				uploading := make(chan context.Context, 1)
				handler := fenced(func(_ http.ResponseWriter, r *http.Request) {
					if r.Method == http.MethodPut {
						defer r.Body.Close()
						uploading <- r.Context()
						_, _ = io.Copy(io.Discard, r.Body)
					}
				})
				mux := http.NewServeMux()
				mux.Handle("PUT /", outer(handler))
				mux.Handle("GET /", handler)
				server := httptest.NewServer(mux)
				t.Cleanup(server.Close)
				startStalledClient(t, server, true)
				<-(<-uploading).Done()

				_, err := send(t.Context(), server, http.MethodGet, token, nil)
				require.NoError(t, err)
			})
		}
	}
}

func TestSlowUploadIsCutOnlyIfItsContextHasEndedAndAnotherWaits(t *testing.T) {
	for _, c := range []struct{ ended, wanted bool }{{true, false}, {false, true}, {true, true}} {
		synctest.Test(t, func(t *testing.T) {
			var got []byte
			var err error
			handler := fenced(func(_ http.ResponseWriter, r *http.Request) {
				if r.Method == http.MethodPost {
					got, err = io.ReadAll(r.Body)
				}
			})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			body, feed := io.Pipe()
			r := httptest.NewRequestWithContext(ctx, http.MethodPost, "/stock", body)
			r.Header.Set(fencing.Header, "1")
			go handler.ServeHTTP(httptest.NewRecorder(), r)
			sent := strings.Repeat("0123456789", 20_000)
			_, _ = io.WriteString(feed, sent)
			if c.wanted {
				go answer(handler, "/stock", "1")
				synctest.Wait()
			}
			if c.ended {
				cancel()
			}
			time.Sleep(10 * time.Second)
			require.NoError(t, feed.Close())
			synctest.Wait()
			require.Equal(t, sent, string(got))
			require.Equal(t, c.ended && c.wanted, err != nil, "%+v: %v", c, err)
		})
	}
}

func TestMiddlewareSurvivesAPanic(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		handler := fenced(func(http.ResponseWriter, *http.Request) { panic("oops") })
		for range 2 {
			require.PanicsWithValue(t, "oops", func() { answer(handler, "/stock", "1") })
		}
	})
}

func TestSendTellsAStaleTokenFromOtherConflicts(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := guardtest.ErrWork
		if token, _ := fencing.RequestToken(r); token < guardtest.Base {
			err = errors.Join(err, &fencing.StaleError{Token: token, Highest: guardtest.Base})
		}
		if !fencing.WriteStale(w, err) {
			w.Header().Set(fencing.Header, r.Header.Get(fencing.Header))
			w.WriteHeader(http.StatusConflict)
		}
	}))
	defer server.Close()

	_, err := send(t.Context(), server, http.MethodPut, 1, nil)
	guardtest.RequireStale(t, err, 1, guardtest.Base)
	_, err = send(t.Context(), server, http.MethodPut, guardtest.Base, nil)
	require.EqualError(t, err, "409 Conflict")
	for _, token := range guardtest.InvalidTokens {
		_, err = send(t.Context(), server, http.MethodPut, token, strings.NewReader("x"))
		require.ErrorIs(t, err, fencing.ErrInvalidToken)
	}
}
