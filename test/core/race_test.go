package core_test

import (
	"context"
	"net/http"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

func TestStampsFromABackupAreOverwritten(t *testing.T) {
	for want, body := range map[string]body{
		ready: provision[*v1.Widget],
		"Ready=Unknown/Stale@1 Provisioned=Unknown/Stale@1 Reconciling=True/Stale@1":                   returns(nil),
		"Ready=Unknown/Pending@1 Provisioned=Unknown/Stale@1 Reconciling=True/Pending@1":               returns(errConflict),
		"Ready=False/ReconcileFailed@1 Provisioned=Unknown/Stale@1 Reconciling=True/ReconcileFailed@1": returns(errBoom),
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r)
			r.editStatus(w, func(w *v1.Widget) {
				w.Generation, w.Status.ObservedGeneration = 7, 7
				for _, conditionType := range []string{"Ready", "Provisioned", "Stalled"} {
					conditions.MarkTrue(w, conditionType, "Restored", "")
				}
			})
			_ = pass(r, guard, w, body)
			r.wantStored(w, want)
			if got := stored(r, w).Status.ObservedGeneration; got > 1 {
				t.Errorf("the top-level generation is still %d", got)
			}
		})
	}
}

func TestUnstampedConditionsAreFreshOnlyIfTheBodySetThem(t *testing.T) {
	set := func(w *v1.Widget) {
		meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Provisioned", Status: "True", Reason: "Plain"})
	}
	for want, edit := range map[string]func(*v1.Widget){
		"Provisioned=True/Plain@2 Ready=True/Satisfied@2":                         set,
		"Provisioned=True/Plain@1 Ready=Unknown/Stale@2 Reconciling=True/Stale@2": func(*v1.Widget) {},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			w := create(r, &v1.Widget{})
			r.editStatus(w, func(w *v1.Widget) { set(w); w.Status.ObservedGeneration = 1 }) // by the operator before it adopted the guard
			r.editSpec(w)
			r.must(pass(r, newGuard[*v1.Widget](r), w, does(func(_ context.Context, w *v1.Widget) error { edit(w); return nil })))
			r.wantStored(w, want)
		})
	}
}

func TestStampNeverMovesBack(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.editSpec(w)
	r.must(pass(r, guard, w, provision))
	r.must(pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error {
		meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Provisioned", Status: "False", Reason: "Copied", ObservedGeneration: 1})
		return nil
	})))
	r.wantStored(w, "Ready=False/Copied@2 Provisioned=False/Copied@2 Reconciling=True/Copied@2")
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

func TestBodyNeverRunsOnACopyOlderThanTheLastWrite(t *testing.T) {
	wantReady := func(r *rig) body {
		return does(func(_ context.Context, w *v1.Widget) error { r.equal("the body's copy", brief(w), ready); return nil })
	}
	t.Run("the cache catches up", func(t *testing.T) {
		r := newRig(t)
		guard, w := newGuard[*v1.Widget](r), create(r, &v1.Widget{})
		r.must(pass(r, guard, w, provision))
		r.sent()
		_, err := guard.Run(r.Context(), w, wantReady(r))
		r.must(err)
		r.wantSent()
		r.equal("the caller's copy", brief(w), ready)
	})
	for want, reader := range map[string]func() client.Reader{"GET status": func() client.Reader { return nil }, "": func() client.Reader { return admin }} {
		t.Run("the cache is stuck "+want, func(t *testing.T) {
			r := newRig(t)
			guard := newGuard(r, func(o *options) { o.APIReader = reader() })
			w := create(r, &v1.Widget{})
			r.frozen = w
			r.must(pass(r, guard, w, provision))
			r.sent()
			r.must(pass(r, guard, w, wantReady(r)))
			r.equal("requests", append(r.sent(), "")[0], want)
			r.delete(w)
			r.must(pass(r, guard, w, returns(errBoom)))
		})
	}
	t.Run("the write was an earlier process's", func(t *testing.T) {
		r := newRig(t)
		_, w := readyWidget(r)
		r.frozen = w
		r.editSpec(w)
		restarted := func() *status.Guard[*v1.Widget] { return newGuard(r, func(o *options) { o.VerifyCache = true }) }
		guard := restarted()
		r.must(pass(r, guard, w, provision))
		r.wantSent("GET status", "PATCH status")
		r.frozen = nil
		r.must(pass(r, guard, w, provision))
		r.wantSent()
		r.frozen = w
		r.delete(w)
		r.must(pass(r, restarted(), w, r.never("the body of a deleted object")))
	})
	t.Run("the write's reply was lost", func(t *testing.T) {
		r := newRig(t)
		guard, w := readyWidget(r)
		r.frozen = w
		r.on("PATCH status", 1, loseReply)
		r.wantError(pass(r, guard, w, returns(errBoom)), "lost")
		r.must(pass(r, guard, w, provision)) // against the cache, this is a no-op
		r.wantStored(w, ready)
	})
}

func TestOutcomeIsStoredAfterAFlushLosesItsReply(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.on("PATCH status", 1, loseReply)
	r.wantError(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
		conditions.MarkFalse(w, "Provisioned", "Resizing", "")
		return status.Flush(ctx)
	})), "lost")
	r.wantStored(w, "Ready=False/ReconcileFailed@1 Provisioned=False/Resizing@1 Reconciling=True/ReconcileFailed@1")
}

func TestEditsSurviveAFlushThatMayOrMayNotHaveLanded(t *testing.T) {
	for name, fault := range map[string]func(func() (*http.Response, error)) (*http.Response, error){"landed": loseReply, "did not": answer(500)} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r)
			r.on("PATCH status", 1, fault)
			r.must(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
				w.Status.Phase, w.Status.Count = "kept", 1
				conditions.MarkTrue(w, "Extra", "Kept", "")
				r.wantError(status.Flush(ctx), "flushing")
				w.Status.Count = 0
				return status.Flush(ctx)
			})))
			r.wantStored(w, ready+" Extra=True/Kept@1")
			r.equal("fields", []any{stored(r, w).Status.Phase, stored(r, w).Status.Count}, []any{"kept", int64(0)})
		})
	}
}
