package crashtest_test

import (
	"context"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

// withSetup is a scenario with one Widget.
func withSetup(setup func(manager.Manager) error) crashtest.Scenario {
	return crashtest.Scenario{
		Scheme: newScheme(), CRDFiles: []string{"testdata"}, Objects: []client.Object{widget()}, Setup: setup,
		Limits: crashtest.Limits{Pairs: 20, Orders: 10, Interleavings: 20},
	}
}

func forWidgets(mgr manager.Manager) *builder.Builder {
	return builder.ControllerManagedBy(mgr).For(&Widget{})
}

func (b body) on(mgr manager.Manager) reconcile.Reconciler {
	c := mgr.GetClient()
	return reconcile.AsReconciler(c, reconcileFunc(func(ctx context.Context, w *Widget) (reconcile.Result, error) { return b(ctx, c, w) }))
}

func (b body) setup(mgr manager.Manager) error { return forWidgets(mgr).Complete(b.on(mgr)) }

func setNote(ctx context.Context, c client.Client, w *Widget, note string) (reconcile.Result, error) {
	w.Status.Note = note
	return done(c.Status().Update(ctx, w))
}

func wantText(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(got, text) {
			t.Errorf("%q is missing from:\n%s", text, got)
		}
	}
}

// only is the Skip that leaves some faults.
func only(faults crashtest.Faults) crashtest.Faults {
	return (crashtest.LastingErrors<<1 - 1) &^ faults
}
