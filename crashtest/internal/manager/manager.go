// Package manager is the manager.Manager that a scenario's Setup gets. The builder and the controllers on it are
// controller-runtime's own.
package manager

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	crmanager "sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/webhook/conversion"

	"github.com/statusguard/statusguard/crashtest/internal/apiclient"
	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/httpapi"
	"github.com/statusguard/statusguard/crashtest/internal/informers"
	"github.com/statusguard/statusguard/crashtest/internal/scheduler"
	"github.com/statusguard/statusguard/crashtest/internal/store"
	"github.com/statusguard/statusguard/crashtest/internal/webhooks"
)

// Host is the process that a manager runs in.
type Host interface {
	// NewQueue adds a controller. Its Number is filled in, and its Name made unique.
	NewQueue(scheduler.QueueOptions) *scheduler.Queue
	// Reconcile makes one pass on the calling goroutine.
	Reconcile(ctx context.Context, pass *scheduler.Task, r reconcile.Reconciler, recoverPanic bool) (reconcile.Result, error)
	// Go starts a runnable. If it fails, the process exits.
	Go(name string, r crmanager.Runnable)
	// Exit ends the process because of an error.
	Exit(err error)
	// Abort ends the test, because the scenario cannot be run.
	Abort(err error)
	Subscribe(*informers.Subscription)
	// Event records what a recorder was given. objects makes the Events, with the given name.
	Event(text string, objects func(name string) []*store.Object)
	// Notef adds a note to the report.
	Notef(format string, args ...any)
}

// Options are what a manager is made of.
type Options struct {
	Host   Host
	Client client.Client
	Kinds  *cluster.Kinds
	Cache  *informers.Cache
	Logger logr.Logger
	// Transport serves GetConfig, and Webhooks takes those that are registered.
	Transport *httpapi.Transport
	Webhooks  *webhooks.Registry
}

// Manager holds what Setup adds, until Begin.
type Manager struct {
	Options
	cache      *managerCache
	elected    chan struct{}
	converters conversion.Registry

	mu sync.Mutex
	// ctx is the life of the process, once it has begun.
	ctx       context.Context
	starts    []func(context.Context)
	runnables int
	// background is set once there is code that may act on timers of its own.
	background bool
}

// New returns a manager that has not begun.
func New(o Options) *Manager {
	m := &Manager{Options: o, elected: make(chan struct{}), converters: conversion.NewRegistry()}
	m.cache = &managerCache{Reader: apiclient.Routed(o.Client, apiclient.Cached), manager: m, informed: map[schema.GroupKind]bool{}}
	return m
}

// Interface returns the manager as Setup sees it.
func (m *Manager) Interface() crmanager.Manager {
	return withRecorder(m, crmanager.Manager.GetEventRecorder)
}

// The result type of GetEventRecorder differs between releases of controller-runtime, so it is inferred.
func withRecorder[R any](m *Manager, _ func(crmanager.Manager, string) R) crmanager.Manager {
	full, _ := any(&complete[R]{Manager: m}).(crmanager.Manager)
	return full
}

type complete[R any] struct {
	*Manager
	laterMethods
}

// laterMethods keeps complete a manager.Manager under a release that adds to that interface.
type laterMethods struct{ crmanager.Manager }

func (c *complete[R]) GetEventRecorder(name string) R {
	r, _ := any(eventsRecorder{recorder{c.Manager, name}}).(R)
	return r
}

// Begin starts what has been added, as a manager does that has become the leader.
func (m *Manager) Begin(ctx context.Context) {
	m.mu.Lock()
	starts := m.starts
	m.ctx, m.starts = ctx, nil
	m.mu.Unlock()
	close(m.elected)
	for _, start := range starts {
		start(ctx)
	}
}

// Begun reports whether the cache may be read.
func (m *Manager) Begun() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ctx != nil
}

// HasBackground reports whether a runnable or a raw source may act on timers of its own.
func (m *Manager) HasBackground() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.background
}

// SetBackground notes that some code acts on its own, as a clientset's informers do.
func (m *Manager) SetBackground() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.background = true
}

// Add implements manager.Manager.
func (m *Manager) Add(r crmanager.Runnable) error {
	if r == nil {
		return errors.New("crashtest: mgr.Add was given a nil runnable")
	}
	if server, ok := r.(*crmanager.Server); ok {
		m.Host.Notef("the HTTP server %q is not run", server.Name)
		return nil
	}
	start, background := m.adopt(r)
	m.mu.Lock()
	if start == nil {
		m.runnables++
		name := fmt.Sprintf("runnable %d (%T)", m.runnables, r)
		start = func(context.Context) { m.Host.Go(name, r) }
	}
	m.background = m.background || background
	ctx := m.ctx
	if ctx == nil {
		m.starts = append(m.starts, start)
	}
	m.mu.Unlock()
	if ctx != nil {
		start(ctx)
	}
	return nil
}

// Start implements manager.Manager.
func (*Manager) Start(context.Context) error {
	return errors.New("crashtest: mgr.Start cannot be called: return from Setup, and the test starts the manager")
}

// GetControllerOptions implements manager.Manager. Names repeat, since Setup runs many times in one program.
func (m *Manager) GetControllerOptions() config.Controller {
	return config.Controller{SkipNameValidation: ptr.To(true), Logger: m.Logger}
}

// Elected implements manager.Manager.
func (m *Manager) Elected() <-chan struct{} { return m.elected }

// GetLogger implements manager.Manager.
func (m *Manager) GetLogger() logr.Logger { return m.Logger }

// GetScheme implements manager.Manager.
func (m *Manager) GetScheme() *runtime.Scheme { return m.Kinds.Scheme }

// GetRESTMapper implements manager.Manager.
func (m *Manager) GetRESTMapper() meta.RESTMapper { return m.Kinds.Mapper }

// GetClient implements manager.Manager.
func (m *Manager) GetClient() client.Client { return m.Client }

// GetAPIReader implements manager.Manager.
func (m *Manager) GetAPIReader() client.Reader { return apiclient.Routed(m.Client, apiclient.Live) }

// GetCache implements manager.Manager.
func (m *Manager) GetCache() cache.Cache { return m.cache }

// GetFieldIndexer implements manager.Manager.
func (m *Manager) GetFieldIndexer() client.FieldIndexer { return m.cache }

// GetConverterRegistry implements manager.Manager.
func (m *Manager) GetConverterRegistry() conversion.Registry { return m.converters }

// GetEventRecorderFor implements manager.Manager.
func (m *Manager) GetEventRecorderFor(name string) record.EventRecorder { return recorder{m, name} }

// AddMetricsServerExtraHandler accepts a handler that nothing calls.
func (*Manager) AddMetricsServerExtraHandler(string, http.Handler) error { return nil }

// AddHealthzCheck accepts a check that nothing calls.
func (*Manager) AddHealthzCheck(string, healthz.Checker) error { return nil }

// AddReadyzCheck accepts a check that nothing calls.
func (*Manager) AddReadyzCheck(string, healthz.Checker) error { return nil }
