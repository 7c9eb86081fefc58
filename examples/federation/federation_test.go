package federation

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/conditions/conditionstest"
	v1 "github.com/statusguard/statusguard/examples/federation/api/v1"
	"github.com/statusguard/statusguard/examples/internal/rig"
	"github.com/statusguard/statusguard/internal/crdcheck"
)

var originServer, hubServer, edgeServer = &rig.Cluster{}, &rig.Cluster{}, &rig.Cluster{}

func TestMain(m *testing.M) { rig.Main(m, v1.AddToScheme, originServer, hubServer, edgeServer) }

const address = "web.edge.example.com"

// gateway has the incident's bug: it follows a pointer that is nil until it has a route.
type gateway struct{ route atomic.Pointer[string] }

func (g *gateway) Address(context.Context, client.ObjectKey) (string, error) {
	return *g.route.Load(), nil
}

func routed() *gateway {
	g := &gateway{}
	g.route.Store(new(address))
	return g
}

func halves(g Gateway) rig.Halves {
	return rig.Halves{
		Clusters: []*rig.Cluster{originServer, hubServer, edgeServer},
		Naive: func(p *rig.Process) {
			p.Step(originServer, &v1.WorkloadList{}, func(c client.Client) reconcile.Reconciler { return naiveHop{c, hubServer, "default", true} })
			p.Step(hubServer, &v1.WorkloadList{}, func(c client.Client) reconcile.Reconciler { return naiveHop{c, edgeServer, "default", false} })
			p.Step(edgeServer, &v1.WorkloadList{}, func(c client.Client) reconcile.Reconciler { return &naiveEdge{edge{c, g}} })
		},
		Guarded: func(p *rig.Process) {
			for from, to := range map[*rig.Cluster]*rig.Cluster{originServer: hubServer, hubServer: edgeServer} {
				p.Manage(from, func(mgr ctrl.Manager) error {
					downstream, err := cluster.New(p.Config(to), func(o *cluster.Options) { o.Scheme = mgr.GetScheme() })
					if err != nil {
						return err
					}
					return errors.Join(mgr.Add(downstream), SetupRelay(mgr, downstream))
				})
			}
			p.Manage(edgeServer, func(mgr ctrl.Manager) error { return SetupEdge(mgr, g) })
		},
	}
}

func workloadIn(namespace string) *v1.Workload {
	return &v1.Workload{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "web"}}
}

// deploy creates a Workload whose generation is not that of its copies, and
// starts its Instances.
func deploy(t *testing.T, operator *rig.Operator) *v1.Workload {
	workload := workloadIn("default")
	rig.Must(t, originServer.Create(t.Context(), workload))
	rig.Edit(t, originServer, workload, func() { workload.Spec = v1.WorkloadSpec{Image: "web:1", Replicas: 2} })
	startInstances(t, operator, workload)
	return workload
}

// startInstances plays the Instances' controller, once they have the Workload's image.
func startInstances(t *testing.T, operator *rig.Operator, workload *v1.Workload) {
	for i := range workload.Spec.Replicas {
		instance := &v1.Instance{ObjectMeta: rig.Named(fmt.Sprint("web-", i))}
		rig.Must(t, operator.Until(func() error {
			err := rig.Has(t.Context(), edgeServer, instance)
			if err == nil && instance.Spec.Image != workload.Spec.Image {
				err = errors.New("the Instance still has the image " + instance.Spec.Image)
			}
			return err
		}))
		rig.EditStatus(t, edgeServer, instance, func() { conditions.MarkTrue(instance, "Ready", "Started", "") })
	}
}

// shows checks a Workload's counters, as in "1/2", and then its conditions.
func shows(ctx context.Context, c client.Reader, workload *v1.Workload, counters string, want ...conditionstest.Expectation) error {
	err := rig.Has(ctx, c, workload, want...)
	if got := fmt.Sprintf("%d/%d", workload.Status.ReadyReplicas, workload.Status.Replicas); got != counters {
		return errors.Join(fmt.Errorf("the Workload shows %s, not %s", got, counters), err)
	}
	return err
}

func TestPanicShowsInStatusUntilRecovery(t *testing.T) {
	g := &gateway{}
	halves(g).Compare(t, "shows 0/0", func(t *testing.T, operator *rig.Operator) error {
		g.route.Store(nil)
		workload := deploy(t, operator)
		for _, server := range []*rig.Cluster{edgeServer, originServer} {
			if err := operator.Until(func() error {
				return shows(t.Context(), server, workload, "2/2", conditionstest.False("Available").WithReason("Panic").WithMessageContaining("nil pointer"))
			}); err != nil {
				return err
			}
		}
		g.route.Store(new(address))
		err := operator.Until(func() error {
			return shows(t.Context(), originServer, workload, "2/2", conditionstest.True("Available"), conditionstest.Absent("Reconciling"))
		})
		if err == nil && workload.Status.Address != address {
			err = fmt.Errorf("the address is %q", workload.Status.Address)
		}
		return err
	})
}

func TestReadinessReachesTheOriginForTheRightGeneration(t *testing.T) {
	halves(routed()).Compare(t, "shows 0/0", func(t *testing.T, operator *rig.Operator) error {
		workload := deploy(t, operator)
		becomes := func(server *rig.Cluster, counters string, want conditionstest.Expectation) error {
			return operator.Until(func() error { return shows(t.Context(), server, workload, counters, want) })
		}
		rig.Must(t, becomes(hubServer, "2/2", conditionstest.True("Available"))) // both halves get this far
		if err := becomes(originServer, "2/2", conditionstest.True("Available")); err != nil {
			return err
		}

		rig.Edit(t, originServer, workload, func() { workload.Spec = v1.WorkloadSpec{Image: "web:2", Replicas: 1} })
		edited := workload.DeepCopy()
		if err := becomes(originServer, "0/1", conditionstest.Unknown("Available")); err != nil {
			return err
		}
		for _, version := range rig.History(t, originServer, &v1.WorkloadList{}, edited) {
			if conditions.IsTrue(version, "Available") {
				return errors.New("the old image's readiness counted for the new one")
			}
		}
		startInstances(t, operator, workload)
		return becomes(originServer, "1/1", conditionstest.True("Available"))
	})
}

func selects(ctx context.Context, c client.Reader, workload *v1.Workload, want int) error {
	var instances v1.InstanceList
	err := errors.Join(rig.Has(ctx, c, workload), c.List(ctx, &instances, client.MatchingLabels{UIDLabel: string(workload.UID)}))
	if err == nil && len(instances.Items) != want {
		err = fmt.Errorf("the UID label matches %d Instances, not %d", len(instances.Items), want)
	}
	return err
}

func TestUIDLabelSelectsTheInstances(t *testing.T) {
	halves(routed()).Compare(t, "matches 0 Instances", func(t *testing.T, operator *rig.Operator) error {
		workload := deploy(t, operator)
		return operator.Until(func() error { return selects(t.Context(), edgeServer, workload, 2) })
	})
}

func TestDeletionRemovesEveryCopy(t *testing.T) {
	operator := halves(routed()).GuardedOperator(t)
	workload := deploy(t, operator)
	rig.Must(t, originServer.Delete(t.Context(), workload))
	rig.Must(t, operator.Until(func() error { return rig.Gone(t.Context(), originServer, workload) }))
	rig.Must(t, errors.Join(rig.Gone(t.Context(), hubServer, workload), rig.Gone(t.Context(), edgeServer, workload)))
}

func TestCRDsAreClean(t *testing.T) { rig.Must(t, crdcheck.Verify("crd")) }
