package crashtest

import (
	"context"
	"reflect"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest/internal/workload"
)

// Workload configures [Deployments], [StatefulSets], [DaemonSets], [Jobs] and [Pods]. With the zero value, every
// object reports that it is in progress and then succeeds at once.
//
// These stand-ins write status. They create no Pods, but count them as the real controllers would.
type Workload[T client.Object] struct {
	// Delay is how much virtual time an object spends in progress. A rollout spends it waiting for its first new Pods.
	Delay time.Duration
	// Fails picks the objects that fail after Delay: in a rollout, no Pod of the current template is then available.
	// It is called often, on a copy, and should read only the spec and metadata.
	Fails func(T) bool
}

// Deployments returns a stand-in for the Deployment controller. It keeps to the strategy, so old Pods go on serving
// through a rolling update that fails. That ends in ProgressDeadlineExceeded after Delay, whatever the
// progressDeadlineSeconds. A Deployment with zero replicas never fails.
func Deployments(w Workload[*appsv1.Deployment]) Controller {
	return rollingOut(w.controller(&appsv1.Deployment{}, func() workload.Rules[*appsv1.Deployment] { return &workload.Deployment{} }))
}

// StatefulSets returns a stand-in for the StatefulSet controller. It keeps to the partition, OnDelete and the order
// of Pods, and creates each Pod's claims, which are bound at once. A rollout that fails stops at its first Pod and,
// like a real one, has no condition that says so. Unlike a real one, it goes on by itself once the template is
// corrected.
func StatefulSets(w Workload[*appsv1.StatefulSet]) Controller {
	return rollingOut(w.controller(&appsv1.StatefulSet{}, func() workload.Rules[*appsv1.StatefulSet] { return &claimKeeper{} }))
}

// DaemonSets returns a stand-in for the DaemonSet controller, in a cluster where every DaemonSet runs on three
// nodes. It keeps to the strategy. A rollout that fails leaves old Pods, and no condition that says so.
func DaemonSets(w Workload[*appsv1.DaemonSet]) Controller {
	return rollingOut(w.controller(&appsv1.DaemonSet{}, func() workload.Rules[*appsv1.DaemonSet] { return &workload.DaemonSet{} }))
}

func rollingOut(c Controller) Controller {
	c.rollsOut = true
	return c
}

// Jobs returns a stand-in for the Job controller. A Job is active for Delay, then Complete or Failed for good.
// While it is suspended or its parallelism is zero it waits, and afterwards it starts over. A Job whose
// managedBy names another controller is left alone.
func Jobs(w Workload[*batchv1.Job]) Controller {
	return w.controller(&batchv1.Job{}, func() workload.Rules[*batchv1.Job] { return workload.Job{} })
}

// Pods returns a stand-in for the kubelet. With the default restartPolicy, Always, a Pod is Pending for Delay
// and then Ready. With another it runs for Delay and then has Succeeded. A failing Pod ends in
// CrashLoopBackOff, or as Failed if its policy is Never. All Pods have the same IP address.
//
// A deleted Pod goes at once, unless it has a finalizer or, on a real server, a nodeName. Then it terminates
// for Delay, ends as Succeeded or, if it Fails, as Failed, and goes when it has no finalizers.
func Pods(w Workload[*corev1.Pod]) Controller {
	return w.controller(&corev1.Pod{}, func() workload.Rules[*corev1.Pod] { return workload.Pod{} })
}

func (w Workload[T]) controller(kind T, newRules func() workload.Rules[T]) Controller {
	return Controller{For: kind, New: func(c client.Client) (reconcile.Reconciler, error) {
		return &workloadReconciler[T]{Workload: w, client: c, kind: kind, newRules: newRules, attempts: map[client.ObjectKey]*workloadAttempt[T]{}}, nil
	}}
}

// workloadReconciler keeps its timers in memory: stand-ins never crash, and an annotation would be compared.
type workloadReconciler[T client.Object] struct {
	Workload[T]
	client   client.Client
	kind     T
	newRules func() workload.Rules[T]
	attempts map[client.ObjectKey]*workloadAttempt[T]
}

// workloadAttempt is one object's way to its present goal.
type workloadAttempt[T client.Object] struct {
	rules workload.Rules[T]
	uid   types.UID
	goal  string
	stage workload.Stage
	due   time.Time
}

// A provider makes what the Pods in an object's next status need.
type provider[T client.Object] interface {
	provide(context.Context, client.Client, T) error
}

func (r *workloadReconciler[T]) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	obj := r.copyOf(r.kind)
	if err := r.client.Get(ctx, request.NamespacedName, obj); err != nil {
		if apierrors.IsNotFound(err) {
			delete(r.attempts, request.NamespacedName)
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	attempt := r.attemptFor(obj)
	for {
		changed, err := r.writeStatus(ctx, obj, attempt)
		switch {
		case err != nil:
			return reconcile.Result{}, client.IgnoreNotFound(err)
		case attempt.stage == workload.Done:
			return reconcile.Result{}, r.endGracePeriod(ctx, obj)
		case attempt.stage == workload.Running && time.Now().Before(attempt.due):
			return reconcile.Result{RequeueAfter: time.Until(attempt.due)}, nil
		}
		attempt.stage++
		if changed {
			// The write wakes this controller again, and the operator gets to see each stage.
			return reconcile.Result{}, nil
		}
	}
}

func (r *workloadReconciler[T]) attemptFor(obj T) *workloadAttempt[T] {
	key := client.ObjectKeyFromObject(obj)
	attempt := r.attempts[key]
	unseen := attempt == nil || attempt.uid != obj.GetUID()
	if unseen {
		attempt = &workloadAttempt[T]{rules: r.newRules(), uid: obj.GetUID()}
		r.attempts[key] = attempt
	}
	if goal := attempt.rules.Goal(obj); attempt.goal != goal {
		attempt.goal, attempt.stage, attempt.due = goal, workload.Starting, time.Now().Add(r.Delay)
	}
	// One of Scenario.Objects can be up from the start.
	if attempt.rules.Idle(obj) || unseen && attempt.rules.Up(obj) {
		attempt.stage = workload.Done
	}
	return attempt
}

func (r *workloadReconciler[T]) writeStatus(ctx context.Context, obj T, attempt *workloadAttempt[T]) (changed bool, err error) {
	before := r.copyOf(obj)
	fails := r.Fails != nil && r.Fails(r.copyOf(obj))
	attempt.rules.SetStatus(obj, workload.Progress{Stage: attempt.stage, Fails: fails, Now: metav1.Now().Rfc3339Copy()})
	if p, ok := attempt.rules.(provider[T]); ok {
		if err := p.provide(ctx, r.client, obj); err != nil {
			return false, err
		}
	}
	if equality.Semantic.DeepEqual(statusOf(before), statusOf(obj)) {
		return false, nil
	}
	// An older server drops fields that it does not know, so a write may change nothing.
	err = r.client.Status().Update(ctx, obj)
	return obj.GetResourceVersion() != before.GetResourceVersion(), err
}

// endGracePeriod deletes a stopped Pod again, as the kubelet does. No other kind has a grace period.
func (r *workloadReconciler[T]) endGracePeriod(ctx context.Context, obj T) error {
	if ptr.Deref(obj.GetDeletionGracePeriodSeconds(), 0) == 0 {
		return nil
	}
	return client.IgnoreNotFound(r.client.Delete(ctx, obj, client.GracePeriodSeconds(0), client.Preconditions{UID: ptr.To(obj.GetUID())}))
}

func statusOf(obj client.Object) any {
	return reflect.ValueOf(obj).Elem().FieldByName("Status").Addr().Interface()
}

func (*workloadReconciler[T]) copyOf(obj T) T {
	out, _ := obj.DeepCopyObject().(T)
	return out
}
