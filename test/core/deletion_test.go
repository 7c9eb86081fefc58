package core_test

import (
	"context"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/reentrancy"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func TestBodyDoesNotRunWhileOnlyTheCollectorHoldsADeletion(t *testing.T) {
	for _, name := range []string{metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents} {
		t.Run(name, func(t *testing.T) {
			r, ran := newRig(t), false
			guard, w := newGuard[*v1.Widget](r), finalized(r, name, theirs)
			r.delete(w)
			r.must(pass(r, guard, w, does(func(context.Context, *v1.Widget) error { ran = true; return nil })))
			r.equal("the body, which may own the other finalizer, ran", ran, true)

			r.must(finalizer.Remove(r.Context(), admin, stored(r, w), theirs))
			r.must(pass(r, guard, w, r.never("the body")))
			r.wantMessage(w, "Ready", "deletion waits for the finalizer "+name)
			_, begun, err := guard.Begin(r.Context(), stored(r, w))
			r.equal("Begin gives no pass, and NotFound", []bool{begun == nil, apierrors.IsNotFound(err)}, []bool{true, true})
		})
	}
}

// polled is an operation whose work happens elsewhere, and is done once *done is set.
func polled(r *rig, done *bool, edits ...func(*declaration)) *operation {
	return declare(r, append([]func(*declaration){stuck, func(d *declaration) {
		d.Done = func(context.Context, *v1.Widget, marker) (bool, error) { return *done, nil }
	}}, edits...)...)
}

func TestRunThatFinishedSinceTheLastPollIsRecordedBeforeCleanup(t *testing.T) {
	never := func(*v1.Widget) bool { return false }
	for name, wrap := range map[string]func(r *rig, op *operation, cleanup body) body{
		"directly inside": func(r *rig, op *operation, cleanup body) body {
			return finalizer.Wrap(r.client, ours, op.Wrap(provision), cleanup)
		},
		"inside a pause and another operation": func(r *rig, op *operation, cleanup body) body {
			other := declare(r, func(d *declaration) {
				d.Key, d.Condition = "example.com/other", ""
				d.Needed = func(context.Context, *v1.Widget) (job, bool, error) { return job{}, false, nil }
			})
			return finalizer.Wrap(r.client, ours, status.PauseWhen(never, other.Wrap(op.Wrap(provision))), cleanup)
		},
		"around finalizer code of the user's": func(r *rig, op *operation, cleanup body) body {
			return op.Wrap(does(func(ctx context.Context, w *v1.Widget) error {
				if w.DeletionTimestamp == nil {
					return nil
				}
				_, _ = cleanup(ctx, w)
				return finalizer.Remove(ctx, r.client, w, ours)
			}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, done, found := newRig(t), false, ""
			w := finalized(r, ours)
			cleanup := does(func(_ context.Context, w *v1.Widget) error {
				found = w.Status.Phase
				r.equal("stored before cleanup", stored(r, w).Status.Phase, found)
				return nil
			})
			r.must(pass(r, newGuard[*v1.Widget](r), w, wrap(r, polled(r, &done), cleanup)))
			done = true
			r.delete(w)
			r.must(pass(r, newGuard[*v1.Widget](r), w, wrap(r, polled(r, &done, forbidDo(r)), cleanup)))
			r.equal("what cleanup found", found, "Completed m1")
			r.wantGone(w)
		})
	}
}

func TestOnlyAnErrorFromDoneHoldsUpADeletion(t *testing.T) {
	r, done := newRig(t), false
	guard, w := newGuard[*v1.Widget](r), finalized(r, ours)
	begun := r.step(polled(r, &done), w, reentrancy.Running).Marker
	r.delete(w)
	broken := polled(r, &done, func(d *declaration) {
		d.Done = func(context.Context, *v1.Widget, marker) (bool, error) { return false, errBoom }
	})
	r.wantError(pass(r, guard, w, finalizer.Wrap(r.client, ours, broken.Wrap(provision), r.never("cleanup"))), "boom")
	r.wantMessage(w, "Ready", "deletion waits for the finalizer "+ours, "boom")

	op := polled(r, &done, forbidDo(r))
	r.must(pass(r, guard, w, finalizer.Wrap(r.client, ours, op.Wrap(provision), does(func(_ context.Context, w *v1.Widget) error {
		got, ok := op.Marker(w)
		r.equal("the marker that cleanup reads", []any{got, ok}, []any{begun, true})
		return nil
	}))))
	r.wantGone(w)
}

func TestStatusThatCannotTakeARunsResultDoesNotHoldUpADeletion(t *testing.T) {
	for name, hinder := range map[string]func(*rig, *v1.Widget){
		"refused":       func(r *rig, _ *v1.Widget) { r.on("PATCH status", 0, answer(400)) },
		"a busy writer": (*rig).heartbeat,
	} {
		t.Run(name, func(t *testing.T) {
			r, done := newRig(t), false
			guard, w, op := newGuard[*v1.Widget](r), finalized(r, ours), polled(r, &done)
			r.step(op, w, reentrancy.Running)
			done = true
			r.delete(w)
			hinder(r, w)
			r.must(pass(r, guard, w, finalizer.Wrap(r.client, ours, op.Wrap(provision), does(func(_ context.Context, w *v1.Widget) error {
				r.equal("what cleanup found", w.Status.Phase, "Completed m1")
				return nil
			}))))
			r.wantGone(w)
		})
	}
}
