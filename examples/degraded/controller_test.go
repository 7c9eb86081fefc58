package degraded

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions/conditionstest"
	"github.com/statusguard/statusguard/crashtest"
	v1 "github.com/statusguard/statusguard/examples/degraded/api/v1"
	"github.com/statusguard/statusguard/examples/internal/rig"
	"github.com/statusguard/statusguard/internal/crdcheck"
)

var server = &rig.Cluster{}

func TestMain(m *testing.M) { rig.Main(m, v1.AddToScheme, server) }

type issuer struct{ down atomic.Bool }

func (i *issuer) Ensure(ctx context.Context, _ client.ObjectKey, lifetime time.Duration) error {
	return crashtest.SideEffect(ctx, crashtest.Effect{Name: "issue for " + lifetime.String(), Repeatable: true}, func() error {
		if i.down.Load() {
			return errors.New("the issuer is down")
		}
		return nil
	})
}

// setup builds the Reconciler, as a main function would, and has add register it.
func setup(issuer Issuer, add func(*Reconciler, ctrl.Manager) error) func(ctrl.Manager) error {
	return func(mgr ctrl.Manager) error {
		r, err := NewReconciler(mgr.GetClient(), issuer)
		if err != nil {
			return err
		}
		return add(r, mgr)
	}
}

// compare runs a check on both forms of the guarded controller.
func compare(t *testing.T, issuer Issuer, symptom string, check func(*testing.T, *rig.Operator) error) {
	halves := func(add func(*Reconciler, ctrl.Manager) error) rig.Halves {
		return rig.Halves{
			Clusters: []*rig.Cluster{server},
			Naive: func(p *rig.Process) {
				p.Step(server, &v1.DatabaseList{}, func(c client.Client) reconcile.Reconciler { return newNaive(c, issuer) })
			},
			Guarded: func(p *rig.Process) { p.Manage(server, setup(issuer, add)) },
		}
	}
	halves((*Reconciler).SetupWithManager).Compare(t, symptom, check)
	t.Run("deferred", func(t *testing.T) { rig.Must(t, check(t, halves((*Reconciler).SetupDeferred).GuardedOperator(t))) })
}

func newDatabase() *v1.Database {
	return &v1.Database{ObjectMeta: rig.Named("db"), Spec: v1.DatabaseSpec{Version: 14, Members: 3, CertificateLifetime: "720h"}}
}

func newMembers(replicas int32) *v1.MemberSet {
	return &v1.MemberSet{ObjectMeta: rig.Named("db"), Spec: v1.MemberSetSpec{Version: 14, Replicas: replicas}}
}

// allReady is what the MemberSet's controller reports.
func allReady(members *v1.MemberSet) {
	members.Status = v1.MemberSetStatus{ObservedGeneration: members.Generation, Replicas: members.Spec.Replicas, ReadyReplicas: members.Spec.Replicas}
}

// install creates db with three healthy members of version 14.
func install(t *testing.T, db *v1.Database) {
	members := newMembers(3)
	rig.Must(t, server.Create(t.Context(), db))
	rig.Must(t, ctrl.SetControllerReference(db, members, server.Scheme()))
	rig.Must(t, server.Create(t.Context(), members))
	rig.EditStatus(t, server, members, func() { allReady(members) })
}

func failed(cause string) conditionstest.Expectation {
	return conditionstest.True("Degraded").WithReason("ReconcileFailed").WithMessageContaining(cause)
}

func healthy(ctx context.Context, c client.Reader) error {
	db := newDatabase()
	err := rig.Has(ctx, c, db, conditionstest.True("Available"), conditionstest.False("Progressing"), conditionstest.False("Degraded"),
		conditionstest.Absent("Ready"), conditionstest.Absent("Stalled"), conditionstest.Absent("Reconciling"))
	if err == nil && (db.Status.Members != 3 || db.Status.ReadyMembers != 3) {
		err = fmt.Errorf("%d of %d members are ready", db.Status.ReadyMembers, db.Status.Members)
	}
	return err
}

// failsThenRecovers wants the cause in status, beside members that are still Available.
func failsThenRecovers(t *testing.T, operator *rig.Operator, db *v1.Database, cause string, fix func()) error {
	install(t, db)
	if err := operator.Until(func() error { return rig.Has(t.Context(), server, db, failed(cause), conditionstest.True("Available")) }); err != nil {
		return err
	}
	fix()
	return operator.Until(func() error { return healthy(t.Context(), server) })
}

func TestForeignChildDegradesAndIsNotCounted(t *testing.T) {
	compare(t, &issuer{}, "no conditions", func(t *testing.T, operator *rig.Operator) error {
		db, members := newDatabase(), newMembers(7)
		rig.Must(t, errors.Join(server.Create(t.Context(), members), server.Create(t.Context(), db)))
		rig.EditStatus(t, server, members, func() { allReady(members) })
		created := db.DeepCopy()
		if err := operator.Until(func() error {
			return rig.Has(t.Context(), server, db, failed("does not belong"), conditionstest.Unknown("Available"))
		}); err != nil {
			return err
		}
		for _, version := range rig.History(t, server, &v1.DatabaseList{}, created) {
			if version.Status.Members != 0 || version.Status.ReadyMembers != 0 {
				return fmt.Errorf("the foreign members were counted: %+v", version.Status)
			}
		}

		rig.Must(t, server.Delete(t.Context(), members, client.Preconditions{ResourceVersion: &members.ResourceVersion})) // so it was left alone
		rig.Must(t, operator.Until(func() error { return rig.Has(t.Context(), server, members) }))
		rig.EditStatus(t, server, members, func() { allReady(members) })
		return operator.Until(func() error { return healthy(t.Context(), server) })
	})
}

func TestUnsupportedUpgradeDegrades(t *testing.T) {
	compare(t, &issuer{}, "no conditions", func(t *testing.T, operator *rig.Operator) error {
		db := newDatabase()
		db.Spec.Version = 17
		return failsThenRecovers(t, operator, db, "from version 14 to 17", func() { rig.Edit(t, server, db, func() { db.Spec.Version = 14 }) })
	})
}

func TestUnparsableLifetimeDegrades(t *testing.T) {
	compare(t, &issuer{}, `its status is "False"`, func(t *testing.T, operator *rig.Operator) error {
		db := newDatabase()
		db.Spec.CertificateLifetime = "30 days"
		return failsThenRecovers(t, operator, db, `"30 days"`, func() { rig.Edit(t, server, db, func() { db.Spec.CertificateLifetime = "720h" }) })
	})
}

func TestIssuerOutageDegrades(t *testing.T) {
	issuer := &issuer{}
	compare(t, issuer, `its status is "False"`, func(t *testing.T, operator *rig.Operator) error {
		issuer.down.Store(true)
		return failsThenRecovers(t, operator, newDatabase(), "the issuer is down", func() { issuer.down.Store(false) })
	})
}

func TestCRDsAreClean(t *testing.T) { rig.Must(t, crdcheck.Verify("crd")) }
