package writes_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/admission"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestRejectionIsRedactedAndReportedToHooks(t *testing.T) {
	r := rig.New(t)
	var results []status.WriteResult
	guard, w := rig.ReadyWidget(r, func(o *rig.Options) {
		o.Redact = func(error) string { return "see the log" }
		o.Hooks = []status.Hook{func(_ context.Context, report status.Report) { results = append(results, report.Result) }}
	})
	results = nil
	r.WantError(rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
		conditions.MarkTrue(w, "token s3cret", "X", "")
		return nil
	})), "s3cret")
	r.Equal("message", conditions.Get(rig.Stored(r, w), "Ready").Stored.Message, "see the log")
	r.Equal("results", results, []status.WriteResult{status.WriteRejected, status.WriteStored})
}

func TestFailureToStoreARejectionIsReturnedToo(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.On("PATCH status", 2, rig.LoseReply)
	r.WantError(rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
		w.Status.Phase = strings.Repeat("x", 41)
		return nil
	})), "status.phase", "lost")
}

func TestStatusThatCannotBeEncodedIsRecordedAsRejected(t *testing.T) {
	r := rig.New(t)
	u := rig.Create(r, rig.Raw("Plain"))
	_, err := rig.NewGuard[*unstructured.Unstructured](r).Run(r.Context(), u, func(ctx context.Context, u *unstructured.Unstructured) (reconcile.Result, error) {
		r.Must(unstructured.SetNestedField(u.Object, math.NaN(), "status", "count"))
		return rig.Provision(ctx, u)
	})
	r.WantError(err, "NaN")
	r.WantStored(u, "Ready=False/StatusRejected@1 Provisioned=Unknown/Pending@1 Reconciling=True/StatusRejected@1")
}

func TestLiveReadWorksWithoutAccessToStatusOrPatch(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard[*v1.Widget](r), rig.Create(r, &v1.Widget{})
	r.Must(rig.Reconcile(r, guard, w, rig.Provision))
	r.On("PATCH status", 1, rig.Answer(500))
	r.WantError(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)), "storing the status")
	r.SetFault(func(_ string, send func() (*http.Response, error)) (*http.Response, error) {
		return rig.Answer(403)(send)
	})
	r.Must(rig.Reconcile(r, guard, w, rig.Provision))
}

func TestRefusedReleaseOfAFinalizerIsReturnedAndShown(t *testing.T) {
	r := rig.New(t)
	w := rig.Finalized(r, rig.Ours)
	r.Delete(w)
	r.On("PATCH", 0, func(func() (*http.Response, error)) (*http.Response, error) {
		const refusal = `{"apiVersion":"v1","kind":"Status","status":"Failure","reason":"Forbidden","code":403,` +
			`"message":"widgets is forbidden: User \"operator\" cannot patch resource \"widgets\""}`
		return &http.Response{StatusCode: http.StatusForbidden, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(refusal))}, nil
	})
	r.WantError(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, finalizer.Wrap(r.Client, rig.Ours, rig.Provision, rig.Returns(nil))), "releasing the finalizer "+rig.Ours, "RBAC role needs patch on Widget")
	r.WantMessage(w, "Ready", "deletion waits for the finalizer "+rig.Ours, "RBAC")
}

func TestObjectThatAFinalizerWriteFindsGoneGetsNoStatusWrite(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, func(o *rig.Options) { o.APIReader = rig.Admin })
	r.EditSpec(w)
	r.On("PATCH", 1, rig.After(func() { r.Delete(w) }))
	r.Must(rig.Reconcile(r, guard, w, finalizer.Wrap(r.Client, rig.Ours, r.Never("the body"), rig.Returns(nil))))
	r.WantSent("PATCH")
}

// StatusRejected is all that tells a new process not to trust the server. Were it
// replaced even for one version, a crash then would let the next process store Ready.
func TestANewProcessKeepsStatusRejectedWhileTheServerDropsAnInput(t *testing.T) {
	for name, body := range map[string]func(context.Context, *v1.Widget) error{
		"a healthy pass": rig.Mark[*v1.Widget],
		"an unhealthy pass": func(_ context.Context, w *v1.Widget) error {
			conditions.MarkFalse(w, "Provisioned", "NoDisk", "")
			return nil
		},
		"a flush of another input": func(ctx context.Context, w *v1.Widget) error {
			conditions.MarkTrue(w, "Degraded", "Resizing", "")
			return errors.Join(status.Flush(ctx), rig.Mark(ctx, w))
		},
		"a waiting pass": func(_ context.Context, w *v1.Widget) error {
			conditions.MarkTrue(w, "Provisioned", "Created", "")
			return status.WaitingForEvent("NoDisk", "")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			webhook := r.Admit(rig.Mutating(func(request *admission.Request) {
				request.EditCondition("Provisioned", func(c map[string]any) bool { c["status"] = "Unknown"; return true })
			}))
			w := rig.Create(r, &v1.Widget{})
			reason := func() string { return conditions.Get(rig.Stored(r, w), "Ready").Stored.Reason }
			r.WantError(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, rig.Provision), "did not keep")
			r.Equal("reason", reason(), status.ReasonStatusRejected)

			r.SetFault(func(request string, send func() (*http.Response, error)) (*http.Response, error) {
				response, err := send()
				r.Equal("reason after "+request, reason(), status.ReasonStatusRejected)
				return response, err
			})
			r.WantError(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, rig.Does(body)), "did not keep")
			r.SetFault(nil)

			webhook.Store(false)
			r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, rig.Does(body)))
			r.Equal("still rejected once the webhook is gone", reason() == status.ReasonStatusRejected, false)
		})
	}
}

func TestIDIsStoredThoughRefusalsAndConflictsUseManyRequests(t *testing.T) {
	for _, refused := range [][]string{{"count"}, {"count", "members"}} {
		for _, wording := range []string{"status.%s is not allowed", "%s is not allowed"} {
			for _, fails := range []error{nil, errors.New(strings.Repeat("bad gateway ", 100))} {
				for _, extra := range []string{"", "baseline", "slow reads", "baseline slow reads"} {
					t.Run(fmt.Sprint(refused, wording, fails != nil, extra), func(t *testing.T) {
						r := rig.New(t)
						r.Admit(func(q *admission.Request) *metav1.Status {
							if q.Object == nil || !q.Status {
								return nil
							}
							if _, has, _ := unstructured.NestedFieldNoCopy(q.Object.Object, "status", "phase"); !has && strings.Contains(extra, "baseline") {
								return admission.Deny(403, metav1.StatusReasonForbidden, "incomplete")
							}
							for _, name := range refused {
								if _, has, _ := unstructured.NestedFieldNoCopy(q.Object.Object, "status", name); has {
									return admission.Deny(403, metav1.StatusReasonForbidden, fmt.Sprintf(wording, name))
								}
							}
							return nil
						})
						guard, w, made := rig.NewGuard[*v1.Widget](r), rig.Create(r, &v1.Widget{}), 0
						if strings.Contains(extra, "slow") {
							r.SetFault(func(request string, send func() (*http.Response, error)) (*http.Response, error) {
								if request == "GET status" {
									return rig.Answer(403)(send)
								}
								return send()
							})
						}
						fn := finalizer.Wrap(r.Client, rig.Ours, rig.Does(func(ctx context.Context, w *v1.Widget) error {
							if w.Status.Phase == "" {
								made++
								w.Status.Phase = "vol"
							}
							if w.Status.Count = 1; len(refused) > 1 {
								w.Status.Members = []string{"a"}
							}
							r.Patch(w, fmt.Sprintf(`{"metadata":{"annotations":{"beat":"%d"}}}`, rig.Serial.Add(1)))
							_ = rig.Mark(ctx, w)
							return fails
						}), rig.Returns(nil))
						var sent []int
						for range 4 {
							_ = rig.Reconcile(r, guard, w, fn)
							sent = append(sent, len(r.Sent()))
						}
						if made != 1 {
							t.Errorf("made %d, requests %v, stored %s", made, sent, rig.Brief(rig.Stored(r, w)))
						}
					})
				}
			}
		}
	}
}
