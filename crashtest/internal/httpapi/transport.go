// Package httpapi serves a run's cluster to clients that speak HTTP, such as a clientset. It is a transport, so no
// socket is opened, and each request is served on the goroutine that makes it.
package httpapi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/rest"

	"github.com/statusguard/statusguard/crashtest/internal/apiclient"
	"github.com/statusguard/statusguard/crashtest/internal/cluster"
)

// Backend serves one process.
type Backend interface {
	apiclient.Backend
	// Watch hands on each later change to a kind, until stop is called.
	Watch(kind schema.GroupKind, handle func(cluster.Change) error) (stop func())
	// Notef adds a note to the report.
	Notef(format string, args ...any)
}

// Transport is the http.RoundTripper of one process.
type Transport struct {
	Cluster *cluster.Cluster
	Backend Backend
}

const host = "crashtest.invalid"

// Config returns a configuration whose clients all end at the transport.
func (t *Transport) Config() *rest.Config {
	return &rest.Config{
		Host: "http://" + host, QPS: -1, Transport: t,
		// Clients that upgrade a connection, as for exec, bring a transport of their own and only let it be wrapped.
		WrapTransport: func(http.RoundTripper) http.RoundTripper { return t },
		Proxy:         func(*http.Request) (*url.URL, error) { return nil, errors.New("crashtest: there is no network") },
	}
}

var paths = request.RequestInfoFactory{APIPrefixes: sets.NewString("api", "apis"), GrouplessAPIPrefixes: sets.NewString("api")}

// RoundTrip implements http.RoundTripper.
func (t *Transport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer func() { _ = r.Body.Close() }()
	}
	info, err := paths.NewRequestInfo(r)
	if err != nil {
		return nil, err
	}
	if r.URL.Host != host || slices.Contains([]string{"exec", "attach", "portforward", "proxy", "log"}, info.Subresource) {
		const advice = "give the reconciler a fake for that"
		t.Backend.Notef("requests that go past the API server, as to a container, were refused: %s", advice)
		return nil, fmt.Errorf("crashtest cannot serve %s %s: %s", r.Method, r.URL.Path, advice)
	}
	var reply any
	if info.IsResourceRequest {
		reply, err = t.serve(r, info)
	} else {
		reply, err = discover(t.Cluster.Resources, r.URL.Path)
	}
	return respond(r, reply, err)
}

// respond always speaks JSON, which every client of Kubernetes reads.
func respond(r *http.Request, reply any, err error) (*http.Response, error) {
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{"Content-Type": {runtime.ContentTypeJSON}}, Request: r}
	if refusal := apierrors.APIStatus(nil); errors.As(err, &refusal) {
		status := refusal.Status()
		status.TypeMeta = statusKind
		reply, response.StatusCode = status, int(status.Code)
	} else if err != nil {
		return nil, err
	} else if r.Method == http.MethodPost {
		response.StatusCode = http.StatusCreated
	}
	if events, streams := reply.(*stream); streams {
		response.Body, response.ContentLength = events, -1
		return response, nil
	}
	body, err := json.Marshal(reply)
	if err != nil {
		return nil, err
	}
	response.Body, response.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return response, nil
}

var statusKind = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}

func notServed() error {
	return apierrors.NewGenericServerResponse(http.StatusNotFound, "", schema.GroupResource{}, "", "", 0, false)
}
