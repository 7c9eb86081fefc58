package finalizers_test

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
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestFinalizerIsStoredBeforeTheFunctionBehindAGenerationPredicate(t *testing.T) {
	r := rig.New(t)
	r.Manage(func(manager ctrl.Manager) error {
		r.Client = manager.GetClient()
		return ctrl.NewControllerManagedBy(manager).For(&v1.Widget{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
			Complete(rig.NewGuard[*v1.Widget](r).Wrap(finalizer.Wrap(r.Client, rig.Ours, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
				r.WantFinalizers(w, rig.Ours)
				return rig.Provision(ctx, w)
			}, rig.Returns(nil))))
	})
	w := rig.Create(r, &v1.Widget{})
	r.Eventually("Ready", func() bool { return conditions.IsTrue(rig.Stored(r, w), "Ready") })
	r.Delete(w)
	r.Eventually("gone", func() bool { return apierrors.IsNotFound(rig.Admin.Get(r.Context(), client.ObjectKeyFromObject(w), w)) })
	r.WantSent("PATCH status", "PATCH", "PATCH status", "PATCH")
}

func TestUnfinishedCleanupKeepsTheFinalizerAndSaysWhy(t *testing.T) {
	for name, c := range map[string]struct {
		cleanup      rig.Function
		reason, text string
	}{
		"error":    {rig.Returns(rig.ErrBoom), "ReconcileFailed", ": boom"},
		"terminal": {rig.Returns(reconcile.TerminalError(rig.ErrBoom)), "ReconcileFailed", ": boom"},
		"waiting":  {rig.Returns(status.Waiting("Draining", "2 left", 0)), "Draining", ": 2 left"},
		"conflict": {rig.Returns(rig.ErrConflict), "Deleting", ""},
		"paused":   {rig.Returns(status.Paused("on hold")), "Deleting", ": on hold"},
		"panic":    {rig.Does(func(context.Context, *v1.Widget) error { panic("oops") }), "Panic", ": panic: oops"},
		"requeue": {func(context.Context, *v1.Widget) (reconcile.Result, error) {
			return reconcile.Result{RequeueAfter: time.Second}, nil
		}, "Deleting", ""},
		"old-style requeue": {func(context.Context, *v1.Widget) (reconcile.Result, error) {
			return reconcile.Result{Requeue: true}, nil
		}, "Deleting", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.NewGuard[*v1.Widget](r), rig.Finalized(r, rig.Theirs, rig.Ours)
			r.Must(rig.Reconcile(r, guard, w, rig.Provision))
			r.Delete(w)
			_ = rig.Reconcile(r, guard, w, finalizer.Wrap(r.Client, rig.Ours, r.Never("the body"), c.cleanup))
			r.WantFinalizers(w, rig.Theirs, rig.Ours)
			got := conditions.Get(rig.Stored(r, w), "Ready")
			r.Equal("summary", []string{string(got.Status), got.Stored.Reason, got.Stored.Message},
				[]string{"False", c.reason, "deletion waits for the finalizer " + rig.Ours + c.text})
			r.WantKstatus(w, kstatus.TerminatingStatus)

			r.Must(rig.Reconcile(r, guard, w, finalizer.Wrap(r.Client, rig.Ours, r.Never("the body"), rig.Returns(nil))))
			r.WantFinalizers(w, rig.Theirs)
			r.WantMessage(w, "Ready", "deletion waits for the finalizer "+rig.Theirs)
			r.Sent()
			r.Must(rig.Reconcile(r, guard, w, finalizer.Wrap(r.Client, rig.Ours, r.Never("the body"), r.Never("cleanup without the finalizer"))))
			r.WantSent()
		})
	}
}

func TestConflictLeavesAFailedCleanupStanding(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard[*v1.Widget](r), rig.Finalized(r, rig.Ours)
	r.Delete(w)
	for _, err := range []error{rig.ErrBoom, rig.ErrConflict, status.Paused("")} {
		_ = rig.Reconcile(r, guard, w, finalizer.Wrap(r.Client, rig.Ours, rig.Provision, rig.Returns(err)))
		r.WantMessage(w, "Ready", "boom")
	}
}

func TestNoStatusFailureTrapsADeletion(t *testing.T) {
	r := rig.New(t)
	w := rig.Finalized(r, rig.Ours)
	r.Delete(w)
	r.On("PATCH status", 0, rig.Answer(500))
	r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, finalizer.Wrap(r.Client, rig.Ours, rig.Provision, rig.Returns(nil))))
	r.WantSent("GET status", "PATCH")
	r.WantGone(w)
}

func TestDeletionInMidReconcileIsNeverReady(t *testing.T) {
	r := rig.New(t)
	w := rig.Finalized(r, rig.Theirs)
	r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
		r.Delete(w)
		return rig.Provision(ctx, w)
	}))
	r.WantStored(w, "Ready=False/Deleting@1 Provisioned=True/Created@1 Reconciling=True/Deleting@1")
}

func TestCleanupIsNotRepeatedFromAStaleCache(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard[*v1.Widget](r), rig.Finalized(r, rig.Ours)
	r.Delete(w)
	r.Frozen = rig.Stored(r, w)
	r.Must(rig.Reconcile(r, guard, w, finalizer.Wrap(r.Client, rig.Ours, rig.Provision, rig.Returns(nil))))
	r.Must(rig.Reconcile(r, guard, w, finalizer.Wrap(r.Client, rig.Ours, rig.Provision, r.Never("a second cleanup"))))
	r.WantSent("GET status", "PATCH", "GET status", "PATCH") // the first read, the release, and a live read that the frozen cache cannot answer
}

func TestFinalizerStaysIfCleanupSawAnOldCopy(t *testing.T) {
	r := rig.New(t)
	w := rig.Finalized(r, rig.Ours, rig.Theirs)
	r.Delete(w)
	body, old := finalizer.Wrap(r.Client, rig.Ours, rig.Provision, rig.Returns(nil)), rig.Stored(r, w)
	r.PatchStatus(w, `{"phase":"one more volume"}`)
	_, err := body(r.Context(), old)
	r.WantConflict(err)
	r.WantFinalizers(w, rig.Ours, rig.Theirs)

	old = rig.Stored(r, w)
	r.Must(finalizer.Remove(r.Context(), rig.Admin, rig.Stored(r, w), rig.Theirs)) // which changes nothing for cleanup
	_, err = body(r.Context(), old)
	r.Must(err)
	r.WantGone(w)
}

func TestCleanupMayRemoveTheFinalizerInMemory(t *testing.T) {
	r := rig.New(t)
	w := rig.Finalized(r, rig.Ours)
	r.Delete(w)
	r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, finalizer.Wrap(r.Client, rig.Ours, rig.Provision, rig.Does(func(_ context.Context, w *v1.Widget) error {
		controllerutil.RemoveFinalizer(w, rig.Ours)
		return nil
	}))))
	r.WantSent("GET status", "PATCH")
	r.WantGone(w)
}

func TestFinalizerIsNeverAddedToADeletingOrOtherObject(t *testing.T) {
	r := rig.New(t)
	stale := rig.Finalized(r, rig.Theirs)
	r.Delete(stale.DeepCopy())
	body := finalizer.Wrap(r.Client, rig.Ours, r.Never("the body"), r.Never("cleanup"))
	_, err := body(r.Context(), stale)
	r.WantConflict(err)
	r.WantConflict(finalizer.Ensure(r.Context(), r.Client, rig.Stored(r, stale), rig.Ours))
	r.WantFinalizers(stale, rig.Theirs)

	r.Patch(stale, `{"metadata":{"finalizers":null}}`)
	rig.Finalized(r, rig.Theirs)
	_, err = body(r.Context(), stale)
	r.Must(err)
	r.WantError(finalizer.Ensure(r.Context(), r.Client, stale, rig.Ours), "not found")
	r.Must(finalizer.Remove(r.Context(), r.Client, stale, rig.Theirs))
	r.WantFinalizers(stale, rig.Theirs)
}

func TestOtherFinalizersAreNeverDroppedOrRevived(t *testing.T) {
	r := rig.New(t)
	w := rig.Finalized(r, "example.com/released")
	version := w.ResourceVersion
	r.Patch(w, `{"metadata":{"finalizers":["example.com/theirs"]}}`)
	r.Must(finalizer.Ensure(r.Context(), r.Client, w, rig.Ours))
	r.WantFinalizers(w, rig.Theirs, rig.Ours)
	r.Equal("version of the stale copy", w.ResourceVersion, version)

	for _, edited := range [][]string{{rig.Ours}, {rig.Ours, "example.com/only-in-memory"}} {
		w = rig.Stored(r, w)
		w.Finalizers = edited
		r.Must(finalizer.Remove(r.Context(), r.Client, w, rig.Ours))
		r.WantFinalizers(w, rig.Theirs)
		w.Finalizers = nil
		r.Must(finalizer.Ensure(r.Context(), r.Client, w, rig.Ours))
		r.WantFinalizers(w, rig.Theirs, rig.Ours)
	}
}

func TestMetadataWriteLeavesMemoryAlone(t *testing.T) {
	r := rig.New(t)
	w := rig.Create(r, &v1.Widget{})
	w.Spec.Size, w.Labels["x"], w.Status.Phase = 9, "y", "pending"
	want := w.DeepCopy()
	r.Must(finalizer.Ensure(r.Context(), r.Client, w, rig.Ours))
	r.Must(finalizer.Ensure(r.Context(), r.Client, w, rig.Ours))
	r.WantSent("PATCH")
	got := rig.Stored(r, w)
	want.Finalizers, want.ResourceVersion = []string{rig.Ours}, got.ResourceVersion
	r.Equal("in memory", w, want)
	r.Equal("stored", []any{got.Spec.Size, got.Labels["x"], got.Status.Phase}, []any{int32(0), "", ""})
}

func TestFinalizerWritesSurviveFaultsOnKindsWithoutStatus(t *testing.T) {
	partial := &metav1.PartialObjectMetadata{}
	partial.SetGroupVersionKind(v1.GroupVersion.WithKind("Part"))
	for name, obj := range map[string]client.Object{"typed": &v1.Part{}, "unstructured": rig.Raw("Part"), "metadata only": partial} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			part := rig.Create(r, &v1.Part{})
			r.Must(rig.Admin.Get(r.Context(), client.ObjectKeyFromObject(part), obj))
			r.Frozen = part
			r.On("PATCH", 1, rig.Answer(500))
			r.WantError(finalizer.Ensure(r.Context(), r.Client, obj, rig.Ours), "adding the finalizer "+rig.Ours)
			r.Equal("in memory after a failure", len(obj.GetFinalizers()), 0)
			r.On("PATCH", 1, rig.LoseReply)
			r.Must(finalizer.Ensure(r.Context(), r.Client, obj, rig.Ours))
			r.WantFinalizers(part, rig.Ours)
			r.Delete(part)
			r.Must(finalizer.Remove(r.Context(), r.Client, obj, rig.Ours))
			r.WantGone(part)
		})
	}
}

func TestOldNamesAreReplacedOrCleanedUp(t *testing.T) {
	for _, deleting := range []bool{false, true} {
		t.Run("", func(t *testing.T) {
			r := rig.New(t)
			w, want, ran := rig.Finalized(r, "legacy", rig.Theirs), []string{rig.Theirs, rig.Ours}, ""
			if deleting {
				r.Delete(w)
				want = want[:1]
			}
			named := func(name string) rig.Function {
				return rig.Does(func(context.Context, *v1.Widget) error { ran += name; return nil })
			}
			old := []string{"legacy"}
			wrapped := finalizer.Wrap(r.Client, rig.Ours, named("body"), named("cleanup"), finalizer.Options[*v1.Widget]{OldNames: old})
			old[0] = rig.Theirs // the caller may reuse its list
			_, err := wrapped(r.Context(), rig.Stored(r, w))
			r.Must(err)
			r.WantSent("PATCH")
			r.WantFinalizers(w, want...)
			r.Equal("ran", ran, map[bool]string{false: "body", true: "cleanup"}[deleting])
		})
	}
}

func TestLaterFinalizerKeepsItsOwnListOfOldNames(t *testing.T) {
	r := rig.New(t)
	w, old, ok := rig.Finalized(r, "legacy", rig.Theirs), []string{"legacy"}, rig.Returns(nil)
	wrapped := finalizer.Wrap(r.Client, rig.Ours, ok, ok, finalizer.Options[*v1.Widget]{
		Then: []finalizer.Step[*v1.Widget]{{Name: "x.io/b", OldNames: old, Cleanup: ok}},
	})
	old[0] = rig.Theirs
	r.Delete(w)
	_, err := wrapped(r.Context(), rig.Stored(r, w))
	r.Must(err)
	r.WantFinalizers(w, rig.Theirs)
}

func TestSeveralFinalizersCleanUpInOrder(t *testing.T) {
	r := rig.New(t)
	var order []string
	blocked := rig.ErrBoom
	cleanup := func(name string) rig.Function {
		return rig.Does(func(context.Context, *v1.Widget) error {
			if order = append(order, name); name == "b" {
				return blocked
			}
			return nil
		})
	}
	body := finalizer.Wrap(r.Client, "x.io/a", rig.Provision, cleanup("a"), finalizer.Options[*v1.Widget]{
		Then: []finalizer.Step[*v1.Widget]{{Name: "x.io/b", Cleanup: cleanup("b")}, {Name: "c.x.io", Cleanup: cleanup("c")}},
	})
	guard, w := rig.NewGuard[*v1.Widget](r), rig.Finalized(r, "c.x.io")
	r.Must(rig.Reconcile(r, guard, w, body))
	r.WantSent("PATCH status", "PATCH", "PATCH status")
	r.Delete(w)
	r.WantError(rig.Reconcile(r, guard, w, body), "boom")
	r.WantFinalizers(w, "c.x.io", "x.io/b")
	r.WantMessage(w, "Ready", "the finalizer x.io/b: boom")
	blocked = nil
	r.Must(rig.Reconcile(r, guard, w, body))
	r.WantGone(w)
	r.Equal("order", order, []string{"a", "b", "b", "c"})
}

func TestPauseHoldsDeletionOnlyOutsideTheFinalizer(t *testing.T) {
	r := rig.New(t)
	always := func(*v1.Widget) bool { return true }
	guard, w := rig.NewGuard[*v1.Widget](r), rig.Create(r, &v1.Widget{})
	inside := finalizer.Wrap(r.Client, rig.Ours, status.PauseWhen(always, r.Never("the body")), rig.Returns(nil))
	r.Must(rig.Reconcile(r, guard, w, inside))
	r.WantStored(w, "Ready=Unknown/Pending@1 Provisioned=Unknown/Pending@1 Reconciling=True/Pending@1 Paused=True/Paused@1")
	r.Delete(w)
	r.Must(rig.Reconcile(r, guard, w, status.PauseWhen(always, inside)))
	r.WantMessage(w, "Ready", "deletion waits for the finalizer "+rig.Ours, "paused")
	r.Must(rig.Reconcile(r, guard, w, status.PauseWhen(func(*v1.Widget) bool { return false }, inside)))
	r.WantGone(w)
}

func TestMisuseIsNamed(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard[*v1.Widget](r), rig.Create(r, &v1.Widget{})
	ok := rig.Returns(nil)
	for want, body := range map[string]rig.Function{
		"the reconcile function is nil": nil,
		`"not valid!" is not a valid`:   finalizer.Wrap(r.Client, "not valid!", ok, ok),
		`"" is not a valid finalizer`:   finalizer.Wrap(r.Client, "", ok, ok),
		`use "example.com/orphan"`:      finalizer.Wrap(r.Client, "orphan", ok, ok),
		"the client is nil":             finalizer.Wrap(nil, rig.Ours, ok, ok),
		"the cleanup of":                finalizer.Wrap(r.Client, rig.Ours, ok, nil),
		"is given twice":                finalizer.Wrap(r.Client, rig.Ours, ok, ok, finalizer.Options[*v1.Widget]{OldNames: []string{rig.Ours}}),
		`"a b" is not a valid`:          status.PauseWhen(func(*v1.Widget) bool { return true }, finalizer.Wrap(r.Client, "a b", ok, ok)),
		"PauseWhen: the test is nil":    status.PauseWhen(nil, ok),
	} {
		r.WantError(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, body), want)
		r.WantNotReady(w)
		r.WantMessage(w, "Ready", want)
		r.WantFinalizers(w)
	}
	r.Sent()
	_, err := guard.Run(r.Context(), nil, ok)
	r.WantError(err, "the object is nil")
	_, err = guard.Run(r.Context(), &v1.Widget{ObjectMeta: metav1.ObjectMeta{Name: r.ObjectName, Namespace: "default"}}, ok)
	r.WantError(err, "no resourceVersion", "read it from the client")
	r.WantError(rig.Reconcile(r, guard.WithClient(nil), w, ok), "the client is nil")
	r.WantError(rig.Reconcile(r, nil, w, ok), "NewGuard")
	r.WantError(rig.Reconcile(r, rig.NewGuard[*unstructured.Unstructured](r), r.Unstructured(w), rig.Provision), "Options.GroupVersionKind")
	r.WantError(status.Flush(r.Context()), "not from a running reconcile")
	r.WantError(finalizer.Ensure(r.Context(), r.Client, w, "a b"), "not a valid finalizer name")
	r.WantError(finalizer.Remove(r.Context(), r.Client, (*v1.Widget)(nil), rig.Ours), "the object is nil")
	r.WantSent()

	r.WantError(rig.Reconcile(r, guard, w, finalizer.Wrap(r.Client, rig.Ours, finalizer.Wrap(r.Client, rig.Theirs, ok, ok), ok)), "Options.Then")
	if slices.Contains(rig.Stored(r, w).Finalizers, rig.Theirs) {
		t.Error("a nested finalizer was added, and nothing would release it")
	}
	var leaked context.Context
	r.WantError(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		leaked = ctx // the misuse under test
		_, err := guard.Run(ctx, w, ok)
		return err
	})), "already in a guarded reconcile")
	r.WantError(status.Flush(leaked), "not from a running reconcile")
}

func TestDeletionReplacesAnEarlierCauseAndNamesEveryFinalizer(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard[*v1.Widget](r), rig.Finalized(r, rig.Theirs, rig.Ours)
	r.WantError(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)), "boom")
	r.Delete(w)
	const waits = "deletion waits for the finalizers " + rig.Theirs + ", " + rig.Ours
	r.WantConflict(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrConflict)))
	r.WantMessage(w, "Ready", waits)
	r.Must(rig.Reconcile(r, guard, w, rig.Returns(status.Paused("on hold"))))
	r.WantMessage(w, "Ready", waits+": on hold")
}

func TestUnfinishedCleanupHoldsTheGeneration(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard[*v1.Widget](r), rig.Finalized(r, rig.Ours)
	r.Must(rig.Reconcile(r, guard, w, rig.Provision))
	r.Delete(w)
	r.Must(rig.Reconcile(r, guard, w, finalizer.Wrap(r.Client, rig.Ours, rig.Provision, func(context.Context, *v1.Widget) (reconcile.Result, error) {
		return reconcile.Result{RequeueAfter: time.Second}, nil
	})))
	got := rig.Stored(r, w)
	r.Equal("generation and observed generation", []int64{got.Generation, got.Status.ObservedGeneration}, []int64{2, 1})
}
