package core_test

import (
	"context"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/admission"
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

func TestTopLevelGenerationDoesNotVouchForAnInputWithNoStamp(t *testing.T) {
	type object = *unstructured.Unstructured
	for name, c := range map[string]struct {
		first   error
		restart bool
	}{
		"after a success":               {nil, false},
		"after a success and a restart": {nil, true},
		"after a wait":                  {status.Waiting("Starting", "", 0), true},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			guard, u := installVariant(r, conditionSchema(func(s *schemaProps) { delete(s.Properties, "observedGeneration") }))
			r.must(pass(r, guard, u, does(func(ctx context.Context, u object) error { _, _ = provision(ctx, u); return c.first })))
			r.editSpec(u)
			if c.restart {
				guard = newGuard(r, func(o *status.Options[object]) { o.GroupVersionKind = u.GroupVersionKind() })
			}
			r.must(pass(r, guard, u, fails[object](nil)))
			r.wantStored(u, "Ready=Unknown/Stale@0 Provisioned=Unknown/Stale@0 Reconciling=True/Stale@0")
			r.equal("top-level generation", r.storedJSON(u, "observedGeneration"), "2")
			r.sent()
			r.must(pass(r, guard, u, fails[object](nil)))
			r.wantSent()

			r.editSpec(u)
			r.must(pass(r, guard, u, provision))
			r.equal("Ready once the input is marked", conditions.IsTrue(stored(r, u), "Ready"), true)
		})
	}
}

func TestReadingTheObjectAgainDoesNotFreshenAnInputWithNoStamp(t *testing.T) {
	r := newRig(t)
	p, u := typedVariant(r, &v1.Plain{}, conditionSchema(func(s *schemaProps) { delete(s.Properties, "observedGeneration") }))
	guard := newGuard[*v1.Plain](r)
	setsByHand := does(func(_ context.Context, p *v1.Plain) error {
		meta.SetStatusCondition(&p.Status.Conditions, metav1.Condition{Type: "Provisioned", Status: metav1.ConditionTrue, Reason: "Created"})
		return nil
	})
	for range 2 {
		r.editSpec(u)
		r.must(pass(r, guard, p, setsByHand))
		r.equal("Ready with an input that is set in place", conditions.IsTrue(stored(r, u), "Ready"), true)
	}
	r.editSpec(u)
	r.must(pass(r, guard, p, does(func(ctx context.Context, p *v1.Plain) error {
		return r.client.Get(ctx, client.ObjectKeyFromObject(p), p)
	})))
	r.wantStored(u, "Ready=Unknown/Stale@0 Provisioned=Unknown/Stale@0 Reconciling=True/Stale@0")
}

func TestStampsThatAreDroppedFromNowOnLeaveNoFreshLookingInput(t *testing.T) {
	r := newRig(t)
	dropping := r.admit(mutating(func(request *admission.Request) {
		request.EditCondition("*", func(c map[string]any) bool { delete(c, "observedGeneration"); return true })
	}))
	dropping.Store(false)
	guard, w := readyWidget(r)
	dropping.Store(true)
	r.editSpec(w)
	r.must(pass(r, guard, w, returns(nil)))
	r.wantStored(w, "Ready=Unknown/Stale@0 Provisioned=Unknown/Stale@0 Reconciling=True/Stale@0")
}

// The CRD is downgraded after the pass has read its copy, so the pass's own write
// is the first to prune the other writer's stamp.
func TestAStampThatTheServerPrunesIsNoEditOfAnotherWritersCondition(t *testing.T) {
	r := newRig(t)
	r.admit(mutating(func(request *admission.Request) {
		request.EditCondition("*", func(c map[string]any) bool { delete(c, "observedGeneration"); return true })
	}))
	guard, w := readyWidget(r)
	audit := func(verdict metav1.ConditionStatus, stamp int64) {
		r.editStatus(w, func(w *v1.Widget) {
			meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Audited", Status: verdict, Reason: "Checked", ObservedGeneration: stamp})
		})
	}
	audit(metav1.ConditionTrue, 1)

	r.must(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
		w.Status.Count = 1
		r.must(status.Flush(ctx))
		audit(metav1.ConditionFalse, 0)
		w.Status.Count = 2
		return nil
	})))

	got := stored(r, w)
	r.equal("the pass's field", got.Status.Count, int64(2))
	r.equal("the other writer's condition", conditions.Get(got, "Audited").Stored.Status, metav1.ConditionFalse)
}

func TestStampsFromABackupAreOverwritten(t *testing.T) {
	for want, body := range map[string]body{
		ready: provision[*v1.Widget],
		"Ready=Unknown/Stale@1 Provisioned=Unknown/Stale@1 Reconciling=True/Stale@1":                   returns(nil),
		"Ready=Unknown/Pending@1 Provisioned=Unknown/Stale@1 Reconciling=True/Pending@1":               returns(errConflict),
		"Ready=False/ReconcileFailed@1 Provisioned=Unknown/Stale@1 Reconciling=True/ReconcileFailed@1": returns(errBoom),
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r)
			r.editStatus(w, func(w *v1.Widget) {
				w.Generation, w.Status.ObservedGeneration = 7, 7
				for _, conditionType := range []string{"Ready", "Provisioned", "Stalled"} {
					conditions.MarkTrue(w, conditionType, "Restored", "")
				}
			})
			_ = pass(r, guard, w, body)
			r.wantStored(w, want)
			if got := stored(r, w).Status.ObservedGeneration; got > 1 {
				t.Errorf("the top-level generation is still %d", got)
			}
		})
	}
}

func TestUnstampedConditionsAreFreshOnlyIfTheBodySetThem(t *testing.T) {
	set := func(w *v1.Widget) {
		meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Provisioned", Status: "True", Reason: "Plain"})
	}
	for want, edit := range map[string]func(*v1.Widget){
		"Provisioned=True/Plain@2 Ready=True/Satisfied@2":                         set,
		"Provisioned=True/Plain@1 Ready=Unknown/Stale@2 Reconciling=True/Stale@2": func(*v1.Widget) {},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			w := create(r, &v1.Widget{})
			r.editStatus(w, func(w *v1.Widget) { set(w); w.Status.ObservedGeneration = 1 }) // by the operator before it adopted the guard
			r.editSpec(w)
			r.must(pass(r, newGuard[*v1.Widget](r), w, does(func(_ context.Context, w *v1.Widget) error { edit(w); return nil })))
			r.wantStored(w, want)
		})
	}
}

func TestStampNeverMovesBack(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.editSpec(w)
	r.must(pass(r, guard, w, provision))
	r.must(pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error {
		meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Provisioned", Status: "False", Reason: "Copied", ObservedGeneration: 1})
		return nil
	})))
	r.wantStored(w, "Ready=False/Copied@2 Provisioned=False/Copied@2 Reconciling=True/Copied@2")
}
