package bench

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// The job that every contestant does.
const (
	finalizerName = "test.statusguard.dev/bench"
	ready         = "Ready"
	inputReason   = "Succeeded"
	inputMessage  = "this step is done"
)

var inputs = []string{"Provisioned", "Configured", "Connected", "Synced"}

// contestant is one way to write the controller.
type contestant struct {
	name  string
	empty func() client.Object
	build func(client.Client) (reconcile.Reconciler, error)
	// defaulted are the conditions in the CRD's default for status.
	defaulted []string
	// finished replaces the function of that name, for a contestant that stores something else.
	finished func(*v1.Widget) bool
	// types replaces the usual scheme, for another Go type of the same kind.
	types *runtime.Scheme
	// predicates and firstRetry are set where a project's controllers all depart
	// from the defaults of controller-runtime.
	predicates []predicate.Predicate
	firstRetry time.Duration
}

var (
	ours             = contestant{name: "statusguard", empty: newWidget, build: guarded[*v1.Widget]{inputs: inputs}.build}
	oursPlainField   = contestant{name: "statusguard, plain field", empty: newPlain, build: guarded[*v1.Plain]{inputs: inputs}.build}
	oursOwnType      = contestant{name: "statusguard, own condition type", empty: newOwn, build: guarded[*own[ownCondition]]{inputs: inputs}.build, types: ownScheme[ownCondition]()}
	oursUnstructured = contestant{name: "statusguard, unstructured", empty: newUnstructured, build: guarded[*unstructured.Unstructured]{inputs: inputs}.build}

	// harder are no-ops that need more of the guard.
	harder = []contestant{
		{name: "statusguard, Derive", empty: newWidget, build: guarded[*v1.Widget]{inputs: inputs, derive: derivePhase}.build},
		{
			name: "statusguard, conditions with no generation", empty: func() client.Object { return &own[classicCondition]{} },
			build: guarded[*own[classicCondition]]{inputs: inputs}.build, types: ownScheme[classicCondition](),
			finished: func(w *v1.Widget) bool { return conditions.IsTrue(w, ready) },
		},
		{
			name: "statusguard, unhealthy", empty: newWidget, build: guarded[*v1.Widget]{inputs: inputs, unhealthy: true}.build,
			finished: func(w *v1.Widget) bool { return conditions.IsFalse(w, ready) },
		},
	}

	plain             = contestant{name: "controller-runtime", empty: newWidget, build: comparing}
	plainFlagged      = contestant{name: "controller-runtime, changed flag", empty: newWidget, build: flagging}
	plainUnstructured = contestant{name: "controller-runtime, unstructured", empty: newUnstructured, build: converting}

	capi       = contestant{name: "Cluster API", empty: newWidget, build: withClusterAPI(summarizing)}
	capiByHand = contestant{name: "Cluster API, Ready by hand", empty: newWidget, build: withClusterAPI(settingReady)}
	flux       = contestant{
		name: "Flux", empty: newWidget, build: withFlux,
		predicates: []predicate.Predicate{predicate.GenerationChangedPredicate{}}, firstRetry: 750 * time.Millisecond,
	}

	peers    = []contestant{plain, capi, capiByHand, flux}
	everyone = slices.Concat([]contestant{ours, oursPlainField, oursOwnType, oursUnstructured}, peers, []contestant{plainFlagged, plainUnstructured})
	// racers take new objects to Ready. Those that a target compares are neighbours.
	racers = []contestant{
		ours.withDefault(inputs...), plain, ours.withDefault(), capi, ours, capiByHand, flux,
	}
)

// withDefault gives the CRD a default for status, with Ready and any other conditions.
func (c contestant) withDefault(others ...string) contestant {
	c.defaulted = append([]string{ready}, others...)
	c.name += fmt.Sprintf(", %d of %d conditions in the CRD's default", len(c.defaulted), len(inputs)+1)
	return c
}

func derivePhase(w *v1.Widget, _ status.Outcome) {
	if w.Status.Phase = "Pending"; conditions.IsTrue(w, ready) {
		w.Status.Phase = "Running"
	}
}

func (c contestant) scheme() *runtime.Scheme { return cmp.Or(c.types, scheme) }

// connect returns a client with no cache.
func (c contestant) connect(tb testing.TB, config *rest.Config) client.Client {
	return must(client.New(config, client.Options{Scheme: c.scheme()}))(tb)
}

func newWidget() client.Object { return &v1.Widget{} }
func newPlain() client.Object  { return &v1.Plain{} }

func newUnstructured() client.Object {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(v1.GroupVersion.WithKind("Widget"))
	return obj
}
