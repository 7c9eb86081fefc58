package crashtest_test

import (
	"context"
	"errors"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

func TestShippedInvariantsFindAStampCopiedFromAChild(t *testing.T) {
	twinPair{stampFromChild, crashtest.InvariantBroken, "clean", "is 2, above its generation 1"}.differs(t)
}

func TestShippedInvariantsFindAnErrorUsedAsAReason(t *testing.T) {
	twinPair{errorAsReason, crashtest.InvariantBroken, "", "reason: Invalid value"}.differs(t)
}

func instantRolloutStandIn() crashtest.Controller {
	return crashtest.StandIn(&appsv1.Deployment{}, func(d *appsv1.Deployment) {
		n := ptr.Deref(d.Spec.Replicas, 1)
		d.Status = appsv1.DeploymentStatus{ObservedGeneration: d.Generation, Replicas: n, UpdatedReplicas: n, ReadyReplicas: n, AvailableReplicas: n}
	})
}

// stampFromChild mirrors its Deployment's observedGeneration, which matches its own until someone scales that.
func stampFromChild(fixed bool) twinOperator {
	o := twinOperator{owns: []client.Object{&appsv1.Deployment{}}}
	o.StandIns = []crashtest.Controller{instantRolloutStandIn()}
	o.Steps = []crashtest.Step{crashtest.Edit(twinDeployment(widget()), func(d *appsv1.Deployment) { d.Spec.Replicas = ptr.To[int32](4) })}
	o.pass = func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		d := twinDeployment(w)
		if err := c.Get(ctx, client.ObjectKeyFromObject(d), d); client.IgnoreNotFound(err) != nil {
			return done(err)
		} else if err != nil {
			return done(errors.Join(createOwned(ctx, c, w, d), setReady(ctx, c, w, false)))
		}
		w.Status.ObservedGeneration = d.Status.ObservedGeneration
		if fixed {
			w.Status.ObservedGeneration = w.Generation
		}
		return done(setReady(ctx, c, w, twinRolledOut(d)))
	}
	return o
}

// errorAsReason writes a bad condition only when a create fails, and the next pass covers it up.
func errorAsReason(fixed bool) twinOperator {
	return twinOperator{pass: func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		err := createOwned(ctx, c, w, &corev1.ConfigMap{ObjectMeta: named(w.Name)})
		if err == nil {
			return becomesReady(ctx, c, w)
		}
		failed := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: err.Error(), ObservedGeneration: w.Generation}
		if fixed {
			failed.Reason, failed.Message = "CreateFailed", err.Error()
		}
		meta.SetStatusCondition(&w.Status.Conditions, failed)
		return done(errors.Join(err, c.Status().Update(ctx, w)))
	}}
}

func TestShippedInvariantsDoNotBlameWhatTheOperatorInherits(t *testing.T) {
	for name, inherited := range map[string]metav1.Condition{
		"a stamp restored from a backup": {Reason: "Done", ObservedGeneration: 7},
		"another writer's bad reason":    {Reason: "backup is done"},
	} {
		t.Run(name, func(t *testing.T) {
			inherited.Type, inherited.Status, inherited.LastTransitionTime = "BackedUp", metav1.ConditionTrue, metav1.Unix(1e9, 0)
			w := widget()
			w.Status.Conditions = []metav1.Condition{inherited}
			o := twinOperator{pass: becomesReady}
			o.Objects = []client.Object{w}
			twinPassesWithFewPairs(t, o.withSetup())
		})
	}
}
