package crashtest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

// twinOperator is a Widget controller in a scenario.
type twinOperator struct {
	crashtest.Scenario
	pass body
	// start replaces pass for a controller that keeps something in memory.
	start func() body
	// follows holds the kinds that wake the Widget of the same name.
	owns, follows []client.Object
	workers       int
}

func (o twinOperator) base() crashtest.Scenario {
	s := o.Scenario
	s.CRDFiles = []string{"testdata"}
	if s.Scheme == nil {
		s.Scheme = newScheme()
	}
	if s.Objects == nil {
		s.Objects = []client.Object{widget()}
	}
	return s
}

func (o twinOperator) reconciler(c client.Client) (reconcile.Reconciler, error) {
	pass := o.pass
	if o.start != nil {
		pass = o.start()
	}
	return pass.controller().New(c)
}

func (o twinOperator) withSetup() crashtest.Scenario {
	s := o.base()
	s.Setup = func(mgr manager.Manager) error {
		b := builder.ControllerManagedBy(mgr).For(&Widget{}).WithOptions(controller.Options{MaxConcurrentReconciles: o.workers})
		for _, kind := range o.owns {
			b = b.Owns(kind)
		}
		for _, kind := range o.follows {
			b = b.Watches(kind, &handler.EnqueueRequestForObject{})
		}
		r, err := o.reconciler(mgr.GetClient())
		if err != nil {
			return err
		}
		return b.Complete(r)
	}
	return s
}

// twinPair is a faulty controller and its corrected twin.
type twinPair struct {
	build   func(fixed bool) twinOperator
	problem crashtest.Problem
	// token starts the failure's token, and detail is part of its Detail.
	token, detail string
}

// needsFault shows that the bug is found by one kind of fault, and by no other.
func (p twinPair) needsFault(t *testing.T, kind crashtest.Faults) {
	t.Helper()
	others := p.build(false).withSetup()
	others.Skip = kind
	p.differs(t)
	t.Run("missed without the fault", func(t *testing.T) { twinPassesWithFewPairs(t, others) })
}

// differs shows that the bug is caught, and that its twin passes.
func (p twinPair) differs(t *testing.T) {
	t.Helper()
	t.Run("caught", func(t *testing.T) {
		faulty := p.build(false).withSetup()
		// Pairs are most of the runs, and none of these bugs needs two faults.
		faulty.Skip = crashtest.Pairs
		failure := mustFail(t, faulty, p.problem)
		t.Log(&failure)
		if !strings.HasPrefix(failure.Token, p.token) || !strings.Contains(failure.Detail, p.detail) {
			t.Errorf("want a token that starts with %q, and %q in the detail", p.token, p.detail)
		}
		faulty.Replay = failure.Token
		if replayed := mustFail(t, faulty, p.problem); replayed != failure {
			t.Errorf("the replay finds something else:\n%v", &replayed)
		}
	})
	t.Run("the twin passes", func(t *testing.T) { crashtest.Run(t, p.build(true).withSetup()) })
}

func twinPassesWithFewPairs(t *testing.T, s crashtest.Scenario) {
	t.Helper()
	s.Limits.Pairs = 20
	crashtest.Run(t, s)
}

func twinMark(w *Widget, conditionType string, status metav1.ConditionStatus, reason string) {
	meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: conditionType, Status: status, Reason: reason, ObservedGeneration: w.Generation})
}

func twinNotReady(ctx context.Context, c client.Client, w *Widget, reason string) error {
	twinMark(w, "Ready", metav1.ConditionFalse, reason)
	return c.Status().Update(ctx, w)
}

func twinReason(w *Widget) string {
	if ready := meta.FindStatusCondition(w.Status.Conditions, "Ready"); ready != nil {
		return ready.Reason
	}
	return ""
}

func twinIsReady(w *Widget) bool { return meta.IsStatusConditionTrue(w.Status.Conditions, "Ready") }

// twinReport ends a pass with its outcome stored in Ready.
func twinReport(ctx context.Context, c client.Client, w *Widget, err error) (reconcile.Result, error) {
	return done(errors.Join(err, setReady(ctx, c, w, err == nil)))
}

func twinEndsReady(ctx context.Context, c client.Reader) error {
	w := widget()
	if err := c.Get(ctx, client.ObjectKeyFromObject(w), w); err != nil || twinIsReady(w) {
		return err
	}
	return fmt.Errorf("the Widget is not Ready: %s", twinReason(w))
}

func twinResize(size int32) crashtest.Step {
	return crashtest.Edit(widget(), func(w *Widget) { w.Spec.Size = size })
}

func twinPodSpec(policy corev1.RestartPolicy) corev1.PodSpec {
	return corev1.PodSpec{RestartPolicy: policy, Containers: []corev1.Container{{Name: "main", Image: "example.com/app:1"}}}
}

func twinJob(w *Widget) *batchv1.Job {
	return &batchv1.Job{ObjectMeta: named(w.Name), Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: twinPodSpec(corev1.RestartPolicyNever)}}}
}

func twinDeployment(w *Widget) *appsv1.Deployment {
	labels := map[string]string{"app": w.Name}
	return &appsv1.Deployment{ObjectMeta: named(w.Name), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: twinPodSpec(corev1.RestartPolicyAlways)},
	}}
}

func twinRolledOut(d *appsv1.Deployment) bool {
	s, want := d.Status, ptr.Deref(d.Spec.Replicas, 1)
	return s.ObservedGeneration == d.Generation && s.Replicas == want && s.UpdatedReplicas == want && s.AvailableReplicas == want
}

func twinHold(ctx context.Context, c client.Client, w *Widget) error {
	if !controllerutil.AddFinalizer(w, finalizer) {
		return nil
	}
	return c.Update(ctx, w)
}

func twinRelease(ctx context.Context, c client.Client, w *Widget) error {
	if !controllerutil.RemoveFinalizer(w, finalizer) {
		return nil
	}
	return client.IgnoreNotFound(c.Update(ctx, w))
}

// twinZone is an outside system that holds one DNS record for each Widget.
type twinZone map[string]bool

func (z twinZone) publish(ctx context.Context, w *Widget) error {
	return crashtest.SideEffect(ctx, crashtest.Effect{Name: "publish record", Key: w.Name}, func() error { z[w.Name] = true; return nil })
}

func (z twinZone) withdraw(ctx context.Context, w *Widget) error {
	return crashtest.SideEffect(ctx, crashtest.Effect{Name: "withdraw record", Key: w.Name}, func() error { delete(z, w.Name); return nil })
}

// untilDeleted reads the Widget live, since a copy from before the delete would publish its record again.
func (z twinZone) untilDeleted() crashtest.Scenario {
	return crashtest.Scenario{
		Uncached: []client.Object{&Widget{}},
		Steps:    []crashtest.Step{crashtest.Delete(widget())},
		Reset:    func() { clear(z) },
		Outside:  func() any { return z },
	}
}
