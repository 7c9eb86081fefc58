package core_test

import (
	"context"
	"errors"
	"io"
	"math"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/admission"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func TestRejectionIsRedactedAndReportedToHooks(t *testing.T) {
	r := newRig(t)
	var results []status.WriteResult
	guard, w := readyWidget(r, func(o *options) {
		o.Redact = func(error) string { return "see the log" }
		o.Hooks = []status.Hook{func(_ context.Context, report status.Report) { results = append(results, report.Result) }}
	})
	results = nil
	r.wantError(pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error {
		conditions.MarkTrue(w, "token s3cret", "X", "")
		return nil
	})), "s3cret")
	r.equal("message", conditions.Get(stored(r, w), "Ready").Stored.Message, "see the log")
	r.equal("results", results, []status.WriteResult{status.WriteRejected, status.WriteStored})
}

func TestFailureToStoreARejectionIsReturnedToo(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.on("PATCH status", 2, loseReply)
	r.wantError(pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error {
		w.Status.Phase = strings.Repeat("x", 41)
		return nil
	})), "status.phase", "lost")
}

func TestStatusThatCannotBeEncodedIsRecordedAsRejected(t *testing.T) {
	r := newRig(t)
	u := create(r, raw("Plain"))
	_, err := newGuard[*unstructured.Unstructured](r).Run(r.Context(), u, func(ctx context.Context, u *unstructured.Unstructured) (reconcile.Result, error) {
		r.must(unstructured.SetNestedField(u.Object, math.NaN(), "status", "count"))
		return provision(ctx, u)
	})
	r.wantError(err, "NaN")
	r.wantStored(u, "Ready=False/StatusRejected@1 Provisioned=Unknown/Pending@1 Reconciling=True/StatusRejected@1")
}

func TestLiveReadWorksWithoutAccessToStatusOrPatch(t *testing.T) {
	r := newRig(t)
	guard, w := newGuard[*v1.Widget](r), create(r, &v1.Widget{})
	r.must(pass(r, guard, w, provision))
	r.on("PATCH status", 1, answer(500))
	r.wantError(pass(r, guard, w, returns(errBoom)), "storing the status")
	r.setFault(func(_ string, send func() (*http.Response, error)) (*http.Response, error) { return answer(403)(send) })
	r.must(pass(r, guard, w, provision))
}

func TestRefusedReleaseOfAFinalizerIsReturnedAndShown(t *testing.T) {
	r := newRig(t)
	w := finalized(r, ours)
	r.delete(w)
	r.on("PATCH", 0, func(func() (*http.Response, error)) (*http.Response, error) {
		const refusal = `{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Forbidden","code":403,` +
			`"message":"widgets is forbidden: User \"operator\" cannot patch resource \"widgets\""}`
		return &http.Response{StatusCode: http.StatusForbidden, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(refusal))}, nil
	})
	r.wantError(pass(r, newGuard[*v1.Widget](r), w, finalizer.Wrap(r.client, ours, provision, returns(nil))), "releasing the finalizer "+ours, "RBAC role needs patch on Widget")
	r.wantMessage(w, "Ready", "deletion waits for the finalizer "+ours, "RBAC")
}

func TestObjectThatAFinalizerWriteFindsGoneGetsNoStatusWrite(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, func(o *options) { o.APIReader = admin })
	r.editSpec(w)
	r.on("PATCH", 1, after(func() { r.delete(w) }))
	r.must(pass(r, guard, w, finalizer.Wrap(r.client, ours, r.never("the body"), returns(nil))))
	r.wantSent("PATCH")
}

// StatusRejected is all that tells a new process not to trust the server. Were it
// replaced even for one version, a crash then would let the next process store Ready.
func TestANewProcessKeepsStatusRejectedWhileTheServerDropsAnInput(t *testing.T) {
	for name, body := range map[string]func(context.Context, *v1.Widget) error{
		"a healthy pass": mark[*v1.Widget],
		"an unhealthy pass": func(_ context.Context, w *v1.Widget) error {
			conditions.MarkFalse(w, "Provisioned", "NoDisk", "")
			return nil
		},
		"a flush of another input": func(ctx context.Context, w *v1.Widget) error {
			conditions.MarkTrue(w, "Degraded", "Resizing", "")
			return errors.Join(status.Flush(ctx), mark(ctx, w))
		},
		"a waiting pass": func(_ context.Context, w *v1.Widget) error {
			conditions.MarkTrue(w, "Provisioned", "Created", "")
			return status.WaitingForEvent("NoDisk", "")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			webhook := r.admit(mutating(func(request *admission.Request) {
				request.EditCondition("Provisioned", func(c map[string]any) bool { c["status"] = "Unknown"; return true })
			}))
			w := create(r, &v1.Widget{})
			reason := func() string { return conditions.Get(stored(r, w), "Ready").Stored.Reason }
			r.wantError(pass(r, newGuard[*v1.Widget](r), w, provision), "did not keep")
			r.equal("reason", reason(), status.ReasonStatusRejected)

			r.setFault(func(request string, send func() (*http.Response, error)) (*http.Response, error) {
				response, err := send()
				r.equal("reason after "+request, reason(), status.ReasonStatusRejected)
				return response, err
			})
			r.wantError(pass(r, newGuard[*v1.Widget](r), w, does(body)), "did not keep")
			r.setFault(nil)

			webhook.Store(false)
			r.must(pass(r, newGuard[*v1.Widget](r), w, does(body)))
			r.equal("still rejected once the webhook is gone", reason() == status.ReasonStatusRejected, false)
		})
	}
}
