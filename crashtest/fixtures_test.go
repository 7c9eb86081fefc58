package crashtest_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`
	Spec              WidgetSpec   `json:"spec"`
	Status            WidgetStatus `json:"status,omitzero"`
}

type WidgetSpec struct {
	Size int32 `json:"size,omitempty"`
}

type WidgetStatus struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Note               string             `json:"note,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
}

func (w *Widget) DeepCopyObject() runtime.Object {
	out := *w
	w.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = slices.Clone(w.Status.Conditions)
	return &out
}

func newScheme() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	scheme.AddKnownTypes(schema.GroupVersion{Group: "example.com", Version: "v1"}, &Widget{})
	return scheme
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Namespace: "default", Name: name} }

func widget() *Widget { return &Widget{ObjectMeta: named("a")} }

// body is a reconciler after its Get.
type body func(context.Context, client.Client, *Widget) (reconcile.Result, error)

func (b body) controller(watches ...crashtest.Watch) crashtest.Controller {
	return crashtest.Controller{For: &Widget{}, Watches: watches, New: func(c client.Client) (reconcile.Reconciler, error) {
		return reconcile.AsReconciler(c, reconcileFunc(func(ctx context.Context, w *Widget) (reconcile.Result, error) { return b(ctx, c, w) })), nil
	}}
}

type reconcileFunc func(context.Context, *Widget) (reconcile.Result, error)

func (f reconcileFunc) Reconcile(ctx context.Context, w *Widget) (reconcile.Result, error) {
	return f(ctx, w)
}

func scenario(b body, watches ...crashtest.Watch) crashtest.Scenario {
	return crashtest.Scenario{
		Scheme:      newScheme(),
		CRDFiles:    []string{"testdata"},
		Objects:     []client.Object{widget()},
		Controllers: []crashtest.Controller{b.controller(watches...)},
		Limits:      crashtest.Limits{Pairs: 40},
	}
}

func done(err error) (reconcile.Result, error) { return reconcile.Result{}, err }

func setReady(ctx context.Context, c client.Client, w *Widget, ready bool) error {
	status := metav1.ConditionFalse
	if ready {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Ready", Status: status, Reason: "Checked", ObservedGeneration: w.Generation})
	return c.Status().Update(ctx, w)
}

func becomesReady(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
	return done(setReady(ctx, c, w, true))
}

func createOwned(ctx context.Context, c client.Client, w *Widget, child client.Object) error {
	if err := controllerutil.SetControllerReference(w, child, c.Scheme()); err != nil {
		return err
	}
	return client.IgnoreAlreadyExists(c.Create(ctx, child))
}

// mustFail explores a scenario, and checks the kind of its failure and the text in it.
func mustFail(t *testing.T, s crashtest.Scenario, want crashtest.Problem, texts ...string) crashtest.Failure {
	t.Helper()
	report, err := crashtest.Explore(t.Context(), s)
	var failure *crashtest.Failure
	if !errors.As(err, &failure) || failure.Problem != want {
		t.Fatalf("want %q, got: %v\n%v\n%s", want, err, report, report.Timeline)
	}
	for _, text := range texts {
		if !strings.Contains(failure.Error(), text) {
			t.Errorf("the failure lacks %q:\n%v", text, failure)
		}
	}
	return *failure
}
