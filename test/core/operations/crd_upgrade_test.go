package operations_test

import (
	"testing"

	"github.com/statusguard/statusguard/conditions"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

// The server prunes what it reads too. So a watch that began before a CRD's upgrade leaves the cache with less than a
// live read shows at the same resourceVersion, and no event ever corrects that.
func TestRunFinishesThoughTheCacheHasACopyThatTheOldCRDPruned(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard[*v1.Widget](r), rig.Create(r, &v1.Widget{})
	r.Must(rig.Reconcile(r, guard, w, rig.Declare(r, rig.Stuck).Wrap(rig.Provision)))
	cached := rig.Stored(r, w)
	for i := range cached.Status.Conditions {
		cached.Status.Conditions[i].ObservedGeneration = 0
	}

	_, err := guard.Run(r.Context(), cached, rig.Declare(r).Wrap(rig.Provision))
	r.Must(err)
	r.WantFinished(w, "Completed m1", 1)
	r.Equal("Ready", conditions.IsTrue(rig.Stored(r, w), "Ready"), true)
}
