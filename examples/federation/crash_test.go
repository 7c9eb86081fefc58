package federation

import (
	"context"
	"errors"
	"testing"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/conditions/conditionstest"
	"github.com/statusguard/statusguard/crashtest"
	v1 "github.com/statusguard/statusguard/examples/federation/api/v1"
	"github.com/statusguard/statusguard/examples/internal/rig"
)

func scenario() crashtest.Scenario {
	workload := workloadIn("origin")
	workload.Spec = v1.WorkloadSpec{Image: "web:1", Replicas: 1}
	return crashtest.Scenario{
		Scheme: originServer.Scheme(), CRDFiles: []string{"crd"}, Objects: []client.Object{workload},
		Setup: func(mgr ctrl.Manager) error {
			origin, hub, edge := site{mgr, "origin"}, site{mgr, "hub"}, site{mgr, "edge"}
			return errors.Join(SetupRelay(origin, hub), SetupRelay(hub, edge), SetupEdge(edge, routed()))
		},
		StandIns:   []crashtest.Controller{crashtest.StandIn(&v1.Instance{}, start)},
		Steps:      []crashtest.Step{crashtest.Edit(workload, func(w *v1.Workload) { w.Spec.Image = "web:2" })},
		Invariants: []crashtest.Invariant{availableWithInstances},
		Expect:     running,
	}
}

func TestEveryFault(t *testing.T) { crashtest.Run(t, scenario()) }

func TestNaiveIsCaught(t *testing.T) {
	s := scenario()
	s.Setup = func(mgr ctrl.Manager) error {
		origin, hub, edge := site{mgr, "origin"}, site{mgr, "hub"}, site{mgr, "edge"}
		return errors.Join(setupNaiveHop(origin, hub), setupNaiveHop(hub, edge), setupNaiveEdge(edge, routed()))
	}
	rig.Explore(t, s).Want(crashtest.Unexpected, "shows 0/0")
}

func start(instance *v1.Instance) { conditions.MarkTrue(instance, "Ready", "Started", "") }

// Each of the three Workloads vouches for the Instances that run its image.
var availableWithInstances = crashtest.ReadyWithChildren{
	Parent: &v1.Workload{}, ParentCondition: "Available", Child: &v1.Instance{},
	Want: func(parent client.Object) int { return int(parent.(*v1.Workload).Spec.Replicas) },
	Belongs: func(parent, child client.Object) bool {
		return child.(*v1.Instance).Spec.Image == parent.(*v1.Workload).Spec.Image
	},
}

func running(ctx context.Context, c client.Reader) error {
	return errors.Join(shows(ctx, c, workloadIn("origin"), "1/1", conditionstest.True("Available")), selects(ctx, c, workloadIn("edge"), 1))
}
