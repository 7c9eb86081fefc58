package shapes_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/admission"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

var (
	ownReady = conditions.NewSet("Ready").WithOwnSummary()
	synced   = sets("Ready", "True", "Synced", nil)
)

func TestOwnSummaryThroughAnObjectsLife(t *testing.T) {
	l := lifeOf(rig.New(t), ownReady)
	l.Step("first sight", ends(status.Paused("")), nil, "-1: Ready=Unknown/Pending@1 Paused=True/Paused@1")
	l.Step("its own wait", sets("Ready", "Unknown", "Scheduling", rig.ErrWait), nil, "-1: Ready=Unknown/Scheduling@1")
	l.WantKstatus(l.Object, kstatus.InProgressStatus)
	l.Step("success", synced, nil, "1: Ready=True/Synced@1")
	l.WantKstatus(l.Object, kstatus.CurrentStatus)
	l.Step("another reason", sets("Ready", "True", "Missing", nil), nil, "1: Ready=True/Missing@1")
	l.Step("a wait", ends(rig.ErrWait), nil, "1: Ready=False/Starting@1")
	l.Step("an error after True", sets("Ready", "True", "Synced", rig.ErrBoom), rig.ErrBoom, "1: Ready=False/ReconcileFailed@1")
	l.WantKstatus(l.Object, kstatus.InProgressStatus)
	l.Step("an error after Unknown", sets("Ready", "Unknown", "Scheduling", rig.ErrBoom), rig.ErrBoom, "1: Ready=False/ReconcileFailed@1")
	l.Step("a panic", panics, rig.ErrPanicked, "1: Ready=False/Panic@1")
	l.Step("a success that does not set it", ends(nil), nil, "1: Ready=False/NotReported@1")
	l.Step("recovery", synced, nil, "1: Ready=True/Synced@1")

	l.EditSpec(l.Object)
	l.Step("a new spec that it says nothing of", ends(nil), nil, "1: Ready=True/Synced@1")
	l.WantKstatus(l.Object, kstatus.InProgressStatus)
	l.Step("a terminal error", ends(errTerminal), rig.ErrBoom, "2: Ready=False/ReconcileFailed@2 Stalled=True/ReconcileFailed@2")
	l.WantKstatus(l.Object, kstatus.FailedStatus)
	l.Step("the new spec", synced, nil, "2: Ready=True/Synced@2")

	l.Delete(l.Object)
	l.Step("a cleanup that fails", cleansUp(l.Rig, rig.ErrBoom), rig.ErrBoom, "2: Ready=False/ReconcileFailed@3")
	l.WantMessage(l.Object, "Ready", "deletion waits for the finalizer "+rig.Ours, "boom")
	l.Must(l.Reconcile(cleansUp(l.Rig, nil)))
	l.WantFinalizers(l.Object, rig.Theirs)
	l.WantMessage(l.Object, "Ready", "deletion waits for the finalizer "+rig.Theirs)
}

func TestFunctionsOwnFalseStandsAndComesToRest(t *testing.T) {
	for name, c := range map[string]struct {
		reason string
		err    error
	}{"error": {"NoStore", rig.ErrBoom}, "wait": {"NoStore", rig.ErrWait}, "success in the guard's words": {status.ReasonFailed, nil}} {
		t.Run(name, func(t *testing.T) {
			l := lifeOf(rig.New(t), ownReady)
			l.Must(l.Reconcile(synced))
			reconcile := func() { _ = l.Reconcile(sets("Ready", "False", c.reason, c.err)) }
			reconcile()
			l.WantAtRest(l.Object, reconcile)
			l.Want("stored", "1: Ready=False/"+c.reason+"@1")

			l.Restart() // which cannot tell whose words those are, until the function has set them again
			reconcile()
			reconcile()
			l.WantAtRest(l.Object, reconcile)
			l.Want("after a restart", "1: Ready=False/"+c.reason+"@1")
		})
	}
}

func TestEarlierCauseDoesNotHideTheNext(t *testing.T) {
	l := lifeOf(rig.New(t), ownReady)
	l.Must(l.Reconcile(sets("Ready", "False", "NoStore", nil)))
	l.WantError(l.Reconcile(ends(status.Failure("Quota", "it is used up", nil))))
	l.Want("the function's cause of a success", "1: Ready=False/Quota@1")
	l.WantError(l.Reconcile(ends(status.Failure("Denied", "no access", nil))))
	l.Want("the guard's own", "1: Ready=False/Denied@1")
	l.Must(l.Reconcile(ends(nil)))
	l.Want("a success", "1: Ready=False/NotReported@1")
	l.WantError(l.Reconcile(sets("Ready", "False", "NoStore", rig.ErrBoom)))
	l.WantError(l.Reconcile(panics))
	l.Want("the function's cause of an error", "1: Ready=False/Panic@1")
}

func TestProgressThatIsFlushedBeforeEachErrorComesToRest(t *testing.T) {
	l := lifeOf(rig.New(t), ownReady)
	l.Step("stored", func(ctx context.Context, w widget) error {
		return errors.Join(sets("Ready", "Unknown", "Fetching", rig.ErrBoom)(ctx, w), status.Flush(ctx))
	}, rig.ErrBoom, "-1: Ready=False/ReconcileFailed@1")
}

func TestStatusUpdateThatIsLeftInComesToRest(t *testing.T) {
	for name, c := range map[string]struct {
		status metav1.ConditionStatus
		err    error
	}{"success": {"True", nil}, "wait": {"False", rig.ErrWait}, "error": {"False", rig.ErrBoom}} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			l := &rig.Life[*v1.Bare]{Rig: r, Object: rig.Create(r, &v1.Bare{}), Options: status.Options[*v1.Bare]{Conditions: ownReady}}
			w := lifeOf(r, ownReady)
			updates := func(ctx context.Context, obj client.Object, list *[]metav1.Condition) error {
				meta.SetStatusCondition(list, metav1.Condition{Type: "Ready", Status: c.status, Reason: "Mine"})
				return errors.Join(r.Client.Status().Update(ctx, obj), c.err)
			}
			reconcile := func() {
				_ = l.Reconcile(func(ctx context.Context, b *v1.Bare) error { return updates(ctx, b, &b.Status.Conditions) })
				_ = w.Reconcile(func(ctx context.Context, w widget) error { return updates(ctx, w, &w.Status.Conditions) })
			}
			reconcile()
			reconcile()
			for _, obj := range []client.Object{l.Object, w.Object} {
				r.WantAtRest(obj, reconcile)
				r.Equal("reason", conditions.Get(rig.Stored(r, obj), "Ready").Stored.Reason, "Mine")
			}
		})
	}
}

func TestReadyIsTheFunctionsOwnSummaryIfThereIsNoSet(t *testing.T) {
	l := lifeOf(rig.New(t), conditions.Set{})
	l.Step("an error at first sight", sets("Ready", "True", "Synced", rig.ErrBoom), rig.ErrBoom, "-1: Ready=False/ReconcileFailed@1")
	l.Step("success", synced, nil, "1: Ready=True/Synced@1")
	l.Step("a panic", panics, rig.ErrPanicked, "1: Ready=False/Panic@1")
}

func TestFlushLowersOwnSummaryAndDoesNotRaiseIt(t *testing.T) {
	l := lifeOf(rig.New(t), ownReady)
	l.Must(l.Reconcile(synced))
	l.Must(l.Reconcile(func(ctx context.Context, w widget) error {
		l.Must(errors.Join(sets("Ready", "False", "Switching", nil)(ctx, w), status.Flush(ctx)))
		l.Want("lowered", "1: Ready=False/Switching@1")
		l.Must(errors.Join(synced(ctx, w), status.Flush(ctx)))
		l.Want("not raised", "1: Ready=False/Switching@1")
		l.Equal("what the function reads", conditions.IsTrue(w, "Ready"), true)
		return nil
	}))
	l.Want("at the end", "1: Ready=True/Synced@1")
}

func TestOwnSummaryIsStampedWhicheverWayItIsSet(t *testing.T) {
	for name, set := range map[string]func(widget){
		"Mark": func(w widget) { conditions.MarkTrue(w, "Ready", "Synced", "") },
		"with no generation": func(w widget) {
			meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Ready", Status: "True", Reason: "Synced"})
		},
		"in place": func(w widget) {
			c := meta.FindStatusCondition(w.Status.Conditions, "Ready")
			c.Status, c.Reason = "True", "Synced"
		},
		"in a new list": func(w widget) {
			w.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: "True", Reason: "Synced", LastTransitionTime: metav1.Now()}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			l, f := lifeOf(rig.New(t), ownReady), func(_ context.Context, w widget) error { set(w); return nil }
			l.Step("first", f, nil, "1: Ready=True/Synced@1")
			l.EditSpec(l.Object)
			l.Step("a new spec", f, nil, "2: Ready=True/Synced@2")
		})
	}
}

func TestGenerationAdvancesIfTheFunctionSetsThatAlone(t *testing.T) {
	l := lifeOf(rig.New(t), ownReady)
	l.Must(l.Reconcile(synced))
	l.EditSpec(l.Object)
	l.Step("stored", func(_ context.Context, w widget) error { w.Status.ObservedGeneration = w.Generation; return nil }, nil, "2: Ready=True/Synced@1")
}

func TestOwnSummaryInATypeWithNoGenerationsIsNotVouchedForByTheGuard(t *testing.T) {
	for policy, stale := range map[status.GenerationPolicy]string{status.GenerationWhenFinished: "Ready=True", status.GenerationOnEveryPass: "Ready=Unknown"} {
		t.Run(stale, func(t *testing.T) {
			options := func(o *status.Options[rig.Classic]) { o.Conditions, o.ObservedGeneration = ownReady, policy }
			o := rig.NewOwn(t, rig.OwnSchema, options)
			comparesFirst := rig.Does(func(_ context.Context, obj rig.Classic) error {
				if c := &obj.Status.Conditions[0]; c.Status != "True" || c.Message != "it is up" {
					c.Status, c.Reason, c.Message = "True", "Synced", "it is up"
				}
				return nil
			})
			o.Must(rig.Reconcile(o.Rig, o.Guard, o.Object, comparesFirst))
			o.EditSpec(o.Raw)
			o.Must(o.Reconcile(rig.Idle))
			o.Want(stale)
			o.WantKstatus(o.Raw, kstatus.InProgressStatus)

			o.EditSpec(o.Raw)
			restarted := rig.NewGuard(o.Rig, options)
			for range 2 {
				result, err := rig.ReconcileIn(o.Context(), restarted, o.Object, comparesFirst)
				if o.Must(err); result.RequeueAfter == 0 {
					break
				}
			}
			o.Equal("Ready for the last spec", conditions.IsTrue(o.Current(), "Ready"), true)
		})
	}
}

func TestOwnSummaryWithOtherOptions(t *testing.T) {
	t.Run("kstatus does not know its name", func(t *testing.T) {
		l := lifeOf(rig.New(t), conditions.NewSet("Synced").WithOwnSummary())
		l.Step("lowered", sets("Synced", "False", "Busy", nil), nil, "1: Synced=False/Busy@1 Reconciling=True/Busy@1")
		l.Step("raised", sets("Synced", "True", "Done", nil), nil, "1: Synced=True/Done@1")
	})
	t.Run("a failure condition", func(t *testing.T) {
		l := lifeOf(rig.New(t), conditions.NewSet("Ready", conditions.Informational("Degraded")).WithOwnSummary())
		l.Options.FailureCondition, l.Options.KeepSummaryOnFailure = "Degraded", true
		l.Must(l.Reconcile(sets("Ready", "False", "Busy", nil)))
		l.Step("an error", sets("Ready", "True", "Synced", rig.ErrBoom), rig.ErrBoom, "1: Ready=True/Synced@1 Degraded=True/ReconcileFailed@1 Reconciling=True/ReconcileFailed@1")
	})
	t.Run("a deadline", func(t *testing.T) {
		l := lifeOf(rig.New(t), ownReady)
		l.Options.ProgressDeadline = time.Hour
		waits := sets("Ready", "Unknown", "Scheduling", nil)
		l.Step("in time", waits, nil, "1: Ready=Unknown/Scheduling@1 Reconciling=True/Scheduling@1")
		l.Age(l.Unstructured(l.Object), 2*time.Hour)
		l.Step("late", waits, nil, "1: Ready=Unknown/Scheduling@1 Stalled=True/NotReadyInTime@1")
	})
	t.Run("an operation", func(t *testing.T) {
		l := lifeOf(rig.New(t), ownReady)
		op := rig.Declare(l.Rig, func(d *rig.Declaration) { d.Condition = "Ready" })
		l.WantError(l.Reconcile(func(ctx context.Context, w widget) error { _, err := op.Run(ctx, w); return err }), "speaks for the whole object")
	})
}

func TestOwnSummaryShowsThatTheServerRefusesTheStatus(t *testing.T) {
	r := rig.New(t)
	r.Admit(func(request *admission.Request) *metav1.Status {
		if c := conditions.Get(request.Object, "Ready").Stored; strings.HasPrefix(c.Reason, "Forbidden") {
			return admission.Deny(http.StatusForbidden, metav1.StatusReasonForbidden, "no such words")
		}
		return nil
	})
	l := lifeOf(r, ownReady)
	for _, status := range []metav1.ConditionStatus{"True", "False"} {
		l.Must(l.Reconcile(synced))
		reconcile := func() { l.WantError(l.Reconcile(sets("Ready", status, "Forbidden", nil)), "no such words") }
		reconcile()
		l.WantAtRest(l.Object, reconcile)
		l.Want("stored", "1: Ready=False/StatusRejected@1")
	}
}

func TestDeclaredPausedIsTheFunctionsOwn(t *testing.T) {
	l := lifeOf(rig.New(t), conditions.NewSet("Ready", conditions.Informational("Paused")))
	paused, resumed := sets("Paused", "True", "Annotated", nil), sets("Paused", "False", "Resumed", nil)
	l.Step("success", paused, nil, "1: Ready=True/Satisfied@1 Paused=True/Annotated@1")
	l.Step("a wait", ends(rig.ErrWait), nil, "1: Ready=False/Starting@1 Paused=True/Annotated@1 Reconciling=True/Starting@1")
	l.Step("an error", ends(rig.ErrBoom), rig.ErrBoom, "1: Ready=False/ReconcileFailed@1 Paused=True/Annotated@1 Reconciling=True/ReconcileFailed@1")
	l.Step("a panic", panics, rig.ErrPanicked, "1: Ready=False/Panic@1 Paused=True/Annotated@1 Reconciling=True/Panic@1")
	l.EditSpec(l.Object)
	l.Step("a new spec", resumed, nil, "2: Ready=True/Satisfied@2 Paused=False/Resumed@2")
	l.Step("status.Paused", ends(status.Paused("by hand")), nil, "2: Ready=True/Satisfied@2 Paused=False/Resumed@2")
	l.Step("both", sets("Paused", "True", "Annotated", status.Paused("by hand")), nil, "2: Ready=True/Satisfied@2 Paused=True/Annotated@2")
	l.Delete(l.Object)
	l.Step("a cleanup", cleansUp(l.Rig, rig.ErrWait), nil, "2: Ready=False/Starting@3 Paused=True/Annotated@2 Reconciling=True/Starting@3")
}
