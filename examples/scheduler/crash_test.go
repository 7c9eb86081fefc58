package scheduler

import (
	"context"
	"errors"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/conditions/conditionstest"
	"github.com/statusguard/statusguard/crashtest"
	"github.com/statusguard/statusguard/examples/internal/rig"
	v1 "github.com/statusguard/statusguard/examples/scheduler/api/v1"
)

func scenario() crashtest.Scenario {
	return crashtest.Scenario{
		Scheme: server.Scheme(), CRDFiles: []string{"crd"}, Objects: []client.Object{newWork()},
		Setup:    Setup,
		StandIns: []crashtest.Controller{crashtest.StandIn(&v1.Placement{}, write)},
		Steps: []crashtest.Step{
			rig.Expect("Ready", ready),
			crashtest.Edit(newWork(), func(w *v1.Work) { w.Spec = v1.WorkSpec{Manifest: "v2", Destinations: []string{"west", "north"}} }),
			rig.Expect("Ready, and withdrawn from east", moved),
			crashtest.Delete(newWork()),
		},
		Invariants: []crashtest.Invariant{readyWithPlacements},
		Expect:     func(ctx context.Context, c client.Reader) error { return rig.Gone(ctx, c, newWork()) },
	}
}

func TestEveryFault(t *testing.T) { crashtest.Run(t, scenario()) }

func TestNaiveIsCaught(t *testing.T) {
	s := scenario()
	s.Setup, s.Steps, s.Expect = setupNaive, nil, ready
	rig.Explore(t, s).Want(crashtest.InvariantBroken, "WriteSucceeded of its child").Want(crashtest.Diverged, "CRASH")
}

func write(placement *v1.Placement) { conditions.MarkTrue(placement, "WriteSucceeded", "Written", "") }

var readyWithPlacements = crashtest.ReadyWithChildren{
	Parent: &v1.Work{}, Child: &v1.Placement{}, ChildCondition: "WriteSucceeded",
	Want: func(work client.Object) int { return len(work.(*v1.Work).Spec.Destinations) },
}

func ready(ctx context.Context, c client.Reader) error {
	return rig.Has(ctx, c, newWork(), conditionstest.True("Ready"))
}

func moved(ctx context.Context, c client.Reader) error {
	return errors.Join(ready(ctx, c), rig.Gone(ctx, c, placementOf(newWork(), "east")))
}
