package core_test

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
)

// This file tests what docs/adopting.md says of an upgrade and of a rollback.

// handWritten is the status of a healthy object, from an operator with no guard.
const handWritten = `{"conditions":[
	{"type":"Ready","status":"True","reason":"Available","message":"","lastTransitionTime":"2020-01-01T00:00:00Z"},
	{"type":"Synced","status":"True","reason":"Synced","message":"","lastTransitionTime":"2020-01-01T00:00:00Z"}]}`

func TestFirstGuardedPassOverAnExistingObject(t *testing.T) {
	withInputs := func(inputs ...conditions.Member) func(*status.Options[*v1.Plain]) {
		return func(o *status.Options[*v1.Plain]) { o.Conditions = conditions.NewSet("Ready", inputs...) }
	}
	for name, c := range map[string]struct {
		options       func(*status.Options[*v1.Plain])
		body          func(context.Context, *v1.Plain) error
		during, after string
	}{
		"with no new input, one write adds the generations": {
			withInputs(), idle[*v1.Plain],
			"Ready=True/Available@0 Synced=True/Synced@0",
			"Ready=True/Satisfied@1 Synced=True/Synced@0",
		},
		"a new input does not make it flap": {
			withInputs(conditions.Positive("Provisioned")), mark[*v1.Plain],
			"Ready=True/Available@0 Synced=True/Synced@0",
			"Ready=True/Satisfied@1 Synced=True/Synced@0 Provisioned=True/Created@1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			obj, guard := create(r, &v1.Plain{}), newGuard(r, c.options)
			r.patchStatus(obj, handWritten)
			r.must(pass(r, guard, obj, does(func(ctx context.Context, p *v1.Plain) error {
				r.wantStored(obj, c.during)
				r.wantKstatus(obj, kstatus.CurrentStatus)
				return c.body(ctx, p)
			})))
			r.wantSent("GET status", "PATCH status")
			r.wantStored(obj, c.after)
			r.wantKstatus(obj, kstatus.CurrentStatus)
			r.equal("status.observedGeneration", stored(r, obj).Status.ObservedGeneration, int64(1))
			r.equal("the year since which it is Ready", conditions.Get(stored(r, obj), "Ready").Stored.LastTransitionTime.UTC().Year(), 2020)
		})
	}
}

func TestNewDefaultReachesOnlyExistingObjectsWithNoStatus(t *testing.T) {
	r := newRig(t)
	guard, seen := installVariant(r, func(s *schemaProps) { delete(s.Properties, "observedGeneration") })
	unseen := raw(seen.GetKind())
	unseen.SetNamespace("default")
	unseen.SetName("unseen")
	r.must(admin.Create(r.Context(), unseen))

	// The operator may be upgraded before its CRD.
	r.must(pass(r, guard, seen, provision))
	r.wantStored(seen, ready)

	r.upgrade(seen, func(s *schemaProps) {
		s.Properties["observedGeneration"] = schemaProps{Type: "integer"}
		defaulting("Ready", "Provisioned")(s)
	}, `{"observedGeneration":7}`, func(reply *unstructured.Unstructured, err error) bool {
		_, kept, _ := unstructured.NestedInt64(reply.Object, "status", "observedGeneration")
		return err == nil && kept
	})
	r.wantStored(seen, ready)
	r.wantKstatus(seen, kstatus.CurrentStatus)
	r.wantStored(unseen, "Ready=Unknown/Pending@0 Provisioned=Unknown/Pending@0")
	r.wantKstatus(unseen, kstatus.InProgressStatus)
}

// setReadyByHand does what an operator with no guard does, whose Go type has no
// status.observedGeneration.
func setReadyByHand(r *rig, obj *v1.Widget, update bool) {
	r.Helper()
	obj = stored(r, obj)
	obj.Status.ObservedGeneration = 0
	before := obj.DeepCopy()
	meta.SetStatusCondition(&obj.Status.Conditions, metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, Reason: "Available"})
	if update {
		r.must(admin.Status().Update(r.Context(), obj))
	} else {
		r.must(admin.Status().Patch(r.Context(), obj, client.MergeFrom(before)))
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
			r := newRig(t)
			w := create(r, &v1.Widget{})
			setReadyByHand(r, w, c.update)
			r.wantKstatus(w, c.want)
		})
	}
}

func TestRollback(t *testing.T) {
	noKstatus := func(o *options) { o.DisableKstatus = true }
	retiring := func(o *options) {
		o.DisableKstatus, o.Retired = true, []string{status.ConditionReconciling, status.ConditionStalled, status.ConditionPaused}
	}
	terminal, standard := reconcile.TerminalError(errBoom), func(*options) {}
	for name, c := range map[string]struct {
		releases []func(*options)
		last     error
		want     kstatus.Status
	}{
		"at once, from a healthy object":         {[]func(*options){standard}, nil, kstatus.CurrentStatus},
		"at once, Reconciling is left behind":    {[]func(*options){standard}, errBoom, kstatus.InProgressStatus},
		"at once, Stalled is left behind":        {[]func(*options){standard}, terminal, kstatus.FailedStatus},
		"at once, from a guard that had neither": {[]func(*options){noKstatus}, terminal, kstatus.CurrentStatus},
		"after a release that retires both":      {[]func(*options){standard, retiring}, terminal, kstatus.CurrentStatus},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			w := create(r, &v1.Widget{})
			for _, release := range c.releases {
				err := pass(r, newGuard(r, release), w, does(func(ctx context.Context, w *v1.Widget) error {
					r.must(mark(ctx, w))
					return c.last
				}))
				r.equal("the pass failed", err != nil, c.last != nil)
			}
			setReadyByHand(r, w, true)
			r.wantKstatus(w, c.want)
		})
	}
}

func TestLeftoverUpdateOfReadyIsNamedOnce(t *testing.T) {
	setReady := func(w *v1.Widget) { conditions.MarkTrue(w, "Ready", "Available", "") }
	for name, c := range map[string]struct {
		body  func(ctx context.Context, r *rig, w *v1.Widget, round int) error
		lines int
	}{
		"on the object of the pass": {func(ctx context.Context, r *rig, w *v1.Widget, _ int) error {
			setReady(w)
			return r.client.Status().Update(ctx, w)
		}, 1},
		"on a copy of its own": {func(_ context.Context, r *rig, w *v1.Widget, _ int) error {
			r.editStatus(w, setReady)
			return nil
		}, 1},
		"an update of anything else is fine": {func(ctx context.Context, r *rig, w *v1.Widget, _ int) error {
			w.Status.Count++
			return r.client.Status().Update(ctx, w)
		}, 0},
		"so is a Ready that the guard itself changes back and forth": {func(_ context.Context, _ *rig, _ *v1.Widget, round int) error {
			return []error{nil, status.WaitingForEvent("Busy", "")}[round%2]
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r)
			ctx, lines := r.logged()
			for round := range 12 {
				_, err := passIn(ctx, guard, w, does(func(ctx context.Context, w *v1.Widget) error { return c.body(ctx, r, w, round) }))
				r.must(err)
			}
			r.equal("log lines", strings.Count(lines.String(), "look for a leftover status update"), c.lines)
		})
	}
}

func TestSchemaThatRefusesTheGuardsConditionsIsExplained(t *testing.T) {
	const advice = "needs a valid lastUpdateTime in every condition"
	o := newOwn[classic](t, func(s *schemaProps) { ownSchema(s); conditionSchema(requireUpdateTime)(s) })
	ctx, lines := o.logged()
	for range 2 {
		_, err := passIn(ctx, o.guard, o.obj, provision)
		o.wantError(err, advice)
	}
	if log := lines.String(); strings.Count(log, "The CRD refuses the baseline") != 1 || !strings.Contains(log, advice) {
		t.Errorf("the log does not explain the missing baseline once: %s", log)
	}
}

func requireUpdateTime(s *schemaProps) { s.Required = append(s.Required, "lastUpdateTime") }

func TestDeriveFillsInARequiredUpdateTime(t *testing.T) {
	o := newOwn(t, func(s *schemaProps) { ownSchema(s); conditionSchema(requireUpdateTime)(s) }, func(o *status.Options[classic]) {
		o.Derive = func(obj classic, _ status.Outcome) {
			for i := range obj.Status.Conditions {
				if c := &obj.Status.Conditions[i]; c.LastUpdateTime.Before(&c.LastTransitionTime) {
					c.LastUpdateTime = c.LastTransitionTime
				}
			}
		}
	})
	o.must(o.pass(mark))
	o.want(healthy)
	o.wantSent("PATCH status", "PATCH status")
	o.wantAtRest(o.raw, func() { o.must(o.pass(mark)) })
}

func TestSlowCleanupShowsOnlyAfterAFlush(t *testing.T) {
	r := newRig(t)
	guard, w := newGuard[*v1.Widget](r), create(r, &v1.Widget{})
	wrapped := finalizer.Wrap(r.client, "example.com/slow", provision, does(func(ctx context.Context, _ *v1.Widget) error {
		r.wantStored(w, ready)
		r.must(status.Flush(ctx))
		r.wantMessage(w, "Ready", "deletion waits for")
		return nil
	}))
	r.must(pass(r, guard, w, wrapped))
	r.delete(w)
	r.must(pass(r, guard, w, wrapped))
	r.wantGone(w)
}
