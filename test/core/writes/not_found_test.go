package writes_test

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
	"github.com/statusguard/statusguard/test/core/rig"
)

func wantOrdinaryError(r *rig.Rig, err error, parts ...string) {
	r.Helper()
	if r.WantError(err, parts...); apierrors.IsNotFound(err) {
		r.Errorf("client.IgnoreNotFound would swallow %v", err)
	}
}

func TestWebhooks404IsAnOrdinaryError(t *testing.T) {
	for name, test := range map[string]func(r *rig.Rig, onStatus *bool) error{
		"adding a finalizer": func(r *rig.Rig, _ *bool) error {
			guard, w := rig.ReadyWidget(r)
			err := rig.Reconcile(r, guard, w, finalizer.Wrap(r.Client, rig.Ours, r.Never("the body"), rig.Returns(nil)))
			r.WantMessage(w, "Ready", "not found")
			return err
		},
		"Ensure": func(r *rig.Rig, _ *bool) error {
			return finalizer.Ensure(r.Context(), r.Client, rig.Create(r, &v1.Widget{}), rig.Ours)
		},
		"releasing a finalizer": func(r *rig.Rig, _ *bool) error {
			w := rig.Finalized(r, rig.Ours)
			r.Delete(w)
			return finalizer.Remove(r.Context(), r.Client, rig.Stored(r, w), rig.Ours)
		},
		"storing a marker": func(r *rig.Rig, _ *bool) error {
			_, err := rig.Declare(r, rig.ForbidDo(r)).Run(r.Context(), rig.Create(r, &v1.Widget{}))
			return err
		},
		"clearing a marker": func(r *rig.Rig, _ *bool) error {
			_, err := rig.Declare(r).Run(r.Context(), rig.Annotated(r, "2026-01-02T03:04:05Z"))
			return err
		},
		"storing the baseline": func(r *rig.Rig, onStatus *bool) error {
			*onStatus = true
			return rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), rig.Create(r, &v1.Widget{}), r.Never("the body"))
		},
		"storing the status": func(r *rig.Rig, onStatus *bool) error {
			guard, w := rig.ReadyWidget(r)
			*onStatus = true
			return rig.Reconcile(r, guard, w, rig.Returns(status.Waiting("Starting", "", 0)))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, onStatus := rig.New(t), false
			r.Admit(func(request *admission.Request) *metav1.Status {
				if request.Status != onStatus {
					return nil
				}
				return admission.NotFound(r.ObjectName) // a Secret that is named after the object
			})
			wantOrdinaryError(r, test(r, &onStatus), `secrets "`+r.ObjectName+`" not found`)
		})
	}
}

func TestUnservedVersionIsNoMissingObject(t *testing.T) {
	r := rig.New(t)
	w := rig.Create(r, &v1.Widget{})
	unserved := schema.GroupVersionKind{Group: v1.GroupVersion.Group, Version: "v0", Kind: "Widget"}
	mapper := meta.NewDefaultRESTMapper(nil) // as if it had been filled while the version was served
	mapper.Add(unserved, meta.RESTScopeNamespace)
	var err error
	r.Client, err = client.New(r.Config, client.Options{Scheme: rig.Scheme, Mapper: mapper})
	r.Must(err)
	guard := rig.NewGuard(r, func(o *status.Options[*unstructured.Unstructured]) { o.GroupVersionKind = unserved })
	u := r.Unstructured(w)
	u.SetGroupVersionKind(unserved)

	wantOrdinaryError(r, rig.Reconcile(r, guard, u, rig.Provision), "could not find the requested resource")
	_, err = guard.Run(r.Context(), u, rig.Provision)
	wantOrdinaryError(r, err, "could not find the requested resource")
	wantOrdinaryError(r, finalizer.Ensure(r.Context(), r.Client, u, rig.Ours), "could not find the requested resource")
}

func TestObjectThatSeemedGoneIsServedOnceItIsReadAgain(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard[*v1.Widget](r), rig.Finalized(r, rig.Theirs)
	gone := apierrors.NewNotFound(schema.GroupResource{Resource: "widgets"}, r.ObjectName).Status()
	r.SetFault(func(string, func() (*http.Response, error)) (*http.Response, error) { return admission.Response(gone) })
	r.Must(rig.Reconcile(r, guard, w, r.Never("the body")))
	r.SetFault(nil)
	r.Sent()
	r.Must(rig.Reconcile(r, guard, w, rig.Provision))
	r.WantSent("PATCH status", "PATCH status")
	r.WantStored(w, rig.Ready)
}

func TestFinalizerReadsThroughItsAPIReaderAndNotADryRun(t *testing.T) {
	for name, c := range map[string]struct {
		reader client.Reader
		want   []string
	}{
		"with a reader": {rig.Admin, []string{"PATCH", "PATCH"}},
		"without one":   {nil, []string{"PATCH", "GET status", "PATCH", "PATCH"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			part := rig.Create(r, &v1.Part{})
			r.EditSpec(part)
			nothing := rig.Does(func(context.Context, *v1.Part) error { return nil })
			_, err := finalizer.Wrap(r.Client, rig.Ours, nothing, nothing, finalizer.Options[*v1.Part]{APIReader: c.reader})(r.Context(), part)
			r.Must(err)
			r.WantSent(c.want...)
			r.WantFinalizers(part, rig.Ours)
		})
	}
}

func TestWhatAWebhookAddsToADryRunIsNotTakenAsStored(t *testing.T) {
	r := rig.New(t)
	r.Admit(rig.Mutating(func(request *admission.Request) {
		if request.DryRun {
			request.Object.SetFinalizers([]string{rig.Ours})
		}
	}))
	part := rig.Create(r, &v1.Part{})
	r.EditSpec(part)
	r.Must(finalizer.Ensure(r.Context(), r.Client, part, rig.Ours))
	r.WantFinalizers(part, rig.Ours)
}

func TestMissingObjectIsNoError(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.Delete(w)
	r.Must(rig.Reconcile(r, guard, w, r.Never("the body")))
	_, err := guard.Run(r.Context(), w, func(_ context.Context, w *v1.Widget) (reconcile.Result, error) {
		conditions.MarkFalse(w, "Provisioned", "Lost", "")
		return reconcile.Result{}, nil
	})
	r.Must(err)
}
