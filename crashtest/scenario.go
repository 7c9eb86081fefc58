package crashtest

import (
	"context"
	"regexp"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// Scenario describes what to test. It needs a Setup or Controllers. crashtest never changes it. Its functions are
// called again in every run, and runs do not overlap.
type Scenario struct {
	// Scheme has the Go types. It defaults to client-go's, which has the built-in kinds.
	Scheme *runtime.Scheme
	// CRDFiles names YAML or JSON files, or directories of them. CRDs adds more. A custom kind without a
	// CRD is stored as it comes, with no defaults or validation.
	CRDFiles []string
	CRDs     []*apiextensionsv1.CustomResourceDefinition
	// Objects exist, with their status, before the controllers start. If one has an owner reference to an earlier
	// one, crashtest fills in the UID. They go through the operator's webhooks once, before the clean run.
	Objects []client.Object

	// Setup adds the operator's controllers, webhooks and runnables to a manager, as its main function does. It is
	// called at the start of each run and after each crash, so create in it everything that a crash would lose.
	Setup func(manager.Manager) error
	// Controllers are reconcilers under test that have no setup function. They share Setup's process and cache.
	Controllers []Controller
	// StandIns play the rest of the cluster, such as the controller that makes a Deployment available. They never
	// crash, their writes never fail, and their reads are live.
	StandIns []Controller
	// Cache is the manager's option of that name. Its namespaces, selectors, transforms, SyncPeriod and
	// ReaderFailOnMissingInformer apply. Without a SyncPeriod there are no resyncs, which would hide a missing watch.
	Cache cache.Options
	// Indexes are the cache's field indexes, besides those that Setup adds.
	Indexes []Index
	// Uncached lists the kinds that the operator's client reads from the server, as in
	// client.CacheOptions.DisableFor.
	Uncached []client.Object
	// CacheUnstructured is client.CacheOptions.Unstructured. Without it, unstructured objects are read from the
	// server, unless Indexes has an unstructured entry for the kind.
	CacheUnstructured bool
	// ReadYourWrites makes the client's cached reads include its own earlier writes, like controller-runtime's
	// option for that. A write counts once its reply has come, and DeleteAllOf is refused.
	ReadYourWrites bool
	// AllowErrors and AllowPanics set those fields of [Controller] for all controllers under test.
	AllowErrors, AllowPanics bool
	// AllowUnready lists the objects that are meant not to become Ready, or not to stay so. An empty name or
	// namespace matches any.
	AllowUnready []client.Object

	// Steps are what a user does later, in order.
	Steps []Step
	// Invariants must be true after every write and side effect, and whenever the system has settled.
	Invariants []Invariant
	// Expect checks the end of every run. Without it, a controller that does the wrong thing in every run passes.
	Expect func(context.Context, client.Reader) error

	// Reset is called before each run, to empty the fakes of outside systems. A crash does not reset them.
	Reset func()
	// Outside returns the state of those fakes, which is then compared as JSON along with the objects.
	Outside func() any

	// Repeatable lists the kinds of children for which extra creates and deletes after a fault are harmless.
	Repeatable []client.Object
	// Normalize edits a copy of each object before states are compared, to remove what may differ. To leave the
	// object out, set its Object field to nil.
	Normalize func(*unstructured.Unstructured)
	// Masks match further random text to ignore: in names, fields, side-effect keys and the outside state.
	Masks []*regexp.Regexp

	// Known lists the failures to accept, each by its Failure.ID. One that no longer happens fails the test. An ID
	// also accepts the same problem under rarer faults, but not under a more common one.
	Known []string
	// Skip lists faults to leave out, such as Pairs | Orders. The report names them.
	Skip Faults
	// Limits caps the number of runs, and the length of each.
	Limits Limits
	// Seed chooses which runs are made when there are more than Limits allows. Runs that meet distinct states come
	// first with any seed.
	Seed uint64
	// Replay repeats one run alone. Set it to the token of a failure, or to "clean" for the run without faults.
	Replay string

	// Config, if set, runs the test on that API server and not in memory. The controllers see only the objects that
	// the test created, and only those are removed. Missing CRDs and namespaces are created for the test, and removed
	// after it unless others have objects in them. No other controller may write the test's objects, so use a bare server.
	Config *rest.Config
}

// Index is a field index, as given to a manager's IndexField.
type Index struct {
	Object  client.Object
	Field   string
	Extract client.IndexerFunc
}

// Limits bounds a test. A zero field takes its default.
type Limits struct {
	// Pairs is how many pairs of faults run at most. The default is 200; math.MaxInt runs them all.
	Pairs int
	// Orders is how many other orders of the controllers run at most. The default is 50.
	Orders int
	// Passes is how often one object may be reconciled without a pause, and how often timers may change the
	// state between two steps, before the system counts as never settling. The default is 200.
	Passes int
	// Quiet is how much virtual time must pass without a change before a system with pending requeues
	// counts as settled. The default is 24 hours.
	Quiet time.Duration
	// Timeout is how much real time the code under test may take between two calls to its client before
	// it counts as hung. The default is 30 seconds.
	Timeout time.Duration
	// Switches is how often, in one run of [Interleavings], a reconcile may run in the middle of another. The default
	// is 2.
	Switches int
	// Interleavings is how many runs that fault gets at most, fewest switches first. The default is 200.
	Interleavings int
	// StaleRestarts is how many runs that fault gets at most, not counting pairs. The default is 150.
	StaleRestarts int
	// FailingFor is how long an object's reconciles may fail before its conditions must show it. The default is a
	// minute.
	FailingFor time.Duration
	// Budget is how much real time the test may take. Each kind of fault gets a share, spread over the scenario, and the
	// report says what was left out. Which runs are made then depends on the machine, so take IDs for Known from a test
	// without one. The default is no limit.
	Budget time.Duration
}
