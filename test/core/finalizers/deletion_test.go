package finalizers_test

import (
	"context"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/reentrancy"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestFunctionDoesNotRunWhileOnlyTheCollectorHoldsADeletion(t *testing.T) {
	for _, name := range []string{metav1.FinalizerOrphanDependents, metav1.FinalizerDeleteDependents} {
		t.Run(name, func(t *testing.T) {
			r, ran := rig.New(t), false
			guard, w := rig.NewGuard[*v1.Widget](r), rig.Finalized(r, name, rig.Theirs)
			r.Delete(w)
			r.Must(rig.Reconcile(r, guard, w, rig.Does(func(context.Context, *v1.Widget) error { ran = true; return nil })))
			r.Equal("the body, which may own the other finalizer, ran", ran, true)

			r.Must(finalizer.Remove(r.Context(), rig.Admin, rig.Stored(r, w), rig.Theirs))
			r.Must(rig.Reconcile(r, guard, w, r.Never("the body")))
			r.WantMessage(w, "Ready", "deletion waits for the finalizer "+name)
			_, begun, err := guard.Begin(r.Context(), rig.Stored(r, w))
			r.Equal("Begin gives no pass, and NotFound", []bool{begun == nil, apierrors.IsNotFound(err)}, []bool{true, true})
		})
	}
}

// polled is an operation whose work happens elsewhere, and is done once *done is set.
func polled(r *rig.Rig, done *bool, edits ...func(*rig.Declaration)) *rig.Operation {
	return rig.Declare(r, append([]func(*rig.Declaration){rig.Stuck, func(d *rig.Declaration) {
		d.Done = func(context.Context, *v1.Widget, rig.Marker) (bool, error) { return *done, nil }
	}}, edits...)...)
}

func TestRunThatFinishedSinceTheLastPollIsRecordedBeforeCleanup(t *testing.T) {
	never := func(*v1.Widget) bool { return false }
	for name, wrap := range map[string]func(r *rig.Rig, op *rig.Operation, cleanup rig.Function) rig.Function{
		"directly inside": func(r *rig.Rig, op *rig.Operation, cleanup rig.Function) rig.Function {
			return finalizer.Wrap(r.Client, rig.Ours, op.Wrap(rig.Provision), cleanup)
		},
		"inside a pause and another operation": func(r *rig.Rig, op *rig.Operation, cleanup rig.Function) rig.Function {
			other := rig.Declare(r, func(d *rig.Declaration) {
				d.Key, d.Condition = "example.com/other", ""
				d.Needed = func(context.Context, *v1.Widget) (rig.Job, bool, error) { return rig.Job{}, false, nil }
			})
			return finalizer.Wrap(r.Client, rig.Ours, status.PauseWhen(never, other.Wrap(op.Wrap(rig.Provision))), cleanup)
		},
		"around finalizer code of the user's": func(r *rig.Rig, op *rig.Operation, cleanup rig.Function) rig.Function {
			return op.Wrap(rig.Does(func(ctx context.Context, w *v1.Widget) error {
				if w.DeletionTimestamp == nil {
					return nil
				}
				_, _ = cleanup(ctx, w)
				return finalizer.Remove(ctx, r.Client, w, rig.Ours)
			}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, done, found := rig.New(t), false, ""
			w := rig.Finalized(r, rig.Ours)
			cleanup := rig.Does(func(_ context.Context, w *v1.Widget) error {
				found = w.Status.Phase
				r.Equal("stored before cleanup", rig.Stored(r, w).Status.Phase, found)
				return nil
			})
			r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, wrap(r, polled(r, &done), cleanup)))
			done = true
			r.Delete(w)
			r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, wrap(r, polled(r, &done, rig.ForbidDo(r)), cleanup)))
			r.Equal("what cleanup found", found, "Completed m1")
			r.WantGone(w)
		})
	}
}

func TestOnlyAnErrorFromDoneHoldsUpADeletion(t *testing.T) {
	r, done := rig.New(t), false
	guard, w := rig.NewGuard[*v1.Widget](r), rig.Finalized(r, rig.Ours)
	begun := r.Step(polled(r, &done), w, reentrancy.Running).Marker
	r.Delete(w)
	broken := polled(r, &done, func(d *rig.Declaration) {
		d.Done = func(context.Context, *v1.Widget, rig.Marker) (bool, error) { return false, rig.ErrBoom }
	})
	r.WantError(rig.Reconcile(r, guard, w, finalizer.Wrap(r.Client, rig.Ours, broken.Wrap(rig.Provision), r.Never("cleanup"))), "boom")
	r.WantMessage(w, "Ready", "deletion waits for the finalizer "+rig.Ours, "boom")

	op := polled(r, &done, rig.ForbidDo(r))
	r.Must(rig.Reconcile(r, guard, w, finalizer.Wrap(r.Client, rig.Ours, op.Wrap(rig.Provision), rig.Does(func(_ context.Context, w *v1.Widget) error {
		got, ok := op.Marker(w)
		r.Equal("the marker that cleanup reads", []any{got, ok}, []any{begun, true})
		return nil
	}))))
	r.WantGone(w)
}

func TestStatusThatCannotTakeARunsResultDoesNotHoldUpADeletion(t *testing.T) {
	for name, hinder := range map[string]func(*rig.Rig, *v1.Widget){
		"refused":       func(r *rig.Rig, _ *v1.Widget) { r.On("PATCH status", 0, rig.Answer(400)) },
		"a busy writer": (*rig.Rig).Heartbeat,
	} {
		t.Run(name, func(t *testing.T) {
			r, done := rig.New(t), false
			guard, w, op := rig.NewGuard[*v1.Widget](r), rig.Finalized(r, rig.Ours), polled(r, &done)
			r.Step(op, w, reentrancy.Running)
			done = true
			r.Delete(w)
			hinder(r, w)
			r.Must(rig.Reconcile(r, guard, w, finalizer.Wrap(r.Client, rig.Ours, op.Wrap(rig.Provision), rig.Does(func(_ context.Context, w *v1.Widget) error {
				r.Equal("what cleanup found", w.Status.Phase, "Completed m1")
				return nil
			}))))
			r.WantGone(w)
		})
	}
}
