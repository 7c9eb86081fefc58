package writes_test

import (
	"context"
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/admission"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestBaselineWriteVerifiesTheCache(t *testing.T) {
	r := rig.New(t)
	w := rig.Create(r, &v1.Widget{})
	r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, rig.Provision))
	r.WantSent("PATCH status", "PATCH status")
}

func TestFinalizerWriteVerifiesTheCache(t *testing.T) {
	o := rig.NewDefaulted(t)
	o.Must(rig.Reconcile(o.Rig, o.Guard, o.Object, finalizer.Wrap(o.Client, rig.Ours, rig.Provision, rig.Returns(nil))))
	o.WantSent("PATCH", "PATCH status")
	o.WantStored(o.Raw, rig.Ready)
}

func TestCacheIsVerifiedByAReadIfNoWriteIsDue(t *testing.T) {
	never := finalizer.Options[*v1.Widget]{AddWhen: func(*v1.Widget) bool { return false }}
	for name, wrap := range map[string]func(rig.Own[*v1.Widget]) rig.Function{
		"no finalizer": func(rig.Own[*v1.Widget]) rig.Function { return rig.Provision },
		"none for this object": func(o rig.Own[*v1.Widget]) rig.Function {
			return finalizer.Wrap(o.Client, rig.Ours, rig.Provision, rig.Returns(nil), never)
		},
		"one that is there": func(o rig.Own[*v1.Widget]) rig.Function {
			o.Patch(o.Raw, `{"metadata":{"finalizers":["`+rig.Ours+`"]}}`)
			return finalizer.Wrap(o.Client, rig.Ours, rig.Provision, rig.Returns(nil))
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := rig.NewDefaulted(t)
			o.Must(rig.Reconcile(o.Rig, o.Guard, o.Object, wrap(o)))
			o.WantSent("GET status", "PATCH status")
		})
	}
}

func TestPausedObjectGetsNoFinalizerForTheSakeOfVerifying(t *testing.T) {
	o := rig.NewDefaulted(t)
	o.Must(rig.Reconcile(o.Rig, o.Guard, o.Object, status.PauseWhen(func(*v1.Widget) bool { return true }, finalizer.Wrap(o.Client, rig.Ours, rig.Provision, rig.Returns(nil)))))
	o.Equal("finalizers", rig.Stored(o.Rig, o.Raw).GetFinalizers(), []string(nil))
}

func TestFunctionGetsTheCurrentSpecHoweverTheFirstWriteEnds(t *testing.T) {
	for write, schema := range map[string]func(*rig.SchemaProps){"PATCH status": func(*rig.SchemaProps) {}, "PATCH": rig.Defaulting("Ready", "Provisioned")} {
		for name, f := range map[string]func(func() (*http.Response, error)) (*http.Response, error){
			"a conflict": func(send func() (*http.Response, error)) (*http.Response, error) { return send() },
			"refused":    rig.Answer(http.StatusRequestEntityTooLarge),
		} {
			t.Run(write+", "+name, func(t *testing.T) {
				o := rig.NewOwn[*v1.Widget](t, schema)
				o.Frozen = o.Current()
				o.EditSpec(o.Raw)
				o.On(write, 1, f)
				var generations []int64
				o.Must(rig.Reconcile(o.Rig, o.Guard, o.Object, finalizer.Wrap(o.Client, rig.Ours, rig.Does(func(ctx context.Context, w *v1.Widget) error {
					generations = append(generations, w.Generation)
					return rig.Mark(ctx, w)
				}), rig.Returns(nil))))
				o.Equal("the body ran for", generations, []int64{2})
				o.WantStored(o.Raw, "Ready=True/Satisfied@2 Provisioned=True/Created@2")
			})
		}
	}
}

func TestOldCopyDoesNotEarnTheCurrentOneAFinalizer(t *testing.T) {
	o := rig.NewDefaulted(t)
	o.Frozen = o.Current()
	o.EditSpec(o.Raw)
	onlyAtFirst := finalizer.Options[*v1.Widget]{AddWhen: func(w *v1.Widget) bool { return w.Generation == 1 }}
	o.Must(rig.Reconcile(o.Rig, o.Guard, o.Object, finalizer.Wrap(o.Client, rig.Ours, rig.Provision, rig.Returns(nil), onlyAtFirst)))
	o.WantSent("PATCH", "GET status", "PATCH status")
	o.Equal("finalizers", rig.Stored(o.Rig, o.Raw).GetFinalizers(), []string(nil))
}

func TestNoFunctionRunsOnAnObjectThatTheFirstWriteFindsGone(t *testing.T) {
	for name, schema := range map[string]func(*rig.SchemaProps){"baseline": func(*rig.SchemaProps) {}, "finalizer": rig.Defaulting("Ready", "Provisioned")} {
		t.Run(name, func(t *testing.T) {
			o := rig.NewOwn[*v1.Widget](t, schema)
			o.Frozen = o.Current()
			o.Delete(o.Raw)
			o.Must(rig.Reconcile(o.Rig, o.Guard, o.Object, finalizer.Wrap(o.Client, rig.Ours, o.Never("the body"), o.Never("the cleanup"))))
		})
	}
}

func TestFunctionGetsTheSpecThatAWebhookMadeOfTheFirstWrite(t *testing.T) {
	r := rig.New(t)
	_, w := rig.ReadyWidget(r)
	r.Admit(func(request *admission.Request) *metav1.Status {
		if request.Object != nil {
			r.Must(unstructured.SetNestedField(request.Object.Object, int64(7), "spec", "size"))
		}
		return nil
	})
	var sizes []int32
	r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, finalizer.Wrap(r.Client, rig.Ours, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		sizes = append(sizes, w.Spec.Size)
		return rig.Mark(ctx, w)
	}), rig.Returns(nil))))
	r.Equal("the body ran for", sizes, []int32{7})
}

func TestPanicInAddWhenIsStoredWhileVerifying(t *testing.T) {
	o := rig.NewDefaulted(t)
	panics := finalizer.Options[*v1.Widget]{AddWhen: func(*v1.Widget) bool { panic("boom") }}
	o.WantError(rig.Reconcile(o.Rig, o.Guard, o.Object, finalizer.Wrap(o.Client, rig.Ours, rig.Provision, rig.Returns(nil), panics)), "boom")
	o.WantMessage(o.Raw, "Ready", "boom")
}

func TestNestedFinalizerIsNotStoredForTheSakeOfVerifying(t *testing.T) {
	o := rig.NewDefaulted(t)
	inner := finalizer.Wrap(o.Client, "example.com/inner", rig.Provision, rig.Returns(nil))
	outer := finalizer.Wrap(o.Client, rig.Ours, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) { return o.Guard.Run(ctx, w, inner) }, rig.Returns(nil))
	_, err := outer(o.Context(), o.Current())
	o.WantError(err, "inside another")
	o.Equal("finalizers", rig.Stored(o.Rig, o.Raw).GetFinalizers(), []string{rig.Ours})
}

func TestPanicOfDeriveOnAnOldCopyDoesNotFailTheCurrentOne(t *testing.T) {
	for name, schema := range map[string]func(*rig.SchemaProps){"no default": func(*rig.SchemaProps) {}, "a default": rig.Defaulting("Ready", "Provisioned")} {
		t.Run(name, func(t *testing.T) {
			o := rig.NewOwn(t, schema, func(o *rig.Options) {
				o.Derive = func(w *v1.Widget, _ status.Outcome) {
					if w.Generation == 1 {
						panic("boom")
					}
				}
			})
			o.Frozen = o.Current()
			o.EditSpec(o.Raw)
			o.Must(o.Reconcile(rig.Mark))
			o.WantStored(o.Raw, "Ready=True/Satisfied@2 Provisioned=True/Created@2")
		})
	}
}

func TestPanicOfTheFilterOnTheCurrentCopyFailsASettledReconcile(t *testing.T) {
	r := rig.New(t)
	_, w := rig.ReadyWidget(r)
	r.Frozen = w
	r.Patch(w, `{"metadata":{"annotations":{"class":"unknown"}}}`)
	guard := rig.NewGuard(r, func(o *rig.Options) {
		o.Filter = func(w *v1.Widget) bool {
			if w.Annotations != nil {
				panic("boom")
			}
			return true
		}
	})
	r.WantError(rig.Reconcile(r, guard, w, rig.Provision), "boom")
	r.WantMessage(w, "Ready", "Options.Filter")
}
