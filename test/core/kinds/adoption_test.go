package kinds_test

import (
	"context"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

// This file tests what docs/adopting.md says of an upgrade and of a rollback.

// handWritten is the status of a healthy object, from an operator with no guard.
const handWritten = `{"conditions":[
	{"type":"Ready","status":"True","reason":"Available","message":"","lastTransitionTime":"2020-01-01T00:00:00Z"},
	{"type":"Synced","status":"True","reason":"Synced","message":"","lastTransitionTime":"2020-01-01T00:00:00Z"}]}`

func TestFirstGuardedReconcileOverAnExistingObject(t *testing.T) {
	withInputs := func(inputs ...conditions.Member) func(*status.Options[*v1.Plain]) {
		return func(o *status.Options[*v1.Plain]) { o.Conditions = conditions.NewSet("Ready", inputs...) }
	}
	for name, c := range map[string]struct {
		options       func(*status.Options[*v1.Plain])
		body          func(context.Context, *v1.Plain) error
		during, after string
	}{
		"with no new input, one write adds the generations": {
			withInputs(), rig.Idle[*v1.Plain],
			"Ready=True/Available@0 Synced=True/Synced@0",
			"Ready=True/Satisfied@1 Synced=True/Synced@0",
		},
		"a new input does not make it flap": {
			withInputs(conditions.Positive("Provisioned")), rig.Mark[*v1.Plain],
			"Ready=True/Available@0 Synced=True/Synced@0",
			"Ready=True/Satisfied@1 Synced=True/Synced@0 Provisioned=True/Created@1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			obj, guard := rig.Create(r, &v1.Plain{}), rig.NewGuard(r, c.options)
			r.PatchStatus(obj, handWritten)
			r.Must(rig.Reconcile(r, guard, obj, rig.Does(func(ctx context.Context, p *v1.Plain) error {
				r.WantStored(obj, c.during)
				r.WantKstatus(obj, kstatus.CurrentStatus)
				return c.body(ctx, p)
			})))
			r.WantSent("GET status", "PATCH status")
			r.WantStored(obj, c.after)
			r.WantKstatus(obj, kstatus.CurrentStatus)
			r.Equal("status.observedGeneration", rig.Stored(r, obj).Status.ObservedGeneration, int64(1))
			r.Equal("the year since which it is Ready", conditions.Get(rig.Stored(r, obj), "Ready").Stored.LastTransitionTime.UTC().Year(), 2020)
		})
	}
}

func TestNewDefaultReachesOnlyExistingObjectsWithNoStatus(t *testing.T) {
	r := rig.New(t)
	guard, seen := rig.InstallVariant(r, func(s *rig.SchemaProps) { delete(s.Properties, "observedGeneration") })
	unseen := rig.Raw(seen.GetKind())
	unseen.SetNamespace("default")
	unseen.SetName("unseen")
	r.Must(rig.Admin.Create(r.Context(), unseen))

	// The operator may be upgraded before its CRD.
	r.Must(rig.Reconcile(r, guard, seen, rig.Provision))
	r.WantStored(seen, rig.Ready)

	r.Upgrade(seen, func(s *rig.SchemaProps) {
		s.Properties["observedGeneration"] = rig.SchemaProps{Type: "integer"}
		rig.Defaulting("Ready", "Provisioned")(s)
	}, `{"observedGeneration":7}`, func(reply *unstructured.Unstructured, err error) bool {
		_, kept, _ := unstructured.NestedInt64(reply.Object, "status", "observedGeneration")
		return err == nil && kept
	})
	r.WantStored(seen, rig.Ready)
	r.WantKstatus(seen, kstatus.CurrentStatus)
	r.WantStored(unseen, "Ready=Unknown/Pending@0 Provisioned=Unknown/Pending@0")
	r.WantKstatus(unseen, kstatus.InProgressStatus)
}

// setReadyByHand does what an operator with no guard does, whose Go type has no
// status.observedGeneration.
func setReadyByHand(r *rig.Rig, obj *v1.Widget, update bool) {
	r.Helper()
	obj = rig.Stored(r, obj)
	obj.Status.ObservedGeneration = 0
	before := obj.DeepCopy()
	meta.SetStatusCondition(&obj.Status.Conditions, metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Available"})
	if update {
		r.Must(rig.Admin.Status().Update(r.Context(), obj))
	} else {
		r.Must(rig.Admin.Status().Patch(r.Context(), obj, client.MergeFrom(before)))
	}
}

func TestOldOperatorOnTheNewCRD(t *testing.T) {
	for name, c := range map[string]struct {
		update bool
		want   kstatus.Status
	}{
		"an update drops the default's generation": {true, kstatus.CurrentStatus},
		"a patch leaves it at -1":                  {false, kstatus.InProgressStatus},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			w := rig.Create(r, &v1.Widget{})
			setReadyByHand(r, w, c.update)
			r.WantKstatus(w, c.want)
		})
	}
}

func TestRollback(t *testing.T) {
	noKstatus := func(o *rig.Options) { o.DisableKstatus = true }
	retiring := func(o *rig.Options) {
		o.DisableKstatus, o.Retired = true, []string{status.ConditionReconciling, status.ConditionStalled, status.ConditionPaused}
	}
	terminal, standard := reconcile.TerminalError(rig.ErrBoom), func(*rig.Options) {}
	for name, c := range map[string]struct {
		releases []func(*rig.Options)
		last     error
		want     kstatus.Status
	}{
		"at once, from a healthy object":         {[]func(*rig.Options){standard}, nil, kstatus.CurrentStatus},
		"at once, Reconciling is left behind":    {[]func(*rig.Options){standard}, rig.ErrBoom, kstatus.InProgressStatus},
		"at once, Stalled is left behind":        {[]func(*rig.Options){standard}, terminal, kstatus.FailedStatus},
		"at once, from a guard that had neither": {[]func(*rig.Options){noKstatus}, terminal, kstatus.CurrentStatus},
		"after a release that retires both":      {[]func(*rig.Options){standard, retiring}, terminal, kstatus.CurrentStatus},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			w := rig.Create(r, &v1.Widget{})
			for _, release := range c.releases {
				err := rig.Reconcile(r, rig.NewGuard(r, release), w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
					r.Must(rig.Mark(ctx, w))
					return c.last
				}))
				r.Equal("the pass failed", err != nil, c.last != nil)
			}
			setReadyByHand(r, w, true)
			r.WantKstatus(w, c.want)
		})
	}
}

func TestLeftoverUpdateOfReadyIsNamedOnce(t *testing.T) {
	setReady := func(w *v1.Widget) { conditions.MarkTrue(w, "Ready", "Available", "") }
	for name, c := range map[string]struct {
		body  func(ctx context.Context, r *rig.Rig, w *v1.Widget, round int) error
		lines int
	}{
		"on the object of the pass": {func(ctx context.Context, r *rig.Rig, w *v1.Widget, _ int) error {
			setReady(w)
			return r.Client.Status().Update(ctx, w)
		}, 1},
		"on a copy of its own": {func(_ context.Context, r *rig.Rig, w *v1.Widget, _ int) error {
			r.EditStatus(w, setReady)
			return nil
		}, 1},
		"an update of anything else is fine": {func(ctx context.Context, r *rig.Rig, w *v1.Widget, _ int) error {
			w.Status.Count++
			return r.Client.Status().Update(ctx, w)
		}, 0},
		"so is a Ready that the guard itself changes back and forth": {func(_ context.Context, _ *rig.Rig, _ *v1.Widget, round int) error {
			return []error{nil, status.WaitingForEvent("Busy", "")}[round%2]
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r)
			ctx, lines := r.Logged()
			for round := range 12 {
				_, err := rig.ReconcileIn(ctx, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error { return c.body(ctx, r, w, round) }))
				r.Must(err)
			}
			r.Equal("log lines", strings.Count(lines.String(), "look for a leftover status update"), c.lines)
		})
	}
}

func TestSchemaThatRefusesTheGuardsConditionsIsExplained(t *testing.T) {
	const advice = "needs a valid lastUpdateTime in every condition"
	o := rig.NewOwn[rig.Classic](t, func(s *rig.SchemaProps) { rig.OwnSchema(s); rig.ConditionSchema(rig.RequireUpdateTime)(s) })
	ctx, lines := o.Logged()
	for range 2 {
		_, err := rig.ReconcileIn(ctx, o.Guard, o.Object, rig.Provision)
		o.WantError(err, advice)
	}
	if log := lines.String(); strings.Count(log, "The CRD refuses the baseline") != 1 || !strings.Contains(log, advice) {
		t.Errorf("the log does not explain the missing baseline once: %s", log)
	}
}

func TestDeriveFillsInARequiredUpdateTime(t *testing.T) {
	o := rig.NewOwn(t, func(s *rig.SchemaProps) { rig.OwnSchema(s); rig.ConditionSchema(rig.RequireUpdateTime)(s) }, func(o *status.Options[rig.Classic]) {
		o.Derive = func(obj rig.Classic, _ status.Outcome) {
			for i := range obj.Status.Conditions {
				if c := &obj.Status.Conditions[i]; c.LastUpdateTime.Before(&c.LastTransitionTime) {
					c.LastUpdateTime = c.LastTransitionTime
				}
			}
		}
	})
	o.Must(o.Reconcile(rig.Mark))
	o.Want(healthy)
	o.WantSent("PATCH status", "PATCH status")
	o.WantAtRest(o.Raw, func() { o.Must(o.Reconcile(rig.Mark)) })
}

func TestSlowCleanupShowsOnlyAfterAFlush(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard[*v1.Widget](r), rig.Create(r, &v1.Widget{})
	wrapped := finalizer.Wrap(r.Client, "example.com/slow", rig.Provision, rig.Does(func(ctx context.Context, _ *v1.Widget) error {
		r.WantStored(w, rig.Ready)
		r.Must(status.Flush(ctx))
		r.WantMessage(w, "Ready", "deletion waits for")
		return nil
	}))
	r.Must(rig.Reconcile(r, guard, w, wrapped))
	r.Delete(w)
	r.Must(rig.Reconcile(r, guard, w, wrapped))
	r.WantGone(w)
}
