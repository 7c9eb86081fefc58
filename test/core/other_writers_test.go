package core_test

import (
	"context"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func TestThisPassWinsWhatBothWritersChanged(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	write := func(w *v1.Widget, who string) { w.Status.Phase = who; conditions.MarkTrue(w, "Undeclared", who, "") }
	r.must(pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error {
		r.editStatus(w, func(w *v1.Widget) { write(w, "Theirs") })
		write(w, "Ours")
		return nil
	})))
	r.wantStored(w, ready+" Undeclared=True/Ours@1")
	r.equal("phase", stored(r, w).Status.Phase, "Ours")
}

func TestAnyChangeToAnOwnedConditionDropsTheWrite(t *testing.T) {
	add := func(w *v1.Widget) { conditions.MarkFalse(w, "Degraded", "Fine", "") }
	for name, race := range map[string]func(context.Context, *rig, *v1.Widget){
		"added": func(_ context.Context, r *rig, w *v1.Widget) { r.editStatus(w, add) },
		"removed": func(_ context.Context, r *rig, w *v1.Widget) {
			r.editStatus(w, func(w *v1.Widget) { conditions.Remove(w, "Provisioned") })
		},
		"only its time": func(_ context.Context, r *rig, w *v1.Widget) {
			r.editStatus(w, func(w *v1.Widget) { w.Status.Conditions[0].LastTransitionTime = metav1.Unix(1e9, 0) })
		},
		"just as this pass would": func(_ context.Context, r *rig, w *v1.Widget) {
			add(w)
			r.editStatus(w, func(other *v1.Widget) { other.Status.Conditions = w.Status.Conditions })
		},
		"after the body's own write": func(ctx context.Context, r *rig, w *v1.Widget) {
			w.Status.Count++
			r.must(r.client.Status().Update(ctx, w))
			r.editStatus(w, add)
		},
		"after a flush that never landed": func(ctx context.Context, r *rig, w *v1.Widget) {
			w.Status.Count++
			r.on("PATCH status", 1, answer(500))
			r.wantError(status.Flush(ctx), "flushing")
			r.editStatus(w, add)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r)
			r.wantConflict(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
				race(ctx, r, w)
				w.Status.Phase = "slow"
				return nil
			})))
			r.equal("phase", stored(r, w).Status.Phase, "")
			requests := r.sent()
			r.equal("last request", requests[len(requests)-1], "GET status")
		})
	}
}

func TestSecondaryGuardLeavesPausedToThePrimary(t *testing.T) {
	r := newRig(t)
	primary, w := readyWidget(r)
	secondary := newGuard(r, func(o *options) { o.Secondary, o.Conditions = true, conditions.NewSet("BackedUp") })
	r.must(pass(r, secondary, w, does(func(_ context.Context, w *v1.Widget) error {
		r.must(pass(r, primary, w, returns(status.Paused(""))))
		conditions.MarkFalse(w, "Paused", "NotPaused", "")
		return nil
	})))
	r.wantStored(w, ready+" BackedUp=True/Satisfied@1 Paused=True/Paused@1")
}

func TestSecondaryGuardIsNotOvertakenByThePrimarysNewerGeneration(t *testing.T) {
	r := newRig(t)
	primary, w := readyWidget(r)
	secondary := newGuard(r, func(o *options) { o.Secondary, o.Conditions = true, conditions.NewSet("BackedUp") })
	r.must(pass(r, secondary, w, does(func(_ context.Context, w *v1.Widget) error {
		r.editSpec(w)
		return pass(r, primary, w, provision)
	})))
	r.wantStored(w, "Ready=True/Satisfied@2 Provisioned=True/Created@2 BackedUp=True/Satisfied@1")
	r.equal("top-level generation", stored(r, w).Status.ObservedGeneration, int64(2))
}

func TestBaselineAndFinalizerGiveUpAgainstABusyWriter(t *testing.T) {
	for _, request := range []string{"PATCH status", "PATCH"} {
		t.Run(request, func(t *testing.T) {
			r := newRig(t)
			w, attempts := create(r, &v1.Widget{}), 0
			r.on(request, 0, after(func() {
				if attempts++; attempts < 20 {
					r.editSpec(w)
				}
			}))
			r.wantConflict(pass(r, newGuard[*v1.Widget](r), w, finalizer.Wrap(r.client, ours, r.never("the body"), returns(nil))))
			r.equal("attempts", attempts, 5)
		})
	}
}

func TestFinalizerRetryDoesNotUnlockAStaleStatus(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.on("PATCH", 1, after(func() { r.editStatus(w, func(w *v1.Widget) { conditions.MarkTrue(w, "Foreign", "Theirs", "") }) }))
	r.must(pass(r, guard, w, finalizer.Wrap(r.client, ours, does(func(_ context.Context, w *v1.Widget) error {
		w.Status.Count++
		return nil
	}), returns(nil))))
	r.wantStored(w, ready+" Foreign=True/Theirs@1")
}

func TestPassesOverTwoObjectsAreKeptApart(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	child := &v1.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "child-of-" + r.name}}
	r.must(admin.Create(r.Context(), child))
	r.must(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
		_, err := guard.Run(ctx, child, func(ctx context.Context, child *v1.Widget) (reconcile.Result, error) {
			r.must(finalizer.Ensure(ctx, r.client, w, ours))
			return provision(ctx, child)
		})
		return err
	})))
	r.wantSent("PATCH") // the outer pass knew of the write, so it had nothing to read
	r.wantStored(child, ready)
}
