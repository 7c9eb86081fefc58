package bench

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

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
	// baseline is set if the CRD's default for status holds the baseline.
	baseline bool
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
	oursOwnType      = contestant{name: "statusguard, own condition type", empty: newOwn, build: guarded[*own]{inputs: inputs}.build, types: ownScheme()}
	oursUnstructured = contestant{name: "statusguard, unstructured", empty: newUnstructured, build: guarded[*unstructured.Unstructured]{inputs: inputs}.build}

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
	// Plain code on a CRD with the baseline shows what the default alone costs the server.
	racers = []contestant{
		oursOwnType.withBaseline(), plain.withBaseline(), plain, ours.withBaseline(), capi, ours, capiByHand, flux,
	}
)

func (c contestant) withBaseline() contestant {
	c.name, c.baseline = c.name+", baseline in the CRD", true
	return c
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
