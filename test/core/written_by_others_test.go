package core_test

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
)

type untyped = *unstructured.Unstructured

// approve writes a condition with no stamp, as another party.
func (r *rig) approve(u untyped, apply bool) {
	entry := map[string]any{"type": "Approved", "status": "True", "reason": "Reviewed", "message": "", "lastTransitionTime": "2026-01-02T03:04:05Z"}
	if apply {
		theirs := raw(u.GetKind())
		theirs.SetName(u.GetName())
		theirs.SetNamespace(u.GetNamespace())
		theirs.Object["status"] = map[string]any{"conditions": []any{entry}}
		r.must(admin.Status().Apply(r.Context(), client.ApplyConfigurationFromUnstructured(theirs), client.FieldOwner("reviewer"), client.ForceOwnership))
		return
	}
	u = stored(r, u)
	conditions.Remove(u, "Approved")
	list, _, _ := unstructured.NestedSlice(u.Object, "status", "conditions")
	r.must(unstructured.SetNestedSlice(u.Object, append(list, entry), "status", "conditions"))
	r.must(admin.Status().Update(r.Context(), u))
}

func approvalGuard(r *rig, u untyped) *status.Guard[untyped] {
	return newGuard(r, func(o *status.Options[untyped]) {
		o.Conditions = conditions.NewSet("Ready", conditions.Positive("Provisioned"), conditions.Positive("Approved"))
		o.WrittenByOthers, o.GroupVersionKind = []string{"Approved"}, u.GroupVersionKind()
	})
}

func TestUnstampedConditionCountsOnlyForTheGenerationAtWhichItWasWritten(t *testing.T) {
	schemas := map[string]func(*schemaProps){
		"stamps":                  func(*schemaProps) {},
		"no stamps":               conditionSchema(func(s *schemaProps) { delete(s.Properties, "observedGeneration") }),
		"no top-level generation": func(s *schemaProps) { delete(s.Properties, "observedGeneration") },
	}
	for name, schema := range schemas {
		for how, apply := range map[string]bool{"apply": true, "update": false} {
			t.Run(name+", by "+how, func(t *testing.T) {
				r := newRig(t)
				_, u := installVariant(r, schema)
				// Each pass is by a new process, whose body waits for the approval.
				run := func(want metav1.ConditionStatus) {
					t.Helper()
					r.must(pass(r, approvalGuard(r, u), u, does(func(ctx context.Context, u untyped) error {
						if r.must(status.Flush(ctx)); !conditions.IsTrue(u, "Approved") {
							return status.WaitingForEvent("Unapproved", "")
						}
						_, err := provision(ctx, u)
						return err
					})))
					r.equal("Ready in "+brief(stored(r, u)), conditions.Get(stored(r, u), "Ready").Stored.Status, want)
				}
				run("False")
				r.equal("the guard adds it", conditions.Get(stored(r, u), "Approved").Freshness, conditions.Absent)
				for range 2 {
					r.approve(u, apply)
					run("True")
					r.equal("its stamp", conditions.Get(stored(r, u), "Approved").Stored.ObservedGeneration, int64(0))
					r.wantAtRest(u, func() { run("True") })

					r.editSpec(u)
					run("False")
					r.equal("what readers see", conditions.StatusOf(stored(r, u), "Approved"), metav1.ConditionUnknown)
					r.wantAtRest(u, func() { run("False") })
				}
				// An approval that no pass saw before the next spec came.
				r.approve(u, apply)
				r.editSpec(u)
				run("False")
			})
		}
	}
}

func TestUnstampedConditionWrittenDuringAPassIsNoConflict(t *testing.T) {
	r := newRig(t)
	_, u := installVariant(r, func(*schemaProps) {})
	r.must(pass(r, approvalGuard(r, u), u, does(func(ctx context.Context, obj untyped) error {
		r.approve(u, true)
		_, err := provision(ctx, obj)
		return err
	})))
	r.wantStored(u, ready+" Approved=True/Reviewed@0")
}

func TestBodyMayRestartAnUnstampedCondition(t *testing.T) {
	r := newRig(t)
	_, u := installVariant(r, func(*schemaProps) {})
	r.approve(u, true)
	r.must(pass(r, approvalGuard(r, u), u, provision))
	r.equal("an approval of the first spec counts", conditions.IsTrue(stored(r, u), "Ready"), true)
	r.must(pass(r, approvalGuard(r, u), u, does(func(_ context.Context, u untyped) error {
		conditions.MarkFalse(u, "Approved", "Requested", "")
		return nil
	})))
	r.wantStored(u, "Approved=False/Requested@0 Ready=False/Requested@1 Provisioned=True/Created@1 Reconciling=True/Requested@1")
}

func TestUnstampedConditionIsResetEvenIfTheBaselineIsRefused(t *testing.T) {
	for name, refuses := range map[string]func(untyped) bool{
		"and a failure is stored without the pass's edits": func(u untyped) bool { return conditions.Get(u, "Ready").Stored.Reason != status.ReasonStatusRejected },
		"and so is all but the smallest write": func(u untyped) bool {
			return !strings.Contains(conditions.Get(u, "Ready").Stored.Message, "could not be stored")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			refusing := r.admit(func(request *admission.Request) *metav1.Status {
				if refuses(request.Object) {
					return admission.Deny(http.StatusBadRequest, metav1.StatusReasonBadRequest, "not now")
				}
				return nil
			})
			refusing.Store(false)
			_, u := installVariant(r, func(*schemaProps) {})
			r.approve(u, false)
			r.must(pass(r, approvalGuard(r, u), u, provision))
			r.editSpec(u)
			refusing.Store(true)
			r.wantError(pass(r, approvalGuard(r, u), u, provision), "not now")
			refusing.Store(false)
			r.must(pass(r, approvalGuard(r, u), u, provision))
			r.equal("Ready", conditions.StatusOf(stored(r, u), "Ready"), metav1.ConditionUnknown)
		})
	}
}

func approval(o *options) {
	o.Conditions = conditions.NewSet("Ready", conditions.Positive("Provisioned"), conditions.Positive("Approved"))
	o.WrittenByOthers = []string{"Approved"}
}

func (r *rig) answerAs(w *v1.Widget, value metav1.ConditionStatus) {
	r.editStatus(w, func(w *v1.Widget) {
		conditions.Remove(w, "Approved")
		w.Status.Conditions = append(w.Status.Conditions, metav1.Condition{Type: "Approved", Status: value, Reason: "Reviewed", LastTransitionTime: metav1.Now()})
	})
}

func storedStatus(r *rig, obj client.Object, conditionType string) string {
	return string(conditions.Get(stored(r, obj), conditionType).Stored.Status)
}

func TestAnotherPartysAnswerDuringAPassStands(t *testing.T) {
	t.Run("an approval after the reset", func(t *testing.T) {
		r := newRig(t)
		guard, w := readyWidget(r, approval)
		r.answerAs(w, "True")
		r.must(pass(r, guard, w, provision))
		r.editSpec(w)
		r.must(pass(r, guard, w, func(ctx context.Context, obj *v1.Widget) (reconcile.Result, error) {
			r.answerAs(w, "True")
			return provision(ctx, obj)
		}))
		r.equal("Approved", storedStatus(r, w, "Approved"), "True")
	})
	t.Run("a revocation", func(t *testing.T) {
		r := newRig(t)
		guard, w := readyWidget(r, approval)
		r.answerAs(w, "True")
		r.must(pass(r, guard, w, func(ctx context.Context, obj *v1.Widget) (reconcile.Result, error) {
			r.answerAs(w, "False")
			return provision(ctx, obj)
		}))
		r.must(pass(r, guard, w, provision))
		r.equal("Approved", storedStatus(r, w, "Approved"), "False")
		r.equal("Ready", storedStatus(r, w, "Ready"), "False")
	})
}

func TestBodysOwnStatusWriteDoesNotStampAnotherPartysCondition(t *testing.T) {
	r := newRig(t)
	_, u := installVariant(r, func(*schemaProps) {})
	guard := approvalGuard(r, u)
	r.approve(u, true)
	b := does(func(ctx context.Context, u untyped) error { _ = mark(ctx, u); return r.client.Status().Update(ctx, u) })
	r.must(pass(r, guard, u, b))
	r.equal("stamp", conditions.Get(stored(r, u), "Approved").Stored.ObservedGeneration, int64(0))
	r.editSpec(u)
	r.must(pass(r, guard, u, b))
	r.equal("reset", storedStatus(r, u, "Approved"), "Unknown")
	r.approve(u, true)
	r.must(pass(r, guard, u, b))
	r.must(pass(r, guard, u, b))
	r.equal("Ready after a new approval", storedStatus(r, u, "Ready"), "True")
}

func TestCleanupDoesNotCountAnOldApproval(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, approval)
	r.answerAs(w, "True")
	r.patch(w, `{"metadata":{"finalizers":["example.com/held"]}}`)
	r.editSpec(w)
	r.delete(w)
	r.must(pass(r, guard, w, does(func(_ context.Context, obj *v1.Widget) error {
		r.equal("an approval of generation 1 counts in "+brief(obj), conditions.IsTrue(obj, "Approved"), false)
		return nil
	})))
}

func TestCleanupCanWaitForAnotherParty(t *testing.T) {
	for name, schema := range map[string]func(*schemaProps){
		"stamps":    func(*schemaProps) {},
		"no stamps": conditionSchema(func(s *schemaProps) { delete(s.Properties, "observedGeneration") }),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			_, u := installVariant(r, schema)
			guard := approvalGuard(r, u)
			run := func() {
				r.must(pass(r, guard, u, finalizer.Wrap(r.client, "example.com/held", provision[untyped], does(func(_ context.Context, u untyped) error {
					if !conditions.IsTrue(u, "Approved") {
						return status.WaitingForEvent("Unapproved", "")
					}
					return nil
				}))))
			}
			r.approve(u, false)
			run()
			r.delete(u)
			run()
			r.wantAtRest(u, run)
			r.approve(u, false)
			run()
			r.wantGone(u)
		})
	}
}

func TestResetThatCannotBeStoredDoesNotHoldADeletion(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, approval)
	held := finalizer.Wrap(r.client, "example.com/held", provision[*v1.Widget], returns(nil))
	r.must(pass(r, guard, w, held))
	r.delete(w)
	r.on("PATCH status", 0, answer(http.StatusInternalServerError))
	r.must(pass(r, guard, w, held))
	r.wantGone(w)
}
