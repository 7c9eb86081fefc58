package core_test

import (
	"context"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// unstampedWidget has True conditions from an operator that stamped none.
func unstampedWidget(r *rig, observed int64) *v1.Widget {
	w := create(r, &v1.Widget{})
	r.editStatus(w, func(w *v1.Widget) {
		w.Status.ObservedGeneration = observed
		for _, conditionType := range []string{"Ready", "Provisioned"} {
			meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: conditionType, Status: "True", Reason: "Plain"})
		}
	})
	return w
}

func TestUnstampedConditionsStayStaleHoweverThePassEnds(t *testing.T) {
	t.Run("a panic", func(t *testing.T) {
		r := newRig(t)
		w := unstampedWidget(r, 1)
		r.editSpec(w)
		r.wantError(pass(r, newGuard[*v1.Widget](r), w, does(func(context.Context, *v1.Widget) error { panic("oops") })), "oops")
		r.wantStored(w, "Ready=False/Panic@2 Provisioned=True/Plain@1 Reconciling=True/Panic@2")
	})
	t.Run("the body's own Update", func(t *testing.T) {
		r := newRig(t)
		w := unstampedWidget(r, 1)
		r.editSpec(w)
		r.must(pass(r, newGuard[*v1.Widget](r), w, does(func(ctx context.Context, w *v1.Widget) error {
			w.Labels["a"] = "b"
			return r.client.Update(ctx, w)
		})))
		r.wantStored(w, "Ready=Unknown/Stale@2 Provisioned=True/Plain@1 Reconciling=True/Stale@2")
	})
	t.Run("no verdict", func(t *testing.T) {
		r := newRig(t)
		w := unstampedWidget(r, 1)
		r.editSpec(w)
		r.wantConflict(pass(r, newGuard[*v1.Widget](r), w, does(func(ctx context.Context, w *v1.Widget) error {
			_, _ = provision(ctx, w)
			return errConflict
		})))
		r.wantStored(w, "Ready=Unknown/Progressing@2 Provisioned=True/Created@2 Reconciling=True/Progressing@2")
	})
	t.Run("a success under the CRD's default generation", func(t *testing.T) {
		r := newRig(t)
		w := unstampedWidget(r, -1)
		r.must(pass(r, newGuard[*v1.Widget](r), w, returns(nil)))
		r.wantStored(w, "Ready=Unknown/Stale@1 Provisioned=Unknown/Stale@1 Reconciling=True/Stale@1")
	})
}

func TestAnotherWritersUnstampedConditionIsNotStamped(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.editStatus(w, func(w *v1.Widget) {
		meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Foreign", Status: "True", Reason: "Theirs"})
	})
	r.must(pass(r, guard, w, provision))
	r.wantSent()
}

func TestRestoredFailureDoesNotStandAndItsStampIsNoNewerPass(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, func(o *options) { o.FailureCondition = "Degraded" })
	r.editStatus(w, func(w *v1.Widget) {
		w.Generation, w.Status.ObservedGeneration = 7, 7
		conditions.MarkTrue(w, "Degraded", status.ReasonFailed, "")
	})
	r.on("PATCH status", 1, after(func() { r.patch(w, `{"metadata":{"labels":{"forces":"a-conflict"}}}`) }))
	r.must(pass(r, guard, w, returns(status.Paused(""))))
	r.wantStored(w, ready+" Paused=True/Paused@1")
	r.must(pass(r, guard, w, provision))
	r.wantStored(w, ready) // left as Unknown, it would keep Ready down for good
}

func TestEitherSortOfStampAloneRevealsANewerPass(t *testing.T) {
	t.Run("top-level", newerPassIsKept(&v1.Widget{}, conditions.NewSet("", conditions.Negative("Degraded"))))
	t.Run("condition", newerPassIsKept(&v1.Bare{}, conditions.NewSet("Ready")))
}

func newerPassIsKept[T client.Object](obj T, set conditions.Set) func(*testing.T) {
	return func(t *testing.T) {
		r := newRig(t)
		withSet, succeed := func(o *status.Options[T]) { o.Conditions = set }, does(func(context.Context, T) error { return nil })
		r.must(pass(r, newGuard(r, withSet), create(r, obj), succeed))
		r.wantConflict(pass(r, newGuard(r, withSet), obj, does(func(ctx context.Context, obj T) error {
			r.editSpec(obj)
			r.must(pass(r, newGuard(r, withSet), obj, succeed))
			return admin.Get(ctx, client.ObjectKeyFromObject(obj), obj)
		})))
		r.wantKstatus(obj, kstatus.CurrentStatus)
	}
}

func TestStoredConditionWithNoTimeGetsOne(t *testing.T) {
	r := newRig(t)
	guard, u := installVariant(r, func(s *apiextensionsv1.JSONSchemaProps) {
		*s = apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	})
	r.patchStatus(u, `{"conditions":[{"type":"Ready","status":"True"},{"type":"Provisioned","status":"True"}]}`)
	r.must(pass(r, guard, u, provision))
	for _, c := range conditions.List(stored(r, u)) {
		r.equal(c.Type+" has no time", c.LastTransitionTime.IsZero(), false)
	}
}
