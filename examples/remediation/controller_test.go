package remediation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/conditions/conditionstest"
	"github.com/statusguard/statusguard/examples/internal/rig"
	v1 "github.com/statusguard/statusguard/examples/remediation/api/v1"
	"github.com/statusguard/statusguard/internal/crdcheck"
)

var server = &rig.Cluster{}

func TestMain(m *testing.M) { rig.Main(m, v1.AddToScheme, server) }

var halves = rig.Halves{
	Clusters: []*rig.Cluster{server},
	Naive: func(p *rig.Process) {
		p.Step(server, &v1.ControlPlaneList{}, func(c client.Client) reconcile.Reconciler { return naive{c} })
	},
	Guarded: func(p *rig.Process) { p.Manage(server, Setup) },
}

func newPlane() *v1.ControlPlane {
	return &v1.ControlPlane{ObjectMeta: rig.Named("plane"), Spec: v1.ControlPlaneSpec{Replicas: 3, Image: "node:1"}}
}

func newMachine(name string, plane *v1.ControlPlane) *v1.Machine {
	machine := &v1.Machine{ObjectMeta: rig.Named(name)}
	machine.OwnerReferences = []metav1.OwnerReference{{
		APIVersion: "remediation.statusguard.dev/v1", Kind: "ControlPlane", Name: plane.Name, UID: plane.UID, Controller: new(true),
	}}
	return machine
}

// setHealth plays the Machines' controller.
func setHealth(t *testing.T, name string, health metav1.ConditionStatus) {
	machine := &v1.Machine{ObjectMeta: rig.Named(name)}
	rig.EditStatus(t, server, machine, func() { conditions.Mark(machine, "Healthy", conditions.Verdict{Status: health, Reason: "Checked"}) })
}

// install creates a ControlPlane with the Machines a, b and c, of which a is unhealthy.
func install(t *testing.T) *v1.ControlPlane {
	plane := newPlane()
	rig.Must(t, server.Create(t.Context(), plane))
	for _, name := range []string{"a", "b", "c"} {
		rig.Must(t, server.Create(t.Context(), newMachine(name, plane)))
		setHealth(t, name, metav1.ConditionTrue)
	}
	setHealth(t, "a", metav1.ConditionFalse)
	return plane
}

// replaced checks that there is no marker, and a Machine for each replica, of which
// exactly these are original. It returns the names of the others.
func replaced(ctx context.Context, c client.Reader, originals ...string) (replacements []string, err error) {
	plane := newPlane()
	var machines v1.MachineList
	if err := errors.Join(rig.Has(ctx, c, plane), c.List(ctx, &machines)); err != nil {
		return nil, err
	}
	var kept []string
	for _, machine := range machines.Items {
		if strings.HasPrefix(machine.Name, "plane-") {
			replacements = append(replacements, machine.Name)
		} else {
			kept = append(kept, machine.Name)
		}
	}
	if metav1.HasAnnotation(plane.ObjectMeta, markerKey) {
		err = fmt.Errorf("the marker is still there, with %d conditions to explain it", len(plane.Status.Conditions))
	}
	if !slices.Equal(kept, originals) || len(machines.Items) != int(plane.Spec.Replicas) {
		err = errors.Join(err, fmt.Errorf("the Machines are %v and %d replacements", kept, len(replacements)))
	}
	return replacements, err
}

// replacementsJoin waits for [replaced], and makes the replacements healthy.
func replacementsJoin(t *testing.T, operator *rig.Operator, originals ...string) error {
	var replacements []string
	err := operator.Until(func() (err error) {
		replacements, err = replaced(t.Context(), server, originals...)
		return err
	})
	for _, name := range replacements {
		setHealth(t, name, metav1.ConditionTrue)
	}
	return err
}

const crashPoint = "^POST .*/machines$"

func TestMarkerClearsItselfAfterACrash(t *testing.T) {
	halves.Compare(t, "the marker is still there, with 0 conditions", func(t *testing.T, operator *rig.Operator) error {
		plane := install(t)
		operator.CrashAfter(crashPoint)
		rig.Must(t, rig.Has(t.Context(), server, plane))
		if !metav1.HasAnnotation(plane.ObjectMeta, markerKey) {
			t.Fatal("the crash left no marker")
		}
		if err := replacementsJoin(t, operator, "b", "c"); err != nil {
			return err
		}
		return operator.Until(func() error {
			return rig.Has(t.Context(), server, plane, conditionstest.True("Ready"), conditionstest.False("Remediating").WithReason("Completed"))
		})
	})
}

func TestNextRemediationRunsAfterACrash(t *testing.T) {
	halves.Compare(t, "the Machines are [b c] and 1 replacements", func(t *testing.T, operator *rig.Operator) error {
		install(t)
		operator.CrashAfter(crashPoint)
		replacements, _ := replaced(t.Context(), server, "b", "c") // the marker is there, so far rightly
		setHealth(t, replacements[0], metav1.ConditionTrue)
		setHealth(t, "b", metav1.ConditionFalse)
		return replacementsJoin(t, operator, "c")
	})
}

func TestConditionShowsASlowRemediation(t *testing.T) {
	halves.Compare(t, "no conditions", func(t *testing.T, operator *rig.Operator) error {
		plane := install(t)
		old := newMachine("a", plane)
		rig.Edit(t, server, old, func() { old.Finalizers = []string{"example.com/drain"} })
		operator.CrashAfter("^DELETE .*/machines/a$")
		if err := operator.Until(func() error {
			running := conditionstest.True("Remediating").WithReason("Running").WithMessageContaining("replacing Machine a")
			return rig.Has(t.Context(), server, plane, running, conditionstest.False("Ready"))
		}); err != nil {
			return err
		}
		rig.Edit(t, server, old, func() { old.Finalizers = nil })
		return replacementsJoin(t, operator, "b", "c")
	})
}

func TestNothingIsReplacedWithoutAQuorum(t *testing.T) {
	operator, plane := halves.GuardedOperator(t), install(t)
	setHealth(t, "b", metav1.ConditionFalse)
	rig.Must(t, operator.Until(func() error {
		return rig.Has(t.Context(), server, plane, conditionstest.False("Ready").WithMessageContaining("1 of 3"), conditionstest.Absent("Remediating"))
	}))
	_, err := replaced(t.Context(), server, "a", "b", "c")
	rig.Must(t, err)
}

func TestCRDsAreClean(t *testing.T) { rig.Must(t, crdcheck.Verify("crd")) }
