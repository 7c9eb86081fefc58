package shapes_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/core/rig"
)

var (
	backup   = conditions.NewSet("Ready", conditions.Positive("Complete"), conditions.Negative("Failed")).WithFinal("Complete", "Failed")
	complete = sets("Complete", "True", "Uploaded", nil)
	failed   = sets("Failed", "True", "Corrupt", nil)
)

func TestFinalConditionStaysThroughAnObjectsLife(t *testing.T) {
	members := []conditions.Member{conditions.Positive("Complete"), conditions.Negative("Failed")}
	for name, c := range map[string]struct {
		set          conditions.Set
		final        string
		end, reverse function
		want         string
		kstatus      kstatus.Status
	}{
		"complete": {backup, "Complete", complete, failed, "N: Ready=True/Uploaded@N Complete=True/Uploaded@N", kstatus.CurrentStatus},
		"failed": {
			backup, "Failed", func(ctx context.Context, w widget) error {
				return errors.Join(failed(ctx, w), sets("Complete", "False", "Corrupt", nil)(ctx, w))
			}, complete,
			"N: Ready=False/Corrupt@N Complete=False/Corrupt@1 Failed=True/Corrupt@N Stalled=True/Corrupt@N", kstatus.FailedStatus,
		},
		"no summary": {conditions.NewSet("", members...).WithFinal("Complete", "Failed"), "Complete", complete, failed, "N: Complete=True/Uploaded@N", kstatus.CurrentStatus},
		"the summary": {
			conditions.NewSet("Complete", conditions.Positive("Up"), conditions.Negative("Failed")).WithFinal("Complete", "Failed"), "Complete", sets("Up", "True", "Done", nil), failed,
			"N: Complete=True/Satisfied@N Up=True/Done@1", kstatus.CurrentStatus,
		},
		"its own summary": {conditions.NewSet("Complete").WithOwnSummary().WithFinal("Complete"), "Complete", complete, ends(nil), "N: Complete=True/Uploaded@N", kstatus.CurrentStatus},
	} {
		t.Run(name, func(t *testing.T) {
			l := lifeOf(rig.New(t), c.set)
			l.WantError(l.Reconcile(ends(rig.ErrBoom)))
			l.WantKstatus(l.Object, kstatus.InProgressStatus)
			for _, generation := range []string{"1", "2"} {
				want := strings.ReplaceAll(c.want, "N", generation)
				if generation == "1" {
					l.Step("the end", c.end, nil, want)
				} else {
					l.EditSpec(l.Object)
				}
				l.Step("an error", func(_ context.Context, w widget) error {
					l.Equal("the function reads it as True", conditions.IsTrue(w, c.final), true)
					return rig.ErrBoom
				}, rig.ErrBoom, want)
				l.Step("a terminal error", ends(errTerminal), rig.ErrBoom, want)
				l.Step("a wait", ends(rig.ErrWait), nil, want)
				l.Step("a panic", panics, rig.ErrPanicked, want)
				l.Step("lowered", sets(c.final, "False", "Undone", rig.ErrBoom), rig.ErrBoom, want)
				l.Step("reworded", sets(c.final, "True", "Again", nil), nil, want)
				l.Step("removed", func(ctx context.Context, w widget) error { conditions.Remove(w, c.final); return status.Flush(ctx) }, nil, want)
				l.Step("the other end", c.reverse, nil, want)
				l.WantKstatus(l.Object, c.kstatus)
			}

			before := conditions.Get(rig.Stored(l.Rig, l.Object), c.final).Stored
			l.Delete(l.Object)
			for _, err := range []error{rig.ErrBoom, nil} {
				l.Equal("the cleanup's error", errors.Is(l.Reconcile(cleansUp(l.Rig, err)), err), true)
				after := conditions.Get(rig.Stored(l.Rig, l.Object), c.final)
				before.ObservedGeneration = 3
				l.Equal("during deletion", after, conditions.Reading{Status: "True", Freshness: conditions.Fresh, Stored: before})
			}
			l.WantFinalizers(l.Object, rig.Theirs)
		})
	}
}

func TestCleanupErrorShowsBesideAFinalCondition(t *testing.T) {
	l := lifeOf(rig.New(t), backup)
	l.Must(l.Reconcile(complete))
	l.Delete(l.Object)
	l.Step("stored", cleansUp(l.Rig, rig.ErrBoom), rig.ErrBoom, "2: Ready=False/ReconcileFailed@2 Complete=True/Uploaded@2 Reconciling=True/ReconcileFailed@2")
}

func TestWorkThatHasEndedIsStoredHoweverTheReconcileEnds(t *testing.T) {
	for _, err := range []error{rig.ErrBoom, rig.ErrConflict, rig.ErrWait} {
		t.Run(err.Error(), func(t *testing.T) {
			l := lifeOf(rig.New(t), backup)
			_ = l.Reconcile(sets("Complete", "True", "Uploaded", err))
			l.Want("stored", "1: Ready=True/Uploaded@1 Complete=True/Uploaded@1")
		})
	}
}

func TestFinalConditionIsNotStoredWithoutTheRestOfTheStatus(t *testing.T) {
	l := lifeOf(rig.New(t), backup)
	l.WantError(l.Reconcile(func(ctx context.Context, w widget) error {
		w.Status.Phase = strings.Repeat("a location that is too long", 2)
		return complete(ctx, w)
	}), "phase")
	l.Want("refused", "-1: Ready=False/StatusRejected@1 Complete=Unknown/Pending@1 Reconciling=True/StatusRejected@1")

	l.WantConflict(l.Reconcile(func(ctx context.Context, w widget) error {
		l.PatchStatus(w, `{"members":["theirs"]}`)
		w.Status.Members = []string{"ours"}
		return complete(ctx, w)
	}))
	l.Equal("Complete, after a list was lost to another writer", rig.StoredStatus(l.Rig, l.Object, "Complete"), "Unknown")
}

func TestFinalConditionIsFreshInATypeWithNoGenerations(t *testing.T) {
	o := rig.NewOwn(t, rig.OwnSchema, func(o *status.Options[rig.Classic]) { o.Conditions = backup })
	runs := 0
	backUp := func(_ context.Context, obj rig.Classic) error {
		if conditions.IsTrue(obj, "Complete") {
			return rig.ErrBoom
		}
		runs++
		conditions.MarkTrue(obj, "Complete", "Uploaded", "")
		return nil
	}
	o.Must(o.Reconcile(backUp))
	o.EditSpec(o.Raw)
	o.WantError(o.Reconcile(backUp), "boom")
	o.WantAtRest(o.Raw, func() { _ = o.Reconcile(backUp) })
	o.Equal("runs, and whether it reads as complete", []any{runs, conditions.IsTrue(o.Current(), "Complete")}, []any{1, true})
	o.WantKstatus(o.Raw, kstatus.CurrentStatus)
}

func TestFinishedObjectFromBeforeTheGuardGetsNoBaseline(t *testing.T) {
	l := lifeOf(rig.New(t), backup)
	l.EditStatus(l.Object, func(w widget) { conditions.MarkTrue(w, "Complete", "Uploaded", "") })
	l.Options.Derive = func(w widget, _ status.Outcome) { conditions.MarkTrue(w, "Complete", "Reworded", "") }
	versions := l.Versions(l.Object)
	l.Step("stored", ends(rig.ErrBoom), rig.ErrBoom, "1: Complete=True/Uploaded@1 Ready=True/Uploaded@1")
	l.Equal("versions", len(versions()), 1)
}

func TestSmallestWriteLeavesAFinishedObjectAlone(t *testing.T) {
	l := lifeOf(rig.New(t), backup)
	l.Must(l.Reconcile(complete))
	l.Heartbeat(l.Object)
	for range 12 {
		l.WantError(l.Reconcile(func(_ context.Context, w widget) error { w.Status.Phase = "New"; return rig.ErrBoom }))
	}
	l.Want("stored", "1: Ready=True/Uploaded@1 Complete=True/Uploaded@1")
}

func TestFinalConditionDoesNotOutliveTheFieldsThatTheFunctionsUpdateDrops(t *testing.T) {
	l := lifeOf(rig.New(t), backup)
	finishes := func(flush bool) function {
		return func(ctx context.Context, w widget) error {
			w.Status.Phase = "in the bucket"
			if conditions.MarkTrue(w, "Complete", "Uploaded", ""); flush {
				l.Must(status.Flush(ctx))
			}
			w.Finalizers = w.Finalizers[1:]
			return errors.Join(l.Client.Update(ctx, w), status.Flush(ctx))
		}
	}
	l.WantError(l.Reconcile(finishes(false)), "call status.Flush first")
	l.Equal("Complete", rig.StoredStatus(l.Rig, l.Object, "Complete"), "Unknown")
	l.Must(l.Reconcile(finishes(true)))
	l.Equal("Complete and the result", []string{rig.StoredStatus(l.Rig, l.Object, "Complete"), rig.Stored(l.Rig, l.Object).Status.Phase}, []string{"True", "in the bucket"})
}

func TestOwnSummaryBesideAFinalCondition(t *testing.T) {
	t.Run("a bad end lowers it", func(t *testing.T) {
		l := lifeOf(rig.New(t), backup.WithOwnSummary())
		l.Must(l.Reconcile(synced))
		want := "1: Ready=False/Corrupt@1 Failed=True/Corrupt@1 Stalled=True/Corrupt@1"
		l.Show = func(w widget) string { conditions.Remove(w, "Complete"); return "1: " + rig.Brief(w) }
		l.Step("the end", sets("Failed", "True", "Corrupt", errTerminal), rig.ErrBoom, want)
		l.Step("for good", synced, nil, want)
	})
	t.Run("a good end replaces an old error", func(t *testing.T) {
		l := lifeOf(rig.New(t), backup.WithOwnSummary())
		l.WantError(l.Reconcile(ends(rig.ErrBoom)))
		l.Step("the end", complete, nil, "1: Ready=False/NotReported@1 Complete=True/Uploaded@1")
		l.Step("raised", sets("Ready", "True", "Synced", rig.ErrBoom), rig.ErrBoom, "1: Ready=True/Synced@1 Complete=True/Uploaded@1")
	})
}

func TestToleratedErrorDropsNothingThatComesWithTheEnd(t *testing.T) {
	l := lifeOf(rig.New(t), conditions.NewSet("Ready", conditions.Positive("Running"), conditions.Negative("Failed")).WithFinal("Failed"))
	l.Options.TolerateErrorsFor = time.Hour
	l.Must(l.Reconcile(sets("Running", "True", "Started", nil)))
	l.WantError(l.Reconcile(func(ctx context.Context, w widget) error {
		return errors.Join(failed(ctx, w), sets("Running", "False", "Corrupt", rig.ErrBoom)(ctx, w))
	}))
	l.Want("stored", "1: Ready=False/Corrupt@1 Running=False/Corrupt@1 Failed=True/Corrupt@1 Stalled=True/Corrupt@1")
}
