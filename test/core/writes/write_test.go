package writes_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestEmptiedFieldsAreClearedAndUnknownOnesSurvive(t *testing.T) {
	r := rig.New(t)
	p := rig.Create(r, &v1.Pointer{})
	r.PatchStatus(p, `{"future":1,"phase":"x","members":["a"],"details":{"a":"1","b":"2"},"extra":{"known":"k","future":2}}`)
	r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Pointer](r), p, func(ctx context.Context, p *v1.Pointer) (reconcile.Result, error) {
		held := p.Status // must stay the object's own across a flush
		r.Must(status.Flush(ctx))
		held.Phase, held.Members, held.Extra.Known = "", nil, ""
		delete(held.Details, "a")
		return rig.Provision(ctx, p)
	}))
	got := rig.Stored(r, r.Unstructured(p)).Object["status"].(map[string]any)
	delete(got, "conditions")
	r.Equal("status", got, map[string]any{
		"observedGeneration": int64(1), "future": int64(1), "details": map[string]any{"b": "2"}, "extra": map[string]any{"future": int64(2)},
	})
}

func TestSpecAndMetadataEditsAreNeverStored(t *testing.T) {
	r := rig.New(t)
	w := rig.Create(r, &v1.Flat{})
	r.WantError(rig.Reconcile(r, rig.NewGuard[*v1.Flat](r), w, rig.Provision), "no status subresource", "+kubebuilder:subresource:status")
	r.Equal("version of a kind with no subresource", rig.Stored(r, w).ResourceVersion, w.ResourceVersion)

	guard, widget := rig.ReadyWidget(r)
	r.Must(rig.Reconcile(r, guard, widget, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		w.Spec.Size, w.Labels["x"], w.Status.Count = 9, "y", 1
		r.Must(status.Flush(ctx))
		r.Equal("in memory after a flush", []any{w.Spec.Size, w.Labels["x"]}, []any{int32(9), "y"})
		return nil
	})))
	got := rig.Stored(r, widget)
	r.Equal("stored", []any{got.Spec.Size, got.Labels["x"], got.Status.Count}, []any{int32(0), "", int64(1)})
}

func TestEqualStatusInAnotherFormIsNoWrite(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
		w.Status.Members, w.Status.Details, w.Status.ObservedGeneration = []string{}, map[string]string{}, 99
		w.Status.Conditions[0], w.Status.Conditions[1] = w.Status.Conditions[1], w.Status.Conditions[0]
		conditions.MarkTrue(w, "Ready", "NotYours", "")
		return nil
	})))
	r.WantSent()
}

func TestAnyReasonAndMessageAreStored(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	long := strings.Repeat("é\xff%s", 20000)
	r.WantError(rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
		meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Provisioned", Status: "True", Reason: "disk is full!", Message: long})
		w.Status.Conditions = append(w.Status.Conditions, metav1.Condition{Type: "Extra", Status: "True"}, metav1.Condition{Type: "Extra"})
		return errors.New(long)
	})), "é")
	r.WantStored(w, "Ready=False/ReconcileFailed@1 Provisioned=True/DiskIsFull@1 Extra=Unknown/Unspecified@1 Reconciling=True/ReconcileFailed@1")
	r.WantMessage(w, "Provisioned", "%s", "[cut]")
}

func TestTransitionTimeMovesOnlyWithTheStoredStatus(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	old := metav1.NewTime(time.Unix(1e9, 0))
	r.EditStatus(w, func(w *v1.Widget) {
		w.Status.Conditions[0].LastTransitionTime, w.Status.Conditions[1].LastTransitionTime = old, old
	})
	r.EditSpec(w)
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
		conditions.MarkFalse(w, "Provisioned", "Checking", "")
		conditions.Remove(w, "Provisioned")
		conditions.MarkTrue(w, "Provisioned", "Checked", "new words")
		return nil
	})))
	times := func() []bool {
		list := rig.Stored(r, w).Status.Conditions
		return []bool{list[0].LastTransitionTime.Equal(&old), list[1].LastTransitionTime.Equal(&old)}
	}
	r.Equal("times kept", times(), []bool{true, true})
	_ = rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom))
	r.Equal("times kept", times(), []bool{false, true})
}

func TestFailedWriteIsRetriedEvenAfterATerminalError(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.On("PATCH status", 0, rig.Answer(500))
	err := rig.Reconcile(r, guard, w, rig.Returns(reconcile.TerminalError(rig.ErrBoom)))
	if rig.IsTerminal(err) || !errors.Is(err, rig.ErrBoom) || !apierrors.IsInternalError(err) {
		t.Errorf("got %v, want both errors and no terminal one", err)
	}
	for _, quiet := range []error{status.Waiting("W", "", time.Second), status.Paused("")} {
		r.WantError(rig.Reconcile(r, guard, w, rig.Returns(quiet)), "storing the status")
	}
}

func TestFinalWriteHasItsOwnDeadline(t *testing.T) {
	r := rig.New(t)
	_, w := rig.ReadyWidget(r)
	r.On("PATCH status", 0, rig.Hang)
	guard := rig.NewGuard(r, func(o *rig.Options) { o.WriteTimeout = time.Millisecond })
	if err := rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestRejectedStatusIsRecordedWithTheOtherEdits(t *testing.T) {
	for name, edit := range map[string]func(*v1.Widget){
		"schema":          func(w *v1.Widget) { w.Status.Phase = strings.Repeat("x", 41) },
		"condition type":  func(w *v1.Widget) { conditions.MarkTrue(w, "not a type", "X", "") },
		"too big to keep": func(w *v1.Widget) { w.Status.Members = []string{strings.Repeat("x", 2500<<10)} },
		"too big to send": func(w *v1.Widget) { w.Status.Members = []string{strings.Repeat("x", 4<<20)} },
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r)
			err := rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
				edit(w)
				w.Status.Count = 5
				return reconcile.TerminalError(rig.ErrBoom)
			}))
			if !errors.Is(err, rig.ErrBoom) || rig.IsTerminal(err) {
				t.Errorf("got %v", err)
			}
			r.WantStored(w, "Ready=False/StatusRejected@1 Provisioned=True/Created@1 Reconciling=True/StatusRejected@1")
			r.WantMessage(w, "Ready", "rejected the status", "boom")
			r.Equal("count", rig.Stored(r, w).Status.Count, int64(5))
			r.WantKstatus(w, kstatus.InProgressStatus)
		})
	}
}

func TestObjectDeletedInMidReconcileIsNoError(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		r.Frozen = w.DeepCopy() // even if the cache still has it
		r.Delete(w)
		w.Status.Count++
		if err := status.Flush(ctx); !apierrors.IsNotFound(err) {
			t.Errorf("the flush returned %v", err)
		}
		return nil
	})))
}

func TestMissingRBACIsNamedAndTrapsNoDeletion(t *testing.T) {
	if !rig.Server.Full {
		t.Skip("needs RBAC: set KUBEBUILDER_ASSETS")
	}
	r := rig.New(t)
	rig.Create(r, &rbacv1.Role{Rules: []rbacv1.PolicyRule{{APIGroups: []string{v1.GroupVersion.Group}, Resources: []string{"widgets"}, Verbs: []string{"get", "patch"}}}})
	rig.Create(r, &rbacv1.RoleBinding{RoleRef: rbacv1.RoleRef{Kind: "Role", Name: r.ObjectName}, Subjects: []rbacv1.Subject{{Kind: "User", Name: r.ObjectName}}})
	config := rest.CopyConfig(rig.Server.Config)
	config.Impersonate.UserName = r.ObjectName
	var err error
	r.Client, err = client.New(config, client.Options{Scheme: rig.Scheme})
	r.Must(err)
	w := rig.Create(r, &v1.Widget{ObjectMeta: metav1.ObjectMeta{Finalizers: []string{rig.Ours, rig.Theirs}}})
	r.Eventually("the role works", func() bool { return r.Client.Get(r.Context(), client.ObjectKeyFromObject(w), w) == nil })

	guard := rig.NewGuard[*v1.Widget](r)
	r.WantError(rig.Reconcile(r, guard, w, rig.Provision), "RBAC", "patch on the status subresource of Widget")
	r.Delete(w)
	r.Must(rig.Reconcile(r, guard, w, finalizer.Wrap(r.Client, rig.Ours, rig.Provision, rig.Does(func(context.Context, *v1.Widget) error {
		r.Patch(w, `{"metadata":{"finalizers":["`+rig.Ours+`"]}}`) // so that the release must read live
		return nil
	}))))
	r.WantGone(w)
}

func TestMessageChangesAloneAreRateLimited(t *testing.T) {
	for name, end := range map[string]func(string) error{
		"failing": errors.New,
		"waiting": func(text string) error { return status.Waiting("Starting", text, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r)
			for i := range 10 {
				_ = rig.Reconcile(r, guard, w, rig.Returns(end(fmt.Sprint("request ", i))))
			}
			r.Equal("writes", len(r.Sent()), 4)
			_ = rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error { w.Status.Count++; return end("a field") }))
			r.WantMessage(w, "Ready", "a field")
			_ = rig.Reconcile(r, guard, w, rig.Returns(status.Failure("Other", "a reason", nil)))
			r.WantMessage(w, "Ready", "a reason")
			for _, text := range []string{"success", "is never held back"} {
				r.Must(rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
					conditions.MarkTrue(w, "Provisioned", "Created", text)
					return nil
				})))
				r.WantMessage(w, "Provisioned", text)
			}
		})
	}
}

func TestErrorTextInAnInputIsRateLimitedToo(t *testing.T) {
	for name, end := range map[string]rig.Function{
		"flushed before a failure": rig.Does(func(ctx context.Context, _ *v1.Widget) error { return errors.Join(status.Flush(ctx), rig.ErrBoom) }),
		"with a plain requeue": func(context.Context, *v1.Widget) (reconcile.Result, error) {
			return reconcile.Result{RequeueAfter: time.Hour}, nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r)
			var result reconcile.Result
			var err error
			for i := range 20 {
				result, err = rig.ReconcileIn(r.Context(), guard, w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
					conditions.MarkFalse(w, "Provisioned", "CloudError", fmt.Sprint("request ", i))
					return end(ctx, w)
				})
			}
			if writes := len(r.Sent()); writes > 5 {
				t.Errorf("%d writes", writes)
			}
			if err == nil && result.RequeueAfter != time.Minute {
				t.Errorf("the message that was held back waits for %s", result.RequeueAfter)
			}
		})
	}
}

func TestAdmissionDenialIsRecordedAndNotBlamedOnRBAC(t *testing.T) {
	if !rig.Server.Full {
		t.Skip("needs admission policies: set KUBEBUILDER_ASSETS")
	}
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	name := metav1.ObjectMeta{Name: r.ObjectName}
	r.Must(rig.Admin.Create(r.Context(), &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
			ResourceNames: []string{r.ObjectName},
			RuleWithOperations: admissionv1.RuleWithOperations{Operations: []admissionv1.OperationType{"UPDATE"}, Rule: admissionv1.Rule{
				APIGroups: []string{v1.GroupVersion.Group}, APIVersions: []string{"v1"}, Resources: []string{"widgets/status"},
			}},
		}}},
		Validations: []admissionv1.Validation{{Expression: "!has(object.status.phase)", Message: "no phases", Reason: new(metav1.StatusReasonForbidden)}},
	}}))
	r.Must(rig.Admin.Create(r.Context(), &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: r.ObjectName, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}))
	w.Status.Phase = "x"
	r.Eventually("the policy works", func() bool { return rig.Admin.Status().Update(r.Context(), w.DeepCopy(), client.DryRunAll) != nil })

	err := rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error { w.Status.Phase = "x"; return nil }))
	if !apierrors.IsForbidden(err) || strings.Contains(err.Error(), "RBAC") {
		t.Errorf("got %v", err)
	}
	r.WantMessage(w, "Ready", "rejected the status", "no phases")
}

func TestChangingErrorTextCausesNoHotLoop(t *testing.T) {
	r := rig.New(t)
	var passes atomic.Int64
	r.Manage(func(manager ctrl.Manager) error {
		r.Client = manager.GetClient()
		return ctrl.NewControllerManagedBy(manager).For(&v1.Widget{}).Complete(rig.NewGuard[*v1.Widget](r).Wrap(
			rig.Does(func(context.Context, *v1.Widget) error { return fmt.Errorf("request %d failed", passes.Add(1)) })))
	})
	rig.Create(r, &v1.Widget{})
	r.Eventually("the first pass", func() bool { return passes.Load() > 0 })
	time.Sleep(5 * time.Second) // the window being measured; a slow machine only lowers the counts
	writes := strings.Count(strings.Join(r.Sent(), ","), "PATCH status")
	t.Logf("%d passes and %d status writes", passes.Load(), writes)
	if passes.Load() > 20 || writes > 8 || passes.Load() < 2 {
		t.Errorf("%d passes and %d status writes in 5 seconds", passes.Load(), writes)
	}
}
