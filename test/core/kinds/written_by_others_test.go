package kinds_test

import (
	"context"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/admission"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

// approve writes a condition with no stamp, as another party.
func approve(r *rig.Rig, u rig.Untyped, apply bool) {
	entry := map[string]any{"type": "Approved", "status": "True", "reason": "Reviewed", "message": "", "lastTransitionTime": "2026-01-02T03:04:05Z"}
	if apply {
		theirs := rig.Raw(u.GetKind())
		theirs.SetName(u.GetName())
		theirs.SetNamespace(u.GetNamespace())
		theirs.Object["status"] = map[string]any{"conditions": []any{entry}}
		r.Must(rig.Admin.Status().Apply(r.Context(), client.ApplyConfigurationFromUnstructured(theirs), client.FieldOwner("reviewer"), client.ForceOwnership))
		return
	}
	u = rig.Stored(r, u)
	conditions.Remove(u, "Approved")
	list, _, _ := unstructured.NestedSlice(u.Object, "status", "conditions")
	r.Must(unstructured.SetNestedSlice(u.Object, append(list, entry), "status", "conditions"))
	r.Must(rig.Admin.Status().Update(r.Context(), u))
}

func approvalGuard(r *rig.Rig, u rig.Untyped) *status.Guard[rig.Untyped] {
	return rig.NewGuard(r, func(o *status.Options[rig.Untyped]) {
		o.Conditions = conditions.NewSet("Ready", conditions.Positive("Provisioned"), conditions.Positive("Approved"))
		o.WrittenByOthers, o.GroupVersionKind = []string{"Approved"}, u.GroupVersionKind()
	})
}

func TestUnstampedConditionCountsOnlyForTheGenerationAtWhichItWasWritten(t *testing.T) {
	schemas := map[string]func(*rig.SchemaProps){
		"stamps":                  func(*rig.SchemaProps) {},
		"no stamps":               rig.ConditionSchema(func(s *rig.SchemaProps) { delete(s.Properties, "observedGeneration") }),
		"no top-level generation": func(s *rig.SchemaProps) { delete(s.Properties, "observedGeneration") },
	}
	for name, schema := range schemas {
		for how, apply := range map[string]bool{"apply": true, "update": false} {
			t.Run(name+", by "+how, func(t *testing.T) {
				r := rig.New(t)
				_, u := rig.InstallVariant(r, schema)
				// Each pass is by a new process, whose body waits for the approval.
				run := func(want metav1.ConditionStatus) {
					t.Helper()
					r.Must(rig.Reconcile(r, approvalGuard(r, u), u, rig.Does(func(ctx context.Context, u rig.Untyped) error {
						if r.Must(status.Flush(ctx)); !conditions.IsTrue(u, "Approved") {
							return status.WaitingForEvent("Unapproved", "")
						}
						_, err := rig.Provision(ctx, u)
						return err
					})))
					r.Equal("Ready in "+rig.Brief(rig.Stored(r, u)), conditions.Get(rig.Stored(r, u), "Ready").Stored.Status, want)
				}
				run("False")
				r.Equal("the guard adds it", conditions.Get(rig.Stored(r, u), "Approved").Freshness, conditions.Absent)
				for range 2 {
					approve(r, u, apply)
					run("True")
					r.Equal("its stamp", conditions.Get(rig.Stored(r, u), "Approved").Stored.ObservedGeneration, int64(0))
					r.WantAtRest(u, func() { run("True") })

					r.EditSpec(u)
					run("False")
					r.Equal("what readers see", conditions.StatusOf(rig.Stored(r, u), "Approved"), metav1.ConditionUnknown)
					r.WantAtRest(u, func() { run("False") })
				}
				// An approval that no pass saw before the next spec came.
				approve(r, u, apply)
				r.EditSpec(u)
				run("False")
			})
		}
	}
}

func TestUnstampedConditionWrittenDuringAReconcileIsNoConflict(t *testing.T) {
	r := rig.New(t)
	_, u := rig.InstallVariant(r, func(*rig.SchemaProps) {})
	r.Must(rig.Reconcile(r, approvalGuard(r, u), u, rig.Does(func(ctx context.Context, obj rig.Untyped) error {
		approve(r, u, true)
		_, err := rig.Provision(ctx, obj)
		return err
	})))
	r.WantStored(u, rig.Ready+" Approved=True/Reviewed@0")
}

func TestFunctionMayRestartAnUnstampedCondition(t *testing.T) {
	r := rig.New(t)
	_, u := rig.InstallVariant(r, func(*rig.SchemaProps) {})
	approve(r, u, true)
	r.Must(rig.Reconcile(r, approvalGuard(r, u), u, rig.Provision))
	r.Equal("an approval of the first spec counts", conditions.IsTrue(rig.Stored(r, u), "Ready"), true)
	r.Must(rig.Reconcile(r, approvalGuard(r, u), u, rig.Does(func(_ context.Context, u rig.Untyped) error {
		conditions.MarkFalse(u, "Approved", "Requested", "")
		return nil
	})))
	r.WantStored(u, "Approved=False/Requested@0 Ready=False/Requested@1 Provisioned=True/Created@1 Reconciling=True/Requested@1")
}

func TestUnstampedConditionIsResetEvenIfTheBaselineIsRefused(t *testing.T) {
	for name, refuses := range map[string]func(rig.Untyped) bool{
		"and a failure is stored without the pass's edits": func(u rig.Untyped) bool {
			return conditions.Get(u, "Ready").Stored.Reason != status.ReasonStatusRejected
		},
		"and so is all but the smallest write": func(u rig.Untyped) bool {
			return !strings.Contains(conditions.Get(u, "Ready").Stored.Message, "could not be stored")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			refusing := r.Admit(func(request *admission.Request) *metav1.Status {
				if refuses(request.Object) {
					return admission.Deny(http.StatusBadRequest, metav1.StatusReasonBadRequest, "not now")
				}
				return nil
			})
			refusing.Store(false)
			_, u := rig.InstallVariant(r, func(*rig.SchemaProps) {})
			approve(r, u, false)
			r.Must(rig.Reconcile(r, approvalGuard(r, u), u, rig.Provision))
			r.EditSpec(u)
			refusing.Store(true)
			r.WantError(rig.Reconcile(r, approvalGuard(r, u), u, rig.Provision), "not now")
			refusing.Store(false)
			r.Must(rig.Reconcile(r, approvalGuard(r, u), u, rig.Provision))
			r.Equal("Ready", conditions.StatusOf(rig.Stored(r, u), "Ready"), metav1.ConditionUnknown)
		})
	}
}

func approval(o *rig.Options) {
	o.Conditions = conditions.NewSet("Ready", conditions.Positive("Provisioned"), conditions.Positive("Approved"))
	o.WrittenByOthers = []string{"Approved"}
}

func answerAs(r *rig.Rig, w *v1.Widget, value metav1.ConditionStatus) {
	r.EditStatus(w, func(w *v1.Widget) {
		conditions.Remove(w, "Approved")
		w.Status.Conditions = append(w.Status.Conditions, metav1.Condition{Type: "Approved", Status: value, Reason: "Reviewed", LastTransitionTime: metav1.Now()})
	})
}

func TestAnotherPartysAnswerDuringAReconcileStands(t *testing.T) {
	t.Run("an approval after the reset", func(t *testing.T) {
		r := rig.New(t)
		guard, w := rig.ReadyWidget(r, approval)
		answerAs(r, w, "True")
		r.Must(rig.Reconcile(r, guard, w, rig.Provision))
		r.EditSpec(w)
		r.Must(rig.Reconcile(r, guard, w, func(ctx context.Context, obj *v1.Widget) (reconcile.Result, error) {
			answerAs(r, w, "True")
			return rig.Provision(ctx, obj)
		}))
		r.Equal("Approved", rig.StoredStatus(r, w, "Approved"), "True")
	})
	t.Run("a revocation", func(t *testing.T) {
		r := rig.New(t)
		guard, w := rig.ReadyWidget(r, approval)
		answerAs(r, w, "True")
		r.Must(rig.Reconcile(r, guard, w, func(ctx context.Context, obj *v1.Widget) (reconcile.Result, error) {
			answerAs(r, w, "False")
			return rig.Provision(ctx, obj)
		}))
		r.Must(rig.Reconcile(r, guard, w, rig.Provision))
		r.Equal("Approved", rig.StoredStatus(r, w, "Approved"), "False")
		r.Equal("Ready", rig.StoredStatus(r, w, "Ready"), "False")
	})
}

func TestFunctionsOwnStatusWriteDoesNotStampAnotherPartysCondition(t *testing.T) {
	r := rig.New(t)
	_, u := rig.InstallVariant(r, func(*rig.SchemaProps) {})
	guard := approvalGuard(r, u)
	approve(r, u, true)
	b := rig.Does(func(ctx context.Context, u rig.Untyped) error {
		_ = rig.Mark(ctx, u)
		return r.Client.Status().Update(ctx, u)
	})
	r.Must(rig.Reconcile(r, guard, u, b))
	r.Equal("stamp", conditions.Get(rig.Stored(r, u), "Approved").Stored.ObservedGeneration, int64(0))
	r.EditSpec(u)
	r.Must(rig.Reconcile(r, guard, u, b))
	r.Equal("reset", rig.StoredStatus(r, u, "Approved"), "Unknown")
	approve(r, u, true)
	r.Must(rig.Reconcile(r, guard, u, b))
	r.Must(rig.Reconcile(r, guard, u, b))
	r.Equal("Ready after a new approval", rig.StoredStatus(r, u, "Ready"), "True")
}

func TestCleanupDoesNotCountAnOldApproval(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, approval)
	answerAs(r, w, "True")
	r.Patch(w, `{"metadata":{"finalizers":["example.com/held"]}}`)
	r.EditSpec(w)
	r.Delete(w)
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, obj *v1.Widget) error {
		r.Equal("an approval of generation 1 counts in "+rig.Brief(obj), conditions.IsTrue(obj, "Approved"), false)
		return nil
	})))
}

func TestCleanupCanWaitForAnotherParty(t *testing.T) {
	for name, schema := range map[string]func(*rig.SchemaProps){
		"stamps":    func(*rig.SchemaProps) {},
		"no stamps": rig.ConditionSchema(func(s *rig.SchemaProps) { delete(s.Properties, "observedGeneration") }),
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			_, u := rig.InstallVariant(r, schema)
			guard := approvalGuard(r, u)
			run := func() {
				r.Must(rig.Reconcile(r, guard, u, finalizer.Wrap(r.Client, "example.com/held", rig.Provision[rig.Untyped], rig.Does(func(_ context.Context, u rig.Untyped) error {
					if !conditions.IsTrue(u, "Approved") {
						return status.WaitingForEvent("Unapproved", "")
					}
					return nil
				}))))
			}
			approve(r, u, false)
			run()
			r.Delete(u)
			run()
			r.WantAtRest(u, run)
			approve(r, u, false)
			run()
			r.WantGone(u)
		})
	}
}

func TestResetThatCannotBeStoredDoesNotHoldADeletion(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, approval)
	held := finalizer.Wrap(r.Client, "example.com/held", rig.Provision[*v1.Widget], rig.Returns(nil))
	r.Must(rig.Reconcile(r, guard, w, held))
	r.Delete(w)
	r.On("PATCH status", 0, rig.Answer(http.StatusInternalServerError))
	r.Must(rig.Reconcile(r, guard, w, held))
	r.WantGone(w)
}

func TestOldAnswerDoesNotCountWhereNothingStoredCanRecordTheReset(t *testing.T) {
	o := rig.NewOwn(t, rig.ConditionSchema(func(s *rig.SchemaProps) { delete(s.Properties, "observedGeneration") }), func(o *rig.Options) {
		o.Conditions, o.WrittenByOthers = conditions.NewSet("Ready", conditions.Positive("Verified")), []string{"Verified"}
		o.ObservedGeneration = status.GenerationSetByBody
	})
	for _, want := range []string{"", "Ready=Unknown Verified=Unknown Reconciling=True"} {
		if o.Must(o.Reconcile(rig.Idle)); want != "" {
			o.Want(want)
		}
		verified := rig.Stored(o.Rig, o.Raw)
		conditions.MarkTrue(verified, "Verified", "Checked", "")
		o.Must(rig.Admin.Status().Update(o.Context(), verified))
		o.Must(o.Reconcile(rig.Idle))
		o.Want("Ready=True Verified=True")
		o.EditSpec(o.Raw)
	}
}
