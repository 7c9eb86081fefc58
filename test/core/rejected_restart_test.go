package core_test

import (
	"context"
	"net/http"
	"testing"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/admission"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// StatusRejected is all that tells a new process not to trust the server. Were it
// replaced even for one version, a crash then would let the next process store Ready.
func TestANewProcessKeepsStatusRejectedWhileTheServerDropsAnInput(t *testing.T) {
	for name, body := range map[string]func(context.Context, *v1.Widget) error{
		"a healthy pass": mark[*v1.Widget],
		"an unhealthy pass": func(_ context.Context, w *v1.Widget) error {
			conditions.MarkFalse(w, "Provisioned", "NoDisk", "")
			return nil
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
