package core_test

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
)

// releasedStates are bodies that leave an object in each state that the guard can store.
func releasedStates(r *rig) map[string]body {
	return map[string]body{
		"ready":   provision[*v1.Widget],
		"waiting": returns(status.Waiting("Starting", "soon", 0)),
		"failed":  returns(errBoom),
		"stalled": returns(reconcile.TerminalError(status.Failure("BadSpec", "no such size", errBoom))),
		"paused":  returns(status.Paused("by hand")),
		"running": finalizer.Wrap(r.client, ours, declare(r, stuck).Wrap(provision), returns(nil)),
	}
}

func withFailureCondition(o *options) { o.FailureCondition = "Degraded" }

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
			r := newRig(t)
			w := create(r, &v1.Widget{ObjectMeta: metav1.ObjectMeta{Finalizers: old.Finalizers}})
			if value, marked := old.Annotations[markerKey]; marked {
				w.Annotations = map[string]string{markerKey: strings.Replace(value, string(old.UID), string(w.UID), 1)}
				r.must(admin.Update(r.Context(), w))
			}
			r.editStatus(w, func(w *v1.Widget) { w.Status = old.Status })
			r.wantAtRest(w, func() {
				err := pass(r, newGuard(r, withFailureCondition), w, releasedStates(r)[name])
				r.equal("failed", err != nil, name == "failed" || name == "stalled")
			})
		})
	}
}
