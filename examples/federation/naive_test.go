package federation

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/source"

	v1 "github.com/statusguard/statusguard/examples/federation/api/v1"
)

// naiveHop and naiveEdge are the controllers of the incident. Do not copy them.
type naiveHop struct {
	client.Client
	downstream client.Client
	namespace  string // of the copy
	isOrigin   bool
}

func setupNaiveHop(from, to site) error {
	wake := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request {
		return []ctrl.Request{{NamespacedName: client.ObjectKeyFromObject(workloadIn(from.namespace))}}
	})
	return ctrl.NewControllerManagedBy(from).For(&v1.Workload{}).
		WatchesRawSource(source.Kind[client.Object](to.GetCache(), &v1.Workload{}, wake)).
		Complete(naiveHop{from.GetClient(), to.GetClient(), to.namespace, from.namespace == "origin"})
}

func (n naiveHop) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	workload := &v1.Workload{}
	if err := n.Get(ctx, req.NamespacedName, workload); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	sent := workloadIn(n.namespace)
	if _, err := ctrl.CreateOrUpdate(ctx, n.downstream, sent, func() error {
		// Fault: this UID means nothing downstream.
		sent.Labels, sent.Spec = map[string]string{UIDLabel: string(workload.UID)}, workload.Spec
		return nil
	}); err != nil || n.isOrigin {
		return ctrl.Result{}, err // Fault: status stops at the hub.
	}
	workload.Status = sent.Status
	return ctrl.Result{}, n.Status().Update(ctx, workload)
}

type naiveEdge struct{ edge }

func setupNaiveEdge(mgr ctrl.Manager, gateway Gateway) error {
	return ctrl.NewControllerManagedBy(mgr).For(&v1.Workload{}).Owns(&v1.Instance{}).Complete(&naiveEdge{edge{mgr.GetClient(), gateway}})
}

func (n *naiveEdge) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	workload := &v1.Workload{}
	if err := n.client.Get(ctx, req.NamespacedName, workload); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	instances, err := n.scale(ctx, workload)
	if err != nil {
		return ctrl.Result{}, err
	}
	workload.Status.Replicas, workload.Status.ReadyReplicas = int32(len(instances)), 0
	for _, instance := range instances {
		if meta.IsStatusConditionTrue(instance.Status.Conditions, "Ready") {
			workload.Status.ReadyReplicas++
		}
	}
	available := metav1.Condition{Type: "Available", Status: metav1.ConditionFalse, Reason: "Counted", ObservedGeneration: workload.Generation}
	if workload.Status.ReadyReplicas == workload.Spec.Replicas {
		available.Status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&workload.Status.Conditions, available)
	// Fault: a panic here skips the write.
	if workload.Status.Address, err = n.gateway.Address(ctx, req.NamespacedName); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{}, n.client.Status().Update(ctx, workload)
}
