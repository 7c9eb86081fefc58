package core_test

import (
	"context"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func TestConflictMergesBothWriters(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.patchStatus(w, `{"phase":"old","details":{"drop":"1"}}`)
	r.must(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
		r.editStatus(w, func(w *v1.Widget) {
			conditions.MarkTrue(w, "Foreign", "Theirs", "")
			w.Status.Count, w.Status.Details["theirs"] = 7, "1"
		})
		read := w.ResourceVersion
		conditions.MarkFalse(w, "Provisioned", "Lost", "")
		w.Status.Phase, w.Status.Details = "", nil
		r.must(status.Flush(ctx))
		r.equal("version in memory, whose spec and metadata are still the old", w.ResourceVersion, read)
		w.Status.Members = []string{"ours"}
		return nil
	})))
	r.wantSent("PATCH status", "GET status", "PATCH status", "PATCH status")
	r.wantStored(w, "Ready=False/Lost@1 Provisioned=False/Lost@1 Foreign=True/Theirs@1 Reconciling=True/Lost@1")
	got := stored(r, w).Status
	got.Conditions = nil
	r.equal("fields", got, v1.Status{ObservedGeneration: 1, Count: 7, Details: map[string]string{"theirs": "1"}, Members: []string{"ours"}})
}

func TestConflictRetriesAreBounded(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.on("PATCH status", 0, after(func() { r.editStatus(w, func(w *v1.Widget) { w.Status.Count++ }) }))
	r.wantConflict(pass(r, guard, w, returns(reconcile.TerminalError(errBoom))))
	r.equal("five locked attempts, and the smallest write", stored(r, w).Status.Count, int64(6))
	r.wantStored(w, "Ready=False/ReconcileFailed@1 Provisioned=True/Created@1")
}

func TestWriteIsDroppedWhenAnotherPassGotThereFirst(t *testing.T) {
	for name, c := range map[string]struct {
		other func(*rig, *v1.Widget)
		want  string
	}{
		"conditions": {
			func(r *rig, w *v1.Widget) { _ = pass(r, newGuard[*v1.Widget](r), w, returns(errBoom)) },
			"Ready=False/ReconcileFailed@1 Provisioned=True/Created@1 Reconciling=True/ReconcileFailed@1",
		},
		"newer generation": {
			func(r *rig, w *v1.Widget) { r.editSpec(w); r.must(pass(r, newGuard[*v1.Widget](r), w, provision)) },
			"Ready=True/Satisfied@2 Provisioned=True/Created@2",
		},
		"top-level generation": {func(r *rig, w *v1.Widget) { r.patchStatus(w, `{"observedGeneration":null}`) }, ready},
		"newer stamp on an undeclared condition": {
			func(r *rig, w *v1.Widget) {
				r.editSpec(w)
				r.editStatus(w, func(w *v1.Widget) { conditions.MarkTrue(w, "Extra", "Newer", "") })
			}, ready + " Extra=True/Newer@2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r)
			r.wantConflict(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
				c.other(r, w)
				w.Status.Phase = "slow"
				conditions.MarkFalse(w, "Extra", "Older", "")
				r.wantConflict(status.Flush(ctx))
				return nil
			})))
			r.wantStored(w, c.want)
			r.equal("phase", stored(r, w).Status.Phase, "")
		})
	}
}

func TestSpecEditInMidPassIsNotClaimed(t *testing.T) {
	for name, edit := range map[string]func(*rig, *v1.Widget){
		"by a user":   func(r *rig, w *v1.Widget) { r.editSpec(w) },
		"by the body": func(r *rig, w *v1.Widget) { w.Spec.Size++; r.must(r.client.Update(r.Context(), w)) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			w := create(r, &v1.Widget{})
			r.must(pass(r, newGuard[*v1.Widget](r), w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
				edit(r, w)
				return provision(ctx, w)
			}))
			r.wantStored(w, ready)
			r.equal("top-level generation", stored(r, w).Status.ObservedGeneration, int64(1))
			r.wantKstatus(w, kstatus.InProgressStatus)
		})
	}
}

func TestNewerPassSeenThroughTheBodysOwnPatchIsNotOverwritten(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.wantConflict(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
		r.editSpec(w)
		r.must(pass(r, newGuard[*v1.Widget](r), w, provision))
		return r.client.Patch(ctx, w, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`)))
	})))
	r.wantStored(w, "Ready=True/Satisfied@2 Provisioned=True/Created@2")
}

func TestNothingLandsOnANamesake(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.must(pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error {
		r.delete(w)
		create(r, &v1.Widget{})
		r.patchStatus(w, `{"observedGeneration":1}`)
		r.editStatus(w, func(namesake *v1.Widget) { namesake.Status = *w.Status.DeepCopy() })
		w.Status.Phase = "of the old one"
		return nil
	})))
	r.equal("phase", stored(r, w).Status.Phase, "")
}

func TestSecondaryGuardWritesOnlyItsOwnSet(t *testing.T) {
	r := newRig(t)
	primary, w := readyWidget(r)
	secondary := newGuard(r, func(o *options) {
		o.Secondary, o.Conditions = true, conditions.NewSet("BackedUp", conditions.Positive("Snapshot"))
	})
	r.editSpec(w)
	end := reconcile.TerminalError(errBoom)
	backup := does(func(_ context.Context, w *v1.Widget) error {
		conditions.MarkFalse(w, "Provisioned", "NotMine", "")
		conditions.MarkTrue(w, "Snapshot", "Taken", "")
		return end
	})
	_ = pass(r, secondary, w, backup)
	const theirs = " BackedUp=False/ReconcileFailed@2 Snapshot=True/Taken@2"
	r.wantStored(w, ready+theirs)
	r.equal("top-level generation", stored(r, w).Status.ObservedGeneration, int64(1))

	r.must(pass(r, primary, w, returns(status.Waiting("Starting", "", 0))))
	r.sent()
	for _, end = range []error{end, status.Paused("")} {
		_ = pass(r, secondary, w, backup)
		r.must(pass(r, primary, w, returns(status.Waiting("Starting", "", 0))))
	}
	r.wantSent()

	end = nil
	r.must(pass(r, secondary, w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
		r.must(pass(r, primary, w, provision)) // in mid-pass: merged, not dropped
		return backup(ctx, w)
	}))
	r.wantStored(w, "Ready=True/Satisfied@2 Provisioned=True/Created@2 BackedUp=True/Satisfied@2 Snapshot=True/Taken@2")
}
