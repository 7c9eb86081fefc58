package gitops

import (
	"context"
	"errors"
	"fmt"
	"testing"

	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/conditions/conditionstest"
	"github.com/statusguard/statusguard/crashtest"
	v1 "github.com/statusguard/statusguard/examples/gitops/api/v1"
	"github.com/statusguard/statusguard/examples/internal/rig"
)

func scenario() crashtest.Scenario {
	version := func(version string) crashtest.Step {
		return crashtest.Edit(newBroker(""), func(b *v1.Broker) { b.Spec.Version = version })
	}
	return crashtest.Scenario{
		Scheme: guardedServer.Scheme(), CRDFiles: []string{"crd"}, Objects: []client.Object{newBroker("3")},
		Setup:      setup,
		StandIns:   []crashtest.Controller{crashtest.StandIn(&v1.ServerPool{}, serve)},
		Steps:      []crashtest.Step{version("99"), rig.Expect("Failed", readsAs(kstatus.FailedStatus)), version("4")},
		Invariants: []crashtest.Invariant{crashtest.InvariantFunc(neverCurrentEarly)},
		Expect:     readsAs(kstatus.CurrentStatus),
	}
}

func TestEveryFault(t *testing.T) { crashtest.Run(t, scenario()) }

func TestNaiveIsCaught(t *testing.T) {
	s, crds := scenario(), envtest.CRDInstallOptions{Paths: []string{"crd"}}
	rig.Must(t, envtest.ReadCRDFiles(&crds))
	for _, crd := range crds.CRDs {
		withoutDefault(crd)
	}
	s.Setup, s.CRDFiles, s.CRDs = setupNaive, nil, crds.CRDs
	rig.Explore(t, s).Want(crashtest.InvariantBroken, "Current before its pool")
}

func serve(pool *v1.ServerPool) { conditions.MarkTrue(pool, "Ready", "Probed", "") }

func readsAs(want kstatus.Status) func(context.Context, client.Reader) error {
	return func(ctx context.Context, c client.Reader) error {
		broker := newBroker("")
		err := rig.Has(ctx, c, broker)
		if got := rig.Health(broker); err == nil && got != want {
			err = fmt.Errorf("kstatus says %s, not %s", got, want)
		}
		return err
	}
}

func neverCurrentEarly(ctx context.Context, state *crashtest.State) error {
	broker, pool := newBroker(""), &v1.ServerPool{ObjectMeta: rig.Named("bus")}
	if err := rig.Has(ctx, state, broker); err != nil || rig.Health(broker) != kstatus.CurrentStatus {
		return err
	}
	if err := rig.Has(ctx, state, pool, conditionstest.True("Ready")); err != nil || pool.Spec.Image != images()[broker.Spec.Version] {
		return errors.Join(errors.New("the Broker is Current before its pool serves that version"), err)
	}
	return nil
}
