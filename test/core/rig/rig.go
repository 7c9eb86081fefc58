// Package rig is what the tests in the folders beside it share: a real API server, and for each
// test a client whose requests it can count and disturb.
package rig

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/internal/fields"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/cluster"
)

// These serve every test of a package.
var (
	Server  *cluster.Cluster
	Scheme  = v1.NewScheme()
	Admin   client.Client
	Serial  atomic.Int64
	ErrBoom = errors.New("boom")
)

// Main runs a package's tests on a server of their own.
func Main(m *testing.M) {
	var err error
	if Server, err = cluster.Start(context.Background()); err != nil {
		panic(err)
	}
	defer func() {
		if err := Server.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	}()
	if err = Server.InstallCRDs(context.Background(), v1.CRDs()...); err != nil {
		panic(err)
	}
	if Admin, err = client.New(Server.Config, client.Options{Scheme: Scheme}); err != nil {
		panic(err)
	}
	m.Run()
}

// Rig gives one test a client whose requests it can count and disturb. The
// client's cache is always fresh, and costs no request, unless it is frozen.
type Rig struct {
	*testing.T
	Client     client.Client
	Config     *rest.Config
	ObjectName string

	mutex    sync.Mutex
	requests []string
	fault    Fault
	Frozen   client.Object
}

// Fault handles a request such as "PATCH status". send passes it to the server.
type Fault func(request string, send func() (*http.Response, error)) (*http.Response, error)

// RoundTripper is a function as an http.RoundTripper.
type RoundTripper func(*http.Request) (*http.Response, error)

// RoundTrip implements http.RoundTripper.
func (f RoundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// New makes the test parallel, and gives it an object name of its own.
func New(t *testing.T) *Rig {
	t.Parallel()
	r := &Rig{T: t, Config: rest.CopyConfig(Server.Config), ObjectName: fmt.Sprintf("o%d", Serial.Add(1))}
	r.Config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return RoundTripper(func(req *http.Request) (*http.Response, error) {
			if !strings.Contains(req.URL.Path, "/"+r.ObjectName) {
				return next.RoundTrip(req)
			}
			request := req.Method
			if strings.HasSuffix(req.URL.Path, "/status") {
				request += " status"
			}
			r.mutex.Lock()
			r.requests = append(r.requests, request)
			fault := r.fault
			r.mutex.Unlock()
			if fault == nil {
				return next.RoundTrip(req)
			}
			response, err := fault(request, func() (*http.Response, error) { return next.RoundTrip(req) })
			if errors.Is(err, errHang) {
				select {
				case <-req.Context().Done():
				case <-time.After(time.Minute):
					r.Errorf("%s has no deadline", request)
				}
				return next.RoundTrip(req)
			}
			return response, err
		})
	})
	var err error
	r.Client, err = client.New(r.Config, client.Options{
		Scheme: Scheme, Mapper: Admin.RESTMapper(), Cache: &client.CacheOptions{Reader: rigCache{Admin, r}, Unstructured: true},
	})
	r.Must(err)
	return r
}

type rigCache struct {
	client.Reader
	rig *Rig
}

func (c rigCache) Get(ctx context.Context, key client.ObjectKey, obj client.Object, options ...client.GetOption) error {
	if frozen := c.rig.Frozen; frozen != nil {
		if u, ok := obj.(*unstructured.Unstructured); ok {
			u.Object = c.rig.Unstructured(frozen).Object
		} else {
			fields.Replace(obj, frozen.DeepCopyObject().(client.Object))
		}
		return nil
	}
	return c.Reader.Get(ctx, key, obj, options...)
}

// Must ends the test on an error.
func (r *Rig) Must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// WantError ends the test unless the text of err has every part.
func (r *Rig) WantError(err error, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			r.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

// WantConflict ends the test unless err is a conflict that will be retried.
func (r *Rig) WantConflict(err error) {
	r.Helper()
	if !apierrors.IsConflict(err) || IsTerminal(err) {
		r.Fatalf("got %v, want a conflict to retry", err)
	}
}

// Equal reports any difference.
func (r *Rig) Equal(what string, got, want any) {
	r.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		r.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// IsTerminal reports whether a controller would not retry.
func IsTerminal(err error) bool { return errors.Is(err, reconcile.TerminalError(nil)) }

// Sent returns the requests since the last call.
func (r *Rig) Sent() []string {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	requests := r.requests
	r.requests = nil
	return requests
}

// WantSent checks the requests since the last call.
func (r *Rig) WantSent(want ...string) {
	r.Helper()
	r.Equal("requests", r.Sent(), want)
}

// SetFault makes f handle every request, or none if it is nil.
func (r *Rig) SetFault(f Fault) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.fault = f
}

// On applies f to the nth such request from now, or to all of them if n is 0.
func (r *Rig) On(match string, n int, f func(send func() (*http.Response, error)) (*http.Response, error)) {
	count := 0
	r.SetFault(func(request string, send func() (*http.Response, error)) (*http.Response, error) {
		if request == match {
			if count++; n == 0 || n == count {
				return f(send)
			}
		}
		return send()
	})
}

// Answer answers with a code in the server's place.
func Answer(code int) func(func() (*http.Response, error)) (*http.Response, error) {
	return func(func() (*http.Response, error)) (*http.Response, error) {
		return &http.Response{StatusCode: code, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(""))}, nil
	}
}

// LoseReply lets a request through, and fails it.
func LoseReply(send func() (*http.Response, error)) (*http.Response, error) {
	if response, err := send(); err == nil {
		_ = response.Body.Close()
	}
	return nil, errors.New("the reply was lost")
}

var errHang = errors.New("the rig is to delay this request")

// Hang delays a request until its deadline has passed.
func Hang(func() (*http.Response, error)) (*http.Response, error) { return nil, errHang }

// After runs f just before the request reaches the server.
func After(f func()) func(func() (*http.Response, error)) (*http.Response, error) {
	return func(send func() (*http.Response, error)) (*http.Response, error) { f(); return send() }
}
