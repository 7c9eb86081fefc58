package core_test

import (
	"context"
	"net/http"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/admission"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func (r *rig) wantOrdinaryError(err error, parts ...string) {
	r.Helper()
	if r.wantError(err, parts...); apierrors.IsNotFound(err) {
		r.Errorf("client.IgnoreNotFound would swallow %v", err)
	}
}

func TestWebhooks404IsAnOrdinaryError(t *testing.T) {
	for name, test := range map[string]func(r *rig, onStatus *bool) error{
		"adding a finalizer": func(r *rig, _ *bool) error {
			guard, w := readyWidget(r)
			err := pass(r, guard, w, finalizer.Wrap(r.client, ours, r.never("the body"), returns(nil)))
			r.wantMessage(w, "Ready", "not found")
			return err
		},
		"Ensure": func(r *rig, _ *bool) error {
			return finalizer.Ensure(r.Context(), r.client, create(r, &v1.Widget{}), ours)
		},
		"releasing a finalizer": func(r *rig, _ *bool) error {
			w := finalized(r, ours)
			r.delete(w)
			return finalizer.Remove(r.Context(), r.client, stored(r, w), ours)
		},
		"storing a marker": func(r *rig, _ *bool) error {
			_, err := declare(r, forbidDo(r)).Run(r.Context(), create(r, &v1.Widget{}))
			return err
		},
		"clearing a marker": func(r *rig, _ *bool) error {
			_, err := declare(r).Run(r.Context(), annotated(r, "2026-01-02T03:04:05Z"))
			return err
		},
		"storing the baseline": func(r *rig, onStatus *bool) error {
			*onStatus = true
			return pass(r, newGuard[*v1.Widget](r), create(r, &v1.Widget{}), r.never("the body"))
		},
		"storing the status": func(r *rig, onStatus *bool) error {
			guard, w := readyWidget(r)
			*onStatus = true
			return pass(r, guard, w, returns(status.Waiting("Starting", "", 0)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, onStatus := newRig(t), false
			r.admit(func(request *admission.Request) *metav1.Status {
				if request.Status != onStatus {
					return nil
				}
				return admission.NotFound(r.name) // a Secret that is named after the object
			})
			r.wantOrdinaryError(test(r, &onStatus), `secrets "`+r.name+`" not found`)
		})
	}
}

func TestUnservedVersionIsNoMissingObject(t *testing.T) {
	r := newRig(t)
	w := create(r, &v1.Widget{})
	unserved := schema.GroupVersionKind{Group: v1.GroupVersion.Group, Version: "v0", Kind: "Widget"}
	mapper := meta.NewDefaultRESTMapper(nil) // as if it had been filled while the version was served
	mapper.Add(unserved, meta.RESTScopeNamespace)
	var err error
	r.client, err = client.New(r.config, client.Options{Scheme: scheme, Mapper: mapper})
	r.must(err)
	guard := newGuard(r, func(o *status.Options[*unstructured.Unstructured]) { o.GroupVersionKind = unserved })
	u := r.unstructured(w)
	u.SetGroupVersionKind(unserved)

	r.wantOrdinaryError(pass(r, guard, u, provision), "could not find the requested resource")
	_, err = guard.Run(r.Context(), u, provision)
	r.wantOrdinaryError(err, "could not find the requested resource")
	r.wantOrdinaryError(finalizer.Ensure(r.Context(), r.client, u, ours), "could not find the requested resource")
}

func TestObjectThatSeemedGoneIsServedOnceItIsReadAgain(t *testing.T) {
	r := newRig(t)
	guard, w := newGuard[*v1.Widget](r), finalized(r, theirs)
	gone := apierrors.NewNotFound(schema.GroupResource{Resource: "widgets"}, r.name).Status()
	r.setFault(func(string, func() (*http.Response, error)) (*http.Response, error) { return admission.Response(gone) })
	r.must(pass(r, guard, w, r.never("the body")))
	r.setFault(nil)
	r.sent()
	r.must(pass(r, guard, w, provision))
	r.wantSent("PATCH status", "PATCH status")
	r.wantStored(w, ready)
}

func TestFinalizerReadsThroughItsAPIReaderAndNotADryRun(t *testing.T) {
	for name, c := range map[string]struct {
		reader client.Reader
		want   []string
	}{
		"with a reader": {admin, []string{"PATCH", "PATCH"}},
		"without one":   {nil, []string{"PATCH", "GET status", "PATCH", "PATCH"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			part := create(r, &v1.Part{})
			r.editSpec(part)
			nothing := does(func(context.Context, *v1.Part) error { return nil })
			_, err := finalizer.Wrap(r.client, ours, nothing, nothing, finalizer.Options[*v1.Part]{APIReader: c.reader})(r.Context(), part)
			r.must(err)
			r.wantSent(c.want...)
			r.wantFinalizers(part, ours)
		})
	}
}

func TestWhatAWebhookAddsToADryRunIsNotTakenAsStored(t *testing.T) {
	r := newRig(t)
	r.admit(mutating(func(request *admission.Request) {
		if request.DryRun {
			request.Object.SetFinalizers([]string{ours})
		}
	}))
	part := create(r, &v1.Part{})
	r.editSpec(part)
	r.must(finalizer.Ensure(r.Context(), r.client, part, ours))
	r.wantFinalizers(part, ours)
}

func TestMissingObjectIsNoError(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.delete(w)
	r.must(pass(r, guard, w, r.never("the body")))
	_, err := guard.Run(r.Context(), w, func(_ context.Context, w *v1.Widget) (reconcile.Result, error) {
		conditions.MarkFalse(w, "Provisioned", "Lost", "")
		return reconcile.Result{}, nil
	})
	r.must(err)
}
