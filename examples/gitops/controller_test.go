package gitops

import (
	"errors"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/conditions/conditionstest"
	v1 "github.com/statusguard/statusguard/examples/gitops/api/v1"
	"github.com/statusguard/statusguard/examples/internal/rig"
	"github.com/statusguard/statusguard/internal/crdcheck"
)

// The CRD is part of the fix, so each half has its own server.
var (
	naiveServer   = &rig.Cluster{EditCRD: withoutDefault}
	guardedServer = &rig.Cluster{}
)

func TestMain(m *testing.M) { rig.Main(m, v1.AddToScheme, naiveServer, guardedServer) }

var halves = rig.Halves{
	Clusters: []*rig.Cluster{naiveServer, guardedServer},
	Naive: func(p *rig.Process) {
		p.Step(naiveServer, &v1.BrokerList{}, func(c client.Client) reconcile.Reconciler { return naive{c} })
	},
	Guarded: func(p *rig.Process) { p.Manage(guardedServer, setup) },
}

func setup(mgr ctrl.Manager) error { return Setup(mgr, images()) }

func images() map[string]string { return map[string]string{"3": "broker:3.9", "4": "broker:4.1"} }

func newBroker(version string) *v1.Broker {
	return &v1.Broker{ObjectMeta: rig.Named("bus"), Spec: v1.BrokerSpec{Version: version, Replicas: 3}}
}

// rollout is one Broker, as its user and its readers see it.
type rollout struct {
	t        *testing.T
	operator *rig.Operator
	server   *rig.Cluster
	broker   *v1.Broker
	applied  *v1.Broker // as stored by the user's last write
}

func apply(t *testing.T, operator *rig.Operator, version string) *rollout {
	r := &rollout{t: t, operator: operator, server: guardedServer, broker: newBroker(version)}
	if operator.Naive {
		r.server = naiveServer
	}
	rig.Must(t, r.server.Create(t.Context(), r.broker))
	r.applied = r.broker.DeepCopy()
	return r
}

func (r *rollout) edit(version string) {
	rig.Edit(r.t, r.server, r.broker, func() { r.broker.Spec.Version = version })
	r.applied = r.broker.DeepCopy()
}

// poolReports plays the pool's controller, once the pool has the Broker's image.
func (r *rollout) poolReports(ready metav1.ConditionStatus) {
	pool := &v1.ServerPool{ObjectMeta: rig.Named("bus")}
	rig.Must(r.t, r.operator.Until(func() error {
		err := rig.Has(r.t.Context(), r.server, pool)
		if err == nil && pool.Spec.Image != images()[r.applied.Spec.Version] {
			err = errors.New("the pool still has the image " + pool.Spec.Image)
		}
		return err
	}))
	rig.EditStatus(r.t, r.server, pool, func() { conditions.Mark(pool, "Ready", conditions.Verdict{Status: ready, Reason: "Probed"}) })
}

// reads asks kstatus, and kubectl where the server comes with one.
func (r *rollout) reads(want kstatus.Status, also ...conditionstest.Expectation) error {
	err := rig.Has(r.t.Context(), r.server, r.broker, also...)
	return errors.Join(err, rig.ReadsAs(r.t.Context(), r.server, r.broker, want))
}

func (r *rollout) becomes(want kstatus.Status, also ...conditionstest.Expectation) error {
	return r.operator.Until(func() error { return r.reads(want, also...) })
}

// starts takes the pool through a slow start, in which no stored version of the
// Broker may be Current.
func (r *rollout) starts() error {
	r.poolReports(metav1.ConditionFalse)
	if err := r.becomes(kstatus.InProgressStatus, conditionstest.False("Ready").WithReason("Probed")); err != nil {
		return err
	}
	for _, version := range rig.History(r.t, r.server, &v1.BrokerList{}, r.applied) {
		if rig.Health(version) == kstatus.CurrentStatus {
			return fmt.Errorf("a stored version was Current early: %+v", version.Status)
		}
	}
	r.poolReports(metav1.ConditionTrue)
	return r.becomes(kstatus.CurrentStatus)
}

const currentEarly = "kstatus says Current, not InProgress"

func TestInProgressWithTheOperatorScaledToZero(t *testing.T) {
	halves.Compare(t, currentEarly, func(t *testing.T, operator *rig.Operator) error {
		return apply(t, operator, "3").reads(kstatus.InProgressStatus)
	})
}

func TestInProgressDuringStartUp(t *testing.T) {
	halves.Compare(t, currentEarly, func(t *testing.T, operator *rig.Operator) error {
		return apply(t, operator, "3").starts()
	})
}

func TestInProgressAfterASpecEdit(t *testing.T) {
	halves.Compare(t, currentEarly, func(t *testing.T, operator *rig.Operator) error {
		r := apply(t, operator, "3")
		r.poolReports(metav1.ConditionTrue)
		rig.Must(t, r.becomes(kstatus.CurrentStatus, conditionstest.True("Ready")))
		operator.Stop()
		r.edit("4")
		if err := r.reads(kstatus.InProgressStatus); err != nil {
			return err
		}
		return r.starts()
	})
}

func TestInvalidSpecIsFailedUntilItIsFixed(t *testing.T) {
	halves.Compare(t, "kstatus says Current, not Failed", func(t *testing.T, operator *rig.Operator) error {
		r := apply(t, operator, "99")
		if err := r.becomes(kstatus.FailedStatus, conditionstest.False("Ready").WithReason("InvalidSpec").WithMessageContaining(`"99"`)); err != nil {
			return err
		}
		r.edit("3")
		return r.starts()
	})
}

func TestCRDsAreClean(t *testing.T) { rig.Must(t, crdcheck.Verify("crd")) }
