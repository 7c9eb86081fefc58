package status_test

import (
	"context"
	"errors"
	"fmt"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/sample"
	"github.com/statusguard/statusguard/status"
)

func ExampleRequire() {
	c, widget := sample.Client()
	guard := mustGuard(c, conditions.NewSet("Ready", conditions.Positive("Migrated")))
	for _, ending := range []batchv1.JobCondition{
		{}, // it is still running
		{Type: batchv1.JobFailed, Status: "True", Reason: "BackoffLimitExceeded"},
		{Type: batchv1.JobComplete, Status: "True"}, // it was run again
	} {
		job := &batchv1.Job{Status: batchv1.JobStatus{Conditions: []batchv1.JobCondition{ending}}}
		_, _ = guard.Run(context.Background(), widget, func(_ context.Context, widget *sample.Widget) (reconcile.Result, error) {
			return reconcile.Result{}, status.Require(widget, "Migrated", conditions.One(job, "Ready"))
		})
		fmt.Println(sample.Stored(c))
	}
	// Output:
	// [Ready=False(JobRunning) Migrated=False(JobRunning) Reconciling=True(JobRunning)]
	// [Ready=False(BackoffLimitExceeded) Migrated=False(BackoffLimitExceeded) Stalled=True(BackoffLimitExceeded)]
	// [Ready=True(Satisfied) Migrated=True(Complete)]
}

func ExampleOutcomeOf() {
	widget, job := &sample.Widget{}, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "migrate", Generation: 1}}
	err := status.Require(widget, "Migrated", conditions.One(job, "Ready")) // or call your own function

	outcome := status.OutcomeOf(err)
	fmt.Println(outcome.Kind, outcome.Reason, outcome.Terminal)
	// Output: Waiting JobRunning false
}

func TestOutcomeOfTellsErrorsApart(t *testing.T) {
	require := func(verdict conditions.Verdict) error { return status.Require(&sample.Widget{}, "Up", verdict) }
	slow := require(conditions.Verdict{Status: "Unknown", Reason: "too slow", Message: "100% to go"})
	failed := require(conditions.Verdict{Status: "False", Reason: "GaveUp", Message: "it gave up", Failed: true})
	stalled := status.Outcome{Kind: status.OutcomeFailed, Reason: "GaveUp", Message: "it gave up", Terminal: true}
	for why, c := range map[string]struct {
		err  error
		want status.Outcome
	}{
		"a True verdict":          {require(conditions.Verdict{Status: "True", Failed: true}), status.Outcome{Kind: status.OutcomeSucceeded}},
		"an Unknown one":          {slow, status.Outcome{Kind: status.OutcomeWaiting, Reason: "TooSlow", Message: "100% to go"}},
		"an empty one":            {require(conditions.Verdict{}), status.Outcome{Kind: status.OutcomeWaiting, Reason: "Unspecified"}},
		"one that has failed":     {fmt.Errorf("migrating: %w", failed), stalled},
		"a failure beside a wait": {errors.Join(slow, failed), stalled},
		"a pause":                 {status.Paused("by hand"), status.Outcome{Kind: status.OutcomePaused, Reason: "Paused", Message: "by hand"}},
		"any error":               {errors.New("boom"), status.Outcome{Kind: status.OutcomeFailed, Reason: "ReconcileFailed", Message: "boom"}},
		"a conflict":              {apierrors.NewConflict(batchv1.Resource("jobs"), "a", errors.New("old")), status.Outcome{Kind: status.OutcomeUndecided}},
	} {
		if got := status.OutcomeOf(c.err); got != c.want {
			t.Errorf("%s: got %+v, want %+v", why, got, c.want)
		}
	}
}
