package guard_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func within[T client.Object](deadline time.Duration) func(*status.Options[T]) {
	return func(o *status.Options[T]) { o.ProgressDeadline = deadline }
}

var errStarting = status.WaitingForEvent("Starting", "the Pods are starting")

// meetsDeadlines takes an object through a deadline of an hour, with a restart before each reconcile.
func meetsDeadlines[T client.Object](t *testing.T, schema func(*rig.SchemaProps), edits ...func(*status.Options[T])) {
	o := rig.NewOwn[T](t, schema)
	ends := func(err error, want kstatus.Status) {
		t.Helper()
		o.Guard = rig.NewGuard(o.Rig, append(edits, within[T](time.Hour))...)
		o.Must(o.Reconcile(func(ctx context.Context, obj T) error {
			if err == nil {
				return rig.Mark(ctx, obj)
			}
			return err
		}))
		o.WantKstatus(o.Raw, want)
	}
	ends(errStarting, kstatus.InProgressStatus)
	o.Age(o.Raw, 40*time.Minute)
	o.EditSpec(o.Raw)
	ends(errStarting, kstatus.InProgressStatus)
	o.Age(o.Raw, 40*time.Minute)
	ends(errStarting, kstatus.InProgressStatus)

	ends(status.Paused("for a while"), kstatus.InProgressStatus)
	o.Age(o.Raw, 2*time.Hour)
	ends(status.Paused("for a while"), kstatus.InProgressStatus)
	ends(errStarting, kstatus.InProgressStatus)
	o.Age(o.Raw, 40*time.Minute)
	ends(errStarting, kstatus.InProgressStatus)

	o.Age(o.Raw, 40*time.Minute)
	ends(errStarting, kstatus.FailedStatus)
	o.WantMessage(o.Raw, "Stalled", "the progress deadline of 1h0m0s has passed: the Pods are starting")
	o.WantAtRest(o.Raw, func() { ends(errStarting, kstatus.FailedStatus) })

	o.EditSpec(o.Raw)
	ends(errStarting, kstatus.InProgressStatus)
	o.Age(o.Raw, 2*time.Hour)
	ends(errStarting, kstatus.FailedStatus)
	ends(nil, kstatus.CurrentStatus)
}

func TestDeadlineRunsForEachGenerationAndOutlivesRestarts(t *testing.T) {
	asItIs := func(*rig.SchemaProps) {}
	t.Run("by default", func(t *testing.T) { meetsDeadlines[*v1.Widget](t, asItIs) })
	t.Run("with a default in the CRD", func(t *testing.T) { meetsDeadlines[*v1.Widget](t, rig.Defaulting("Ready", "Provisioned")) })
	t.Run("with a type that has no stamps", func(t *testing.T) { meetsDeadlines[rig.Classic](t, rig.OwnSchema) })
	t.Run("with a CRD that prunes them", func(t *testing.T) {
		meetsDeadlines[*v1.Widget](t, rig.ConditionSchema(func(s *rig.SchemaProps) { delete(s.Properties, "observedGeneration") }))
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
	r := rig.New(t)
	warned := make(chan status.Transition, 10)
	guard := rig.NewGuard(r, within[*v1.Widget](2*time.Second), func(o *rig.Options) {
		o.Hooks = []status.Hook{func(_ context.Context, report status.Report) {
			if i := slices.IndexFunc(report.Transitions, func(t status.Transition) bool { return t.Failure }); i >= 0 {
				warned <- report.Transitions[i]
			}
		}}
	})
	r.Manage(func(mgr ctrl.Manager) error {
		return ctrl.NewControllerManagedBy(mgr).For(&v1.Widget{}).WithEventFilter(predicate.GenerationChangedPredicate{}).Complete(guard.Wrap(rig.Returns(errStarting)))
	})
	w := rig.Create(r, &v1.Widget{})
	r.Eventually("a hook hears of a failure", func() bool { return len(warned) > 0 })
	r.Equal("the failure", (<-warned).To.Reason, status.ReasonNotReadyInTime)
	r.WantStored(w, "Ready=False/Starting@1 Provisioned=Unknown/Pending@1 Stalled=True/NotReadyInTime@1")
}

func TestBackoffDoesNotOutlastTheDeadline(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard(r, within[*v1.Widget](10*time.Minute)), rig.Create(r, &v1.Widget{})
	// The seventeenth retry comes after 328 seconds, and the next would after 655.
	for range 17 {
		r.WantError(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)), "boom")
	}
	ctx, log := r.Logged()
	result, err := rig.ReconcileIn(ctx, guard, w, rig.Returns(rig.ErrBoom))
	if err != nil || result.RequeueAfter <= 0 || result.RequeueAfter > 10*time.Minute || !strings.Contains(log.String(), "boom") {
		t.Errorf("got %+v and %v, want a requeue by the deadline, and the error in the log:\n%s", result, err, log)
	}
	r.Age(r.Unstructured(w), time.Hour)
	if err := rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)); err == nil || rig.IsTerminal(err) {
		t.Errorf("past the deadline, got %v, want an error that is retried", err)
	}
	r.WantKstatus(w, kstatus.FailedStatus)
}

func TestDeadlineCausesNoLoopIfTheServerRefusesStalled(t *testing.T) {
	o := rig.NewOwn(t, rig.ConditionSchema(func(s *rig.SchemaProps) {
		s.Properties["type"] = rig.SchemaProps{Type: "string", Enum: []apiextensionsv1.JSON{{Raw: []byte(`"Ready"`)}, {Raw: []byte(`"Provisioned"`)}, {Raw: []byte(`"Reconciling"`)}}}
	}), within[*v1.Widget](time.Hour))
	wait := func() { o.Must(rig.Reconcile(o.Rig, o.Guard, o.Object, rig.Returns(errStarting))) }
	wait()
	o.Age(o.Raw, 2*time.Hour)
	wait()
	wait()
	o.WantAtRest(o.Raw, wait)
	o.Equal("Ready", conditions.StatusOf(rig.Stored(o.Rig, o.Raw), "Ready"), metav1.ConditionFalse)
	o.WantKstatus(o.Raw, kstatus.InProgressStatus)
}

func TestEachNewCauseMayShowItsProgress(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	for _, reason := range []string{"Migrating", "RollingOut"} {
		for _, progress := range []string{"0 of 3", "1 of 3", "2 of 3", "3 of 3"} {
			r.Must(rig.Reconcile(r, guard, w, rig.Returns(status.WaitingForEvent(reason, progress))))
			r.WantMessage(w, "Ready", progress)
		}
	}
}
