package degraded

import (
	"context"
	"testing"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest"
	v1 "github.com/statusguard/statusguard/examples/degraded/api/v1"
	"github.com/statusguard/statusguard/examples/internal/rig"
)

func scenario(setup func(ctrl.Manager) error) crashtest.Scenario {
	edit := func(version int32, lifetime string) crashtest.Step {
		return crashtest.Edit(newDatabase(), func(db *v1.Database) { db.Spec.Version, db.Spec.CertificateLifetime = version, lifetime })
	}
	return crashtest.Scenario{
		Scheme: server.Scheme(), CRDFiles: []string{"crd"}, Objects: []client.Object{newDatabase()},
		Setup:    setup,
		StandIns: []crashtest.Controller{crashtest.StandIn(&v1.MemberSet{}, allReady)},
		Steps:    []crashtest.Step{edit(14, "30 days"), degradedBy("30 days"), edit(17, "720h"), degradedBy("14 to 17"), edit(15, "720h")},
		Expect:   healthy,
	}
}

func TestEveryFault(t *testing.T) {
	crashtest.Run(t, scenario(setup(&issuer{}, (*Reconciler).SetupWithManager)))
}

func TestEveryFaultDeferred(t *testing.T) {
	crashtest.Run(t, scenario(setup(&issuer{}, (*Reconciler).SetupDeferred)))
}

func TestNaiveIsCaught(t *testing.T) {
	s := scenario(func(mgr ctrl.Manager) error { return watch(mgr, newNaive(mgr.GetClient(), &issuer{})) })
	rig.Explore(t, s).Want(crashtest.HiddenFailure, "30 days")
}

func degradedBy(cause string) crashtest.Step {
	return rig.Expect("Degraded", func(ctx context.Context, c client.Reader) error { return rig.Has(ctx, c, newDatabase(), failed(cause)) })
}
