package crashtest_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

type WidgetReconciler struct{ Client client.Client }

func (r *WidgetReconciler) SetupWithManager(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).For(&Widget{}).Owns(&appsv1.Deployment{}).Complete(reconcile.AsReconciler(r.Client, r))
}

func (r *WidgetReconciler) Reconcile(ctx context.Context, w *Widget) (reconcile.Result, error) {
	return mirrorsDeployment(available)(ctx, r.Client, w)
}

func TestWidgetSurvivesCrashes(t *testing.T) {
	widget := &Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}}
	crashtest.Run(t, crashtest.Scenario{
		Scheme:   newScheme(),
		CRDFiles: []string{"testdata/crds.yaml"},
		Objects:  []client.Object{widget},
		Setup: func(mgr ctrl.Manager) error {
			return (&WidgetReconciler{Client: mgr.GetClient()}).SetupWithManager(mgr)
		},
		StandIns: []crashtest.Controller{crashtest.Deployments(crashtest.Workload[*appsv1.Deployment]{Delay: time.Minute})},
		Steps: []crashtest.Step{
			crashtest.Edit(widget, func(w *Widget) { w.Spec.Size = 3 }),
			crashtest.Delete(widget),
		},
	})
}

// This reconciler sets its status only in the reconcile that adds its finalizer.
func ExampleFailure() {
	_, err := crashtest.Explore(context.Background(), statusAfterFinalizer(false))
	fmt.Println(err)
	// Output:
	// crashtest: the state differs from the clean run: at the end, it differs in status.conditions[Ready] of Widget default/a: it is missing
	//
	//    1.       1ms  widget(default/a) runs
	//    2.       1ms    update Widget default/a: metadata.finalizers=["example.com/cleanup"]
	//    3.       1ms  >>> CRASH
	//    4.    1.001s  the operator starts again
	//    5.    1.002s  widget(default/a) runs
	//    6.      1m1s  the system has settled
	//
	// - the clean run
	// + this run
	// status.conditions[Ready] of Widget default/a
	//   - {"lastTransitionTime":"<time>","message":"","observedGeneration":1,"reason":"Checked","status":"True","type":"Ready"}
	//   + (absent)
	//
	// To accept it for now, add "diverged: Widget status.conditions[Ready] missing (crashes)" to Scenario.Known.
	// To repeat this run alone, and see all of it, set Scenario.Replay to "crash-after:1".
}

// This reconciler creates a Secret with a generated name, and then records that it did. In a test, call
// crashtest.Run, which prints the failure.
func ExampleExplore() {
	newReconciler := func(c client.Client) (reconcile.Reconciler, error) {
		return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			var request corev1.ConfigMap
			if err := c.Get(ctx, req.NamespacedName, &request); err != nil || request.Data["done"] != "" {
				return reconcile.Result{}, client.IgnoreNotFound(err)
			}
			secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: req.Namespace, GenerateName: "token-"}}
			if err := c.Create(ctx, secret); err != nil {
				return reconcile.Result{}, err
			}
			request.Data = map[string]string{"done": "yes"}
			return reconcile.Result{}, c.Update(ctx, &request)
		}), nil
	}

	_, err := crashtest.Explore(context.Background(), crashtest.Scenario{
		Objects:     []client.Object{&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}}},
		Controllers: []crashtest.Controller{{For: &corev1.ConfigMap{}, New: newReconciler}},
	})
	var failure *crashtest.Failure
	if errors.As(err, &failure) {
		fmt.Println(failure.Problem)
		fmt.Print(failure.Timeline)
		fmt.Println(failure.Token)
	}
	// Output:
	// something was duplicated
	//    1.       1ms  configmap(default/a) runs
	//    2.       1ms    create Secret default/token-z8bx8: created
	//    3.       1ms  >>> CRASH
	//    4.    1.001s  the operator starts again
	//    5.    1.002s  configmap(default/a) runs
	//    6.    1.002s    create Secret default/token-h5ldp: created
	//    7.    1.002s    update ConfigMap default/a: data.done="yes"
	//    8.    1.003s  configmap(default/a) runs
	// crash-after:1
}

// cloud is the fake of an outside system.
type cloud struct{ volumes map[string]bool }

func (c *cloud) CreateVolume(ctx context.Context, name string) error {
	return crashtest.SideEffect(ctx, crashtest.Effect{Name: "create volume", Key: name}, func() error {
		c.volumes[name] = true
		return nil
	})
}

func ExampleSideEffect() {
	provider := &cloud{}
	newReconciler := func(client.Client) (reconcile.Reconciler, error) {
		return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			return reconcile.Result{}, provider.CreateVolume(ctx, req.Name)
		}), nil
	}

	report, err := crashtest.Explore(context.Background(), crashtest.Scenario{
		Objects:     []client.Object{&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "a"}}},
		Controllers: []crashtest.Controller{{For: &corev1.ConfigMap{}, New: newReconciler}},
		Reset:       func() { provider.volumes = map[string]bool{} },
		Outside:     func() any { return provider.volumes },
	})
	fmt.Println(report)
	fmt.Println(err)
	// Output:
	// crashtest: 23 runs over 0 writes and 1 side effect
	//   crashes:        2, all there are
	//   failed writes:  1, all there are
	//   lost replies:   1, all there are
	//   stale reads:    0, all there are
	//   stale restarts: 0, all there are
	//   orders:         0, all there are
	//   pairs:          16, all there are
	//   interleavings:  0, all there are
	//   step timing:    0, all there are
	//   long outages:   0, all there are
	//   lasting errors: 1, all there are
	// <nil>
}
