package core_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func TestFlushHoldsTheGenerationAndDoesNotRaiseTheSummary(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.editSpec(w)
	r.must(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
		_, _ = provision(ctx, w)
		r.must(status.Flush(ctx))
		r.wantStored(w, "Ready=Unknown/Progressing@2 Provisioned=True/Created@2 Reconciling=True/Progressing@2")
		r.equal("top-level generation", stored(r, w).Status.ObservedGeneration, int64(1))
		return nil
	})))
}

func TestOutcomeIsStoredAfterAFlushLosesItsReply(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.on("PATCH status", 1, loseReply)
	r.wantError(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
		conditions.MarkFalse(w, "Provisioned", "Resizing", "")
		return status.Flush(ctx)
	})), "lost")
	r.wantStored(w, "Ready=False/ReconcileFailed@1 Provisioned=False/Resizing@1 Reconciling=True/ReconcileFailed@1")
}

func TestEditsSurviveAFlushThatMayOrMayNotHaveLanded(t *testing.T) {
	for name, fault := range map[string]func(func() (*http.Response, error)) (*http.Response, error){"landed": loseReply, "did not": answer(500)} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r)
			r.on("PATCH status", 1, fault)
			r.must(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
				w.Status.Phase, w.Status.Count = "kept", 1
				conditions.MarkTrue(w, "Extra", "Kept", "")
				r.wantError(status.Flush(ctx), "flushing")
				w.Status.Count = 0
				return status.Flush(ctx)
			})))
			r.wantStored(w, ready+" Extra=True/Kept@1")
			r.equal("fields", []any{stored(r, w).Status.Phase, stored(r, w).Status.Count}, []any{"kept", int64(0)})
		})
	}
}

func TestEditThatIsUndoneAfterAnUnansweredFlushIsUndoneOnTheServer(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.on("PATCH status", 1, loseReply)
	r.must(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
		w.Status.Phase = "working"
		r.wantError(status.Flush(ctx), "lost")
		w.Status.Phase = ""
		return nil
	})))
	r.equal("phase", stored(r, w).Status.Phase, "")
}

func TestFlushedMessagesAreNotRateLimited(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.must(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
		for i := range 6 {
			conditions.MarkTrue(w, "Provisioned", "Created", fmt.Sprint("step ", i))
			r.must(status.Flush(ctx))
			r.wantMessage(w, "Provisioned", fmt.Sprint("step ", i))
		}
		return nil
	})))
}
