package core_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func within[T client.Object](deadline time.Duration) func(*status.Options[T]) {
	return func(o *status.Options[T]) { o.ProgressDeadline = deadline }
}

var errStarting = status.WaitingForEvent("Starting", "the Pods are starting")

// age moves the time of every stored condition back.
func (r *rig) age(u untyped, by time.Duration) {
	r.Helper()
	u = stored(r, u)
	list, _, err := unstructured.NestedSlice(u.Object, "status", "conditions")
	r.must(err)
	for i, c := range conditions.List(u) {
		list[i].(map[string]any)["lastTransitionTime"] = c.LastTransitionTime.Add(-by).UTC().Format(time.RFC3339)
	}
	r.must(unstructured.SetNestedSlice(u.Object, list, "status", "conditions"))
	r.must(admin.Status().Update(r.Context(), u))
}

// meetsDeadlines takes an object through a deadline of an hour, with a restart before each reconcile.
func meetsDeadlines[T client.Object](t *testing.T, schema func(*schemaProps), edits ...func(*status.Options[T])) {
	o := newOwn[T](t, schema)
	ends := func(err error, want kstatus.Status) {
		t.Helper()
		o.guard = newGuard(o.rig, append(edits, within[T](time.Hour))...)
		o.must(o.pass(func(ctx context.Context, obj T) error {
			if err == nil {
				return mark(ctx, obj)
			}
			return err
		}))
		o.wantKstatus(o.raw, want)
	}
	ends(errStarting, kstatus.InProgressStatus)
	o.age(o.raw, 40*time.Minute)
	o.editSpec(o.raw)
	ends(errStarting, kstatus.InProgressStatus)
	o.age(o.raw, 40*time.Minute)
	ends(errStarting, kstatus.InProgressStatus)

	ends(status.Paused("for a while"), kstatus.InProgressStatus)
	o.age(o.raw, 2*time.Hour)
	ends(status.Paused("for a while"), kstatus.InProgressStatus)
	ends(errStarting, kstatus.InProgressStatus)
	o.age(o.raw, 40*time.Minute)
	ends(errStarting, kstatus.InProgressStatus)

	o.age(o.raw, 40*time.Minute)
	ends(errStarting, kstatus.FailedStatus)
	o.wantMessage(o.raw, "Stalled", "the progress deadline of 1h0m0s has passed: the Pods are starting")
	o.wantAtRest(o.raw, func() { ends(errStarting, kstatus.FailedStatus) })

	o.editSpec(o.raw)
	ends(errStarting, kstatus.InProgressStatus)
	o.age(o.raw, 2*time.Hour)
	ends(errStarting, kstatus.FailedStatus)
	ends(nil, kstatus.CurrentStatus)
}

func TestDeadlineRunsForEachGenerationAndOutlivesRestarts(t *testing.T) {
	asItIs := func(*schemaProps) {}
	t.Run("by default", func(t *testing.T) { meetsDeadlines[*v1.Widget](t, asItIs) })
	t.Run("with a default in the CRD", func(t *testing.T) { meetsDeadlines[*v1.Widget](t, defaulting("Ready", "Provisioned")) })
	t.Run("with a type that has no stamps", func(t *testing.T) { meetsDeadlines[classic](t, ownSchema) })
	t.Run("with a CRD that prunes them", func(t *testing.T) {
		meetsDeadlines[*v1.Widget](t, conditionSchema(func(s *schemaProps) { delete(s.Properties, "observedGeneration") }))
	})
	t.Run("with a Derive that chooses every reason", func(t *testing.T) {
		meetsDeadlines(t, asItIs, deriving(func(w *v1.Widget, _ status.Outcome) {
			for i := range w.Status.Conditions {
				w.Status.Conditions[i].Reason = "Fixed"
			}
		}))
	})
}

func TestDeadlineBringsItsOwnReconcileAndIsAFailureToHooks(t *testing.T) {
	r := newRig(t)
	warned := make(chan status.Transition, 10)
	guard := newGuard(r, within[*v1.Widget](2*time.Second), func(o *options) {
		o.Hooks = []status.Hook{func(_ context.Context, report status.Report) {
			if i := slices.IndexFunc(report.Transitions, func(t status.Transition) bool { return t.Failure }); i >= 0 {
				warned <- report.Transitions[i]
			}
		}}
	})
	r.manage(func(mgr ctrl.Manager) error {
		return ctrl.NewControllerManagedBy(mgr).For(&v1.Widget{}).WithEventFilter(predicate.GenerationChangedPredicate{}).Complete(guard.Wrap(returns(errStarting)))
	})
	w := create(r, &v1.Widget{})
	r.eventually("a hook hears of a failure", func() bool { return len(warned) > 0 })
	r.equal("the failure", (<-warned).To.Reason, status.ReasonNotReadyInTime)
	r.wantStored(w, "Ready=False/Starting@1 Provisioned=Unknown/Pending@1 Stalled=True/NotReadyInTime@1")
}

func TestBackoffDoesNotOutlastTheDeadline(t *testing.T) {
	r := newRig(t)
	guard, w := newGuard(r, within[*v1.Widget](10*time.Minute)), create(r, &v1.Widget{})
	// The seventeenth retry comes after 328 seconds, and the next would after 655.
	for range 17 {
		r.wantError(pass(r, guard, w, returns(errBoom)), "boom")
	}
	ctx, log := r.logged()
	result, err := passIn(ctx, guard, w, returns(errBoom))
	if err != nil || result.RequeueAfter <= 0 || result.RequeueAfter > 10*time.Minute || !strings.Contains(log.String(), "boom") {
		t.Errorf("got %+v and %v, want a requeue by the deadline, and the error in the log:\n%s", result, err, log)
	}
	r.age(r.unstructured(w), time.Hour)
	if err := pass(r, guard, w, returns(errBoom)); err == nil || isTerminal(err) {
		t.Errorf("past the deadline, got %v, want an error that is retried", err)
	}
	r.wantKstatus(w, kstatus.FailedStatus)
}

func TestDeadlineCausesNoLoopIfTheServerRefusesStalled(t *testing.T) {
	o := newOwn(t, conditionSchema(func(s *schemaProps) {
		s.Properties["type"] = schemaProps{Type: "string", Enum: []apiextensionsv1.JSON{{Raw: []byte(`"Ready"`)}, {Raw: []byte(`"Provisioned"`)}, {Raw: []byte(`"Reconciling"`)}}}
	}), within[*v1.Widget](time.Hour))
	wait := func() { o.must(pass(o.rig, o.guard, o.obj, returns(errStarting))) }
	wait()
	o.age(o.raw, 2*time.Hour)
	wait()
	wait()
	o.wantAtRest(o.raw, wait)
	o.equal("Ready", conditions.StatusOf(stored(o.rig, o.raw), "Ready"), metav1.ConditionFalse)
	o.wantKstatus(o.raw, kstatus.InProgressStatus)
}

func TestEachNewCauseMayShowItsProgress(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	for _, reason := range []string{"Migrating", "RollingOut"} {
		for _, progress := range []string{"0 of 3", "1 of 3", "2 of 3", "3 of 3"} {
			r.must(pass(r, guard, w, returns(status.WaitingForEvent(reason, progress))))
			r.wantMessage(w, "Ready", progress)
		}
	}
}
