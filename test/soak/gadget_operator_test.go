package soak

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
)

const (
	paused    = "Paused"
	complete  = "Complete"
	failed    = "Failed"
	accepted  = "Accepted"
	resolved  = "ResolvedRefs"
	rolledOut = "RolledOut"
	running   = "Running"

	ownController = "test.statusguard.dev/gateway"
	podsPerSite   = 2
)

// gadgetOperator has a controller for each shape.
type gadgetOperator struct {
	mgr    manager.Manager
	faults *faults
}

func (op gadgetOperator) add() error {
	scheme := op.mgr.GetScheme()
	addShape[conditioned[claimKind]](scheme, ownSummary)
	addShape[conditioned[backupKind]](scheme, finalConditions)
	addShape[stateOnly](scheme, noConditions)
	addShape[parentsOnly](scheme, perParent)
	addShape[conditioned[siteKind]](scheme, rollingChild)
	return errors.Join(
		addGuarded(op.mgr, op.reconcileClaim, status.Options[*claim]{
			Conditions: conditions.NewSet(ready, conditions.Informational(paused)).WithOwnSummary(),
		}),
		addGuarded(op.mgr, op.reconcileBackup, status.Options[*backup]{
			Conditions: conditions.NewSet(ready, conditions.Positive(complete), conditions.Negative(failed)).WithFinal(complete, failed),
		}),
		addGuarded(op.mgr, op.reconcileTask, status.Options[*task]{Derive: deriveState}),
		addGuarded(op.mgr, op.reconcileRoute, status.Options[*route]{Parents: status.Parents{
			Controller: ownController, Conditions: conditions.NewSet(accepted, conditions.Positive(resolved)).WithOwnSummary(),
		}}),
		addGuarded(op.mgr, op.reconcileSite, status.Options[*site]{
			Conditions: conditions.NewSet(ready, conditions.Positive(rolledOut)),
		}, &appsv1.Deployment{}),
	)
}

func addGuarded[S any](mgr manager.Manager, work func(context.Context, *gadgetOf[S]) error, options status.Options[*gadgetOf[S]], owned ...client.Object) error {
	guard, err := status.NewGuard(mgr.GetClient(), options)
	if err != nil {
		return err
	}
	b := builder.ControllerManagedBy(mgr).For(&gadgetOf[S]{}).WithOptions(controller.Options{
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, time.Second),
	})
	for _, child := range owned {
		b = b.Owns(child)
	}
	return b.Complete(guard.Wrap(func(ctx context.Context, g *gadgetOf[S]) (reconcile.Result, error) {
		return reconcile.Result{}, work(ctx, g)
	}))
}

// finish comes after a function has set all that a success would, so only the guard keeps a failure from looking like one.
func (op gadgetOperator) finish(ctx context.Context, spec gadgetSpec) error {
	if spec.Broken {
		return errors.New("the last step failed")
	}
	return op.faults.stumble(ctx)
}

func (op gadgetOperator) reconcileClaim(ctx context.Context, c *claim) error {
	if c.Spec.Held {
		conditions.MarkTrue(c, paused, "Held", "")
	} else {
		conditions.MarkFalse(c, paused, "Free", "")
	}
	c.Status.Result = c.Spec.Size
	conditions.MarkTrue(c, ready, "Bound", "")
	return op.finish(ctx, c.Spec)
}

func (op gadgetOperator) reconcileBackup(ctx context.Context, b *backup) error {
	switch {
	case conditions.IsTrue(b, complete), conditions.IsTrue(b, failed):
	case b.Spec.Broken:
		conditions.MarkTrue(b, failed, "Corrupt", "the source is corrupt")
	default:
		b.Status.Result = b.Spec.Size
		conditions.MarkTrue(b, complete, "Uploaded", uploaded(b.Spec.Size))
	}
	return op.finish(ctx, b.Spec)
}

func uploaded(size int32) string { return fmt.Sprintf("%d files were uploaded", size) }

func (op gadgetOperator) reconcileTask(ctx context.Context, t *task) error {
	t.Status.Result = t.Spec.Size
	return op.finish(ctx, t.Spec)
}

func deriveState(t *task, outcome status.Outcome) {
	switch outcome.Kind {
	case status.OutcomeUndecided:
	case status.OutcomeFailed:
		t.Status.State = failed
	case status.OutcomeSucceeded:
		t.Status.State = running
	default:
		t.Status.State = "Pending"
	}
}

func (op gadgetOperator) reconcileRoute(ctx context.Context, r *route) error {
	for _, name := range r.Spec.Parents {
		parent := status.Parent(ctx, parentRef{name})
		conditions.MarkTrue(parent, resolved, resolved, "")
		conditions.MarkTrue(parent, accepted, accepted, "")
	}
	return op.finish(ctx, r.Spec)
}

func (op gadgetOperator) reconcileSite(ctx context.Context, s *site) error {
	d := newDeployment(s)
	_, err := controllerutil.CreateOrUpdate(ctx, liveReads{op.mgr.GetClient(), op.mgr.GetAPIReader()}, d, func() error {
		d.Spec.Template.Spec.Containers[0].Image = image(s.Spec.Size)
		return controllerutil.SetControllerReference(s, d, op.mgr.GetScheme())
	})
	if err != nil {
		return err
	}
	if err := status.Require(s, rolledOut, conditions.One(d, ready)); err != nil {
		return err
	}
	return op.finish(ctx, s.Spec)
}

type liveReads struct {
	client.Client
	server client.Reader
}

func (c liveReads) Get(ctx context.Context, key client.ObjectKey, obj client.Object, options ...client.GetOption) error {
	return c.server.Get(ctx, key, obj, options...)
}

func image(size int32) string { return fmt.Sprint("site:", size) }

func newDeployment(owner metav1.Object) *appsv1.Deployment {
	labels := map[string]string{ownerLabel: string(owner.GetUID())}
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: owner.GetName(), Labels: labels},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(podsPerSite)), Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "server", Image: image(0)}}},
			},
		},
	}
}
