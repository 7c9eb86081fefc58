package rig

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// Ready is what Provision leads to.
const Ready = "Ready=True/Satisfied@1 Provisioned=True/Created@1"

// NewGuard returns a guard with the inputs Provisioned and Degraded.
func NewGuard[T client.Object](r *Rig, edits ...func(*status.Options[T])) *status.Guard[T] {
	r.Helper()
	options := status.Options[T]{Conditions: conditions.NewSet("Ready", conditions.Positive("Provisioned"), conditions.Negative("Degraded"))}
	for _, edit := range edits {
		edit(&options)
	}
	guard, err := status.NewGuard(r.Client, options)
	r.Must(err)
	return guard
}

type (
	// Function reconciles a Widget.
	Function = func(context.Context, *v1.Widget) (reconcile.Result, error)
	// Options are those of its guard.
	Options = status.Options[*v1.Widget]
)

// Provision marks Provisioned and succeeds.
func Provision[T client.Object](_ context.Context, obj T) (reconcile.Result, error) {
	conditions.MarkTrue(obj, "Provisioned", "Created", "it exists")
	return reconcile.Result{}, nil
}

// Returns is a function that only returns err.
func Returns(err error) Function {
	return func(context.Context, *v1.Widget) (reconcile.Result, error) { return reconcile.Result{}, err }
}

// Does turns a function into a body.
func Does[T client.Object](f func(context.Context, T) error) func(context.Context, T) (reconcile.Result, error) {
	return func(ctx context.Context, obj T) (reconcile.Result, error) { return reconcile.Result{}, f(ctx, obj) }
}

// Reconcile reconciles obj once, and returns a panic as an error.
func Reconcile[T client.Object](r *Rig, guard *status.Guard[T], obj T, body func(context.Context, T) (reconcile.Result, error)) (err error) {
	_, err = ReconcileIn(r.Context(), guard, obj, body)
	return err
}

// ErrPanicked stands for a panic in a reconcile.
var ErrPanicked = errors.New("panicked")

// ReconcileIn is Reconcile with a context, and returns the result too.
func ReconcileIn[T client.Object](ctx context.Context, guard *status.Guard[T], obj T, body func(context.Context, T) (reconcile.Result, error)) (result reconcile.Result, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%w: %v", ErrPanicked, value)
		}
	}()
	return guard.Wrap(body).Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(obj)})
}

// ReadyWidget returns a guard and an object that it has made Ready.
func ReadyWidget(r *Rig, edits ...func(*Options)) (*status.Guard[*v1.Widget], *v1.Widget) {
	r.Helper()
	guard, w := NewGuard(r, edits...), Create(r, &v1.Widget{})
	r.Must(Reconcile(r, guard, w, Provision))
	r.Sent()
	return guard, Stored(r, w)
}

// Manage runs a real manager that sees only this rig's objects.
func (r *Rig) Manage(setup func(ctrl.Manager) error) {
	r.Helper()
	selector, err := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchLabels: map[string]string{"rig": r.ObjectName}})
	r.Must(err)
	manager, err := ctrl.NewManager(r.Config, ctrl.Options{
		Scheme: Scheme, Metrics: metricsserver.Options{BindAddress: "0"}, Cache: cache.Options{DefaultLabelSelector: selector},
		Controller:     config.Controller{SkipNameValidation: new(true)},
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return Admin.RESTMapper(), nil },
	})
	r.Must(err)
	r.Must(setup(manager))
	done := make(chan error)
	go func() { done <- manager.Start(r.Context()) }()
	r.Cleanup(func() { r.Must(<-done) })
}

// Eventually waits for a condition.
func (r *Rig) Eventually(what string, condition func() bool) {
	r.Helper()
	err := wait.PollUntilContextTimeout(r.Context(), 10*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return condition(), nil })
	if err != nil {
		r.Fatalf("waiting until %s: %v", what, err)
	}
}

// Defaulting gives a status the default that crdcheck --baseline prints.
func Defaulting(conditionTypes ...string) func(*SchemaProps) {
	return func(s *SchemaProps) {
		var entries []string
		for _, name := range conditionTypes {
			entries = append(entries, fmt.Sprintf(`{"type":%q,"status":"Unknown","reason":"Pending","message":%q,"lastTransitionTime":"1970-01-01T00:00:00Z"}`,
				name, conditions.Set{}.Baseline().Message))
		}
		s.Default = &apiextensionsv1.JSON{Raw: []byte(`{"observedGeneration":-1,"conditions":[` + strings.Join(entries, ",") + `]}`)}
	}
}

// NewDefaulted is NewOwn for a Widget whose CRD has the baseline.
func NewDefaulted(t *testing.T, edits ...func(*Options)) Own[*v1.Widget] {
	return NewOwn(t, Defaulting("Ready", "Provisioned"), edits...)
}

// Age moves the time of every stored condition back.
func (r *Rig) Age(u Untyped, by time.Duration) {
	r.Helper()
	u = Stored(r, u)
	list, _, err := unstructured.NestedSlice(u.Object, "status", "conditions")
	r.Must(err)
	for i, c := range conditions.List(u) {
		list[i].(map[string]any)["lastTransitionTime"] = c.LastTransitionTime.Add(-by).UTC().Format(time.RFC3339)
	}
	r.Must(unstructured.SetNestedSlice(u.Object, list, "status", "conditions"))
	r.Must(Admin.Status().Update(r.Context(), u))
}

// Versions watches w, and returns a function that gives every version stored since.
func (r *Rig) Versions(w *v1.Widget) func() []*v1.Widget {
	c, err := client.NewWithWatch(Server.Config, client.Options{Scheme: Scheme, Mapper: Admin.RESTMapper()})
	r.Must(err)
	last := Stored(r, w).ResourceVersion
	watch, err := c.Watch(r.Context(), &v1.WidgetList{}, client.MatchingLabels{"rig": r.ObjectName}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: last}})
	r.Must(err)
	r.Cleanup(watch.Stop)
	return func() (all []*v1.Widget) {
		for now := Stored(r, w).ResourceVersion; last != now; last = all[len(all)-1].ResourceVersion {
			event := <-watch.ResultChan()
			version, ok := event.Object.(*v1.Widget)
			if !ok {
				r.Fatalf("the watch gave %v", event)
			}
			all = append(all, version)
		}
		return all
	}
}

// Fails is Returns for any type.
func Fails[T client.Object](err error) func(context.Context, T) (reconcile.Result, error) {
	return Does(Ends[T](err))
}

// WantNotReady checks that the stored object does not read as ready.
func (r *Rig) WantNotReady(obj client.Object) {
	r.Helper()
	if got := Stored(r, obj); conditions.Get(got, "Ready").Stored.Status != metav1.ConditionFalse {
		r.Errorf("the failure does not show: %s", Brief(got))
	}
}

// Unsharded filters out the objects that have a shard.
func Unsharded(o *Options) { o.Filter = func(w *v1.Widget) bool { return w.Labels["shard"] == "" } }

// HandOver gives w to another shard, and returns the version that must then stand.
func (r *Rig) HandOver(w *v1.Widget) string {
	r.Patch(w, `{"metadata":{"labels":{"shard":"b"}}}`)
	return Stored(r, w).ResourceVersion
}

// NeverRuns is a function that must not run.
func (r *Rig) NeverRuns(context.Context, *v1.Widget) (reconcile.Result, error) {
	r.Error("the body ran on another shard's object")
	return reconcile.Result{}, nil
}

// ErrConflict is what a function meets when it writes a child.
var ErrConflict = apierrors.NewConflict(schema.GroupResource{Resource: "parts"}, "child", errors.New("modified"))

// ErrBusy is a busy server's answer.
var ErrBusy = apierrors.NewTooManyRequests("slow down", 0)

// SetsPhase returns a function that sets the phase and ends as given.
func SetsPhase(phase func() string, end error) func(context.Context, *v1.Plain) (reconcile.Result, error) {
	return Does(func(ctx context.Context, p *v1.Plain) error {
		p.Status.Phase = phase()
		_, _ = Provision(ctx, p)
		return end
	})
}

// Current reads the object.
func (o Own[T]) Current() T {
	obj := o.Object.DeepCopyObject().(T)
	o.Must(o.Client.Get(o.Context(), client.ObjectKeyFromObject(obj), obj))
	return obj
}
