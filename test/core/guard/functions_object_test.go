package guard_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

// This file is about what a function may do to its object, besides editing it in place.

func TestInputThatIsSetBeforeTheFunctionsOwnUpdateCounts(t *testing.T) {
	for name, set := range map[string]func(*v1.Widget){
		"Mark": func(w *v1.Widget) { conditions.MarkTrue(w, "Degraded", "Slow", "") },
		"another setter": func(w *v1.Widget) {
			meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Degraded", Status: "True", Reason: "Slow"})
		},
	} {
		for _, label := range []string{"", "changed"} {
			t.Run(name+" "+label, func(t *testing.T) {
				r := rig.New(t)
				guard, w := rig.ReadyWidget(r)
				r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
					if set(w); label != "" {
						w.Labels["a"] = label
					}
					return r.Client.Update(ctx, w)
				})))
				r.WantStored(w, "Ready=False/Slow@1 Provisioned=True/Created@1 Degraded=True/Slow@1 Reconciling=True/Slow@1")
			})
		}
	}
}

func TestFunctionThatAssignsItsStatusKeepsTheConditionsOfOthers(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard(r, func(o *rig.Options) {
		o.Conditions = conditions.NewSet("Ready", conditions.Positive("Provisioned"), conditions.Positive("Verified"))
	}), rig.Create(r, &v1.Widget{})
	assigns := rig.Does(func(ctx context.Context, w *v1.Widget) error {
		w.Status = v1.Status{Phase: "Built"}
		return rig.Mark(ctx, w)
	})
	r.Must(rig.Reconcile(r, guard, w, assigns))
	r.EditStatus(w, func(w *v1.Widget) {
		conditions.MarkTrue(w, "Verified", "Checked", "")
		conditions.MarkTrue(w, "Scanned", "Clean", "")
	})
	for range 2 {
		r.Must(rig.Reconcile(r, guard, w, assigns))
		r.WantStored(w, rig.Ready+" Verified=True/Checked@1 Scanned=True/Clean@1")
	}
}

func TestSetterThatDropsEveryGenerationHasNotEditedReady(t *testing.T) {
	r := rig.New(t)
	w := rig.Create(r, &v1.Widget{})
	r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		for i := range w.Status.Conditions {
			w.Status.Conditions[i].ObservedGeneration = 0
		}
		return rig.Mark(ctx, w)
	})))
	r.WantStored(w, rig.Ready)
}

func TestNamesakeThatTheFunctionReadsIsLeftAlone(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		r.Delete(w)
		rig.Create(r, &v1.Widget{})
		return errors.Join(r.Client.Get(ctx, client.ObjectKeyFromObject(w), w), rig.Mark(ctx, w))
	})))
	r.WantStored(w, "")
}

func TestFunctionsOwnStatusUpdateStoresNothingOfTheGuards(t *testing.T) {
	o := rig.NewOwn[rig.Classic](t, rig.OwnSchema)
	for range 3 {
		o.Must(o.Reconcile(func(ctx context.Context, obj rig.Classic) error {
			c := &obj.Status.Conditions[1]
			c.Status, c.Reason, c.Message = "True", "Created", "it exists"
			o.Must(o.Client.Status().Update(ctx, obj))
			o.Equal("a message that ends in a space", strings.Contains(o.StoredJSON(o.Raw, "conditions"), ` "`), false)
			return nil
		}))
		o.Want("Ready=True Provisioned=True")
		o.EditSpec(o.Raw)
	}
}

func TestSetterThatComparesFirstIsNoticedInATypeWithNoGeneration(t *testing.T) {
	o := rig.NewOwn[rig.Classic](t, rig.OwnSchema)
	for range 2 {
		o.Must(o.Reconcile(func(_ context.Context, obj rig.Classic) error {
			if c := &obj.Status.Conditions[1]; c.Status != "True" || c.Message != "it exists" {
				c.Status, c.Reason, c.Message = "True", "Created", "it exists"
			}
			return nil
		}))
		o.Want("Ready=True Provisioned=True")
		o.EditSpec(o.Raw)
	}
}

type loopError struct{}

func (e *loopError) Error() string { return "again" }

func (e *loopError) Unwrap() error { return e }

type explosive struct{}

func (explosive) MarshalJSON() ([]byte, error) { panic("boom") }

func TestNoValueOfTheFunctionsKeepsAFailureFromShowing(t *testing.T) {
	loop := map[string]any{}
	loop["again"] = loop
	for name, c := range map[string]struct {
		held any
		err  error
	}{
		"a plain int":                 {1, rig.ErrBoom},
		"a map that holds itself":     {loop, nil},
		"a value that panics":         {explosive{}, nil},
		"a nil error of the server's": {int64(1), (*apierrors.StatusError)(nil)},
		"an error that wraps itself":  {int64(1), &loopError{}},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			u := rig.Create(r, rig.Raw("Plain"))
			guard := rig.NewGuard(r, func(o *status.Options[rig.Untyped]) {
				o.GroupVersionKind, o.Derive = u.GroupVersionKind(), func(rig.Untyped, status.Outcome) {}
			})
			r.Must(rig.Reconcile(r, guard, u, rig.Provision))
			err := rig.Reconcile(r, guard, u, rig.Does(func(_ context.Context, u *unstructured.Unstructured) error {
				u.Object["status"].(map[string]any)["count"] = c.held
				return c.err
			}))
			r.Equal("an error, and a panic", []bool{err != nil, errors.Is(err, rig.ErrPanicked)}, []bool{true, false})
			r.WantNotReady(u)
		})
	}
}
