package operations_test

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
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestTerminalErrorFromAnyCallbackIsRetriedWhileTheMarkerStands(t *testing.T) {
	terminal := reconcile.TerminalError(rig.ErrBoom)
	for name, edit := range map[string]func(*rig.Declaration){
		"Do": func(d *rig.Declaration) {
			d.Do = func(context.Context, *v1.Widget, rig.Marker) error { return terminal }
		},
		"Done": func(d *rig.Declaration) {
			d.Done = func(context.Context, *v1.Widget, rig.Marker) (bool, error) { return false, terminal }
		},
		"Record": func(d *rig.Declaration) {
			d.Record = func(context.Context, *v1.Widget, reentrancy.Outcome[rig.Job]) error { return terminal }
		},
	} {
		rig.BothWays(t, name, func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
			w := rig.SeenWidget(r)
			for _, when := range []string{"begun", "resumed"} {
				err := process(rig.Declare(r, edit))(rig.Stored(r, w))
				r.WantError(err, "boom")
				r.Equal(when+": terminal, and marked", []bool{rig.IsTerminal(err), r.Marked(w)}, []bool{false, true})
			}
		})
	}
	rig.BothWays(t, "Adopt", func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
		err := process(rig.Declare(r, func(d *rig.Declaration) {
			d.Adopt = func(context.Context, *v1.Widget, rig.Marker) (bool, error) { return false, terminal }
		}))(rig.Annotated(r, `{"v":1,"id":"a","start":"2026-01-02T03:04:05Z","ownerUID":"another"}`))
		r.WantError(err, "boom")
		r.Equal("terminal", rig.IsTerminal(err), false)
	})
}

func TestLateRunWhoseProbeFailsIsOverdue(t *testing.T) {
	r := rig.New(t)
	w := rig.SeenWidget(r)
	r.Step(rig.Declare(r, rig.Stuck), w, reentrancy.Running)
	outcome, err := rig.Declare(r, rig.ForbidDo(r), rig.Lasting(time.Minute), rig.At(time.Hour), func(d *rig.Declaration) {
		d.Done = func(context.Context, *v1.Widget, rig.Marker) (bool, error) { return false, rig.ErrBoom }
	}).Run(r.Context(), rig.Stored(r, w))
	r.WantError(err, "boom")
	r.Equal("state, reason and marker", []any{outcome.State, conditions.Get(rig.Stored(r, w), "Replacing").Stored.Reason, r.Marked(w)}, []any{reentrancy.Overdue, "Overdue", true})
	r.Step(rig.Declare(r, rig.ForbidDo(r), rig.Lasting(time.Minute), rig.At(time.Hour)), w, reentrancy.Expired)
}

func TestMarkerThatTheCacheStripsIsResumedAndNotReplaced(t *testing.T) {
	for name, left := range map[string]map[string]string{"all annotations": nil, "the marker alone": {"kept": "yes"}} {
		rig.BothWays(t, name, func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
			w := rig.Create(r, &v1.Widget{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{"kept": "yes"}}})
			var ids []string
			run := process(rig.Declare(r, func(d *rig.Declaration) {
				d.Do = func(_ context.Context, _ *v1.Widget, m rig.Marker) error { ids = append(ids, m.ID); return nil }
			}))
			for range 3 {
				cached := rig.Stored(r, w)
				cached.Annotations = left
				r.Must(run(cached))
			}
			r.Equal("runs", ids, []string{ids[0], ids[0], ids[0]})
			r.Equal("the other annotation", rig.Stored(r, w).Annotations["kept"], "yes")
		})
	}
}

func TestRunThatStartsClearsPausedBeforeDo(t *testing.T) {
	for _, condition := range []string{"Replacing", ""} {
		t.Run(condition, func(t *testing.T) {
			r, calls := rig.New(t), 0
			guard, w := rig.ReadyWidget(r)
			r.Must(rig.Reconcile(r, guard, w, rig.Returns(status.Paused("by hand"))))
			r.Must(rig.Reconcile(r, guard, w, rig.Declare(r, func(d *rig.Declaration) {
				d.Condition, d.Do = condition, func(context.Context, *v1.Widget, rig.Marker) error {
					calls++
					r.Equal("Paused", conditions.Get(rig.Stored(r, w), "Paused").Freshness, conditions.Absent)
					return nil
				}
			}).Wrap(rig.Provision)))
			r.Equal("calls", calls, 1)
		})
	}
}
