package kinds_test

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
	"github.com/statusguard/statusguard/test/core/rig"
)

// unstampedWidget has True conditions from an operator that stamped none.
func unstampedWidget(r *rig.Rig, observed int64) *v1.Widget {
	w := rig.Create(r, &v1.Widget{})
	r.EditStatus(w, func(w *v1.Widget) {
		w.Status.ObservedGeneration = observed
		for _, conditionType := range []string{"Ready", "Provisioned"} {
			meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: conditionType, Status: "True", Reason: "Plain"})
		}
	})
	return w
}

func TestUnstampedConditionsStayStaleHoweverTheReconcileEnds(t *testing.T) {
	t.Run("a panic", func(t *testing.T) {
		r := rig.New(t)
		w := unstampedWidget(r, 1)
		r.EditSpec(w)
		r.WantError(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, rig.Does(func(context.Context, *v1.Widget) error { panic("oops") })), "oops")
		r.WantStored(w, "Ready=False/Panic@2 Provisioned=True/Plain@1 Reconciling=True/Panic@2")
	})
	t.Run("the body's own Update", func(t *testing.T) {
		r := rig.New(t)
		w := unstampedWidget(r, 1)
		r.EditSpec(w)
		r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
			w.Labels["a"] = "b"
			return r.Client.Update(ctx, w)
		})))
		r.WantStored(w, "Ready=Unknown/Stale@2 Provisioned=True/Plain@1 Reconciling=True/Stale@2")
	})
	t.Run("no verdict", func(t *testing.T) {
		r := rig.New(t)
		w := unstampedWidget(r, 1)
		r.EditSpec(w)
		r.WantConflict(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
			_, _ = rig.Provision(ctx, w)
			return rig.ErrConflict
		})))
		r.WantStored(w, "Ready=Unknown/Progressing@2 Provisioned=True/Created@2 Reconciling=True/Progressing@2")
	})
	t.Run("a success under the CRD's default generation", func(t *testing.T) {
		r := rig.New(t)
		w := unstampedWidget(r, -1)
		r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, rig.Returns(nil)))
		r.WantStored(w, "Ready=Unknown/Stale@1 Provisioned=Unknown/Stale@1 Reconciling=True/Stale@1")
	})
}

func TestAnotherWritersUnstampedConditionIsNotStamped(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.EditStatus(w, func(w *v1.Widget) {
		meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Foreign", Status: "True", Reason: "Theirs"})
	})
	r.Must(rig.Reconcile(r, guard, w, rig.Provision))
	r.WantSent()
}

func TestRestoredFailureDoesNotStandAndItsStampIsNoNewerReconcile(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, func(o *rig.Options) { o.FailureCondition = "Degraded" })
	r.EditStatus(w, func(w *v1.Widget) {
		w.Generation, w.Status.ObservedGeneration = 7, 7
		conditions.MarkTrue(w, "Degraded", status.ReasonFailed, "")
	})
	r.On("PATCH status", 1, rig.After(func() { r.Patch(w, `{"metadata":{"labels":{"forces":"a-conflict"}}}`) }))
	r.Must(rig.Reconcile(r, guard, w, rig.Returns(status.Paused(""))))
	r.WantStored(w, rig.Ready+" Paused=True/Paused@1")
	r.Must(rig.Reconcile(r, guard, w, rig.Provision))
	r.WantStored(w, rig.Ready) // left as Unknown, it would keep Ready down for good
}

func TestEitherSortOfStampAloneRevealsANewerReconcile(t *testing.T) {
	t.Run("top-level", newerPassIsKept(&v1.Widget{}, conditions.NewSet("", conditions.Negative("Degraded"))))
	t.Run("condition", newerPassIsKept(&v1.Bare{}, conditions.NewSet("Ready")))
}

func newerPassIsKept[T client.Object](obj T, set conditions.Set) func(*testing.T) {
	return func(t *testing.T) {
		r := rig.New(t)
		withSet, succeed := func(o *status.Options[T]) { o.Conditions = set }, rig.Does(func(context.Context, T) error { return nil })
		r.Must(rig.Reconcile(r, rig.NewGuard(r, withSet), rig.Create(r, obj), succeed))
		r.WantConflict(rig.Reconcile(r, rig.NewGuard(r, withSet), obj, rig.Does(func(ctx context.Context, obj T) error {
			r.EditSpec(obj)
			r.Must(rig.Reconcile(r, rig.NewGuard(r, withSet), obj, succeed))
			return rig.Admin.Get(ctx, client.ObjectKeyFromObject(obj), obj)
		})))
		r.WantKstatus(obj, kstatus.CurrentStatus)
	}
}

func TestStoredConditionWithNoTimeGetsOne(t *testing.T) {
	r := rig.New(t)
	guard, u := rig.InstallVariant(r, func(s *apiextensionsv1.JSONSchemaProps) {
		*s = apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	})
	r.PatchStatus(u, `{"conditions":[{"type":"Ready","status":"True"},{"type":"Provisioned","status":"True"}]}`)
	r.Must(rig.Reconcile(r, guard, u, rig.Provision))
	for _, c := range conditions.List(rig.Stored(r, u)) {
		r.Equal(c.Type+" has no time", c.LastTransitionTime.IsZero(), false)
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
			r := rig.New(t)
			guard, u := rig.InstallVariant(r, rig.ConditionSchema(func(s *rig.SchemaProps) { delete(s.Properties, "observedGeneration") }))
			r.Must(rig.Reconcile(r, guard, u, rig.Does(func(ctx context.Context, u object) error { _, _ = rig.Provision(ctx, u); return c.first })))
			r.EditSpec(u)
			if c.restart {
				guard = rig.NewGuard(r, func(o *status.Options[object]) { o.GroupVersionKind = u.GroupVersionKind() })
			}
			r.Must(rig.Reconcile(r, guard, u, rig.Fails[object](nil)))
			r.WantStored(u, "Ready=Unknown/Stale@0 Provisioned=Unknown/Stale@0 Reconciling=True/Stale@0")
			r.Equal("top-level generation", r.StoredJSON(u, "observedGeneration"), "2")
			r.Sent()
			r.Must(rig.Reconcile(r, guard, u, rig.Fails[object](nil)))
			r.WantSent()

			r.EditSpec(u)
			r.Must(rig.Reconcile(r, guard, u, rig.Provision))
			r.Equal("Ready once the input is marked", conditions.IsTrue(rig.Stored(r, u), "Ready"), true)
		})
	}
}

func TestReadingTheObjectAgainDoesNotFreshenAnInputWithNoStamp(t *testing.T) {
	r := rig.New(t)
	p, u := rig.TypedVariant(r, &v1.Plain{}, rig.ConditionSchema(func(s *rig.SchemaProps) { delete(s.Properties, "observedGeneration") }))
	guard := rig.NewGuard[*v1.Plain](r)
	setsByHand := rig.Does(func(_ context.Context, p *v1.Plain) error {
		meta.SetStatusCondition(&p.Status.Conditions, metav1.Condition{Type: "Provisioned", Status: metav1.ConditionTrue, Reason: "Created"})
		return nil
	})
	for range 2 {
		r.EditSpec(u)
		r.Must(rig.Reconcile(r, guard, p, setsByHand))
		r.Equal("Ready with an input that is set in place", conditions.IsTrue(rig.Stored(r, u), "Ready"), true)
	}
	r.EditSpec(u)
	r.Must(rig.Reconcile(r, guard, p, rig.Does(func(ctx context.Context, p *v1.Plain) error {
		return r.Client.Get(ctx, client.ObjectKeyFromObject(p), p)
	})))
	r.WantStored(u, "Ready=Unknown/Stale@0 Provisioned=Unknown/Stale@0 Reconciling=True/Stale@0")
}

func TestStampsThatAreDroppedFromNowOnLeaveNoFreshLookingInput(t *testing.T) {
	r := rig.New(t)
	dropping := r.Admit(rig.Mutating(func(request *admission.Request) {
		request.EditCondition("*", func(c map[string]any) bool { delete(c, "observedGeneration"); return true })
	}))
	dropping.Store(false)
	guard, w := rig.ReadyWidget(r)
	dropping.Store(true)
	r.EditSpec(w)
	r.Must(rig.Reconcile(r, guard, w, rig.Returns(nil)))
	r.WantStored(w, "Ready=Unknown/Stale@0 Provisioned=Unknown/Stale@0 Reconciling=True/Stale@0")
}

// The CRD is downgraded after the pass has read its copy, so the pass's own write
// is the first to prune the other writer's stamp.
func TestAStampThatTheServerPrunesIsNoEditOfAnotherWritersCondition(t *testing.T) {
	r := rig.New(t)
	r.Admit(rig.Mutating(func(request *admission.Request) {
		request.EditCondition("*", func(c map[string]any) bool { delete(c, "observedGeneration"); return true })
	}))
	guard, w := rig.ReadyWidget(r)
	audit := func(verdict metav1.ConditionStatus, stamp int64) {
		r.EditStatus(w, func(w *v1.Widget) {
			meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Audited", Status: verdict, Reason: "Checked", ObservedGeneration: stamp})
		})
	}
	audit(metav1.ConditionTrue, 1)

	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		w.Status.Count = 1
		r.Must(status.Flush(ctx))
		audit(metav1.ConditionFalse, 0)
		w.Status.Count = 2
		return nil
	})))

	got := rig.Stored(r, w)
	r.Equal("the pass's field", got.Status.Count, int64(2))
	r.Equal("the other writer's condition", conditions.Get(got, "Audited").Stored.Status, metav1.ConditionFalse)
}

func TestStampsFromABackupAreOverwritten(t *testing.T) {
	for want, body := range map[string]rig.Function{
		rig.Ready: rig.Provision[*v1.Widget],
		"Ready=Unknown/Stale@1 Provisioned=Unknown/Stale@1 Reconciling=True/Stale@1":                   rig.Returns(nil),
		"Ready=Unknown/Pending@1 Provisioned=Unknown/Stale@1 Reconciling=True/Pending@1":               rig.Returns(rig.ErrConflict),
		"Ready=False/ReconcileFailed@1 Provisioned=Unknown/Stale@1 Reconciling=True/ReconcileFailed@1": rig.Returns(rig.ErrBoom),
	} {
		t.Run(want, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r)
			r.EditStatus(w, func(w *v1.Widget) {
				w.Generation, w.Status.ObservedGeneration = 7, 7
				for _, conditionType := range []string{"Ready", "Provisioned", "Stalled"} {
					conditions.MarkTrue(w, conditionType, "Restored", "")
				}
			})
			_ = rig.Reconcile(r, guard, w, body)
			r.WantStored(w, want)
			if got := rig.Stored(r, w).Status.ObservedGeneration; got > 1 {
				t.Errorf("the top-level generation is still %d", got)
			}
		})
	}
}

func TestUnstampedConditionsAreFreshOnlyIfTheFunctionSetThem(t *testing.T) {
	set := func(w *v1.Widget) {
		meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Provisioned", Status: "True", Reason: "Plain"})
	}
	for want, edit := range map[string]func(*v1.Widget){
		"Provisioned=True/Plain@2 Ready=True/Satisfied@2":                         set,
		"Provisioned=True/Plain@1 Ready=Unknown/Stale@2 Reconciling=True/Stale@2": func(*v1.Widget) {},
	} {
		t.Run(want, func(t *testing.T) {
			r := rig.New(t)
			w := rig.Create(r, &v1.Widget{})
			r.EditStatus(w, func(w *v1.Widget) { set(w); w.Status.ObservedGeneration = 1 }) // by the operator before it adopted the guard
			r.EditSpec(w)
			r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, rig.Does(func(_ context.Context, w *v1.Widget) error { edit(w); return nil })))
			r.WantStored(w, want)
		})
	}
}

func TestStampNeverMovesBack(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.EditSpec(w)
	r.Must(rig.Reconcile(r, guard, w, rig.Provision))
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
		meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Provisioned", Status: "False", Reason: "Copied", ObservedGeneration: 1})
		return nil
	})))
	r.WantStored(w, "Ready=False/Copied@2 Provisioned=False/Copied@2 Reconciling=True/Copied@2")
}
