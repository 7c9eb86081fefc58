package operations_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/reentrancy"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestOperationWithNothingToStoreSendsNoStatus(t *testing.T) {
	r := rig.New(t)
	w := rig.Create(r, &v1.Widget{})
	r.Step(rig.Declare(r, func(d *rig.Declaration) {
		d.Needed = func(context.Context, *v1.Widget) (rig.Job, bool, error) { return rig.Job{}, false, nil }
	}), w, reentrancy.Idle)
	r.WantSent()
	_, err := rig.Declare(r, func(d *rig.Declaration) { d.Condition, d.Record = "", nil }).Run(r.Context(), w)
	r.Must(err)
	r.WantSent("PATCH", "PATCH")
}

func TestHeldMarkerSaysHowToRemoveItAndIsOnlyPolled(t *testing.T) {
	r := rig.New(t)
	w := rig.Annotated(r, anothersMarker)
	command := "kubectl annotate widget.test.statusguard.dev " + r.ObjectName + " " + rig.MarkerKey + "- -n default"
	began := r.Step(rig.Declare(r), w, reentrancy.Inherited).Marker.Start
	r.WantMessage(w, "Replacing", command)
	for offset, why := range map[time.Duration]string{time.Hour: "was not done within 1m0s", -time.Hour: "more than 1m0s in the future"} {
		outcome := r.Step(rig.Declare(r, rig.Lasting(time.Minute), func(d *rig.Declaration) {
			d.Hold, d.Now = true, func() time.Time { return began.Add(offset) }
		}), w, reentrancy.Overdue)
		r.Equal("requeue", outcome.RequeueAfter, 30*time.Second)
		r.WantMessage(w, "Replacing", why, command)
	}
}

func TestEvidenceComesBeforeExpiry(t *testing.T) {
	r := rig.New(t)
	w := rig.Create(r, &v1.Widget{})
	r.Step(rig.Declare(r, rig.Stuck), w, reentrancy.Running)
	r.Step(rig.Declare(r, rig.Lasting(time.Minute), rig.At(time.Hour), func(d *rig.Declaration) {
		d.Done = func(context.Context, *v1.Widget, rig.Marker) (bool, error) { return true, nil }
	}), w, reentrancy.Completed)
}

func TestMarkerHoldsTheGenerationThatItBeganOrWasAdoptedAt(t *testing.T) {
	for name, annotations := range map[string]map[string]string{"begun": nil, "adopted": {rig.MarkerKey: anothersMarker}} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			w := rig.Create(r, &v1.Widget{ObjectMeta: metav1.ObjectMeta{Annotations: annotations}})
			r.EditSpec(w)
			op := rig.Declare(r, rig.Stuck, func(d *rig.Declaration) {
				d.Adopt = func(context.Context, *v1.Widget, rig.Marker) (bool, error) { return true, nil }
			})
			for range 2 {
				got := r.Step(op, w, reentrancy.Running).Marker
				r.Equal("owner and generation", []any{got.OwnerUID, got.Generation}, []any{w.UID, int64(2)})
				r.EditSpec(w)
			}
		})
	}
}

func TestSoonestRequeueOfSeveralOperationsWins(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	for want, own := range map[time.Duration]reconcile.Result{
		time.Minute: {RequeueAfter: 5 * time.Hour},
		0:           {Requeue: true},
	} {
		result, err := rig.ReconcileIn(r.Context(), guard, w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
			for i, poll := range []time.Duration{time.Hour, time.Minute, 2 * time.Hour} {
				_, err := rig.Declare(r, rig.Stuck, func(d *rig.Declaration) {
					d.Key, d.Condition, d.PollInterval = fmt.Sprint(rig.MarkerKey, i), "", poll
				}).Run(ctx, w)
				r.Must(err)
			}
			return own, nil
		})
		r.Must(err)
		r.Equal("delay", result.RequeueAfter, want)
	}
}

// The idle one would otherwise report False over the other's run.
func TestOperationsMayNotShareACondition(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	busy := rig.Declare(r, rig.Stuck)
	idle := rig.Declare(r, func(d *rig.Declaration) {
		d.Key = "example.com/other"
		d.Needed = func(context.Context, *v1.Widget) (rig.Job, bool, error) { return rig.Job{}, false, nil }
	})
	_, err := rig.ReconcileIn(r.Context(), guard, w, busy.Wrap(busy.Wrap(rig.Provision)))
	r.Must(err)
	_, err = rig.ReconcileIn(r.Context(), guard, w, busy.Wrap(idle.Wrap(rig.Provision)))
	r.WantError(err, rig.MarkerKey+` and example.com/other both have the condition "Replacing"`)
	r.WantMessage(w, "Replacing", "is in progress")
}

func TestRemovalCommandOfAClusterScopedObjectHasNoNamespace(t *testing.T) {
	r := rig.New(t)
	op, err := reentrancy.New(r.Client, reentrancy.Options[*v1.Global, rig.Job]{
		Key:    rig.MarkerKey,
		Needed: func(context.Context, *v1.Global) (rig.Job, bool, error) { return rig.Job{}, false, nil },
		Do:     func(context.Context, *v1.Global, rig.Marker) error { return nil },
		Done:   reentrancy.ChildStamped[*v1.Global, rig.Job](rig.Admin, &v1.PartList{}),
	})
	r.Must(err)
	_, err = op.Run(r.Context(), rig.Create(r, &v1.Global{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{rig.MarkerKey: "true"}}}))
	_, command, _ := strings.Cut(fmt.Sprint(err), "run: ")
	r.Equal("command", command, "kubectl annotate global.test.statusguard.dev "+r.ObjectName+" "+rig.MarkerKey+"-")
}

func TestReconcileIsRequeuedForTheEndOfTheLifetimeWhateverIdleOperationsFollow(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	running := rig.Declare(r, rig.Stuck, rig.Lasting(time.Hour), func(d *rig.Declaration) { d.PollInterval = 2 * time.Hour })
	idle := rig.Declare(r, func(d *rig.Declaration) {
		d.Key, d.Condition = "example.com/idle", ""
		d.Needed = func(context.Context, *v1.Widget) (rig.Job, bool, error) { return rig.Job{}, false, nil }
	})
	result, err := rig.ReconcileIn(r.Context(), guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		_, first := running.Run(ctx, w)
		_, second := idle.Run(ctx, w)
		return errors.Join(first, second)
	}))
	if r.Must(err); result.RequeueAfter <= 0 || result.RequeueAfter > time.Hour {
		t.Errorf("requeues after %s", result.RequeueAfter)
	}
}

func TestUnguardedResultClearsProgressThatTheSameReconcileStored(t *testing.T) {
	r := rig.New(t)
	w := rig.Annotated(r, `{"v":1,"id":"a","start":"2026-01-02T03:04:05Z","payload":{}}`)
	r.Step(rig.Declare(r, rig.Stuck, func(d *rig.Declaration) {
		d.Done = func(_ context.Context, w *v1.Widget, _ rig.Marker) (bool, error) {
			w.Status.Count = 1 - w.Status.Count
			return w.Status.Count == 0, nil
		}
	}), w, reentrancy.Completed)
	r.Equal("count", rig.Stored(r, w).Status.Count, int64(0))
}
