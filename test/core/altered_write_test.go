package core_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/reentrancy"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/admission"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func prunePhase(request *admission.Request) {
	unstructured.RemoveNestedField(request.Object.Object, "status", "phase")
}

func TestHooksAndTheNextWriteGoByTheReply(t *testing.T) {
	r := newRig(t)
	r.admit(mutating(func(request *admission.Request) {
		request.EditCondition("Provisioned", func(c map[string]any) bool { c["reason"] = "Rewritten"; return true })
	}))
	var reports []status.Report
	guard, w := newGuard(r, reporting[*v1.Widget](&reports)), create(r, &v1.Widget{})
	r.must(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
		_, _ = provision(ctx, w)
		r.must(status.Flush(ctx))
		r.equal("reason in memory", conditions.Get(w, "Provisioned").Stored.Reason, "Rewritten")
		return nil
	})))
	r.wantSent("PATCH status", "PATCH status", "PATCH status")
	for _, report := range reports {
		for _, change := range report.Transitions {
			if change.Type == "Provisioned" {
				r.equal("reported reason", change.To.Reason, "Rewritten")
			}
		}
	}
	r.equal("reports", len(reports), 3)
}

func TestStrippedFinalizerKeepsTheBodyFromRunning(t *testing.T) {
	r := newRig(t)
	r.admit(mutating(func(request *admission.Request) { request.Object.SetFinalizers(nil) }))
	guard, w := readyWidget(r)
	r.wantError(pass(r, guard, w, finalizer.Wrap(r.client, ours, r.never("the body"), returns(nil))), "did not keep the finalizer "+ours)
	r.wantMessage(w, "Ready", ours, "webhook")
	r.wantError(finalizer.Ensure(r.Context(), r.client, w, ours), "did not keep")
	r.equal("finalizers in memory", w.Finalizers, []string(nil))
}

func TestRestoredFinalizerKeepsTheNextCleanupFromRunning(t *testing.T) {
	r := newRig(t)
	r.admit(mutating(func(request *admission.Request) { request.Object.SetFinalizers([]string{ours, theirs}) }))
	w := finalized(r, ours, theirs)
	r.delete(w)
	then := finalizer.Options[*v1.Widget]{Then: []finalizer.Step[*v1.Widget]{{Name: theirs, Cleanup: r.never("the second cleanup")}}}
	r.wantError(pass(r, newGuard[*v1.Widget](r), w, finalizer.Wrap(r.client, ours, provision, returns(nil), then)), "did not keep the release of the finalizer "+ours)
}

func TestStrippedMarkerKeepsDoFromRunning(t *testing.T) {
	bothWays(t, "", func(r *rig, process func(*operation) func(*v1.Widget) error) {
		r.admit(mutating(func(request *admission.Request) { request.Object.SetAnnotations(nil) }))
		r.wantError(process(declare(r, forbidDo(r)))(seenWidget(r)), "did not keep the annotation "+markerKey)
	})
}

func TestMarkerThatAWebhookPutsBackIsAnError(t *testing.T) {
	r := newRig(t)
	const value = "2026-01-02T03:04:05Z"
	r.admit(mutating(func(request *admission.Request) { request.Object.SetAnnotations(map[string]string{markerKey: value}) }))
	outcome, err := declare(r).Run(r.Context(), annotated(r, value))
	r.wantError(err, "did not keep the removal of the annotation "+markerKey)
	r.equal("state", outcome.State, reentrancy.Running)
}

func TestMarkerStaysUntilItsResultIsKept(t *testing.T) {
	bothWays(t, "", func(r *rig, process func(*operation) func(*v1.Widget) error) {
		pruning := r.admit(mutating(prunePhase))
		w, run := seenWidget(r), process(declare(r))
		for range 3 {
			r.wantError(run(stored(r, w)), "did not keep status.phase")
		}
		r.wantAtRest(w, func() { _ = run(stored(r, w)) })
		pruning.Store(false)
		r.must(run(stored(r, w)))
		r.wantFinished(w, "Completed m1", 1)
	})
}

func TestPrunedResultDoesNotTrapADeletion(t *testing.T) {
	r := newRig(t)
	r.admit(mutating(prunePhase))
	w := finalized(r, ours)
	r.delete(w)
	r.must(pass(r, newGuard[*v1.Widget](r), w, finalizer.Wrap(r.client, ours, provision, declare(r).Wrap(returns(nil)))))
	r.wantGone(w)
}

func TestConditionThatIsNotKeptFailsThePassAndIsNeverReadyAgain(t *testing.T) {
	for name, c := range map[string]struct {
		edit  func(map[string]any) bool
		named string
	}{
		"dropped":   {func(map[string]any) bool { return false }, "did not keep the condition Provisioned"},
		"rewritten": {func(c map[string]any) bool { c["status"] = "Unknown"; return true }, "Provisioned as True, but made it Unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			hostile := r.admit(mutating(func(request *admission.Request) { request.EditCondition("Provisioned", c.edit) }))
			guard, w := newGuard[*v1.Widget](r), create(r, &v1.Widget{})
			r.wantError(pass(r, guard, w, provision), c.named)
			r.wantMessage(w, "Ready", c.named)
			r.equal("Ready is False", conditions.IsFalse(stored(r, w), "Ready"), true)
			r.wantAtRest(w, func() { r.wantError(pass(r, guard, w, provision), c.named) })
			r.wantAtRest(w, func() { r.wantError(pass(r, newGuard[*v1.Widget](r), w, provision), c.named) })
			hostile.Store(false)
			r.must(pass(r, guard, w, provision))
			r.equal("Ready", conditions.IsTrue(stored(r, w), "Ready"), true)
		})
	}
}

func setsPhase(phase func() string, end error) func(context.Context, *v1.Plain) (reconcile.Result, error) {
	return does(func(ctx context.Context, p *v1.Plain) error {
		p.Status.Phase = phase()
		_, _ = provision(ctx, p)
		return end
	})
}

func TestPrunedFieldIsLoggedAndReportedButNoFailure(t *testing.T) {
	r := newRig(t)
	p, u := typedVariant(r, &v1.Plain{}, func(s *schemaProps) { delete(s.Properties, "phase") })
	var reports []status.Report
	guard := newGuard(r, reporting[*v1.Plain](&reports))
	ctx, lines := r.logged()
	for range 4 {
		_, err := passIn(ctx, guard, p, setsPhase(func() string { return "Up" }, nil))
		r.must(err)
	}
	r.wantStored(u, ready)
	r.wantSent("PATCH status", "PATCH status")
	r.equal("dropped", reports[1].Dropped, []string{"status.phase"})
	if text := lines.String(); strings.Count(text, `"status.phase"`) != 1 || !strings.Contains(text, "CRD") {
		r.Errorf("the log is %q", text)
	}
}

func TestWhatTheServerChangesIsNotSentAgain(t *testing.T) {
	for name, c := range map[string]struct {
		schema string
		value  any
	}{
		"a default in an object": {`{type: object, properties: {a: {type: string}, b: {type: string, default: x}}}`, map[string]any{"a": "1"}},
		"a default in a list":    {`{type: array, items: {type: object, properties: {a: {type: string}, b: {type: string, default: x}}}}`, []any{map[string]any{"a": "1"}}},
		"a key pruned in a list": {`{type: array, items: {type: object, properties: {a: {type: string}}}}`, []any{map[string]any{"a": "1", "b": "2"}}},
		"1 for 1.0":              {`{type: number}`, json.Number("1.0")},
		"a null that is dropped": {`{type: object, properties: {a: {type: string}, b: {type: string}}}`, map[string]any{"a": "1", "b": nil}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			guard, u := installVariant(r, func(s *schemaProps) { s.Properties["value"] = r.parseSchema(c.schema) })
			for range 4 {
				r.must(pass(r, guard, u, func(ctx context.Context, u *unstructured.Unstructured) (reconcile.Result, error) {
					u.Object["status"].(map[string]any)["value"] = c.value
					return provision(ctx, u)
				}))
			}
			r.wantSent("PATCH status", "PATCH status")
		})
	}
}

func TestPrunedFieldDoesNotDefeatTheLimitOnMessages(t *testing.T) {
	r := newRig(t)
	p, _ := typedVariant(r, &v1.Plain{}, func(s *schemaProps) { delete(s.Properties, "phase") })
	guard := newGuard[*v1.Plain](r)
	for i := range 20 {
		r.wantError(pass(r, guard, p, setsPhase(func() string { return fmt.Sprint("try ", i) }, fmt.Errorf("request %d failed", i))), "failed")
	}
	r.equal("the baseline, the failure and three new messages", len(r.sent()), 5)
}

func TestWebhookThatRewordsEveryConditionCausesNoWritesAndNoFailure(t *testing.T) {
	r := newRig(t)
	r.admit(mutating(func(request *admission.Request) {
		request.EditCondition("*", func(c map[string]any) bool { c["message"] = "redacted"; return true })
	}))
	guard, w := newGuard[*v1.Widget](r), create(r, &v1.Widget{})
	flushing := does(func(ctx context.Context, w *v1.Widget) error {
		conditions.Mark(w, "Provisioned", conditions.Verdict{Status: metav1.ConditionFalse, Reason: "Lost", Message: "gone"})
		return status.Flush(ctx)
	})
	for range 2 {
		r.must(pass(r, guard, w, flushing))
	}
	r.sent()
	r.must(pass(r, guard, w, flushing))
	r.wantSent()
}

func TestFlushAddsWhatTheServerAddedAndTakesNothingFromTheBody(t *testing.T) {
	r := newRig(t)
	p, u := typedVariant(r, &v1.Plain{}, func(s *schemaProps) {
		delete(s.Properties, "details")
		s.Properties["phase"] = r.parseSchema(`{type: string, default: New}`)
	})
	r.must(pass(r, newGuard[*v1.Plain](r), p, does(func(ctx context.Context, p *v1.Plain) error {
		p.Status.Details, p.Status.Phase = map[string]string{"step": "one"}, ""
		r.must(status.Flush(ctx))
		r.equal("in memory", []string{p.Status.Details["step"], p.Status.Phase}, []string{"one", "New"})
		_, err := provision(ctx, p)
		return err
	})))
	r.wantStored(u, ready)
}

func TestWorkIsNotDoneAgainHoweverItsResultIsLost(t *testing.T) {
	for name, c := range map[string]struct {
		stored string // what the server makes of the phase
		edit   func(*declaration)
	}{
		"Do has set it before Record": {"", func(d *declaration) {
			do := d.Do
			d.Do = func(ctx context.Context, w *v1.Widget, m marker) error {
				w.Status.Phase = "Completed m1"
				return do(ctx, w, m)
			}
		}},
		"a default undoes its removal": {"Pending", func(d *declaration) {
			d.Needed = func(_ context.Context, w *v1.Widget) (job, bool, error) {
				return job{}, w.Status.Phase == "Pending", nil
			}
			d.Record = func(_ context.Context, w *v1.Widget, _ reentrancy.Outcome[job]) error {
				w.Status.Phase = ""
				return nil
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.admit(mutating(func(request *admission.Request) {
				r.must(unstructured.SetNestedField(request.Object.Object, c.stored, "status", "phase"))
			}))
			guard, w := readyWidget(r)
			for range 3 {
				r.wantError(pass(r, guard, w, declare(r, c.edit).Wrap(provision)), "did not keep status.phase")
			}
			r.equal("marked", r.marked(w), true)
		})
	}
}

func TestRecordMayClearTheFailureCondition(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, func(o *options) { o.FailureCondition = "Degraded" })
	r.wantError(pass(r, guard, w, returns(errBoom)), "boom")
	r.must(pass(r, guard, w, declare(r, func(d *declaration) {
		record := d.Record
		d.Record = func(ctx context.Context, w *v1.Widget, o reentrancy.Outcome[job]) error {
			conditions.MarkFalse(w, "Degraded", "Repaired", "")
			return record(ctx, w, o)
		}
	}).Wrap(provision)))
	r.wantFinished(w, "Completed m1", 1)
	r.equal("Ready", conditions.IsTrue(stored(r, w), "Ready"), true)
}

func TestUnstructuredKindReportsAPrunedFalseButNotItsLackOfAGeneration(t *testing.T) {
	r := newRig(t)
	var reports []status.Report
	u := create(r, raw("Bare"))
	_, err := newGuard(r, reporting[*unstructured.Unstructured](&reports)).Run(r.Context(), u, does(func(_ context.Context, u *unstructured.Unstructured) error {
		return unstructured.SetNestedField(u.Object, false, "status", "encrypted")
	}))
	r.must(err)
	r.equal("dropped", reports[1].Dropped, []string{"status.encrypted"})
}
