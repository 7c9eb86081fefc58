package core_test

import (
	"context"
	"slices"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

const (
	ours   = "example.com/ours"
	theirs = "example.com/theirs"
)

func finalized(r *rig, names ...string) *v1.Widget {
	return create(r, &v1.Widget{ObjectMeta: metav1.ObjectMeta{Finalizers: names}})
}

func (r *rig) wantFinalizers(obj client.Object, want ...string) {
	r.Helper()
	r.equal("stored finalizers", stored(r, obj).GetFinalizers(), want)
}

func (r *rig) never(what string) body {
	return does(func(context.Context, *v1.Widget) error { r.Errorf("%s ran", what); return nil })
}

func TestFinalizerIsStoredBeforeTheBodyBehindAGenerationPredicate(t *testing.T) {
	r := newRig(t)
	r.manage(func(manager ctrl.Manager) error {
		r.client = manager.GetClient()
		return ctrl.NewControllerManagedBy(manager).For(&v1.Widget{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
			Complete(newGuard[*v1.Widget](r).Wrap(finalizer.Wrap(r.client, ours, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
				r.wantFinalizers(w, ours)
				return provision(ctx, w)
			}, returns(nil))))
	})
	w := create(r, &v1.Widget{})
	r.eventually("Ready", func() bool { return conditions.IsTrue(stored(r, w), "Ready") })
	r.delete(w)
	r.eventually("gone", func() bool { return apierrors.IsNotFound(admin.Get(r.Context(), client.ObjectKeyFromObject(w), w)) })
	r.wantSent("PATCH status", "PATCH", "PATCH status", "PATCH")
}

func TestUnfinishedCleanupKeepsTheFinalizerAndSaysWhy(t *testing.T) {
	for name, c := range map[string]struct {
		cleanup      body
		reason, text string
	}{
		"error":    {returns(errBoom), "ReconcileFailed", ": boom"},
		"terminal": {returns(reconcile.TerminalError(errBoom)), "ReconcileFailed", ": boom"},
		"waiting":  {returns(status.Waiting("Draining", "2 left", 0)), "Draining", ": 2 left"},
		"conflict": {returns(errConflict), "Deleting", ""},
		"paused":   {returns(status.Paused("on hold")), "Deleting", ": on hold"},
		"panic":    {does(func(context.Context, *v1.Widget) error { panic("oops") }), "Panic", ": panic: oops"},
		"requeue": {func(context.Context, *v1.Widget) (reconcile.Result, error) {
			return reconcile.Result{RequeueAfter: time.Second}, nil
		}, "Deleting", ""},
		"old-style requeue": {func(context.Context, *v1.Widget) (reconcile.Result, error) {
			return reconcile.Result{Requeue: true}, nil
		}, "Deleting", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			guard, w := newGuard[*v1.Widget](r), finalized(r, theirs, ours)
			r.must(pass(r, guard, w, provision))
			r.delete(w)
			_ = pass(r, guard, w, finalizer.Wrap(r.client, ours, r.never("the body"), c.cleanup))
			r.wantFinalizers(w, theirs, ours)
			got := conditions.Get(stored(r, w), "Ready")
			r.equal("summary", []string{string(got.Status), got.Stored.Reason, got.Stored.Message},
				[]string{"False", c.reason, "deletion waits for the finalizer " + ours + c.text})
			r.wantKstatus(w, kstatus.TerminatingStatus)

			r.must(pass(r, guard, w, finalizer.Wrap(r.client, ours, r.never("the body"), returns(nil))))
			r.wantFinalizers(w, theirs)
			r.wantMessage(w, "Ready", "deletion waits for the finalizer "+theirs)
			r.sent()
			r.must(pass(r, guard, w, finalizer.Wrap(r.client, ours, r.never("the body"), r.never("cleanup without the finalizer"))))
			r.wantSent()
		})
	}
}

func TestConflictLeavesAFailedCleanupStanding(t *testing.T) {
	r := newRig(t)
	guard, w := newGuard[*v1.Widget](r), finalized(r, ours)
	r.delete(w)
	for _, err := range []error{errBoom, errConflict, status.Paused("")} {
		_ = pass(r, guard, w, finalizer.Wrap(r.client, ours, provision, returns(err)))
		r.wantMessage(w, "Ready", "boom")
	}
}

func TestNoStatusFailureTrapsADeletion(t *testing.T) {
	r := newRig(t)
	w := finalized(r, ours)
	r.delete(w)
	r.on("PATCH status", 0, answer(500))
	r.must(pass(r, newGuard[*v1.Widget](r), w, finalizer.Wrap(r.client, ours, provision, returns(nil))))
	r.wantSent("GET status", "PATCH")
	r.wantGone(w)
}

func TestDeletionInMidPassIsNeverReady(t *testing.T) {
	r := newRig(t)
	w := finalized(r, theirs)
	r.must(pass(r, newGuard[*v1.Widget](r), w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
		r.delete(w)
		return provision(ctx, w)
	}))
	r.wantStored(w, "Ready=False/Deleting@1 Provisioned=True/Created@1 Reconciling=True/Deleting@1")
}

func TestCleanupIsNotRepeatedFromAStaleCache(t *testing.T) {
	r := newRig(t)
	guard, w := newGuard[*v1.Widget](r), finalized(r, ours)
	r.delete(w)
	r.frozen = stored(r, w)
	r.must(pass(r, guard, w, finalizer.Wrap(r.client, ours, provision, returns(nil))))
	r.must(pass(r, guard, w, finalizer.Wrap(r.client, ours, provision, r.never("a second cleanup"))))
	r.wantSent("GET status", "PATCH", "GET status", "PATCH") // the first read, the release, and a live read that the frozen cache cannot answer
}

func TestFinalizerStaysIfCleanupSawAnOldCopy(t *testing.T) {
	r := newRig(t)
	w := finalized(r, ours, theirs)
	r.delete(w)
	body, old := finalizer.Wrap(r.client, ours, provision, returns(nil)), stored(r, w)
	r.patchStatus(w, `{"phase":"one more volume"}`)
	_, err := body(r.Context(), old)
	r.wantConflict(err)
	r.wantFinalizers(w, ours, theirs)

	old = stored(r, w)
	r.must(finalizer.Remove(r.Context(), admin, stored(r, w), theirs)) // which changes nothing for cleanup
	_, err = body(r.Context(), old)
	r.must(err)
	r.wantGone(w)
}

func TestCleanupMayRemoveTheFinalizerInMemory(t *testing.T) {
	r := newRig(t)
	w := finalized(r, ours)
	r.delete(w)
	r.must(pass(r, newGuard[*v1.Widget](r), w, finalizer.Wrap(r.client, ours, provision, does(func(_ context.Context, w *v1.Widget) error {
		controllerutil.RemoveFinalizer(w, ours)
		return nil
	}))))
	r.wantSent("GET status", "PATCH")
	r.wantGone(w)
}

func TestFinalizerIsNeverAddedToADeletingOrOtherObject(t *testing.T) {
	r := newRig(t)
	stale := finalized(r, theirs)
	r.delete(stale.DeepCopy())
	body := finalizer.Wrap(r.client, ours, r.never("the body"), r.never("cleanup"))
	_, err := body(r.Context(), stale)
	r.wantConflict(err)
	r.wantConflict(finalizer.Ensure(r.Context(), r.client, stored(r, stale), ours))
	r.wantFinalizers(stale, theirs)

	r.patch(stale, `{"metadata":{"finalizers":null}}`)
	finalized(r, theirs)
	_, err = body(r.Context(), stale)
	r.must(err)
	r.wantError(finalizer.Ensure(r.Context(), r.client, stale, ours), "not found")
	r.must(finalizer.Remove(r.Context(), r.client, stale, theirs))
	r.wantFinalizers(stale, theirs)
}

func TestOtherFinalizersAreNeverDroppedOrRevived(t *testing.T) {
	r := newRig(t)
	w := finalized(r, "example.com/released")
	version := w.ResourceVersion
	r.patch(w, `{"metadata":{"finalizers":["example.com/theirs"]}}`)
	r.must(finalizer.Ensure(r.Context(), r.client, w, ours))
	r.wantFinalizers(w, theirs, ours)
	r.equal("version of the stale copy", w.ResourceVersion, version)

	for _, edited := range [][]string{{ours}, {ours, "example.com/only-in-memory"}} {
		w = stored(r, w)
		w.Finalizers = edited
		r.must(finalizer.Remove(r.Context(), r.client, w, ours))
		r.wantFinalizers(w, theirs)
		w.Finalizers = nil
		r.must(finalizer.Ensure(r.Context(), r.client, w, ours))
		r.wantFinalizers(w, theirs, ours)
	}
}

func TestMetadataWriteLeavesMemoryAlone(t *testing.T) {
	r := newRig(t)
	w := create(r, &v1.Widget{})
	w.Spec.Size, w.Labels["x"], w.Status.Phase = 9, "y", "pending"
	want := w.DeepCopy()
	r.must(finalizer.Ensure(r.Context(), r.client, w, ours))
	r.must(finalizer.Ensure(r.Context(), r.client, w, ours))
	r.wantSent("PATCH")
	got := stored(r, w)
	want.Finalizers, want.ResourceVersion = []string{ours}, got.ResourceVersion
	r.equal("in memory", w, want)
	r.equal("stored", []any{got.Spec.Size, got.Labels["x"], got.Status.Phase}, []any{int32(0), "", ""})
}

func TestFinalizerWritesSurviveFaultsOnKindsWithoutStatus(t *testing.T) {
	partial := &metav1.PartialObjectMetadata{}
	partial.SetGroupVersionKind(v1.GroupVersion.WithKind("Part"))
	for name, obj := range map[string]client.Object{"typed": &v1.Part{}, "unstructured": raw("Part"), "metadata only": partial} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			part := create(r, &v1.Part{})
			r.must(admin.Get(r.Context(), client.ObjectKeyFromObject(part), obj))
			r.frozen = part
			r.on("PATCH", 1, answer(500))
			r.wantError(finalizer.Ensure(r.Context(), r.client, obj, ours), "adding the finalizer "+ours)
			r.equal("in memory after a failure", len(obj.GetFinalizers()), 0)
			r.on("PATCH", 1, loseReply)
			r.must(finalizer.Ensure(r.Context(), r.client, obj, ours))
			r.wantFinalizers(part, ours)
			r.delete(part)
			r.must(finalizer.Remove(r.Context(), r.client, obj, ours))
			r.wantGone(part)
		})
	}
}

func TestOldNamesAreReplacedOrCleanedUp(t *testing.T) {
	for _, deleting := range []bool{false, true} {
		t.Run("", func(t *testing.T) {
			r := newRig(t)
			w, want, ran := finalized(r, "legacy", theirs), []string{theirs, ours}, ""
			if deleting {
				r.delete(w)
				want = want[:1]
			}
			named := func(name string) body {
				return does(func(context.Context, *v1.Widget) error { ran += name; return nil })
			}
			old := []string{"legacy"}
			wrapped := finalizer.Wrap(r.client, ours, named("body"), named("cleanup"), finalizer.Options[*v1.Widget]{OldNames: old})
			old[0] = theirs // the caller may reuse its list
			_, err := wrapped(r.Context(), stored(r, w))
			r.must(err)
			r.wantSent("PATCH")
			r.wantFinalizers(w, want...)
			r.equal("ran", ran, map[bool]string{false: "body", true: "cleanup"}[deleting])
		})
	}
}

func TestLaterFinalizerKeepsItsOwnListOfOldNames(t *testing.T) {
	r := newRig(t)
	w, old, ok := finalized(r, "legacy", theirs), []string{"legacy"}, returns(nil)
	wrapped := finalizer.Wrap(r.client, ours, ok, ok, finalizer.Options[*v1.Widget]{
		Then: []finalizer.Step[*v1.Widget]{{Name: "x.io/b", OldNames: old, Cleanup: ok}},
	})
	old[0] = theirs
	r.delete(w)
	_, err := wrapped(r.Context(), stored(r, w))
	r.must(err)
	r.wantFinalizers(w, theirs)
}

func TestSeveralFinalizersCleanUpInOrder(t *testing.T) {
	r := newRig(t)
	var order []string
	blocked := errBoom
	cleanup := func(name string) body {
		return does(func(context.Context, *v1.Widget) error {
			if order = append(order, name); name == "b" {
				return blocked
			}
			return nil
		})
	}
	body := finalizer.Wrap(r.client, "x.io/a", provision, cleanup("a"), finalizer.Options[*v1.Widget]{
		Then: []finalizer.Step[*v1.Widget]{{Name: "x.io/b", Cleanup: cleanup("b")}, {Name: "c.x.io", Cleanup: cleanup("c")}},
	})
	guard, w := newGuard[*v1.Widget](r), finalized(r, "c.x.io")
	r.must(pass(r, guard, w, body))
	r.wantSent("PATCH status", "PATCH", "PATCH status")
	r.delete(w)
	r.wantError(pass(r, guard, w, body), "boom")
	r.wantFinalizers(w, "c.x.io", "x.io/b")
	r.wantMessage(w, "Ready", "the finalizer x.io/b: boom")
	blocked = nil
	r.must(pass(r, guard, w, body))
	r.wantGone(w)
	r.equal("order", order, []string{"a", "b", "b", "c"})
}

func TestPauseHoldsDeletionOnlyOutsideTheFinalizer(t *testing.T) {
	r := newRig(t)
	always := func(*v1.Widget) bool { return true }
	guard, w := newGuard[*v1.Widget](r), create(r, &v1.Widget{})
	inside := finalizer.Wrap(r.client, ours, status.PauseWhen(always, r.never("the body")), returns(nil))
	r.must(pass(r, guard, w, inside))
	r.wantStored(w, "Ready=Unknown/Pending@1 Provisioned=Unknown/Pending@1 Reconciling=True/Pending@1 Paused=True/Paused@1")
	r.delete(w)
	r.must(pass(r, guard, w, status.PauseWhen(always, inside)))
	r.wantMessage(w, "Ready", "deletion waits for the finalizer "+ours, "paused")
	r.must(pass(r, guard, w, status.PauseWhen(func(*v1.Widget) bool { return false }, inside)))
	r.wantGone(w)
}

func TestMisuseIsNamed(t *testing.T) {
	r := newRig(t)
	guard, w := newGuard[*v1.Widget](r), create(r, &v1.Widget{})
	ok := returns(nil)
	for want, body := range map[string]body{
		"the reconcile function is nil": nil,
		`"not valid!" is not a valid`:   finalizer.Wrap(r.client, "not valid!", ok, ok),
		`"" is not a valid finalizer`:   finalizer.Wrap(r.client, "", ok, ok),
		`use "example.com/orphan"`:      finalizer.Wrap(r.client, "orphan", ok, ok),
		"the client is nil":             finalizer.Wrap(nil, ours, ok, ok),
		"the cleanup of":                finalizer.Wrap(r.client, ours, ok, nil),
		"is given twice":                finalizer.Wrap(r.client, ours, ok, ok, finalizer.Options[*v1.Widget]{OldNames: []string{ours}}),
		`"a b" is not a valid`:          status.PauseWhen(func(*v1.Widget) bool { return true }, finalizer.Wrap(r.client, "a b", ok, ok)),
		"PauseWhen: the test is nil":    status.PauseWhen(nil, ok),
	} {
		r.wantError(pass(r, newGuard[*v1.Widget](r), w, body), want)
		r.wantNotReady(w)
		r.wantMessage(w, "Ready", want)
		r.wantFinalizers(w)
	}
	r.sent()
	_, err := guard.Run(r.Context(), nil, ok)
	r.wantError(err, "the object is nil")
	_, err = guard.Run(r.Context(), &v1.Widget{ObjectMeta: metav1.ObjectMeta{Name: r.name, Namespace: "default"}}, ok)
	r.wantError(err, "no resourceVersion", "read it from the client")
	r.wantError(pass(r, guard.WithClient(nil), w, ok), "the client is nil")
	r.wantError(pass(r, nil, w, ok), "NewGuard")
	r.wantError(pass(r, newGuard[*unstructured.Unstructured](r), r.unstructured(w), provision), "Options.GroupVersionKind")
	r.wantError(status.Flush(r.Context()), "not from a running reconcile")
	r.wantError(finalizer.Ensure(r.Context(), r.client, w, "a b"), "not a valid finalizer name")
	r.wantError(finalizer.Remove(r.Context(), r.client, (*v1.Widget)(nil), ours), "the object is nil")
	r.wantSent()

	r.wantError(pass(r, guard, w, finalizer.Wrap(r.client, ours, finalizer.Wrap(r.client, theirs, ok, ok), ok)), "Options.Then")
	if slices.Contains(stored(r, w).Finalizers, theirs) {
		t.Error("a nested finalizer was added, and nothing would release it")
	}
	var leaked context.Context
	r.wantError(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
		leaked = ctx // the misuse under test
		_, err := guard.Run(ctx, w, ok)
		return err
	})), "already in a guarded reconcile")
	r.wantError(status.Flush(leaked), "not from a running reconcile")
}

func TestDeletionReplacesAnEarlierCauseAndNamesEveryFinalizer(t *testing.T) {
	r := newRig(t)
	guard, w := newGuard[*v1.Widget](r), finalized(r, theirs, ours)
	r.wantError(pass(r, guard, w, returns(errBoom)), "boom")
	r.delete(w)
	const waits = "deletion waits for the finalizers " + theirs + ", " + ours
	r.wantConflict(pass(r, guard, w, returns(errConflict)))
	r.wantMessage(w, "Ready", waits)
	r.must(pass(r, guard, w, returns(status.Paused("on hold"))))
	r.wantMessage(w, "Ready", waits+": on hold")
}

func TestUnfinishedCleanupHoldsTheGeneration(t *testing.T) {
	r := newRig(t)
	guard, w := newGuard[*v1.Widget](r), finalized(r, ours)
	r.must(pass(r, guard, w, provision))
	r.delete(w)
	r.must(pass(r, guard, w, finalizer.Wrap(r.client, ours, provision, func(context.Context, *v1.Widget) (reconcile.Result, error) {
		return reconcile.Result{RequeueAfter: time.Second}, nil
	})))
	got := stored(r, w)
	r.equal("generation and observed generation", []int64{got.Generation, got.Status.ObservedGeneration}, []int64{2, 1})
}
