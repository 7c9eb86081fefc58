package guard_test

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
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/admission"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func phaseOf(w *v1.Widget) string {
	if ready := meta.FindStatusCondition(w.Status.Conditions, "Ready"); ready != nil {
		return "Is" + string(ready.Status)
	}
	return ""
}

func derivePhase(w *v1.Widget, _ status.Outcome) { w.Status.Phase = phaseOf(w) }

func deriving(derive func(*v1.Widget, status.Outcome)) func(*rig.Options) {
	return func(o *rig.Options) { o.Derive = derive }
}

func TestPhaseAgreesWithReadyInEveryStoredVersion(t *testing.T) {
	r := rig.New(t)
	refusing := r.Admit(func(request *admission.Request) *metav1.Status {
		for _, c := range conditions.List(request.Object) {
			if c.Type == "Ready" && strings.Contains(c.Message, "boom") { // so only the smallest write gets through
				return admission.Deny(http.StatusBadRequest, metav1.StatusReasonBadRequest, "too much")
			}
		}
		return nil
	})
	refusing.Store(false)
	var seen []string
	guard := rig.NewGuard(r, deriving(func(w *v1.Widget, o status.Outcome) {
		derivePhase(w, o)
		seen = append(seen, fmt.Sprintf("%s/%s/%t/%t", o.Kind, o.Reason, o.Terminal, w.DeletionTimestamp != nil))
	}))
	w := rig.Create(r, &v1.Widget{})
	versions := r.Versions(w)
	step := func(want, outcome string, b rig.Function) {
		t.Helper()
		seen = nil
		_ = rig.Reconcile(r, guard, w, finalizer.Wrap(r.Client, "example.com/held", b, rig.Returns(status.Waiting("Draining", "", 0))))
		r.Equal("phase after "+outcome, rig.Stored(r, w).Status.Phase, want)
		r.Equal(fmt.Sprintf("%s among %v", outcome, seen), slices.Contains(seen, outcome), true)
	}
	heal := func() { t.Helper(); step("IsTrue", "Succeeded//false/false", rig.Provision) }

	step("IsTrue", "Baseline//false/false", rig.Provision)
	step("IsFalse", "Failed/Panic/false/false", rig.Does(func(context.Context, *v1.Widget) error { panic("oops") }))
	heal()
	step("IsFalse", "Failed/StatusRejected/false/false", rig.Does(func(_ context.Context, w *v1.Widget) error {
		for i := range 33 {
			w.Status.Conditions = append(w.Status.Conditions, metav1.Condition{Type: fmt.Sprint("not a type ", i)})
		}
		return nil
	}))
	heal()
	step("IsFalse", "Failed/ReconcileFailed/true/false", rig.Returns(reconcile.TerminalError(rig.ErrBoom)))
	heal()
	refusing.Store(true)
	step("IsFalse", "Failed/StatusRejected/false/false", rig.Returns(rig.ErrBoom))
	r.WantMessage(w, "Ready", "could not be stored")
	refusing.Store(false)
	heal()
	step("IsTrue", "Undecided//false/false", rig.Does(func(ctx context.Context, w *v1.Widget) error {
		w.Status.Phase = "TheBodysOwn"
		conditions.MarkFalse(w, "Provisioned", "Resizing", "")
		r.Must(status.Flush(ctx))
		r.Equal("phase in memory", w.Status.Phase, "IsFalse")
		_, err := rig.Provision(ctx, w)
		return err
	}))
	r.EditSpec(w)
	step("IsUnknown", "Paused/Paused/false/false", rig.Returns(status.Paused("by hand")))
	step("IsFalse", "Waiting/Soon/false/false", rig.Returns(status.Waiting("Soon", "", 0)))
	heal()
	r.Delete(w)
	step("IsFalse", "Waiting/Draining/false/true", rig.Provision)

	all := versions()
	r.Equal("enough versions", len(all) > 15, true)
	for _, version := range all {
		r.Equal("phase beside "+rig.Brief(version), version.Status.Phase, phaseOf(version))
	}
}

func TestDeriveRewordsAndComesToRest(t *testing.T) {
	r := rig.New(t)
	guard := rig.NewGuard(r, deriving(func(w *v1.Widget, _ status.Outcome) {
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
	w := rig.Create(r, &v1.Widget{})
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		r.WantStored(w, "Ready=False/Creating@1 Provisioned=Unknown/Pending@1 Reconciling=True/Pending@1")
		_, err := rig.Provision(ctx, w)
		return err
	})))
	r.EditStatus(w, func(w *v1.Widget) { conditions.MarkTrue(w, "Theirs", conditions.ReasonSatisfied, "theirs") })
	r.WantAtRest(w, func() {
		r.Must(rig.Reconcile(r, guard, w, rig.Provision))
		r.Must(rig.Reconcile(r, guard, w, rig.Returns(nil)))
	})
	r.WantStored(w, "Ready=True/AllIsWell@1 Provisioned=True/Created@1 Theirs=True/Satisfied@1")
	r.Equal("message", conditions.Get(rig.Stored(r, w), "Provisioned").Stored.Message, "widget: it exists")
}

func TestFaultyFunctionLosesNoFailure(t *testing.T) {
	for name, c := range map[string]struct {
		option func(*rig.Options)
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
		"Summarize panics": {func(o *rig.Options) {
			o.Summarize = func(conditions.Set, metav1.Object) conditions.Verdict { panic("oops") }
		}, "in Options.Summarize: panic: oops"},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			_, w := rig.ReadyWidget(r)
			guard := rig.NewGuard(r, c.option)
			r.WantError(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)), "boom", c.says)
			r.WantStored(w, "Ready=False/ReconcileFailed@1 Provisioned=True/Created@1 Reconciling=True/ReconcileFailed@1")
			r.WantMessage(w, "Ready", "boom")

			r.WantError(rig.Reconcile(r, guard, w, rig.Does(func(context.Context, *v1.Widget) error { panic("the body's") })), "the body's")
			r.WantMessage(w, "Ready", "the body's")

			r.WantError(rig.Reconcile(r, guard, w, rig.Provision), c.says)
			r.WantMessage(w, "Ready", c.says)
			r.Equal("Ready", conditions.IsFalse(rig.Stored(r, w), "Ready"), true)
			r.Equal("phase", rig.Stored(r, w).Status.Phase, "")
		})
	}
}

func TestHookThatPanicsOnAConflictLosesNoFailure(t *testing.T) {
	r := rig.New(t)
	_, w := rig.ReadyWidget(r)
	guard := rig.NewGuard(r, func(o *rig.Options) {
		o.Hooks = []status.Hook{func(context.Context, status.Report) { panic("the hook's") }}
	})
	err := rig.Reconcile(r, guard, w, rig.Does(func(context.Context, *v1.Widget) error {
		r.PatchStatus(w, `{"count":1}`)
		return rig.ErrBoom
	}))
	r.Equal("the panic goes on", errors.Is(err, rig.ErrPanicked), true)
	r.WantMessage(w, "Ready", "boom")
}

func TestFailureShowsEvenIfTheServerRefusesWhatIsDerived(t *testing.T) {
	tooLong := deriving(func(w *v1.Widget, _ status.Outcome) { w.Status.Phase = strings.Repeat("x", 41) })
	t.Run("a healthy object", func(t *testing.T) {
		r := rig.New(t)
		_, w := rig.ReadyWidget(r)
		r.WantError(rig.Reconcile(r, rig.NewGuard(r, tooLong), w, rig.Returns(rig.ErrBoom)), "boom", "status.phase")
		r.WantStored(w, "Ready=False/StatusRejected@1 Provisioned=True/Created@1")
	})
	t.Run("a new object", func(t *testing.T) {
		r := rig.New(t)
		w := rig.Create(r, &v1.Widget{})
		r.WantError(rig.Reconcile(r, rig.NewGuard(r, tooLong), w, rig.Returns(rig.ErrBoom)), "boom", "status.phase")
		r.WantMessage(w, "Ready", "status.phase", "boom")
	})
}

func TestFieldDerivedFromAChangingMessageIsLimitedLikeTheMessage(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, deriving(func(w *v1.Widget, o status.Outcome) { w.Status.Details = map[string]string{"error": o.Message} }))
	for range 10 {
		r.WantError(rig.Reconcile(r, guard, w, rig.Returns(fmt.Errorf("failed at %d", time.Now().UnixNano()))), "failed at")
	}
	r.Equal("writes: the failure, and three changes of wording", len(r.Sent()), 4)
	r.WantMessage(w, "Ready", rig.Stored(r, w).Status.Details["error"])
}

func TestPhaseOfANewOutcomeIsNeverPostponed(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, func(o *rig.Options) { o.DisableKstatus = true }, deriving(func(w *v1.Widget, o status.Outcome) {
		switch {
		case o.Terminal:
			w.Status.Phase = "Failed"
		case o.Kind == status.OutcomeFailed:
			w.Status.Phase = "Retrying"
		}
	}))
	for i := range 5 {
		_ = rig.Reconcile(r, guard, w, rig.Returns(fmt.Errorf("request %d failed", i)))
	}
	r.WantError(rig.Reconcile(r, guard, w, rig.Returns(reconcile.TerminalError(rig.ErrBoom))), "boom")
	r.Equal("phase", rig.Stored(r, w).Status.Phase, "Failed")
}

func TestDeriveKeepsTheLimitOnARejectionsChangingText(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, deriving(func(*v1.Widget, status.Outcome) {}))
	versions := r.Versions(w)
	for i := range 10 {
		r.WantError(rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
			w.Status.Conditions = append(w.Status.Conditions, metav1.Condition{Type: fmt.Sprint("not a type ", i)})
			return nil
		})), "not a type")
	}
	r.Equal("versions: the failure, and three changes of wording", len(versions()), 4)
}
