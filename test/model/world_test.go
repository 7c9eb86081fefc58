package model

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/test/admission"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// theirFinalizer also keeps the object readable to the end of a run.
const theirFinalizer = "example.com/theirs"

// world is one object, its operator and its server. All of them act on the
// test's goroutine, in an order that only the seed decides.
type world struct {
	*testing.T
	seed uint64
	rand *rand.Rand
	key  client.ObjectKey
	log  []string

	client   client.Client
	operator reconcile.Reconciler
	ending   ending
	flushes  bool
	member   string // what the body adds to a list that others write too

	habits       []habit
	prunesStamps bool
	requests     int // in this pass

	// versions are all that have been stored, and cached is the cache's place in them.
	versions []*v1.Plain
	cached   int

	// What has really happened.
	provisioned map[int64]bool   // by generation
	succeededAt int64            // the generation at which this pass's body returned nil
	runs        map[int32]string // the ID that did the work for each size
	leaked      bool             // the body has run since the last cleanup
	foreign     []func(*v1.Plain) bool
}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{T: t, seed: seed, rand: rand.New(rand.NewPCG(seed, 0)), provisioned: map[int64]bool{}, runs: map[int32]string{}}
	w.prunesStamps = w.rand.IntN(2) == 0
	p := &v1.Plain{ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "model-", Finalizers: []string{theirFinalizer}}}
	w.must(admin.Create(t.Context(), p))
	w.key, w.versions = client.ObjectKeyFromObject(p), []*v1.Plain{p}

	config := admission.Config(server.Config, w.admit)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return transport{w, next} })
	var err error
	w.client, err = client.New(config, client.Options{Scheme: admin.Scheme(), Mapper: admin.RESTMapper(), Cache: &client.CacheOptions{Reader: cache{world: w}}})
	w.must(err)
	w.start()
	return w
}

func (w *world) stored() *v1.Plain { return w.versions[len(w.versions)-1] }

func (w *world) storedRaw() *unstructured.Unstructured {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(w.stored())
	w.must(err)
	return &unstructured.Unstructured{Object: content}
}

// observe reads the object after a write, and checks it if it is a new version.
func (w *world) observe() {
	before, p := w.stored(), &v1.Plain{}
	if w.must(admin.Get(w.Context(), w.key, p)); p.ResourceVersion == before.ResourceVersion {
		return
	}
	w.versions = append(w.versions, p)
	w.logf("      stored: %s", describe(p))

	if conditions.IsTrue(p, "Ready") && !w.provisioned[p.Generation] {
		w.fail("Ready for generation %d, which no pass has provisioned", p.Generation)
	}
	if conditions.IsTrue(p, "Ready") && !conditions.IsTrue(before, "Ready") {
		if w.succeededAt != p.Generation {
			w.fail("Ready was raised by a pass that did not succeed at generation %d", p.Generation)
		}
		if !conditions.IsTrue(p, input) && !w.does(rewritesInput) {
			w.fail("Ready was raised without its input")
		}
	}
	// Under a limit on size, the failure may fit only without the derived field.
	if w.hasContract() && initialOfReady(p) != initialOfReady(before) && p.Status.Details[derivedKey] != initialOfReady(p) && !w.does(refusesGrowth) {
		w.fail("the derived field is %q", p.Status.Details[derivedKey])
	}
	if i := slices.IndexFunc(w.foreign, func(holds func(*v1.Plain) bool) bool { return !holds(p) }); i >= 0 {
		w.fail("%s%d is lost", foreign, i)
	}
	if !slices.Contains(p.Finalizers, theirFinalizer) {
		w.fail("another party's finalizer is lost")
	}
	if w.leaked && !slices.Contains(p.Finalizers, ourFinalizer) {
		w.fail("the finalizer was released before cleanup had finished")
	}
}

// maxRequests is what the retries of one pass add up to, if each loses every race.
const maxRequests = 80

// pass reconciles once, and returns whether the controller would call it a failure.
func (w *world) pass() (failed bool) {
	w.requests, w.succeededAt = 0, 0
	defer func() {
		if value := recover(); value == any(errBodyPanicked) {
			failed = true
		} else if value != nil {
			panic(value)
		}
		if w.requests > maxRequests {
			w.fail("%d requests in one pass", w.requests)
		}
	}()
	w.logf("  a pass begins")
	_, err := w.operator.Reconcile(w.Context(), reconcile.Request{NamespacedName: w.key})
	w.logf("  it returns %.200v", err)
	return err != nil
}

func describe(p *v1.Plain) string {
	words := []string{fmt.Sprintf("generation %d, observed %d, %v, result %q", p.Generation, p.Status.ObservedGeneration, p.Finalizers, p.Status.Details[resultKey])}
	for _, c := range p.Status.Conditions {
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

func (w *world) fail(format string, args ...any) {
	w.Helper()
	w.Fatalf("%s\nafter:\n%s\nto repeat: go test ./test/model -seed %d -runs 1 -v",
		fmt.Sprintf(format, args...), strings.Join(w.log[max(len(w.log)-30, 0):], "\n"), w.seed)
}

func (w *world) must(err error) {
	if w.Helper(); err != nil {
		w.fail("%v", err)
	}
}
