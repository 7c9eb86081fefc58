package legacy

import (
	"context"
	"errors"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/examples/internal/rig"
	v1 "github.com/statusguard/statusguard/examples/legacy/api/v1"
	"github.com/statusguard/statusguard/status"
)

// This is the smallest adoption, from docs/adopting.md: the function goes on setting Ready.
func TestDeriveKeepsThePhaseInLineWithAnOwnReady(t *testing.T) {
	guard, err := status.NewGuard(server, status.Options[*v1.Bucket]{
		Conditions: conditions.NewSet("Ready").WithOwnSummary(),
		Derive: func(bucket *v1.Bucket, outcome status.Outcome) {
			i := slices.IndexFunc(bucket.Status.Conditions, func(c v1.Condition) bool { return c.Type == v1.Ready })
			switch ready := &bucket.Status.Conditions[i]; {
			case ready.Status == corev1.ConditionTrue:
				bucket.Status.Phase, ready.Severity = v1.PhaseReady, v1.SeverityNone
			case outcome.Kind == status.OutcomeFailed, ready.Reason == v1.ReasonSyncFailed:
				bucket.Status.Phase, ready.Severity, ready.Reason = v1.PhaseFailed, v1.SeverityError, v1.ReasonSyncFailed
			default:
				bucket.Status.Phase, ready.Severity = v1.PhasePending, v1.SeverityInfo
			}
		},
	})
	rig.Must(t, err)
	bucket := newBucket()
	bucket.Name = "derived"
	rig.Must(t, server.Create(t.Context(), bucket))
	defer func() { rig.Must(t, server.Delete(t.Context(), bucket)) }()

	type shown struct {
		phase    v1.Phase
		reason   v1.Reason
		severity v1.Severity
	}
	conflict := apierrors.NewConflict(schema.GroupResource{}, "child", errors.New("it has changed"))
	ready, failed := shown{v1.PhaseReady, v1.ReasonAvailable, ""}, shown{v1.PhaseFailed, v1.ReasonSyncFailed, v1.SeverityError}
	for _, step := range []struct {
		ending error
		want   shown
	}{
		{conflict, shown{v1.PhasePending, conditions.ReasonPending, v1.SeverityInfo}},
		{nil, ready},
		{errors.New("the store is down"), failed},
		{conflict, failed},
		{nil, ready},
	} {
		_, err := guard.Run(t.Context(), bucket, func(_ context.Context, bucket *v1.Bucket) (ctrl.Result, error) {
			if step.ending == nil {
				bucket.Status.SetCondition(v1.Ready, corev1.ConditionTrue, v1.SeverityNone, v1.ReasonAvailable, "")
			}
			return ctrl.Result{}, step.ending
		})
		if !errors.Is(err, step.ending) {
			t.Fatalf("got the error %v, want %v", err, step.ending)
		}
		rig.Must(t, rig.Has(t.Context(), server, bucket))
		c := bucket.Status.Condition(v1.Ready)
		if got := (shown{bucket.Status.Phase, c.Reason, c.Severity}); got != step.want {
			t.Errorf("after %v: stored %+v, want %+v", step.ending, got, step.want)
		}
	}
}
