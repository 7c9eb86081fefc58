package model

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
)

// theirFinalizer also keeps the object readable to the end of a run.
const theirFinalizer = "example.com/theirs"

// A version is the object as the server has it, with keys that the Go type does not know.
type version = unstructured.Unstructured

// world is one object, its operator and its server. All of them act on the
// test's goroutine, in an order that only the seed decides.
type world struct {
	*testing.T
	setup
	seed uint64
	rand *rand.Rand
	key  client.ObjectKey
	log  []string

	client   client.Client
	operator reconcile.Reconciler
	shared   sharedMaps

	// What holds for one period.
	habits  []habit
	ending  ending
	deed    deed
	flushes bool
	member  string // what the function reports, and adds to a list that others write too
	front   bool   // the end of a list at which the function wants its item

	// versions are all that have been stored, and cached is the cache's place in them.
	versions []*version
	cached   int

	// What has really happened.
	last                  attempt
	provisioned, verified []int64          // generations
	runs                  map[int64]string // the ID that did the work for each size
	leaked                bool             // the function has run since the last cleanup
	claims                []claim
}

// An attempt is what has happened in one reconcile.
type attempt struct {
	requests    int // the library's
	flushes     int
	finished    bool    // the function made all its edits
	succeededAt []int64 // the generations that the function saw, if it returned nil
	err         error
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{T: t, seed: seed, rand: rand.New(rand.NewPCG(seed, 0)), shared: newSharedMaps(), runs: map[int64]string{}}
	w.setup = drawSetup(w.rand, seed)
	w.logf("%+v", w.setup)
	v := &version{Object: map[string]any{"spec": map[string]any{"size": int64(1)}}}
	v.SetGroupVersionKind(w.Age.kind())
	v.SetNamespace("default")
	v.SetGenerateName("model-")
	v.SetFinalizers([]string{theirFinalizer})
	w.must(admin.Create(t.Context(), v))
	w.key, w.versions = client.ObjectKeyFromObject(v), []*version{v}
	w.start()
	return w
}

func (w *world) stored() *version { return w.versions[len(w.versions)-1] }

// observe reads the object after a write, and checks it if it is a new version.
func (w *world) observe() {
	before, v := w.stored(), &version{}
	v.SetGroupVersionKind(w.Age.kind())
	if w.must(admin.Get(w.Context(), w.key, v)); v.GetResourceVersion() == before.GetResourceVersion() {
		return
	}
	w.versions = append(w.versions, v)
	w.logf("      stored: %s", w.describe(v))
	w.checkReady(before, v)
	w.checkNothingLost(before, v)
	w.checkFinal(before, v)
}

// reconcile reconciles once, and returns whether the controller would call it a failure.
func (w *world) reconcile() (failed bool) {
	w.last = attempt{}
	w.logf("  a reconcile begins")
	func() {
		defer func() {
			if value := recover(); value == any(errPanicked) {
				w.last.err = errPanicked
			} else if value != nil {
				panic(value)
			}
		}()
		_, w.last.err = w.operator.Reconcile(w.Context(), reconcile.Request{NamespacedName: w.key})
	}()
	w.logf("  it returns %.200v", w.last.err)
	w.checkReconcile()
	return w.last.err != nil
}

// storedStatus is a condition's status, stale or not.
func storedStatus(obj client.Object, conditionType string) metav1.ConditionStatus {
	return conditions.Get(obj, conditionType).Stored.Status
}

func (w *world) describe(v *version) string {
	words := []string{fmt.Sprintf("generation %d, observed %d, %v, result %q", v.GetGeneration(), fieldsOf(v).ObservedGeneration, v.GetFinalizers(), w.Result.value(v, resultKey))}
	for _, c := range append(conditions.List(v), w.conditionsInFields(v)...) {
		if !strings.HasPrefix(c.Type, foreign) {
			words = append(words, fmt.Sprintf("%s=%s/%s@%d", c.Type, c.Status, c.Reason, c.ObservedGeneration))
		}
	}
	return strings.Join(words, " ")
}

func (w *world) logf(format string, args ...any) {
	w.log = append(w.log, fmt.Sprintf(format, args...))
	if *runs == 1 {
		w.Logf(format, args...)
	}
}

// fail ends the run. It reports only once, though the guard still writes on the way out.
func (w *world) fail(invariant, format string, args ...any) {
	if w.Helper(); w.Failed() {
		w.FailNow()
	}
	w.Fatalf("%s: %s\nwith %+v\nwhile %s\nafter:\n%s\nto repeat: go test ./test/model -seed %d -runs 1 -v",
		invariant, fmt.Sprintf(format, args...), w.setup, w.period(), strings.Join(w.log[max(len(w.log)-30, 0):], "\n"), w.seed)
}

func (w *world) period() string {
	return fmt.Sprintf("the function %s and %s (flush: %v), and the server %q", w.deed, w.ending, w.flushes, w.habits)
}

func (w *world) must(err error) {
	if w.Helper(); err != nil {
		w.fail("test-error", "%v", err)
	}
}
