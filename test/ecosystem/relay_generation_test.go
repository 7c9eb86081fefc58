package ecosystem

import (
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status/relay"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func TestACopyFromAGenerationThatTheOriginHasNotReachedDoesNotCount(t *testing.T) {
	t.Parallel()
	w, link := readyOrigin(t)
	ahead, stored := w.DeepCopy(), hub.widget(t, w)
	ahead.Generation++
	relay.Stamp(ahead, stored)
	must(t, hub.Update(t.Context(), stored))
	home.expect(t, w, link.Receive, pending)
}

func TestOnlyATopLevelGenerationVouchesForUnstampedStatus(t *testing.T) {
	t.Parallel()
	w, link := readyOrigin(t)
	link.Conditions = map[string]string{"Running": "Serving"}
	home.resize(t, w, 4)
	home.expect(t, w, link.Sync, pending)
	stored := hub.widget(t, w)

	stored.Status = v1.Status{ObservedGeneration: stored.Generation, Count: 7}
	must(t, hub.Status().Update(t.Context(), stored))
	if got := home.expect(t, w, link.Sync, pending); got.Status.Count != 7 {
		t.Errorf("the count is %d, want 7 although the condition is not reported", got.Status.Count)
	}
	meta.SetStatusCondition(&stored.Status.Conditions, metav1.Condition{Type: "Serving", Status: "True", Reason: "Up"})
	must(t, hub.Status().Update(t.Context(), stored))
	home.expect(t, w, link.Sync, ready)

	// A stamp on another condition is no evidence for this one.
	link.Conditions["Other"], stored.Status.ObservedGeneration = "Other", 0
	conditions.MarkTrue(stored, "Other", "Stamped", "")
	must(t, hub.Status().Update(t.Context(), stored))
	home.expect(t, w, link.Sync, pending, "Other=True/Stamped")
}

func TestAWholeStatusCopyLeavesTheOriginsGeneration(t *testing.T) {
	t.Parallel()
	w, link := readyOrigin(t)
	hub.resize(t, hub.widget(t, w), 4)
	hub.expect(t, w, serve, ready)
	_, err := link.Receive(t.Context(), w)
	if must(t, err); w.Status.Count != 4 || w.Status.ObservedGeneration != 1 {
		t.Errorf("got %+v, want downstream's count and the origin's own generation", w.Status)
	}
}

func TestAFailedStatusCopyIsNeverReady(t *testing.T) {
	t.Parallel()
	w, link := readyOrigin(t)
	failure := errors.New("no such field")
	link.Status = func(_, _ *v1.Widget) error { return failure }
	got, err := home.pass(t, w, link.Sync)
	if !errors.Is(err, failure) {
		t.Errorf("the error is %v", err)
	}
	must(t, shows(got, "Ready=False/ReconcileFailed", "Running=Unknown/RelayFailed"))
}

func TestStaleOriginNeverTakesTheCopyBack(t *testing.T) {
	t.Parallel()
	for name, moveOn := range map[string]func(*testing.T, *v1.Widget){
		"an old generation": func(t *testing.T, w *v1.Widget) { home.resize(t, w, 4) },
		"a deleted namesake": func(t *testing.T, w *v1.Widget) {
			must(t, home.Delete(t.Context(), w))
			must(t, home.Create(t.Context(), &v1.Widget{ObjectMeta: named(w.Namespace, w.Name), Spec: v1.Spec{Size: 4}}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			stale, link := readyOrigin(t)
			moveOn(t, stale.DeepCopy())
			home.expect(t, stale, link.Sync, pending)
			_, _ = newGuard[*v1.Widget](t, home, running()).Run(t.Context(), stale.DeepCopy(), link.Sync)
			if size := hub.widget(t, stale).Spec.Size; size != 4 {
				t.Errorf("the copy has size %d", size)
			}
		})
	}
	t.Run("with no guard", func(t *testing.T) {
		stale, link := readyOrigin(t)
		home.resize(t, stale.DeepCopy(), 4)
		home.expect(t, stale, link.Sync, pending)
		result, err := link.Sync(t.Context(), stale)
		if must(t, err); hub.widget(t, stale).Spec.Size != 4 || result == (reconcile.Result{}) {
			t.Error("the copy went back, or no other pass was asked for")
		}
	})
}

func TestOriginThatWasRestoredToAnEarlierGenerationIsStillSent(t *testing.T) {
	t.Parallel()
	w, link := readyOrigin(t)
	later, copied := w.DeepCopy(), hub.widget(t, w)
	later.Generation, copied.Spec.Size = 9, 9
	relay.Stamp(later, copied)
	must(t, hub.Update(t.Context(), copied))
	if home.expect(t, w, link.Sync, pending); hub.widget(t, w).Spec.Size != 3 {
		t.Error("the copy keeps a spec that its origin no longer has")
	}
}
