package remediation

import (
	"context"
	"errors"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/conditions/conditionstest"
	"github.com/statusguard/statusguard/crashtest"
	"github.com/statusguard/statusguard/examples/internal/rig"
	v1 "github.com/statusguard/statusguard/examples/remediation/api/v1"
)

func scenario() crashtest.Scenario {
	return crashtest.Scenario{
		Scheme: server.Scheme(), CRDFiles: []string{"crd"}, Objects: fiveMachines(),
		Setup:      Setup,
		StandIns:   []crashtest.Controller{crashtest.StandIn(&v1.Machine{}, join)},
		Steps:      []crashtest.Step{sicken("a"), sicken("b")},
		Invariants: []crashtest.Invariant{readyWithMachines},
		Expect:     recovered,
	}
}

func TestEveryFault(t *testing.T) { crashtest.Run(t, scenario()) }

func TestNaiveIsCaught(t *testing.T) {
	s := scenario()
	s.Setup = setupNaive
	rig.Explore(t, s).Want(crashtest.Diverged, markerKey)
}

// Five keep their quorum if both failures come at once. Three would rightly be left as they are.
func fiveMachines() []client.Object {
	plane := newPlane()
	plane.Spec.Replicas = 5
	objects := []client.Object{plane}
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		machine := newMachine(name, plane)
		machine.Generation = 1
		join(machine)
		objects = append(objects, machine)
	}
	return objects
}

func join(machine *v1.Machine) {
	if len(machine.Status.Conditions) == 0 {
		conditions.MarkTrue(machine, "Healthy", "Joined", "")
	}
}

func sicken(name string) crashtest.Step {
	return crashtest.Step{Name: name + " turns unhealthy", Do: func(ctx context.Context, c client.Client) error {
		machine := &v1.Machine{ObjectMeta: rig.Named(name)}
		if err := rig.Has(ctx, c, machine); err != nil {
			return err
		}
		conditions.MarkFalse(machine, "Healthy", "Checked", "")
		return c.Status().Update(ctx, machine)
	}}
}

var readyWithMachines = crashtest.ReadyWithChildren{
	Parent: &v1.ControlPlane{}, Child: &v1.Machine{}, ChildCondition: "Healthy", Want: func(client.Object) int { return 5 },
}

func recovered(ctx context.Context, c client.Reader) error {
	_, err := replaced(ctx, c, "c", "d", "e")
	return errors.Join(err, rig.Has(ctx, c, newPlane(), conditionstest.True("Ready")))
}
