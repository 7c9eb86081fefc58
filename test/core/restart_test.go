package core_test

import (
	"context"
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/admission"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func TestBaselineWriteVerifiesTheCache(t *testing.T) {
	r := newRig(t)
	w := create(r, &v1.Widget{})
	r.must(pass(r, newGuard[*v1.Widget](r), w, provision))
	r.wantSent("PATCH status", "PATCH status")
}

func TestFinalizerWriteVerifiesTheCache(t *testing.T) {
	o := newDefaulted(t)
	o.must(pass(o.rig, o.guard, o.obj, finalizer.Wrap(o.client, ours, provision, returns(nil))))
	o.wantSent("PATCH", "PATCH status")
	o.wantStored(o.raw, ready)
}

func TestCacheIsVerifiedByAReadIfNoWriteIsDue(t *testing.T) {
	never := finalizer.Options[*v1.Widget]{AddWhen: func(*v1.Widget) bool { return false }}
	for name, wrap := range map[string]func(own[*v1.Widget]) body{
		"no finalizer":         func(own[*v1.Widget]) body { return provision },
		"none for this object": func(o own[*v1.Widget]) body { return finalizer.Wrap(o.client, ours, provision, returns(nil), never) },
		"one that is there": func(o own[*v1.Widget]) body {
			o.patch(o.raw, `{"metadata":{"finalizers":["`+ours+`"]}}`)
			return finalizer.Wrap(o.client, ours, provision, returns(nil))
		},
	} {
		t.Run(name, func(t *testing.T) {
			o := newDefaulted(t)
			o.must(pass(o.rig, o.guard, o.obj, wrap(o)))
			o.wantSent("GET status", "PATCH status")
		})
	}
}

func TestPausedObjectGetsNoFinalizerForTheSakeOfVerifying(t *testing.T) {
	o := newDefaulted(t)
	o.must(pass(o.rig, o.guard, o.obj, status.PauseWhen(func(*v1.Widget) bool { return true }, finalizer.Wrap(o.client, ours, provision, returns(nil)))))
	o.equal("finalizers", stored(o.rig, o.raw).GetFinalizers(), []string(nil))
}

func TestBodyGetsTheCurrentSpecHoweverTheFirstWriteEnds(t *testing.T) {
	for write, schema := range map[string]func(*schemaProps){"PATCH status": func(*schemaProps) {}, "PATCH": defaulting("Ready", "Provisioned")} {
		for name, f := range map[string]func(func() (*http.Response, error)) (*http.Response, error){
			"a conflict": func(send func() (*http.Response, error)) (*http.Response, error) { return send() },
			"refused":    answer(http.StatusRequestEntityTooLarge),
		} {
			t.Run(write+", "+name, func(t *testing.T) {
				o := newOwn[*v1.Widget](t, schema)
				o.frozen = o.current()
				o.editSpec(o.raw)
				o.on(write, 1, f)
				var generations []int64
				o.must(pass(o.rig, o.guard, o.obj, finalizer.Wrap(o.client, ours, does(func(ctx context.Context, w *v1.Widget) error {
					generations = append(generations, w.Generation)
					return mark(ctx, w)
				}), returns(nil))))
				o.equal("the body ran for", generations, []int64{2})
				o.wantStored(o.raw, "Ready=True/Satisfied@2 Provisioned=True/Created@2")
			})
		}
	}
}

func (o own[T]) current() T {
	obj := o.obj.DeepCopyObject().(T)
	o.must(o.client.Get(o.Context(), client.ObjectKeyFromObject(obj), obj))
	return obj
}

func TestOldCopyDoesNotEarnTheCurrentOneAFinalizer(t *testing.T) {
	o := newDefaulted(t)
	o.frozen = o.current()
	o.editSpec(o.raw)
	onlyAtFirst := finalizer.Options[*v1.Widget]{AddWhen: func(w *v1.Widget) bool { return w.Generation == 1 }}
	o.must(pass(o.rig, o.guard, o.obj, finalizer.Wrap(o.client, ours, provision, returns(nil), onlyAtFirst)))
	o.wantSent("PATCH", "GET status", "PATCH status")
	o.equal("finalizers", stored(o.rig, o.raw).GetFinalizers(), []string(nil))
}

func TestNoBodyRunsOnAnObjectThatTheFirstWriteFindsGone(t *testing.T) {
	for name, schema := range map[string]func(*schemaProps){"baseline": func(*schemaProps) {}, "finalizer": defaulting("Ready", "Provisioned")} {
		t.Run(name, func(t *testing.T) {
			o := newOwn[*v1.Widget](t, schema)
			o.frozen = o.current()
			o.delete(o.raw)
			o.must(pass(o.rig, o.guard, o.obj, finalizer.Wrap(o.client, ours, o.never("the body"), o.never("the cleanup"))))
		})
	}
}

func TestBodyGetsTheSpecThatAWebhookMadeOfTheFirstWrite(t *testing.T) {
	r := newRig(t)
	_, w := readyWidget(r)
	r.admit(func(request *admission.Request) *metav1.Status {
		if request.Object != nil {
			r.must(unstructured.SetNestedField(request.Object.Object, int64(7), "spec", "size"))
		}
		return nil
	})
	var sizes []int32
	r.must(pass(r, newGuard[*v1.Widget](r), w, finalizer.Wrap(r.client, ours, does(func(ctx context.Context, w *v1.Widget) error {
		sizes = append(sizes, w.Spec.Size)
		return mark(ctx, w)
	}), returns(nil))))
	r.equal("the body ran for", sizes, []int32{7})
}

func TestPanicInAddWhenIsStoredWhileVerifying(t *testing.T) {
	o := newDefaulted(t)
	panics := finalizer.Options[*v1.Widget]{AddWhen: func(*v1.Widget) bool { panic("boom") }}
	o.wantError(pass(o.rig, o.guard, o.obj, finalizer.Wrap(o.client, ours, provision, returns(nil), panics)), "boom")
	o.wantMessage(o.raw, "Ready", "boom")
}

func TestNestedFinalizerIsNotStoredForTheSakeOfVerifying(t *testing.T) {
	o := newDefaulted(t)
	inner := finalizer.Wrap(o.client, "example.com/inner", provision, returns(nil))
	outer := finalizer.Wrap(o.client, ours, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) { return o.guard.Run(ctx, w, inner) }, returns(nil))
	_, err := outer(o.Context(), o.current())
	o.wantError(err, "inside another")
	o.equal("finalizers", stored(o.rig, o.raw).GetFinalizers(), []string{ours})
}

func TestPanicOfDeriveOnAnOldCopyDoesNotFailTheCurrentOne(t *testing.T) {
	for name, schema := range map[string]func(*schemaProps){"no default": func(*schemaProps) {}, "a default": defaulting("Ready", "Provisioned")} {
		t.Run(name, func(t *testing.T) {
			o := newOwn(t, schema, func(o *options) {
				o.Derive = func(w *v1.Widget, _ status.Outcome) {
					if w.Generation == 1 {
						panic("boom")
					}
				}
			})
			o.frozen = o.current()
			o.editSpec(o.raw)
			o.must(o.pass(mark))
			o.wantStored(o.raw, "Ready=True/Satisfied@2 Provisioned=True/Created@2")
		})
	}
}

func TestPanicOfTheFilterOnTheCurrentCopyFailsASettledPass(t *testing.T) {
	r := newRig(t)
	_, w := readyWidget(r)
	r.frozen = w
	r.patch(w, `{"metadata":{"annotations":{"class":"unknown"}}}`)
	guard := newGuard(r, func(o *options) {
		o.Filter = func(w *v1.Widget) bool {
			if w.Annotations != nil {
				panic("boom")
			}
			return true
		}
	})
	r.wantError(pass(r, guard, w, provision), "boom")
	r.wantMessage(w, "Ready", "Options.Filter")
}
