package writes_test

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
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestConflictMergesBothWriters(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.PatchStatus(w, `{"phase":"old","details":{"drop":"1"}}`)
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		r.EditStatus(w, func(w *v1.Widget) {
			conditions.MarkTrue(w, "Foreign", "Theirs", "")
			w.Status.Count, w.Status.Details["theirs"] = 7, "1"
		})
		read := w.ResourceVersion
		conditions.MarkFalse(w, "Provisioned", "Lost", "")
		w.Status.Phase, w.Status.Details = "", nil
		r.Must(status.Flush(ctx))
		r.Equal("version in memory, whose spec and metadata are still the old", w.ResourceVersion, read)
		w.Status.Members = []string{"ours"}
		return nil
	})))
	r.WantSent("PATCH status", "GET status", "PATCH status", "PATCH status")
	r.WantStored(w, "Ready=False/Lost@1 Provisioned=False/Lost@1 Foreign=True/Theirs@1 Reconciling=True/Lost@1")
	got := rig.Stored(r, w).Status
	got.Conditions = nil
	r.Equal("fields", got, v1.Status{ObservedGeneration: 1, Count: 7, Details: map[string]string{"theirs": "1"}, Members: []string{"ours"}})
}

func TestConflictRetriesAreBounded(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.On("PATCH status", 0, rig.After(func() { r.EditStatus(w, func(w *v1.Widget) { w.Status.Count++ }) }))
	r.WantConflict(rig.Reconcile(r, guard, w, rig.Returns(reconcile.TerminalError(rig.ErrBoom))))
	r.Equal("five locked attempts, and the smallest write", rig.Stored(r, w).Status.Count, int64(6))
	r.WantStored(w, "Ready=False/ReconcileFailed@1 Provisioned=True/Created@1")
}

func TestWriteIsDroppedWhenAnotherReconcileGotThereFirst(t *testing.T) {
	for name, c := range map[string]struct {
		other func(*rig.Rig, *v1.Widget)
		want  string
	}{
		"conditions": {
			func(r *rig.Rig, w *v1.Widget) {
				_ = rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, rig.Returns(rig.ErrBoom))
			},
			"Ready=False/ReconcileFailed@1 Provisioned=True/Created@1 Reconciling=True/ReconcileFailed@1",
		},
		"newer generation": {
			func(r *rig.Rig, w *v1.Widget) {
				r.EditSpec(w)
				r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, rig.Provision))
			},
			"Ready=True/Satisfied@2 Provisioned=True/Created@2",
		},
		"top-level generation": {func(r *rig.Rig, w *v1.Widget) { r.PatchStatus(w, `{"observedGeneration":null}`) }, rig.Ready},
		"newer stamp on an undeclared condition": {
			func(r *rig.Rig, w *v1.Widget) {
				r.EditSpec(w)
				r.EditStatus(w, func(w *v1.Widget) { conditions.MarkTrue(w, "Extra", "Newer", "") })
			}, rig.Ready + " Extra=True/Newer@2",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r)
			r.WantConflict(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
				c.other(r, w)
				w.Status.Phase = "slow"
				conditions.MarkFalse(w, "Extra", "Older", "")
				r.WantConflict(status.Flush(ctx))
				return nil
			})))
			r.WantStored(w, c.want)
			r.Equal("phase", rig.Stored(r, w).Status.Phase, "")
		})
	}
}

func TestSpecEditInMidReconcileIsNotClaimed(t *testing.T) {
	for name, edit := range map[string]func(*rig.Rig, *v1.Widget){
		"by a user":   func(r *rig.Rig, w *v1.Widget) { r.EditSpec(w) },
		"by the body": func(r *rig.Rig, w *v1.Widget) { w.Spec.Size++; r.Must(r.Client.Update(r.Context(), w)) },
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			w := rig.Create(r, &v1.Widget{})
			r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
				edit(r, w)
				return rig.Provision(ctx, w)
			}))
			r.WantStored(w, rig.Ready)
			r.Equal("top-level generation", rig.Stored(r, w).Status.ObservedGeneration, int64(1))
			r.WantKstatus(w, kstatus.InProgressStatus)
		})
	}
}

func TestNewerReconcileSeenThroughTheFunctionsOwnPatchIsNotOverwritten(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.WantConflict(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		r.EditSpec(w)
		r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, rig.Provision))
		return r.Client.Patch(ctx, w, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"a":"b"}}}`)))
	})))
	r.WantStored(w, "Ready=True/Satisfied@2 Provisioned=True/Created@2")
}

func TestNothingLandsOnANamesake(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
		r.Delete(w)
		rig.Create(r, &v1.Widget{})
		r.PatchStatus(w, `{"observedGeneration":1}`)
		r.EditStatus(w, func(namesake *v1.Widget) { namesake.Status = *w.Status.DeepCopy() })
		w.Status.Phase = "of the old one"
		return nil
	})))
	r.Equal("phase", rig.Stored(r, w).Status.Phase, "")
}

func TestSecondaryGuardWritesOnlyItsOwnSet(t *testing.T) {
	r := rig.New(t)
	primary, w := rig.ReadyWidget(r)
	secondary := rig.NewGuard(r, func(o *rig.Options) {
		o.Secondary, o.Conditions = true, conditions.NewSet("BackedUp", conditions.Positive("Snapshot"))
	})
	r.EditSpec(w)
	end := reconcile.TerminalError(rig.ErrBoom)
	backup := rig.Does(func(_ context.Context, w *v1.Widget) error {
		conditions.MarkFalse(w, "Provisioned", "NotMine", "")
		conditions.MarkTrue(w, "Snapshot", "Taken", "")
		return end
	})
	_ = rig.Reconcile(r, secondary, w, backup)
	const theirs = " BackedUp=False/ReconcileFailed@2 Snapshot=True/Taken@2"
	r.WantStored(w, rig.Ready+theirs)
	r.Equal("top-level generation", rig.Stored(r, w).Status.ObservedGeneration, int64(1))

	r.Must(rig.Reconcile(r, primary, w, rig.Returns(status.Waiting("Starting", "", 0))))
	r.Sent()
	for _, end = range []error{end, status.Paused("")} {
		_ = rig.Reconcile(r, secondary, w, backup)
		r.Must(rig.Reconcile(r, primary, w, rig.Returns(status.Waiting("Starting", "", 0))))
	}
	r.WantSent()

	end = nil
	r.Must(rig.Reconcile(r, secondary, w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
		r.Must(rig.Reconcile(r, primary, w, rig.Provision)) // in mid-pass: merged, not dropped
		return backup(ctx, w)
	}))
	r.WantStored(w, "Ready=True/Satisfied@2 Provisioned=True/Created@2 BackedUp=True/Satisfied@2 Snapshot=True/Taken@2")
}
