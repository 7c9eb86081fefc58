package core_test

import (
	"context"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/reentrancy"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func TestTerminalErrorFromAnyCallbackIsRetriedWhileTheMarkerStands(t *testing.T) {
	terminal := reconcile.TerminalError(errBoom)
	for name, edit := range map[string]func(*declaration){
		"Do": func(d *declaration) { d.Do = func(context.Context, *v1.Widget, marker) error { return terminal } },
		"Done": func(d *declaration) {
			d.Done = func(context.Context, *v1.Widget, marker) (bool, error) { return false, terminal }
		},
		"Record": func(d *declaration) {
			d.Record = func(context.Context, *v1.Widget, reentrancy.Outcome[job]) error { return terminal }
		},
	} {
		bothWays(t, name, func(r *rig, process func(*operation) func(*v1.Widget) error) {
			w := seenWidget(r)
			for _, when := range []string{"begun", "resumed"} {
				err := process(declare(r, edit))(stored(r, w))
				r.wantError(err, "boom")
				r.equal(when+": terminal, and marked", []bool{isTerminal(err), r.marked(w)}, []bool{false, true})
			}
		})
	}
	bothWays(t, "Adopt", func(r *rig, process func(*operation) func(*v1.Widget) error) {
		err := process(declare(r, func(d *declaration) {
			d.Adopt = func(context.Context, *v1.Widget, marker) (bool, error) { return false, terminal }
		}))(annotated(r, `{"v":1,"id":"a","start":"2026-01-02T03:04:05Z","ownerUID":"another"}`))
		r.wantError(err, "boom")
		r.equal("terminal", isTerminal(err), false)
	})
}

func TestLateRunWhoseProbeFailsIsOverdue(t *testing.T) {
	r := newRig(t)
	w := seenWidget(r)
	r.step(declare(r, stuck), w, reentrancy.Running)
	outcome, err := declare(r, forbidDo(r), lasting(time.Minute), at(time.Hour), func(d *declaration) {
		d.Done = func(context.Context, *v1.Widget, marker) (bool, error) { return false, errBoom }
	}).Run(r.Context(), stored(r, w))
	r.wantError(err, "boom")
	r.equal("state, reason and marker", []any{outcome.State, conditions.Get(stored(r, w), "Replacing").Stored.Reason, r.marked(w)}, []any{reentrancy.Overdue, "Overdue", true})
	r.step(declare(r, forbidDo(r), lasting(time.Minute), at(time.Hour)), w, reentrancy.Expired)
}

func TestMarkerThatTheCacheStripsIsResumedAndNotReplaced(t *testing.T) {
	for name, left := range map[string]map[string]string{"all annotations": nil, "the marker alone": {"kept": "yes"}} {
		bothWays(t, name, func(r *rig, process func(*operation) func(*v1.Widget) error) {
			w := create(r, &v1.Widget{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"kept": "yes"}}})
			var ids []string
			run := process(declare(r, func(d *declaration) {
				d.Do = func(_ context.Context, _ *v1.Widget, m marker) error { ids = append(ids, m.ID); return nil }
			}))
			for range 3 {
				cached := stored(r, w)
				cached.Annotations = left
				r.must(run(cached))
			}
			r.equal("runs", ids, []string{ids[0], ids[0], ids[0]})
			r.equal("the other annotation", stored(r, w).Annotations["kept"], "yes")
		})
	}
}

func TestRunThatStartsClearsPausedBeforeDo(t *testing.T) {
	for _, condition := range []string{"Replacing", ""} {
		t.Run(condition, func(t *testing.T) {
			r, calls := newRig(t), 0
			guard, w := readyWidget(r)
			r.must(pass(r, guard, w, returns(status.Paused("by hand"))))
			r.must(pass(r, guard, w, declare(r, func(d *declaration) {
				d.Condition, d.Do = condition, func(context.Context, *v1.Widget, marker) error {
					calls++
					r.equal("Paused", conditions.Get(stored(r, w), "Paused").Freshness, conditions.Absent)
					return nil
				}
			}).Wrap(provision)))
			r.equal("calls", calls, 1)
		})
	}
}
