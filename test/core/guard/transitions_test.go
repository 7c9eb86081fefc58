package guard_test

import (
	"context"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

// transitionsOf returns a Ready object, and a function that returns the
// transitions reported since its last call. "!" marks a failure.
func transitionsOf(r *rig.Rig, edits ...func(*rig.Options)) (*status.Guard[*v1.Widget], *v1.Widget, func() string) {
	var seen []string
	guard, w := rig.ReadyWidget(r, append(edits, func(o *rig.Options) {
		o.Hooks = []status.Hook{func(_ context.Context, report status.Report) {
			for _, t := range report.Transitions {
				r.Equal("version of the reported object", report.Object.GetResourceVersion(), rig.Stored(r, report.Object).GetResourceVersion())
				seen = append(seen, t.Type+map[bool]string{true: "!"}[t.Failure])
			}
		}}
	})...)
	seen = nil
	return guard, w, func() string {
		defer func() { seen = nil }()
		return strings.Join(seen, " ")
	}
}

func TestHookSeesANewStatusWithTheSameReasonAndWhichAreFailures(t *testing.T) {
	r := rig.New(t)
	guard, w, transitions := transitionsOf(r, func(o *rig.Options) {
		o.Conditions = conditions.NewSet("Ready", conditions.Negative("Degraded"), conditions.Informational("Failing"))
		o.FailureCondition = "Failing"
	})
	for _, step := range []struct {
		degraded metav1.ConditionStatus
		end      error
		want     string
	}{
		{"False", nil, "Degraded"},
		{"True", nil, "Ready! Degraded! Reconciling"},
		{"True", rig.ErrBoom, "Ready! Reconciling! Failing!"},
	} {
		_ = rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
			conditions.Mark(w, "Degraded", conditions.Verdict{Status: step.degraded, Reason: "Checked"})
			return step.end
		}))
		r.Equal("transitions", transitions(), step.want)
	}
}

func TestHookSeesWhatAnUnansweredFlushStoredButNotAnotherWritersChanges(t *testing.T) {
	for name, count := range map[string]int64{"with no further write": 0, "with the next write": 1} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, w, transitions := transitionsOf(r)
			r.On("PATCH status", 1, rig.LoseReply)
			r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
				conditions.MarkFalse(w, "Provisioned", "Lost", "")
				r.WantError(status.Flush(ctx), "lost")
				r.EditStatus(w, func(w *v1.Widget) { conditions.MarkTrue(w, "Foreign", "Theirs", "") })
				w.Status.Count = count
				return nil
			})))
			r.Equal("transitions", transitions(), "Ready! Provisioned Reconciling")
		})
	}
}
