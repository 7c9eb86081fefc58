package scheduler

import (
	"errors"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/conditions/conditionstest"
	"github.com/statusguard/statusguard/examples/internal/rig"
	v1 "github.com/statusguard/statusguard/examples/scheduler/api/v1"
	"github.com/statusguard/statusguard/internal/crdcheck"
)

var server = &rig.Cluster{}

func TestMain(m *testing.M) { rig.Main(m, v1.AddToScheme, server) }

var halves = rig.Halves{
	Clusters: []*rig.Cluster{server},
	Naive: func(p *rig.Process) {
		p.Step(server, &v1.WorkList{}, func(c client.Client) reconcile.Reconciler { return naive{c} })
	},
	Guarded: func(p *rig.Process) { p.Manage(server, Setup) },
}

func newWork() *v1.Work {
	return &v1.Work{ObjectMeta: rig.Named("app"), Spec: v1.WorkSpec{Manifest: "v1", Destinations: []string{"east", "west"}}}
}

func placementOf(work *v1.Work, destination string) *v1.Placement {
	return &v1.Placement{ObjectMeta: rig.Named(work.Name + "." + destination)}
}

// report plays the second controller.
func report(t *testing.T, operator *rig.Operator, placement *v1.Placement, result metav1.ConditionStatus) {
	rig.Must(t, operator.Until(func() error { return rig.Has(t.Context(), server, placement) }))
	rig.EditStatus(t, server, placement, func() {
		conditions.Mark(placement, "WriteSucceeded", conditions.Verdict{Status: result, Reason: "Tried"})
	})
}

func TestReadyWaitsForEveryPlacement(t *testing.T) {
	halves.Compare(t, `its status is "True"`, func(t *testing.T, operator *rig.Operator) error {
		work := newWork()
		rig.Must(t, server.Create(t.Context(), work))
		created := work.DeepCopy()
		becomes := func(want conditionstest.Expectation) error {
			return operator.Until(func() error { return rig.Has(t.Context(), server, work, want) })
		}

		if err := becomes(conditionstest.Unknown("Ready").WithMessageContaining("0 of 2")); err != nil {
			return err
		}
		report(t, operator, placementOf(work, "east"), metav1.ConditionTrue)
		if err := becomes(conditionstest.Unknown("Ready").WithMessageContaining("1 of 2")); err != nil {
			return err
		}
		report(t, operator, placementOf(work, "west"), metav1.ConditionFalse)
		if err := becomes(conditionstest.False("Ready").WithMessageContaining("app.west")); err != nil {
			return err
		}
		history := rig.History(t, server, &v1.WorkList{}, created)
		conditionstest.Assert(t, history[1], conditionstest.Unknown("Ready")) // the operator's first write
		if slices.ContainsFunc(history, func(w *v1.Work) bool { return conditions.IsTrue(w, "Ready") }) {
			return errors.New("the Work was Ready early")
		}
		report(t, operator, placementOf(work, "west"), metav1.ConditionTrue)
		return becomes(conditionstest.True("Ready"))
	})
}

func TestStatusSurvivesACrashAfterTheFinalizer(t *testing.T) {
	halves.Compare(t, "no conditions", func(t *testing.T, operator *rig.Operator) error {
		work := newWork()
		rig.Must(t, server.Create(t.Context(), work))
		operator.CrashAfter("^(PUT|PATCH) .*/works/app$")
		report(t, operator, placementOf(work, "east"), metav1.ConditionTrue)
		report(t, operator, placementOf(work, "west"), metav1.ConditionTrue)
		return operator.Until(func() error { return rig.Has(t.Context(), server, work, conditionstest.True("Ready")) })
	})
}

func TestDeletionWaitsForThePlacements(t *testing.T) {
	operator, work := halves.GuardedOperator(t), newWork()
	rig.Must(t, server.Create(t.Context(), work))
	west := placementOf(work, "west")
	report(t, operator, west, metav1.ConditionTrue)
	rig.Edit(t, server, west, func() { west.Finalizers = []string{"example.com/unwrite"} })

	rig.Must(t, server.Delete(t.Context(), work))
	conditionstest.Wait(t.Context(), t, server, work, conditionstest.False("Ready").WithMessageContaining("Placements left: 1"))
	rig.Edit(t, server, west, func() { west.Finalizers = nil })
	rig.Must(t, operator.Until(func() error { return rig.Gone(t.Context(), server, work) }))
}

func TestCRDsAreClean(t *testing.T) { rig.Must(t, crdcheck.Verify("crd")) }
