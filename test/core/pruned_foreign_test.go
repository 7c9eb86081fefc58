package core_test

import (
	"context"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/admission"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// The CRD is downgraded after the pass has read its copy, so the pass's own write
// is the first to prune the other writer's stamp.
func TestAStampThatTheServerPrunesIsNoEditOfAnotherWritersCondition(t *testing.T) {
	r := newRig(t)
	r.admit(mutating(func(request *admission.Request) {
		request.EditCondition("*", func(c map[string]any) bool { delete(c, "observedGeneration"); return true })
	}))
	guard, w := readyWidget(r)
	audit := func(verdict metav1.ConditionStatus, stamp int64) {
		r.editStatus(w, func(w *v1.Widget) {
			meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Audited", Status: verdict, Reason: "Checked", ObservedGeneration: stamp})
		})
	}
	audit(metav1.ConditionTrue, 1)

	r.must(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
		w.Status.Count = 1
		r.must(status.Flush(ctx))
		audit(metav1.ConditionFalse, 0)
		w.Status.Count = 2
		return nil
	})))

	got := stored(r, w)
	r.equal("the pass's field", got.Status.Count, int64(2))
	r.equal("the other writer's condition", conditions.Get(got, "Audited").Stored.Status, metav1.ConditionFalse)
}
