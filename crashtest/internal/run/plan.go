// Package run plays a scenario once, under one schedule of faults. It joins the scheduler, the cluster, the
// manager and the checks, none of which knows the others' state.
package run

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crmanager "sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/statusguard/statusguard/crashtest/internal/check"
	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/informers"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// Plan is a scenario that has been checked and resolved, with its server. All runs share it, and none changes it.
type Plan struct {
	Kinds  *cluster.Kinds
	Server store.Server
	// Propose is webhooks.Server's. It is served from memory even for a real server.
	Propose func(store.Request, *store.Object) (*unstructured.Unstructured, error)
	Objects []*unstructured.Unstructured
	// Admitted is set once Objects have been through the operator's webhooks.
	Admitted bool

	// Setup may be nil.
	Setup func(crmanager.Manager) error
	// Tolerance is that of the controllers which Setup adds.
	Tolerance Tolerance
	// Controllers holds those under test, then the stand-ins.
	Controllers []Controller
	Reads       Reads
	// RolledOut holds the kinds that ready-made stand-ins roll out.
	RolledOut []schema.GroupKind

	Steps      []Step
	Invariants []func(*View) error
	Expect     func(context.Context, client.Reader) error
	Reset      func()
	Comparison check.Comparison
	Repeatable map[schema.GroupKind]bool
	// MayBeUnready reports whether an object is meant not to become Ready.
	MayBeUnready func(store.Key) bool

	Passes                  int
	Quiet, Timeout, Failing time.Duration
}

// Tolerance says what a controller may do without failing the test.
type Tolerance struct{ Errors, Panics bool }

// Controller is one that the scenario lists.
type Controller struct {
	Name    string
	StandIn bool
	// Kind is the first that it watches.
	Kind schema.GroupKind
	// Setup adds it to a manager, under a name and with a client of its own.
	Setup     func(name string, mgr crmanager.Manager, c client.Client) error
	Tolerance Tolerance
}

// Reads says how the operator's client reads.
type Reads struct {
	Scope    *informers.Scope
	Indexes  map[cluster.Field]cluster.Index
	Uncached map[schema.GroupKind]bool
	// CachesUnstructured reports whether the cache also serves a kind as unstructured objects.
	CachesUnstructured func(schema.GroupKind) bool
	OwnWrites          bool
}

// Step is something that a user does.
type Step struct {
	Name     string
	After    time.Duration
	NotEarly bool
	Do       func(context.Context, client.Client) error
}

// toleranceOf goes by the number of a queue. Those of Controllers count from 1, and Setup's follow.
func (p *Plan) toleranceOf(queue int) Tolerance {
	if queue >= 1 && queue <= len(p.Controllers) {
		return p.Controllers[queue-1].Tolerance
	}
	return p.Tolerance
}

// timed reports whether there is a step at an index, and it does not wait for the system to settle.
func (p *Plan) timed(step int) bool { return step < len(p.Steps) && p.Steps[step].After > 0 }
