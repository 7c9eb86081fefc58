package guard_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestFlushHoldsTheGenerationAndDoesNotRaiseTheSummary(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.EditSpec(w)
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		_, _ = rig.Provision(ctx, w)
		r.Must(status.Flush(ctx))
		r.WantStored(w, "Ready=Unknown/Progressing@2 Provisioned=True/Created@2 Reconciling=True/Progressing@2")
		r.Equal("top-level generation", rig.Stored(r, w).Status.ObservedGeneration, int64(1))
		return nil
	})))
}

func TestOutcomeIsStoredAfterAFlushLosesItsReply(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.On("PATCH status", 1, rig.LoseReply)
	r.WantError(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		conditions.MarkFalse(w, "Provisioned", "Resizing", "")
		return status.Flush(ctx)
	})), "lost")
	r.WantStored(w, "Ready=False/ReconcileFailed@1 Provisioned=False/Resizing@1 Reconciling=True/ReconcileFailed@1")
}

func TestEditsSurviveAFlushThatMayOrMayNotHaveLanded(t *testing.T) {
	for name, fault := range map[string]func(func() (*http.Response, error)) (*http.Response, error){"landed": rig.LoseReply, "did not": rig.Answer(500)} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r)
			r.On("PATCH status", 1, fault)
			r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
				w.Status.Phase, w.Status.Count = "kept", 1
				conditions.MarkTrue(w, "Extra", "Kept", "")
				r.WantError(status.Flush(ctx), "flushing")
				w.Status.Count = 0
				return status.Flush(ctx)
			})))
			r.WantStored(w, rig.Ready+" Extra=True/Kept@1")
			r.Equal("fields", []any{rig.Stored(r, w).Status.Phase, rig.Stored(r, w).Status.Count}, []any{"kept", int64(0)})
		})
	}
}

func TestEditThatIsUndoneAfterAnUnansweredFlushIsUndoneOnTheServer(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.On("PATCH status", 1, rig.LoseReply)
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		w.Status.Phase = "working"
		r.WantError(status.Flush(ctx), "lost")
		w.Status.Phase = ""
		return nil
	})))
	r.Equal("phase", rig.Stored(r, w).Status.Phase, "")
}

func TestFlushedMessagesAreNotRateLimited(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		for i := range 6 {
			conditions.MarkTrue(w, "Provisioned", "Created", fmt.Sprint("step ", i))
			r.Must(status.Flush(ctx))
			r.WantMessage(w, "Provisioned", fmt.Sprint("step ", i))
		}
		return nil
	})))
}
