package core_test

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
)

func TestEmptiedFieldsAreClearedAndUnknownOnesSurvive(t *testing.T) {
	r := newRig(t)
	p := create(r, &v1.Pointer{})
	r.patchStatus(p, `{"future":1,"phase":"x","members":["a"],"details":{"a":"1","b":"2"},"extra":{"known":"k","future":2}}`)
	r.must(pass(r, newGuard[*v1.Pointer](r), p, func(ctx context.Context, p *v1.Pointer) (reconcile.Result, error) {
		held := p.Status // must stay the object's own across a flush
		r.must(status.Flush(ctx))
		held.Phase, held.Members, held.Extra.Known = "", nil, ""
		delete(held.Details, "a")
		return provision(ctx, p)
	}))
	got := stored(r, r.unstructured(p)).Object["status"].(map[string]any)
	delete(got, "conditions")
	r.equal("status", got, map[string]any{
		"observedGeneration": int64(1), "future": int64(1), "details": map[string]any{"b": "2"}, "extra": map[string]any{"future": int64(2)},
	})
}

func TestSpecAndMetadataEditsAreNeverStored(t *testing.T) {
	r := newRig(t)
	w := create(r, &v1.Flat{})
	r.wantError(pass(r, newGuard[*v1.Flat](r), w, provision), "no status subresource", "+kubebuilder:subresource:status")
	r.equal("version of a kind with no subresource", stored(r, w).ResourceVersion, w.ResourceVersion)

	guard, widget := readyWidget(r)
	r.must(pass(r, guard, widget, does(func(ctx context.Context, w *v1.Widget) error {
		w.Spec.Size, w.Labels["x"], w.Status.Count = 9, "y", 1
		r.must(status.Flush(ctx))
		r.equal("in memory after a flush", []any{w.Spec.Size, w.Labels["x"]}, []any{int32(9), "y"})
		return nil
	})))
	got := stored(r, widget)
	r.equal("stored", []any{got.Spec.Size, got.Labels["x"], got.Status.Count}, []any{int32(0), "", int64(1)})
}

func TestEqualStatusInAnotherFormIsNoWrite(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.must(pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error {
		w.Status.Members, w.Status.Details, w.Status.ObservedGeneration = []string{}, map[string]string{}, 99
		w.Status.Conditions[0], w.Status.Conditions[1] = w.Status.Conditions[1], w.Status.Conditions[0]
		conditions.MarkTrue(w, "Ready", "NotYours", "")
		return nil
	})))
	r.wantSent()
}

func TestAnyReasonAndMessageAreStored(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	long := strings.Repeat("é\xff%s", 20000)
	r.wantError(pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error {
		meta.SetStatusCondition(&w.Status.Conditions, metav1.Condition{Type: "Provisioned", Status: "True", Reason: "disk is full!", Message: long})
		w.Status.Conditions = append(w.Status.Conditions, metav1.Condition{Type: "Extra", Status: "True"}, metav1.Condition{Type: "Extra"})
		return errors.New(long)
	})), "é")
	r.wantStored(w, "Ready=False/ReconcileFailed@1 Provisioned=True/DiskIsFull@1 Extra=Unknown/Unspecified@1 Reconciling=True/ReconcileFailed@1")
	r.wantMessage(w, "Provisioned", "%s", "[cut]")
}

func TestTransitionTimeMovesOnlyWithTheStoredStatus(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	old := metav1.NewTime(time.Unix(1e9, 0))
	r.editStatus(w, func(w *v1.Widget) {
		w.Status.Conditions[0].LastTransitionTime, w.Status.Conditions[1].LastTransitionTime = old, old
	})
	r.editSpec(w)
	r.must(pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error {
		conditions.MarkFalse(w, "Provisioned", "Checking", "")
		conditions.Remove(w, "Provisioned")
		conditions.MarkTrue(w, "Provisioned", "Checked", "new words")
		return nil
	})))
	times := func() []bool {
		list := stored(r, w).Status.Conditions
		return []bool{list[0].LastTransitionTime.Equal(&old), list[1].LastTransitionTime.Equal(&old)}
	}
	r.equal("times kept", times(), []bool{true, true})
	_ = pass(r, guard, w, returns(errBoom))
	r.equal("times kept", times(), []bool{false, true})
}

func TestFailedWriteIsRetriedEvenAfterATerminalError(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.on("PATCH status", 0, answer(500))
	err := pass(r, guard, w, returns(reconcile.TerminalError(errBoom)))
	if isTerminal(err) || !errors.Is(err, errBoom) || !apierrors.IsInternalError(err) {
		t.Errorf("got %v, want both errors and no terminal one", err)
	}
	for _, quiet := range []error{status.Waiting("W", "", time.Second), status.Paused("")} {
		r.wantError(pass(r, guard, w, returns(quiet)), "storing the status")
	}
}

func TestFinalWriteHasItsOwnDeadline(t *testing.T) {
	r := newRig(t)
	_, w := readyWidget(r)
	r.on("PATCH status", 0, hang)
	guard := newGuard(r, func(o *options) { o.WriteTimeout = time.Millisecond })
	if err := pass(r, guard, w, returns(errBoom)); !errors.Is(err, context.DeadlineExceeded) {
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
			r := newRig(t)
			guard, w := readyWidget(r)
			err := pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error {
				edit(w)
				w.Status.Count = 5
				return reconcile.TerminalError(errBoom)
			}))
			if !errors.Is(err, errBoom) || isTerminal(err) {
				t.Errorf("got %v", err)
			}
			r.wantStored(w, "Ready=False/StatusRejected@1 Provisioned=True/Created@1 Reconciling=True/StatusRejected@1")
			r.wantMessage(w, "Ready", "rejected the status", "boom")
			r.equal("count", stored(r, w).Status.Count, int64(5))
			r.wantKstatus(w, kstatus.InProgressStatus)
		})
	}
}

func TestObjectDeletedInMidPassIsNoError(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.must(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
		r.frozen = w.DeepCopy() // even if the cache still has it
		r.delete(w)
		w.Status.Count++
		if err := status.Flush(ctx); !apierrors.IsNotFound(err) {
			t.Errorf("the flush returned %v", err)
		}
		return nil
	})))
}

func TestMissingRBACIsNamedAndTrapsNoDeletion(t *testing.T) {
	if !server.Full {
		t.Skip("needs RBAC: set KUBEBUILDER_ASSETS")
	}
	r := newRig(t)
	create(r, &rbacv1.Role{Rules: []rbacv1.PolicyRule{{APIGroups: []string{v1.GroupVersion.Group}, Resources: []string{"widgets"}, Verbs: []string{"get", "patch"}}}})
	create(r, &rbacv1.RoleBinding{RoleRef: rbacv1.RoleRef{Kind: "Role", Name: r.name}, Subjects: []rbacv1.Subject{{Kind: "User", Name: r.name}}})
	config := rest.CopyConfig(server.Config)
	config.Impersonate.UserName = r.name
	var err error
	r.client, err = client.New(config, client.Options{Scheme: scheme})
	r.must(err)
	w := create(r, &v1.Widget{ObjectMeta: metav1.ObjectMeta{Finalizers: []string{ours, theirs}}})
	r.eventually("the role works", func() bool { return r.client.Get(r.Context(), client.ObjectKeyFromObject(w), w) == nil })

	guard := newGuard[*v1.Widget](r)
	r.wantError(pass(r, guard, w, provision), "RBAC", "patch on the status subresource of Widget")
	r.delete(w)
	r.must(pass(r, guard, w, finalizer.Wrap(r.client, ours, provision, does(func(context.Context, *v1.Widget) error {
		r.patch(w, `{"metadata":{"finalizers":["`+ours+`"]}}`) // so that the release must read live
		return nil
	}))))
	r.wantGone(w)
}

func TestMessageChangesAloneAreRateLimited(t *testing.T) {
	for name, end := range map[string]func(string) error{
		"failing": errors.New,
		"waiting": func(text string) error { return status.Waiting("Starting", text, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r)
			for i := range 10 {
				_ = pass(r, guard, w, returns(end(fmt.Sprint("request ", i))))
			}
			r.equal("writes", len(r.sent()), 4)
			_ = pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error { w.Status.Count++; return end("a field") }))
			r.wantMessage(w, "Ready", "a field")
			_ = pass(r, guard, w, returns(status.Failure("Other", "a reason", nil)))
			r.wantMessage(w, "Ready", "a reason")
			for _, text := range []string{"success", "is never held back"} {
				r.must(pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error {
					conditions.MarkTrue(w, "Provisioned", "Created", text)
					return nil
				})))
				r.wantMessage(w, "Provisioned", text)
			}
		})
	}
}

func TestErrorTextInAnInputIsRateLimitedToo(t *testing.T) {
	for name, end := range map[string]body{
		"flushed before a failure": does(func(ctx context.Context, _ *v1.Widget) error { return errors.Join(status.Flush(ctx), errBoom) }),
		"with a plain requeue": func(context.Context, *v1.Widget) (reconcile.Result, error) {
			return reconcile.Result{RequeueAfter: time.Hour}, nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r)
			var result reconcile.Result
			var err error
			for i := range 20 {
				result, err = passIn(r.Context(), guard, w, func(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
					conditions.MarkFalse(w, "Provisioned", "CloudError", fmt.Sprint("request ", i))
					return end(ctx, w)
				})
			}
			if writes := len(r.sent()); writes > 5 {
				t.Errorf("%d writes", writes)
			}
			if err == nil && result.RequeueAfter != time.Minute {
				t.Errorf("the message that was held back waits for %s", result.RequeueAfter)
			}
		})
	}
}

func TestAdmissionDenialIsRecordedAndNotBlamedOnRBAC(t *testing.T) {
	if !server.Full {
		t.Skip("needs admission policies: set KUBEBUILDER_ASSETS")
	}
	r := newRig(t)
	guard, w := readyWidget(r)
	name := metav1.ObjectMeta{Name: r.name}
	r.must(admin.Create(r.Context(), &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
			ResourceNames: []string{r.name},
			RuleWithOperations: admissionv1.RuleWithOperations{Operations: []admissionv1.OperationType{"UPDATE"}, Rule: admissionv1.Rule{
				APIGroups: []string{v1.GroupVersion.Group}, APIVersions: []string{"v1"}, Resources: []string{"widgets/status"},
			}},
		}}},
		Validations: []admissionv1.Validation{{Expression: "!has(object.status.phase)", Message: "no phases", Reason: new(metav1.StatusReasonForbidden)}},
	}}))
	r.must(admin.Create(r.Context(), &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName: r.name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}}))
	w.Status.Phase = "x"
	r.eventually("the policy works", func() bool { return admin.Status().Update(r.Context(), w.DeepCopy(), client.DryRunAll) != nil })

	err := pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error { w.Status.Phase = "x"; return nil }))
	if !apierrors.IsForbidden(err) || strings.Contains(err.Error(), "RBAC") {
		t.Errorf("got %v", err)
	}
	r.wantMessage(w, "Ready", "rejected the status", "no phases")
}

func TestChangingErrorTextCausesNoHotLoop(t *testing.T) {
	r := newRig(t)
	var passes atomic.Int64
	r.manage(func(manager ctrl.Manager) error {
		r.client = manager.GetClient()
		return ctrl.NewControllerManagedBy(manager).For(&v1.Widget{}).Complete(newGuard[*v1.Widget](r).Wrap(
			does(func(context.Context, *v1.Widget) error { return fmt.Errorf("request %d failed", passes.Add(1)) })))
	})
	create(r, &v1.Widget{})
	r.eventually("the first pass", func() bool { return passes.Load() > 0 })
	time.Sleep(5 * time.Second) // the window being measured; a slow machine only lowers the counts
	writes := strings.Count(strings.Join(r.sent(), ","), "PATCH status")
	t.Logf("%d passes and %d status writes", passes.Load(), writes)
	if passes.Load() > 20 || writes > 8 || passes.Load() < 2 {
		t.Errorf("%d passes and %d status writes in 5 seconds", passes.Load(), writes)
	}
}
