package writes_test

import (
	"context"
	"errors"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestThisReconcileWinsWhatBothWritersChanged(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	write := func(w *v1.Widget, who string) { w.Status.Phase = who; conditions.MarkTrue(w, "Undeclared", who, "") }
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
		r.EditStatus(w, func(w *v1.Widget) { write(w, "Theirs") })
		write(w, "Ours")
		return nil
	})))
	r.WantStored(w, rig.Ready+" Undeclared=True/Ours@1")
	r.Equal("phase", rig.Stored(r, w).Status.Phase, "Ours")
}

func TestAnotherReconcilesChangeToAConditionDropsTheWrite(t *testing.T) {
	add := func(w *v1.Widget) { conditions.MarkFalse(w, "Degraded", "Fine", "") }
	stall := func(w *v1.Widget) { conditions.MarkTrue(w, "Stalled", "Stuck", "") }
	for name, race := range map[string]func(context.Context, *rig.Rig, *v1.Widget){
		"added": func(_ context.Context, r *rig.Rig, w *v1.Widget) { r.EditStatus(w, stall) },
		"removed": func(_ context.Context, r *rig.Rig, w *v1.Widget) {
			r.EditStatus(w, func(w *v1.Widget) { conditions.Remove(w, "Provisioned") })
		},
		"only its time": func(_ context.Context, r *rig.Rig, w *v1.Widget) {
			r.EditStatus(w, func(w *v1.Widget) { w.Status.Conditions[0].LastTransitionTime = metav1.Unix(1e9, 0) })
		},
		"just as this pass would": func(_ context.Context, r *rig.Rig, w *v1.Widget) {
			add(w)
			r.EditStatus(w, func(other *v1.Widget) { other.Status.Conditions = w.Status.Conditions })
		},
		"after the body's own write": func(ctx context.Context, r *rig.Rig, w *v1.Widget) {
			w.Status.Count++
			r.Must(r.Client.Status().Update(ctx, w))
			r.EditStatus(w, add)
		},
		"after a flush that never landed": func(ctx context.Context, r *rig.Rig, w *v1.Widget) {
			w.Status.Count++
			r.On("PATCH status", 1, rig.Answer(500))
			r.WantError(status.Flush(ctx), "flushing")
			r.EditStatus(w, stall)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r)
			r.WantConflict(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
				race(ctx, r, w)
				w.Status.Phase = "slow"
				return nil
			})))
			r.Equal("phase", rig.Stored(r, w).Status.Phase, "")
			requests := r.Sent()
			r.Equal("last request", requests[len(requests)-1], "GET status")
		})
	}
}

func TestSecondaryGuardLeavesPausedToThePrimary(t *testing.T) {
	r := rig.New(t)
	primary, w := rig.ReadyWidget(r)
	secondary := rig.NewGuard(r, func(o *rig.Options) { o.Secondary, o.Conditions = true, conditions.NewSet("BackedUp") })
	r.Must(rig.Reconcile(r, secondary, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
		r.Must(rig.Reconcile(r, primary, w, rig.Returns(status.Paused(""))))
		conditions.MarkFalse(w, "Paused", "NotPaused", "")
		return nil
	})))
	r.WantStored(w, rig.Ready+" BackedUp=True/Satisfied@1 Paused=True/Paused@1")
}

func TestSecondaryGuardIsNotOvertakenByThePrimarysNewerGeneration(t *testing.T) {
	r := rig.New(t)
	primary, w := rig.ReadyWidget(r)
	secondary := rig.NewGuard(r, func(o *rig.Options) { o.Secondary, o.Conditions = true, conditions.NewSet("BackedUp") })
	r.Must(rig.Reconcile(r, secondary, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
		r.EditSpec(w)
		return rig.Reconcile(r, primary, w, rig.Provision)
	})))
	r.WantStored(w, "Ready=True/Satisfied@2 Provisioned=True/Created@2 BackedUp=True/Satisfied@1")
	r.Equal("top-level generation", rig.Stored(r, w).Status.ObservedGeneration, int64(2))
}

func TestBaselineAndFinalizerGiveUpAgainstABusyWriter(t *testing.T) {
	for _, request := range []string{"PATCH status", "PATCH"} {
		t.Run(request, func(t *testing.T) {
			r := rig.New(t)
			w, attempts := rig.Create(r, &v1.Widget{}), 0
			r.On(request, 0, rig.After(func() {
				if attempts++; attempts < 20 {
					r.EditSpec(w)
				}
			}))
			r.WantConflict(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, finalizer.Wrap(r.Client, rig.Ours, r.Never("the body"), rig.Returns(nil))))
			r.Equal("attempts", attempts, 5)
		})
	}
}

func TestFinalizerRetryDoesNotUnlockAStaleStatus(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.On("PATCH", 1, rig.After(func() { r.EditStatus(w, func(w *v1.Widget) { conditions.MarkTrue(w, "Foreign", "Theirs", "") }) }))
	r.Must(rig.Reconcile(r, guard, w, finalizer.Wrap(r.Client, rig.Ours, rig.Does(func(_ context.Context, w *v1.Widget) error {
		w.Status.Count++
		return nil
	}), rig.Returns(nil))))
	r.WantStored(w, rig.Ready+" Foreign=True/Theirs@1")
}

func TestReconcilesOverTwoObjectsAreKeptApart(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	child := &v1.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "child-of-" + r.ObjectName}}
	r.Must(rig.Admin.Create(r.Context(), child))
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		_, err := guard.Run(ctx, child, func(ctx context.Context, child *v1.Widget) (reconcile.Result, error) {
			r.Must(finalizer.Ensure(ctx, r.Client, w, rig.Ours))
			return rig.Provision(ctx, child)
		})
		return err
	})))
	r.WantSent("PATCH") // the outer pass knew of the write, so it had nothing to read
	r.WantStored(child, rig.Ready)
}

func TestSlowReconcileKeepsAnInputThatDescribesALaterSpec(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	err := rig.Reconcile(r, guard, w, func(context.Context, *v1.Widget) (reconcile.Result, error) {
		r.EditSpec(w)
		r.EditStatus(w, func(w *v1.Widget) { conditions.MarkTrue(w, "Provisioned", "Resized", "") })
		return reconcile.Result{}, errors.New("the disk is full")
	})
	r.WantError(err, "the disk is full")
	r.WantStored(w, "Ready=False/ReconcileFailed@1 Provisioned=True/Resized@2 Reconciling=True/ReconcileFailed@1")
}
