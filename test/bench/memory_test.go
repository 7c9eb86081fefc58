package bench

import (
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/uuid"
	clienttesting "k8s.io/client-go/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// expiry is the longest that the guard remembers an object.
const expiry = 50 * time.Hour

// TestGuardMemoryReturnsAfterExpiry measures the live heap of one guard while
// objects are created, finished and deleted behind its back, and after its entries have expired.
func TestGuardMemoryReturnsAfterExpiry(t *testing.T) {
	guardHeap(t, 20) // fills the caches that last as long as the process
	held, left := guardHeap(t, 1000)
	if held <= 0 || left > held/2 {
		t.Errorf("the guard held %.0f bytes, and %.0f after its entries expired", held, left)
	}
	if !benchmarking() {
		return
	}
	heldLarge, leftLarge := guardHeap(t, 10000)
	figure("\nThe guard's heap, bytes above the start\tafter deletion\tfor each object\tafter expiry")
	figure("  1000 objects\t%.0f\t%.0f\t%.0f", held, held/1000, left)
	figure("  10000 objects\t%.0f\t%.0f\t%.0f", heldLarge, heldLarge/10000, leftLarge)
	atMost("1000 to 10000 objects: growth of the guard's heap", heldLarge/held, growthLimit)
	// The runtime's own heap moves by a few KiB, so zero cannot be the limit.
	atMost("10000 objects deleted and expired: bytes left for each", leftLarge/10000, 1)
}

func guardHeap(t *testing.T, count int) (held, left float64) {
	synctest.Test(t, func(t *testing.T) {
		guard := must(guarded[*v1.Widget]{inputs: inputs}.newGuard(newFake()))(t)
		start := liveHeap()
		liveAndDie(t, guard, count)
		held = liveHeap() - start
		time.Sleep(expiry + time.Second)
		left = liveHeap() - start
		runtime.KeepAlive(guard)
	})
	return held, left
}

// liveAndDie drops its client, so that only the guard can hold on to anything.
// The clock stands still meanwhile, so no entry expires.
func liveAndDie(t *testing.T, guard *status.Guard[*v1.Widget], count int) {
	c := newFake()
	r := guarded[*v1.Widget]{inputs: inputs}.reconciler(guard.WithClient(c), c)
	for i := range count {
		w := &v1.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("w-", i), UID: uuid.NewUUID(), Generation: 1}}
		request := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(w)}
		check(t, c.Create(t.Context(), w))
		finish(t, c, ours, r, request)
		// A guard that releases the finalizer itself forgets the object at once.
		check(t, c.Patch(t.Context(), w, client.RawPatch(client.Merge.Type(), []byte(`{"metadata":{"finalizers":null}}`))))
		check(t, c.Delete(t.Context(), w))
		must(r.Reconcile(t.Context(), request))(t)
		if err := c.Get(t.Context(), request.NamespacedName, w); !apierrors.IsNotFound(err) {
			t.Fatalf("reading a deleted object: %v, want NotFound", err)
		}
	}
}

// newFake uses the plain tracker, which is many times faster than the default.
func newFake() client.Client {
	tracker := clienttesting.NewObjectTracker(scheme, serializer.NewCodecFactory(scheme).UniversalDecoder())
	return fake.NewClientBuilder().WithScheme(scheme).WithRESTMapper(meta.NewDefaultRESTMapper(nil)).
		WithObjectTracker(tracker).WithStatusSubresource(&v1.Widget{}).Build()
}
