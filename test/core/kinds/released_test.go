package kinds_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

// releasedStates are bodies that leave an object in each state that the guard can store.
func releasedStates(r *rig.Rig) map[string]rig.Function {
	return map[string]rig.Function{
		"ready":   rig.Provision[*v1.Widget],
		"waiting": rig.Returns(status.Waiting("Starting", "soon", 0)),
		"failed":  rig.Returns(rig.ErrBoom),
		"stalled": rig.Returns(reconcile.TerminalError(status.Failure("BadSpec", "no such size", rig.ErrBoom))),
		"paused":  rig.Returns(status.Paused("by hand")),
		"running": finalizer.Wrap(r.Client, rig.Ours, rig.Declare(r, rig.Stuck).Wrap(rig.Provision), rig.Returns(nil)),
	}
}

func withFailureCondition(o *rig.Options) { o.FailureCondition = "Degraded" }

// The file was written by the first release, from these bodies. Never regenerate it.
func TestObjectsThatAnEarlierReleaseStoredOpenUnchanged(t *testing.T) {
	var released map[string]*v1.Widget
	data, err := os.ReadFile("testdata/released.json")
	if err == nil {
		err = json.Unmarshal(data, &released)
	}
	if err != nil || len(released) == 0 {
		t.Fatalf("reading the released objects: %v", err)
	}
	for name, old := range released {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			w := rig.Create(r, &v1.Widget{ObjectMeta: metav1.ObjectMeta{Finalizers: old.Finalizers}})
			if value, marked := old.Annotations[rig.MarkerKey]; marked {
				w.Annotations = map[string]string{rig.MarkerKey: strings.Replace(value, string(old.UID), string(w.UID), 1)}
				r.Must(rig.Admin.Update(r.Context(), w))
			}
			r.EditStatus(w, func(w *v1.Widget) { w.Status = old.Status })
			r.WantAtRest(w, func() {
				err := rig.Reconcile(r, rig.NewGuard(r, withFailureCondition), w, releasedStates(r)[name])
				r.Equal("failed", err != nil, name == "failed" || name == "stalled")
			})
		})
	}
}
