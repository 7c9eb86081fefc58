package writes_test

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
	"github.com/statusguard/statusguard/test/core/rig"
)

func prunePhase(request *admission.Request) {
	unstructured.RemoveNestedField(request.Object.Object, "status", "phase")
}

func TestHooksAndTheNextWriteGoByTheReply(t *testing.T) {
	r := rig.New(t)
	r.Admit(rig.Mutating(func(request *admission.Request) {
		request.EditCondition("Provisioned", func(c map[string]any) bool { c["reason"] = "Rewritten"; return true })
	}))
	var reports []status.Report
	guard, w := rig.NewGuard(r, rig.Reporting[*v1.Widget](&reports)), rig.Create(r, &v1.Widget{})
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		_, _ = rig.Provision(ctx, w)
		r.Must(status.Flush(ctx))
		r.Equal("reason in memory", conditions.Get(w, "Provisioned").Stored.Reason, "Rewritten")
		return nil
	})))
	r.WantSent("PATCH status", "PATCH status", "PATCH status")
	for _, report := range reports {
		for _, change := range report.Transitions {
			if change.Type == "Provisioned" {
				r.Equal("reported reason", change.To.Reason, "Rewritten")
			}
		}
	}
	r.Equal("reports", len(reports), 3)
}

func TestStrippedFinalizerKeepsTheFunctionFromRunning(t *testing.T) {
	r := rig.New(t)
	r.Admit(rig.Mutating(func(request *admission.Request) { request.Object.SetFinalizers(nil) }))
	guard, w := rig.ReadyWidget(r)
	r.WantError(rig.Reconcile(r, guard, w, finalizer.Wrap(r.Client, rig.Ours, r.Never("the body"), rig.Returns(nil))), "did not keep the finalizer "+rig.Ours)
	r.WantMessage(w, "Ready", rig.Ours, "webhook")
	r.WantError(finalizer.Ensure(r.Context(), r.Client, w, rig.Ours), "did not keep")
	r.Equal("finalizers in memory", w.Finalizers, []string(nil))
}

func TestRestoredFinalizerKeepsTheNextCleanupFromRunning(t *testing.T) {
	r := rig.New(t)
	r.Admit(rig.Mutating(func(request *admission.Request) { request.Object.SetFinalizers([]string{rig.Ours, rig.Theirs}) }))
	w := rig.Finalized(r, rig.Ours, rig.Theirs)
	r.Delete(w)
	then := finalizer.Options[*v1.Widget]{Then: []finalizer.Step[*v1.Widget]{{Name: rig.Theirs, Cleanup: r.Never("the second cleanup")}}}
	r.WantError(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, finalizer.Wrap(r.Client, rig.Ours, rig.Provision, rig.Returns(nil), then)), "did not keep the release of the finalizer "+rig.Ours)
}

func TestStrippedMarkerKeepsDoFromRunning(t *testing.T) {
	rig.BothWays(t, "", func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
		r.Admit(rig.Mutating(func(request *admission.Request) { request.Object.SetAnnotations(nil) }))
		r.WantError(process(rig.Declare(r, rig.ForbidDo(r)))(rig.SeenWidget(r)), "did not keep the annotation "+rig.MarkerKey)
	})
}

func TestMarkerThatAWebhookPutsBackIsAnError(t *testing.T) {
	r := rig.New(t)
	const value = "2026-01-02T03:04:05Z"
	r.Admit(rig.Mutating(func(request *admission.Request) {
		request.Object.SetAnnotations(map[string]string{rig.MarkerKey: value})
	}))
	outcome, err := rig.Declare(r).Run(r.Context(), rig.Annotated(r, value))
	r.WantError(err, "did not keep the removal of the annotation "+rig.MarkerKey)
	r.Equal("state", outcome.State, reentrancy.Running)
}

func TestMarkerStaysUntilItsResultIsKept(t *testing.T) {
	rig.BothWays(t, "", func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
		pruning := r.Admit(rig.Mutating(prunePhase))
		w, run := rig.SeenWidget(r), process(rig.Declare(r))
		for range 3 {
			r.WantError(run(rig.Stored(r, w)), "did not keep status.phase")
		}
		r.WantAtRest(w, func() { _ = run(rig.Stored(r, w)) })
		pruning.Store(false)
		r.Must(run(rig.Stored(r, w)))
		r.WantFinished(w, "Completed m1", 1)
	})
}

func TestPrunedResultDoesNotTrapADeletion(t *testing.T) {
	r := rig.New(t)
	r.Admit(rig.Mutating(prunePhase))
	w := rig.Finalized(r, rig.Ours)
	r.Delete(w)
	r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, finalizer.Wrap(r.Client, rig.Ours, rig.Provision, rig.Declare(r).Wrap(rig.Returns(nil)))))
	r.WantGone(w)
}

func TestConditionThatIsNotKeptFailsTheReconcileAndIsNeverReadyAgain(t *testing.T) {
	for name, c := range map[string]struct {
		edit  func(map[string]any) bool
		named string
	}{
		"dropped":   {func(map[string]any) bool { return false }, "did not keep the condition Provisioned"},
		"rewritten": {func(c map[string]any) bool { c["status"] = "Unknown"; return true }, "Provisioned as True, but made it Unknown"},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			hostile := r.Admit(rig.Mutating(func(request *admission.Request) { request.EditCondition("Provisioned", c.edit) }))
			guard, w := rig.NewGuard[*v1.Widget](r), rig.Create(r, &v1.Widget{})
			r.WantError(rig.Reconcile(r, guard, w, rig.Provision), c.named)
			r.WantMessage(w, "Ready", c.named)
			r.Equal("Ready is False", conditions.IsFalse(rig.Stored(r, w), "Ready"), true)
			r.WantAtRest(w, func() { r.WantError(rig.Reconcile(r, guard, w, rig.Provision), c.named) })
			r.WantAtRest(w, func() { r.WantError(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, rig.Provision), c.named) })
			hostile.Store(false)
			r.Must(rig.Reconcile(r, guard, w, rig.Provision))
			r.Equal("Ready", conditions.IsTrue(rig.Stored(r, w), "Ready"), true)
		})
	}
}

func TestPrunedFieldIsLoggedAndReportedButNoFailure(t *testing.T) {
	r := rig.New(t)
	p, u := rig.TypedVariant(r, &v1.Plain{}, func(s *rig.SchemaProps) { delete(s.Properties, "phase") })
	var reports []status.Report
	guard := rig.NewGuard(r, rig.Reporting[*v1.Plain](&reports))
	ctx, lines := r.Logged()
	for range 4 {
		_, err := rig.ReconcileIn(ctx, guard, p, rig.SetsPhase(func() string { return "Up" }, nil))
		r.Must(err)
	}
	r.WantStored(u, rig.Ready)
	r.WantSent("PATCH status", "PATCH status")
	r.Equal("dropped", reports[1].Dropped, []string{"status.phase"})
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
			r := rig.New(t)
			guard, u := rig.InstallVariant(r, func(s *rig.SchemaProps) { s.Properties["value"] = r.ParseSchema(c.schema) })
			for range 4 {
				r.Must(rig.Reconcile(r, guard, u, func(ctx context.Context, u *unstructured.Unstructured) (reconcile.Result, error) {
					u.Object["status"].(map[string]any)["value"] = c.value
					return rig.Provision(ctx, u)
				}))
			}
			r.WantSent("PATCH status", "PATCH status")
		})
	}
}

func TestPrunedFieldDoesNotDefeatTheLimitOnMessages(t *testing.T) {
	r := rig.New(t)
	p, _ := rig.TypedVariant(r, &v1.Plain{}, func(s *rig.SchemaProps) { delete(s.Properties, "phase") })
	guard := rig.NewGuard[*v1.Plain](r)
	for i := range 20 {
		r.WantError(rig.Reconcile(r, guard, p, rig.SetsPhase(func() string { return fmt.Sprint("try ", i) }, fmt.Errorf("request %d failed", i))), "failed")
	}
	r.Equal("the baseline, the failure and three new messages", len(r.Sent()), 5)
}

func TestWebhookThatRewordsEveryConditionCausesNoWritesAndNoFailure(t *testing.T) {
	r := rig.New(t)
	r.Admit(rig.Mutating(func(request *admission.Request) {
		request.EditCondition("*", func(c map[string]any) bool { c["message"] = "redacted"; return true })
	}))
	guard, w := rig.NewGuard[*v1.Widget](r), rig.Create(r, &v1.Widget{})
	flushing := rig.Does(func(ctx context.Context, w *v1.Widget) error {
		conditions.Mark(w, "Provisioned", conditions.Verdict{Status: metav1.ConditionFalse, Reason: "Lost", Message: "gone"})
		return status.Flush(ctx)
	})
	for range 2 {
		r.Must(rig.Reconcile(r, guard, w, flushing))
	}
	r.Sent()
	r.Must(rig.Reconcile(r, guard, w, flushing))
	r.WantSent()
}

func TestFlushAddsWhatTheServerAddedAndTakesNothingFromTheFunction(t *testing.T) {
	r := rig.New(t)
	p, u := rig.TypedVariant(r, &v1.Plain{}, func(s *rig.SchemaProps) {
		delete(s.Properties, "details")
		s.Properties["phase"] = r.ParseSchema(`{type: string, default: New}`)
	})
	r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Plain](r), p, rig.Does(func(ctx context.Context, p *v1.Plain) error {
		p.Status.Details, p.Status.Phase = map[string]string{"step": "one"}, ""
		r.Must(status.Flush(ctx))
		r.Equal("in memory", []string{p.Status.Details["step"], p.Status.Phase}, []string{"one", "New"})
		_, err := rig.Provision(ctx, p)
		return err
	})))
	r.WantStored(u, rig.Ready)
}

func TestWorkIsNotDoneAgainHoweverItsResultIsLost(t *testing.T) {
	for name, c := range map[string]struct {
		stored string // what the server makes of the phase
		edit   func(*rig.Declaration)
	}{
		"Do has set it before Record": {"", func(d *rig.Declaration) {
			do := d.Do
			d.Do = func(ctx context.Context, w *v1.Widget, m rig.Marker) error {
				w.Status.Phase = "Completed m1"
				return do(ctx, w, m)
			}
		}},
		"a default undoes its removal": {"Pending", func(d *rig.Declaration) {
			d.Needed = func(_ context.Context, w *v1.Widget) (rig.Job, bool, error) {
				return rig.Job{}, w.Status.Phase == "Pending", nil
			}
			d.Record = func(_ context.Context, w *v1.Widget, _ reentrancy.Outcome[rig.Job]) error {
				w.Status.Phase = ""
				return nil
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			r.Admit(rig.Mutating(func(request *admission.Request) {
				r.Must(unstructured.SetNestedField(request.Object.Object, c.stored, "status", "phase"))
			}))
			guard, w := rig.ReadyWidget(r)
			for range 3 {
				r.WantError(rig.Reconcile(r, guard, w, rig.Declare(r, c.edit).Wrap(rig.Provision)), "did not keep status.phase")
			}
			r.Equal("marked", r.Marked(w), true)
		})
	}
}

func TestRecordMayClearTheFailureCondition(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, func(o *rig.Options) { o.FailureCondition = "Degraded" })
	r.WantError(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)), "boom")
	r.Must(rig.Reconcile(r, guard, w, rig.Declare(r, func(d *rig.Declaration) {
		record := d.Record
		d.Record = func(ctx context.Context, w *v1.Widget, o reentrancy.Outcome[rig.Job]) error {
			conditions.MarkFalse(w, "Degraded", "Repaired", "")
			return record(ctx, w, o)
		}
	}).Wrap(rig.Provision)))
	r.WantFinished(w, "Completed m1", 1)
	r.Equal("Ready", conditions.IsTrue(rig.Stored(r, w), "Ready"), true)
}

func TestUnstructuredKindReportsAPrunedFalseButNotItsLackOfAGeneration(t *testing.T) {
	r := rig.New(t)
	var reports []status.Report
	u := rig.Create(r, rig.Raw("Bare"))
	_, err := rig.NewGuard(r, rig.Reporting[*unstructured.Unstructured](&reports)).Run(r.Context(), u, rig.Does(func(_ context.Context, u *unstructured.Unstructured) error {
		return unstructured.SetNestedField(u.Object, false, "status", "encrypted")
	}))
	r.Must(err)
	r.Equal("dropped", reports[1].Dropped, []string{"status.encrypted"})
}

func TestLostFlushReplyOnAnOldCRDCostsNoEdits(t *testing.T) {
	for name, schema := range map[string]func(*rig.SchemaProps){
		"current CRD":             func(*rig.SchemaProps) {},
		"no condition generation": rig.ConditionSchema(func(s *rig.SchemaProps) { delete(s.Properties, "observedGeneration") }),
		"no status generation":    func(s *rig.SchemaProps) { delete(s.Properties, "observedGeneration") },
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, u := rig.InstallVariant(r, schema)
			r.Must(rig.Reconcile(r, guard, u, rig.Provision))
			r.On("PATCH status", 1, rig.LoseReply)
			err := rig.Reconcile(r, guard, u, rig.Does(func(ctx context.Context, u rig.Untyped) error {
				conditions.MarkFalse(u, "Provisioned", "Creating", "")
				_ = status.Flush(ctx) // progress only
				r.Must(unstructured.SetNestedField(u.Object, "vol-1", "status", "phase"))
				return rig.Mark(ctx, u)
			}))
			if got := r.StoredJSON(u, "phase"); got != `"vol-1"` {
				t.Errorf("the ID is %s: %v", got, err)
			}
		})
	}
}
