package guard_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func setWithMeta(w *v1.Widget, name, value, reason string) {
	meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: name, Status: metav1.ConditionStatus(value), Reason: reason, ObservedGeneration: w.Generation})
}

func twoInputs[T client.Object](o *status.Options[T]) {
	o.Conditions = conditions.NewSet("Ready", conditions.Positive("Provisioned"), conditions.Positive("Verified"))
}

func markBoth[T client.Object](ctx context.Context, obj T) error {
	conditions.MarkTrue(obj, "Verified", "Checked", "")
	return rig.Mark(ctx, obj)
}

func TestFalseInputOutlastsTheFunctionsOwnWrite(t *testing.T) {
	broken := func(w *v1.Widget) { conditions.MarkFalse(w, "Provisioned", "Broken", "") }
	for name, f := range map[string]func(context.Context, *rig.Rig, *v1.Widget) error{
		"update": func(ctx context.Context, r *rig.Rig, w *v1.Widget) error { broken(w); return r.Client.Update(ctx, w) },
		"after conditions.Remove": func(ctx context.Context, r *rig.Rig, w *v1.Widget) error {
			conditions.MarkTrue(w, "Note", "Noted", "")
			conditions.Remove(w, "Note")
			broken(w)
			return r.Client.Update(ctx, w)
		},
		"after meta.RemoveStatusCondition": func(ctx context.Context, r *rig.Rig, w *v1.Widget) error {
			meta.RemoveStatusCondition(&w.Status.Conditions, "Degraded")
			broken(w)
			return r.Client.Update(ctx, w)
		},
		"after five new conditions": func(ctx context.Context, r *rig.Rig, w *v1.Widget) error {
			for i := range 5 {
				conditions.MarkTrue(w, fmt.Sprint("Note", i), "Noted", "")
			}
			broken(w)
			return r.Client.Update(ctx, w)
		},
		"between two updates": func(ctx context.Context, r *rig.Rig, w *v1.Widget) error {
			r.Must(r.Client.Update(ctx, w))
			broken(w)
			return r.Client.Update(ctx, w)
		},
		"after a Get": func(ctx context.Context, r *rig.Rig, w *v1.Widget) error {
			r.Must(r.Client.Get(ctx, client.ObjectKeyFromObject(w), w))
			broken(w)
			return r.Client.Update(ctx, w)
		},
		"status patch of one field": func(ctx context.Context, r *rig.Rig, w *v1.Widget) error {
			broken(w)
			base := w.DeepCopy()
			w.Status.Count++
			return r.Client.Status().Patch(ctx, w, client.MergeFrom(base))
		},
		"empty patch beside another status writer": func(ctx context.Context, r *rig.Rig, w *v1.Widget) error {
			broken(w)
			r.PatchStatus(w, `{"count":7}`)
			return r.Client.Patch(ctx, w, client.MergeFrom(w.DeepCopy()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r)
			r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error { return f(ctx, r, w) })))
			r.WantNotReady(w)
		})
	}
}

func TestInputMarkedAgainBeforeAnUpdateCountsForTheNewSpec(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.EditSpec(w)
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		r.Must(rig.Mark(ctx, w))
		return r.Client.Update(ctx, w)
	})))
	r.WantStored(w, "Ready=True/Satisfied@2 Provisioned=True/Created@2")
}

func TestFalseInputInANewUnstructuredListOutlastsAnUpdate(t *testing.T) {
	o := rig.New(t)
	u := rig.Create(o, rig.Raw("Plain"))
	guard := rig.NewGuard(o, func(x *status.Options[rig.Untyped]) { x.GroupVersionKind = u.GroupVersionKind() })
	o.Must(rig.Reconcile(o, guard, u, rig.Provision))
	o.Must(rig.Reconcile(o, guard, u, rig.Does(func(ctx context.Context, u rig.Untyped) error {
		list, _, _ := unstructured.NestedSlice(u.Object, "status", "conditions")
		list[1].(map[string]any)["status"] = "False"
		o.Must(unstructured.SetNestedSlice(u.Object, list, "status", "conditions"))
		return o.Client.Update(ctx, u)
	})))
	o.WantNotReady(u)
}

func TestValueThatWasSetAgainBeforeAnUpdateStaysReplaced(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	for range 3 {
		r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
			conditions.MarkFalse(w, "Provisioned", "Checking", "")
			meta.RemoveStatusCondition(&w.Status.Conditions, "Degraded")
			r.Must(rig.Mark(ctx, w))
			return r.Client.Update(ctx, w)
		})))
	}
	r.WantStored(w, rig.Ready)
}

func TestTwoProvisionalInputsComeToRest(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard[*v1.Widget](r, twoInputs), rig.Create(r, &v1.Widget{})
	pass := func() {
		r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
			setWithMeta(w, "Provisioned", "Unknown", "Checking")
			setWithMeta(w, "Verified", "Unknown", "Checking")
			r.Must(r.Client.Update(ctx, w))
			setWithMeta(w, "Provisioned", "True", "Created")
			setWithMeta(w, "Verified", "True", "Checked")
			return nil
		})))
	}
	for range 20 {
		pass()
	}
	r.WantAtRest(w, pass)
}

func TestCopyAssignedAfterAFlushIsNoEditOfTheSummary(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard[*v1.Widget](r), rig.Create(r, &v1.Widget{})
	for range 4 {
		r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
			next := w.Status.DeepCopy()
			if !conditions.IsTrue(w, "Ready") {
				conditions.MarkFalse(w, "Provisioned", "Creating", "")
				r.Must(status.Flush(ctx))
			}
			w.Status = *next
			return rig.Mark(ctx, w)
		})))
	}
	r.WantStored(w, rig.Ready)
}

func TestCopyAssignedAfterAFlushKeepsAnothersWrite(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		w.Status.Phase = "Working"
		next := w.Status.DeepCopy()
		r.EditStatus(w, func(w *v1.Widget) { w.Status.Count = 7; conditions.MarkTrue(w, "Degraded", "Slow", "") })
		r.Must(status.Flush(ctx))
		next.Phase = "Done"
		w.Status = *next
		return nil
	})))
	r.WantNotReady(w)
	r.Equal("count", rig.Stored(r, w).Status.Count, int64(7))
}

func TestStatusSavedAroundAnUpdateVouchesForNothing(t *testing.T) {
	for name, end := range map[string]error{"success": nil, "failure": rig.ErrBoom, "pause": status.Paused("held")} {
		t.Run(name, func(t *testing.T) {
			o := rig.NewOwn[rig.Classic](t, rig.OwnSchema, twoInputs, func(o *status.Options[rig.Classic]) { o.ObservedGeneration = status.GenerationOnEveryPass })
			o.Must(o.Reconcile(markBoth))
			o.EditSpec(o.Raw)
			_ = o.Reconcile(func(ctx context.Context, obj rig.Classic) error {
				saved := obj.DeepCopyObject().(rig.Classic).Status
				o.Must(o.Client.Update(ctx, obj))
				obj.Status = saved
				o.Must(rig.Mark(ctx, obj))
				return end
			})
			o.Equal("Verified", rig.StoredStatus(o.Rig, o.Raw, "Verified"), "Unknown")
		})
	}
}

func TestLeftoverStatusUpdateComesToRest(t *testing.T) {
	unstamped := func(name string) func(*v1.Widget) {
		return func(w *v1.Widget) {
			meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: name, Status: "True", Reason: "Done"})
		}
	}
	for name, test := range map[string]struct {
		set     func(*v1.Widget)
		settles int
	}{
		"Ready":                       {func(w *v1.Widget) { conditions.MarkTrue(w, "Ready", "Available", "") }, 3},
		"Ready with no generation":    {unstamped("Ready"), 5},
		"an input with no generation": {unstamped("Provisioned"), 5},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r)
			leftover := func() {
				r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
					test.set(w)
					return r.Client.Status().Update(ctx, w)
				})))
			}
			for range test.settles {
				leftover()
			}
			r.WantAtRest(w, leftover)
		})
	}
}

func TestStaleMessageIsCopiedAsItIsStored(t *testing.T) {
	o := rig.NewOwn[rig.Classic](t, rig.OwnSchema)
	o.Must(o.Reconcile(rig.Mark))
	o.EditSpec(o.Raw)
	o.Must(o.Reconcile(func(ctx context.Context, obj rig.Classic) error {
		obj.Status.Phase = "(" + conditions.Get(obj, "Provisioned").Stored.Message + ")"
		conditions.MarkTrue(obj, "Note", "Noted", obj.Status.Phase)
		return rig.Mark(ctx, obj)
	}))
	o.Equal("phase", o.StoredJSON(o.Raw, "phase"), `"(it exists)"`)
	o.Equal("message", conditions.Get(rig.Stored(o.Rig, o.Raw), "Note").Stored.Message, "(it exists)")
}

func TestFunctionsOwnStatusUpdateSendsAStaleMessageAsItIsStored(t *testing.T) {
	o := rig.NewOwn[rig.Classic](t, rig.OwnSchema)
	o.Must(o.Reconcile(rig.Mark))
	for range 2 {
		o.Must(o.Reconcile(func(ctx context.Context, obj rig.Classic) error {
			obj.Status.Phase += "."
			o.Must(o.Client.Status().Update(ctx, obj))
			o.Equal("message", conditions.Get(rig.Stored(o.Rig, o.Raw), "Provisioned").Stored.Message, "it exists")
			return rig.Mark(ctx, obj)
		}))
		o.EditSpec(o.Raw)
	}
}

func TestSetterThatRebuildsTheListKeepsAnothersSeverity(t *testing.T) {
	r := rig.New(t)
	guard, u := rig.InstallVariant(r, rig.OwnSchema)
	r.Must(rig.Reconcile(r, guard, u, rig.Provision))
	r.Must(rig.Admin.Status().Patch(r.Context(), u.DeepCopy(), client.RawPatch(types.JSONPatchType, []byte(`[{"op":"add","path":"/status/conditions/-",
		"value":{"type":"Scanned","status":"False","reason":"Found","message":"","severity":"Warning","lastTransitionTime":"2020-01-01T00:00:00Z"}}]`))))
	r.Must(rig.Reconcile(r, guard, u, rig.Does(func(_ context.Context, u rig.Untyped) error {
		var list []any
		for _, c := range conditions.List(u) {
			c.ObservedGeneration = 0
			entry, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&c)
			r.Must(err)
			list = append(list, entry)
		}
		return unstructured.SetNestedSlice(u.Object, list, "status", "conditions")
	})))
	list, _, _ := unstructured.NestedSlice(rig.Stored(r, u).Object, "status", "conditions")
	r.Equal("severity", list[2].(map[string]any)["severity"], any("Warning"))
}

func TestAssigningAndFlushingKeepsAnothersInput(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard[*v1.Widget](r, twoInputs), rig.Create(r, &v1.Widget{})
	assigns := rig.Does(func(ctx context.Context, w *v1.Widget) error {
		w.Status = v1.Status{Phase: "Built"}
		r.Must(rig.Mark(ctx, w))
		return status.Flush(ctx)
	})
	r.Must(rig.Reconcile(r, guard, w, assigns))
	r.EditStatus(w, func(w *v1.Widget) { conditions.MarkTrue(w, "Verified", "Checked", "") })
	r.Must(rig.Reconcile(r, guard, w, assigns))
	r.WantStored(w, rig.Ready+" Verified=True/Checked@1")
}

func TestAssigningWithNoSummaryKeepsOthersConditions(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, func(o *rig.Options) { o.Conditions = conditions.NewSet("", conditions.Positive("Provisioned")) })
	r.EditStatus(w, func(w *v1.Widget) { conditions.MarkTrue(w, "Scanned", "Clean", "") })
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		w.Status = v1.Status{}
		return rig.Mark(ctx, w)
	})))
	r.Equal("Scanned", rig.StoredStatus(r, w, "Scanned"), "True")
}

func TestAssigningKeepsADeclaredOperation(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard(r, func(o *rig.Options) {
		o.Conditions = conditions.NewSet("Ready", conditions.Positive("Provisioned"), conditions.Negative("Replacing"))
	}), rig.Create(r, &v1.Widget{})
	runs := 0
	op := rig.Declare(r, func(d *rig.Declaration) {
		do := d.Do
		d.AtMostOnce, d.Lifetime = true, time.Hour
		d.Do = func(ctx context.Context, w *v1.Widget, m rig.Marker) error { runs++; return do(ctx, w, m) }
	})
	for _, early := range []error{nil, nil, rig.ErrBoom} {
		err := rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
			if w.Status = (v1.Status{Phase: w.Status.Phase}); early != nil {
				return early
			}
			r.Must(rig.Mark(ctx, w))
			_, err := op.Run(ctx, w)
			return err
		}))
		r.Equal("failed", err != nil, early != nil)
	}
	r.Equal("reason", conditions.Get(rig.Stored(r, w), "Replacing").Stored.Reason, "Completed")
	r.Equal("runs", runs, 1)
}

func TestMetadataCopiedBackKeepsAnothersField(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		r.PatchStatus(w, `{"count":7}`)
		patched := w.DeepCopy()
		patched.Labels["a"] = "b"
		r.Must(r.Client.Patch(ctx, patched, client.MergeFrom(w)))
		w.ObjectMeta = patched.ObjectMeta
		return nil
	})))
	r.Equal("count", rig.Stored(r, w).Status.Count, int64(7))
}

func TestRewritingSetterVouchesForNothing(t *testing.T) {
	for name, c := range map[string]struct {
		summary string
		end     error
	}{"success": {"Ready", nil}, "failure": {"Ready", rig.ErrBoom}, "failure with no summary": {"", rig.ErrBoom}} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.NewGuard(r, func(o *rig.Options) {
				o.Conditions = conditions.NewSet(c.summary, conditions.Positive("Provisioned"), conditions.Positive("Verified"))
			}), rig.Create(r, &v1.Widget{})
			r.Must(rig.Reconcile(r, guard, w, rig.Does(markBoth[*v1.Widget])))
			r.EditSpec(w)
			err := rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
				for i := range w.Status.Conditions {
					w.Status.Conditions[i].ObservedGeneration = 0
				}
				r.Must(rig.Mark(ctx, w))
				return c.end
			}))
			r.Equal("failed", err != nil, c.end != nil)
			r.Equal("Verified is fresh", conditions.IsTrue(rig.Stored(r, w), "Verified"), false)
		})
	}
}
