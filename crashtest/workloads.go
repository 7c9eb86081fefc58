package crashtest

import (
	"context"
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

// Workload configures [Deployments], [StatefulSets], [Jobs] and [Pods]. With the zero value, every object reports
// that it is in progress and then succeeds at once.
//
// These stand-ins write status and create nothing. An object's final status depends only on its current spec, and
// not on earlier ones, so that runs can be compared.
type Workload[T client.Object] struct {
	// Delay is how much virtual time an object spends in progress.
	Delay time.Duration
	// Fails picks the objects that fail after Delay. It is called often, on a copy, and should read only the
	// spec and metadata.
	Fails func(T) bool
}

// Deployments returns a stand-in for the Deployment controller. A new template or replica count takes Delay
// to roll out. A failing Deployment then has no available replicas and reports ProgressDeadlineExceeded,
// whatever its progressDeadlineSeconds. One with zero replicas never fails.
func Deployments(w Workload[*appsv1.Deployment]) Controller {
	return w.controller(&appsv1.Deployment{}, workload.Deployment{})
}

// StatefulSets returns a stand-in for the StatefulSet controller. A new template or replica count takes Delay to
// roll out. It reaches all replicas, since partitions and OnDelete are ignored. A failing StatefulSet has no ready
// replicas and, like a real one, no condition that says so.
func StatefulSets(w Workload[*appsv1.StatefulSet]) Controller {
	return w.controller(&appsv1.StatefulSet{}, workload.StatefulSet{})
}

// Jobs returns a stand-in for the Job controller. A Job is active for Delay, then Complete or Failed for good.
// While it is suspended or its parallelism is zero it waits, and afterwards it starts over. A Job whose
// managedBy names another controller is left alone.
func Jobs(w Workload[*batchv1.Job]) Controller {
	return w.controller(&batchv1.Job{}, workload.Job{})
}

// Pods returns a stand-in for the kubelet. With the default restartPolicy, Always, a Pod is Pending for Delay
// and then Ready. With another it runs for Delay and then has Succeeded. A failing Pod ends in
// CrashLoopBackOff, or as Failed if its policy is Never. All Pods have the same IP address.
//
// A deleted Pod goes at once, unless it has a finalizer or, on a real server, a nodeName. Then it terminates
// for Delay, ends as Succeeded or, if it Fails, as Failed, and goes when it has no finalizers.
func Pods(w Workload[*corev1.Pod]) Controller {
	return w.controller(&corev1.Pod{}, workload.Pod{})
}

func (w Workload[T]) controller(kind T, rules workload.Rules[T]) Controller {
	return Controller{For: kind, New: func(c client.Client) (reconcile.Reconciler, error) {
		return &workloadReconciler[T]{Workload: w, client: c, kind: kind, rules: rules, attempts: map[client.ObjectKey]*workloadAttempt{}}, nil
	}}
}

// workloadReconciler keeps its timers in memory: stand-ins never crash, and an annotation would be compared.
type workloadReconciler[T client.Object] struct {
	Workload[T]
	client   client.Client
	kind     T
	rules    workload.Rules[T]
	attempts map[client.ObjectKey]*workloadAttempt
}

// workloadAttempt is one object's way to one goal.
type workloadAttempt struct {
	uid   types.UID
	goal  string
	stage workload.Stage
	due   time.Time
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
		changed, err := r.writeStatus(ctx, obj, attempt.stage)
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

func (r *workloadReconciler[T]) attemptFor(obj T) *workloadAttempt {
	key, goal := client.ObjectKeyFromObject(obj), r.rules.Goal(obj)
	attempt := r.attempts[key]
	unseen := attempt == nil || attempt.uid != obj.GetUID()
	if unseen || attempt.goal != goal {
		attempt = &workloadAttempt{uid: obj.GetUID(), goal: goal, due: time.Now().Add(r.Delay)}
		r.attempts[key] = attempt
	}
	// One of Scenario.Objects can be up from the start.
	if r.rules.Idle(obj) || unseen && r.rules.Up(obj) {
		attempt.stage = workload.Done
	}
	return attempt
}

func (r *workloadReconciler[T]) writeStatus(ctx context.Context, obj T, stage workload.Stage) (changed bool, err error) {
	before := r.copyOf(obj)
	fails := r.Fails != nil && r.Fails(r.copyOf(obj))
	r.rules.SetStatus(obj, workload.Progress{Stage: stage, Fails: fails, Now: metav1.Now().Rfc3339Copy()})
	if equality.Semantic.DeepEqual(before, obj) {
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

func (*workloadReconciler[T]) copyOf(obj T) T {
	out, _ := obj.DeepCopyObject().(T)
	return out
}
