package soak

import (
	"context"
	"errors"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httputil"
	"net/url"
	"reflect"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/statusguard/statusguard/test/admission"
)

// gateway is all that a replica can reach: the API server behind the webhook, and
// the systems outside the cluster. It runs in the test's process, so it outlives
// every replica.
type gateway struct {
	t               *testing.T
	others          others
	tally           *tally
	bank            *bank
	plain, admitted http.Handler
	gadgets         *gadgets

	mutex   sync.Mutex
	habits  map[string]habit
	outages map[string]bool
	// tampered has the revision that each write with an altered input would replace.
	tampered map[int64]bool
}

func newGateway(t *testing.T, s server, tally *tally) *gateway {
	g := &gateway{
		t: t, others: others{s}, tally: tally, bank: &bank{},
		habits: map[string]habit{}, outages: map[string]bool{}, tampered: map[int64]bool{},
	}
	g.plain, g.admitted = newProxy(t, s.config), newProxy(t, admission.Config(s.config, g.admit))
	return g
}

func newProxy(t *testing.T, config *rest.Config) http.Handler {
	target, err := url.Parse(config.Host)
	check(t, err)
	transport, err := rest.TransportFor(config)
	check(t, err)
	return &httputil.ReverseProxy{
		Transport: transport, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Accept-Encoding") // the webhook reads replies
		},
	}
}

// handler serves one replica.
func (g *gateway) handler(r *replica) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", g.plain)
	mux.HandleFunc("GET "+healthPath+"{name}", g.health)
	mux.HandleFunc("GET "+paymentsPath+"{id}", g.bank.lookUp)
	mux.HandleFunc("POST "+paymentsPath+"{id}", func(w http.ResponseWriter, request *http.Request) {
		g.bank.pay(w, request)
		r.paid()
	})
	patch := "PATCH /apis/" + groupVersion.String() + "/namespaces/" + namespace + "/"
	mux.HandleFunc(patch+"widgets/{name}", g.write)
	mux.HandleFunc(patch+"widgets/{name}/status", g.write)
	for _, kind := range shapes {
		mux.HandleFunc(patch+kind.plural()+"/{name}/status", func(w http.ResponseWriter, request *http.Request) {
			g.must(g.gadgets.interfere(request.Context(), kind))
			g.plain.ServeHTTP(w, request)
		})
	}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Method != http.MethodGet {
			r.writing.Add(1)
			defer r.writing.Add(-1)
			// A write that is on its way lands even if its sender has died.
			ctx, cancel := context.WithCancel(context.WithoutCancel(request.Context()))
			defer cancel()
			request = request.WithContext(ctx)
		}
		mux.ServeHTTP(w, request)
	})
}

func (g *gateway) write(w http.ResponseWriter, request *http.Request) {
	name := request.PathValue("name")
	switch g.habit(name) {
	case harmless:
		g.plain.ServeHTTP(w, request)
	case busyWriter:
		g.must(g.others.audit(request.Context(), name))
		g.tally.count(string(busyWriter))
		g.plain.ServeHTTP(w, request)
	default:
		g.admitted.ServeHTTP(w, request)
	}
}

// admit counts a habit only when it has refused or altered a write.
func (g *gateway) admit(r *admission.Request) *metav1.Status {
	old, w, err := versions(g.t.Context(), g.others, r)
	if g.must(err); err != nil {
		return admission.Deny(http.StatusInternalServerError, metav1.StatusReasonInternalError, err.Error())
	}
	h, sent := g.habit(w.Name), r.Object.DeepCopy()
	refusal := h.admit(r, old, w)
	if r.DryRun || refusal == nil && reflect.DeepEqual(sent, r.Object) {
		return refusal
	}
	g.tally.count(string(h))
	if h == stripsInput || h == rewritesInput {
		g.mutex.Lock()
		defer g.mutex.Unlock()
		g.tampered[revisionOf(old)] = true
	}
	return refusal
}

func (g *gateway) health(w http.ResponseWriter, request *http.Request) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if g.outages[request.PathValue("name")] {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
}

// set decides how the named Widget is treated from now on. No event tells the operator.
func (g *gateway) set(name string, h habit, outage bool) {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	g.habits[name], g.outages[name] = h, outage
}

func (g *gateway) habit(name string) habit {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return g.habits[name]
}

func (g *gateway) tamperedRevisions() map[int64]bool {
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return maps.Clone(g.tampered)
}

func (g *gateway) must(err error) {
	if err != nil && !errors.Is(err, context.Canceled) {
		g.t.Errorf("the gateway: %v", err)
	}
}
