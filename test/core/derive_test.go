package core_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/admission"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func phaseOf(w *v1.Widget) string {
	if ready := meta.FindStatusCondition(w.Status.Conditions, "Ready"); ready != nil {
		return "Is" + string(ready.Status)
	}
	return ""
}

func derivePhase(w *v1.Widget, _ status.Outcome) { w.Status.Phase = phaseOf(w) }

func deriving(derive func(*v1.Widget, status.Outcome)) func(*options) {
	return func(o *options) { o.Derive = derive }
}

// versions watches w, and returns a function that gives every version stored since.
func (r *rig) versions(w *v1.Widget) func() []*v1.Widget {
	c, err := client.NewWithWatch(server.Config, client.Options{Scheme: scheme, Mapper: admin.RESTMapper()})
	r.must(err)
	last := stored(r, w).ResourceVersion
	watch, err := c.Watch(r.Context(), &v1.WidgetList{}, client.MatchingLabels{"rig": r.name}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: last}})
	r.must(err)
	r.Cleanup(watch.Stop)
	return func() (all []*v1.Widget) {
		for now := stored(r, w).ResourceVersion; last != now; last = all[len(all)-1].ResourceVersion {
			event := <-watch.ResultChan()
			version, ok := event.Object.(*v1.Widget)
			if !ok {
				r.Fatalf("the watch gave %v", event)
			}
			all = append(all, version)
		}
		return all
	}
}

func TestPhaseAgreesWithReadyInEveryStoredVersion(t *testing.T) {
	r := newRig(t)
	refusing := r.admit(func(request *admission.Request) *metav1.Status {
		for _, c := range conditions.List(request.Object) {
			if c.Type == "Ready" && strings.Contains(c.Message, "boom") { // so only the smallest write gets through
				return admission.Deny(http.StatusBadRequest, metav1.StatusReasonBadRequest, "too much")
			}
		}
		return nil
	})
	refusing.Store(false)
	var seen []string
	guard := newGuard(r, deriving(func(w *v1.Widget, o status.Outcome) {
		derivePhase(w, o)
		seen = append(seen, fmt.Sprintf("%s/%s/%t/%t", o.Kind, o.Reason, o.Terminal, w.DeletionTimestamp != nil))
	}))
	w := create(r, &v1.Widget{})
	versions := r.versions(w)
	step := func(want, outcome string, b body) {
		t.Helper()
		seen = nil
		_ = pass(r, guard, w, finalizer.Wrap(r.client, "example.com/held", b, returns(status.Waiting("Draining", "", 0))))
		r.equal("phase after "+outcome, stored(r, w).Status.Phase, want)
		r.equal(fmt.Sprintf("%s among %v", outcome, seen), slices.Contains(seen, outcome), true)
	}
	heal := func() { t.Helper(); step("IsTrue", "Succeeded//false/false", provision) }

	step("IsTrue", "Baseline//false/false", provision)
	step("IsFalse", "Failed/Panic/false/false", does(func(context.Context, *v1.Widget) error { panic("oops") }))
	heal()
	step("IsFalse", "Failed/StatusRejected/false/false", does(func(_ context.Context, w *v1.Widget) error {
		for i := range 33 {
			w.Status.Conditions = append(w.Status.Conditions, metav1.Condition{Type: fmt.Sprint("not a type ", i)})
		}
		return nil
	}))
	heal()
	step("IsFalse", "Failed/ReconcileFailed/true/false", returns(reconcile.TerminalError(errBoom)))
	heal()
	refusing.Store(true)
	step("IsFalse", "Failed/StatusRejected/false/false", returns(errBoom))
	r.wantMessage(w, "Ready", "could not be stored")
	refusing.Store(false)
	heal()
	step("IsTrue", "Undecided//false/false", does(func(ctx context.Context, w *v1.Widget) error {
		w.Status.Phase = "TheBodysOwn"
		conditions.MarkFalse(w, "Provisioned", "Resizing", "")
		r.must(status.Flush(ctx))
		r.equal("phase in memory", w.Status.Phase, "IsFalse")
		_, err := provision(ctx, w)
		return err
	}))
	r.editSpec(w)
	step("IsUnknown", "Paused/Paused/false/false", returns(status.Paused("by hand")))
	step("IsFalse", "Waiting/Soon/false/false", returns(status.Waiting("Soon", "", 0)))
	heal()
	r.delete(w)
	step("IsFalse", "Waiting/Draining/false/true", provision)

	all := versions()
	r.equal("enough versions", len(all) > 15, true)
	for _, version := range all {
		r.equal("phase beside "+brief(version), version.Status.Phase, phaseOf(version))
	}
}

func TestDeriveRewordsAndComesToRest(t *testing.T) {
	r := newRig(t)
	guard := newGuard(r, deriving(func(w *v1.Widget, _ status.Outcome) {
		for i := range w.Status.Conditions {
			c := &w.Status.Conditions[i]
			c.Message = "widget: " + c.Message // not idempotent
			if c.Type == "Ready" && c.Status == metav1.ConditionUnknown {
				c.Status, c.Reason = metav1.ConditionFalse, "Creating"
			} else if c.Reason == conditions.ReasonSatisfied {
				c.Reason = "all is well"
			}
		}
	}))
	w := create(r, &v1.Widget{})
	r.must(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
		r.wantStored(w, "Ready=False/Creating@1 Provisioned=Unknown/Pending@1 Reconciling=True/Pending@1")
		_, err := provision(ctx, w)
		return err
	})))
	r.editStatus(w, func(w *v1.Widget) { conditions.MarkTrue(w, "Theirs", conditions.ReasonSatisfied, "theirs") })
	r.wantAtRest(w, func() {
		r.must(pass(r, guard, w, provision))
		r.must(pass(r, guard, w, returns(nil)))
	})
	r.wantStored(w, "Ready=True/AllIsWell@1 Provisioned=True/Created@1 Theirs=True/Satisfied@1")
	r.equal("message", conditions.Get(stored(r, w), "Provisioned").Stored.Message, "widget: it exists")
}

func TestFaultyFunctionLosesNoFailure(t *testing.T) {
	for name, c := range map[string]struct {
		option func(*options)
		says   string
	}{
		"Derive panics": {deriving(func(*v1.Widget, status.Outcome) { panic("oops") }), "in Options.Derive: panic: oops"},
		"Derive raises the summary": {deriving(func(w *v1.Widget, _ status.Outcome) {
			conditions.MarkTrue(w, "Ready", "Fine", "")
			conditions.MarkFalse(w, "Provisioned", "Not", "")
			w.Status.Phase = "Running"
		}), "Options.Derive changed"},
		"Derive removes the summary": {deriving(func(w *v1.Widget, _ status.Outcome) { conditions.Remove(w, "Ready") }), "removed the condition Ready"},
		"Derive adds a condition":    {deriving(func(w *v1.Widget, _ status.Outcome) { conditions.MarkTrue(w, "New", "X", "") }), "added the condition New"},
		"Derive sets the generation": {deriving(func(w *v1.Widget, _ status.Outcome) { w.Status.ObservedGeneration = 9 }), "use Options.ObservedGeneration"},
		"Summarize panics": {func(o *options) {
			o.Summarize = func(conditions.Set, metav1.Object) conditions.Verdict { panic("oops") }
		}, "in Options.Summarize: panic: oops"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			_, w := readyWidget(r)
			guard := newGuard(r, c.option)
			r.wantError(pass(r, guard, w, returns(errBoom)), "boom", c.says)
			r.wantStored(w, "Ready=False/ReconcileFailed@1 Provisioned=True/Created@1 Reconciling=True/ReconcileFailed@1")
			r.wantMessage(w, "Ready", "boom")

			r.wantError(pass(r, guard, w, does(func(context.Context, *v1.Widget) error { panic("the body's") })), "the body's")
			r.wantMessage(w, "Ready", "the body's")

			r.wantError(pass(r, guard, w, provision), c.says)
			r.wantMessage(w, "Ready", c.says)
			r.equal("Ready", conditions.IsFalse(stored(r, w), "Ready"), true)
			r.equal("phase", stored(r, w).Status.Phase, "")
		})
	}
}

func TestHookThatPanicsOnAConflictLosesNoFailure(t *testing.T) {
	r := newRig(t)
	_, w := readyWidget(r)
	guard := newGuard(r, func(o *options) {
		o.Hooks = []status.Hook{func(context.Context, status.Report) { panic("the hook's") }}
	})
	err := pass(r, guard, w, does(func(context.Context, *v1.Widget) error {
		r.patchStatus(w, `{"count":1}`)
		return errBoom
	}))
	r.equal("the panic goes on", errors.Is(err, errPanicked), true)
	r.wantMessage(w, "Ready", "boom")
}

func TestFailureShowsEvenIfTheServerRefusesWhatIsDerived(t *testing.T) {
	tooLong := deriving(func(w *v1.Widget, _ status.Outcome) { w.Status.Phase = strings.Repeat("x", 41) })
	t.Run("a healthy object", func(t *testing.T) {
		r := newRig(t)
		_, w := readyWidget(r)
		r.wantError(pass(r, newGuard(r, tooLong), w, returns(errBoom)), "boom", "status.phase")
		r.wantStored(w, "Ready=False/StatusRejected@1 Provisioned=True/Created@1")
	})
	t.Run("a new object", func(t *testing.T) {
		r := newRig(t)
		w := create(r, &v1.Widget{})
		r.wantError(pass(r, newGuard(r, tooLong), w, returns(errBoom)), "boom", "status.phase")
		r.wantMessage(w, "Ready", "status.phase", "boom")
	})
}

func TestFieldDerivedFromAChangingMessageIsLimitedLikeTheMessage(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, deriving(func(w *v1.Widget, o status.Outcome) { w.Status.Details = map[string]string{"error": o.Message} }))
	for range 10 {
		r.wantError(pass(r, guard, w, returns(fmt.Errorf("failed at %d", time.Now().UnixNano()))), "failed at")
	}
	r.equal("writes: the failure, and three changes of wording", len(r.sent()), 4)
	r.wantMessage(w, "Ready", stored(r, w).Status.Details["error"])
}

func TestPhaseOfANewOutcomeIsNeverPostponed(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, func(o *options) { o.DisableKstatus = true }, deriving(func(w *v1.Widget, o status.Outcome) {
		switch {
		case o.Terminal:
			w.Status.Phase = "Failed"
		case o.Kind == status.OutcomeFailed:
			w.Status.Phase = "Retrying"
		}
	}))
	for i := range 5 {
		_ = pass(r, guard, w, returns(fmt.Errorf("request %d failed", i)))
	}
	r.wantError(pass(r, guard, w, returns(reconcile.TerminalError(errBoom))), "boom")
	r.equal("phase", stored(r, w).Status.Phase, "Failed")
}

func TestDeriveKeepsTheLimitOnARejectionsChangingText(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, deriving(func(*v1.Widget, status.Outcome) {}))
	versions := r.versions(w)
	for i := range 10 {
		r.wantError(pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error {
			w.Status.Conditions = append(w.Status.Conditions, metav1.Condition{Type: fmt.Sprint("not a type ", i)})
			return nil
		})), "not a type")
	}
	r.equal("versions: the failure, and three changes of wording", len(versions()), 4)
}
