package writes_test

import (
	"context"
	"encoding/pem"
	"net/http/httptest"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/statusguard/statusguard/finalizer"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

// register has the API server itself call a webhook for updates of the rig's
// Widget, and waits until it does.
func register(r *rig.Rig, w *v1.Widget, respond func() admission.Response) {
	if !rig.Server.Full {
		r.Skip("needs admission webhooks: set KUBEBUILDER_ASSETS")
	}
	listener := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response { return respond() })})
	r.Cleanup(listener.Close)
	builtIn, err := client.New(rig.Server.Config, client.Options{})
	r.Must(err)
	configuration := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: r.ObjectName}, Webhooks: []admissionv1.MutatingWebhook{{
		Name: "test.statusguard.dev", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
		ClientConfig:   admissionv1.WebhookClientConfig{URL: &listener.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: listener.Certificate().Raw})},
		ObjectSelector: &metav1.LabelSelector{MatchLabels: w.Labels},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Update},
			Rule:       admissionv1.Rule{APIGroups: []string{v1.GroupVersion.Group}, APIVersions: []string{"*"}, Resources: []string{"widgets"}},
		}},
	}}}
	r.Must(builtIn.Create(r.Context(), configuration))
	r.Cleanup(func() { r.Must(builtIn.Delete(context.Background(), configuration)) })
	r.Eventually("the webhook is called", func() bool {
		probe := w.DeepCopy()
		err := rig.Admin.Patch(r.Context(), probe, client.RawPatch(client.Merge.Type(), []byte(`{"metadata":{"finalizers":["`+rig.Ours+`"]}}`)), client.DryRunAll)
		return err != nil || len(probe.Finalizers) == 0
	})
}

func TestRealWebhookKeepsTheFunctionFromRunningWithNoFinalizer(t *testing.T) {
	for want, respond := range map[string]func(r *rig.Rig) admission.Response{
		"not found": func(r *rig.Rig) admission.Response {
			response, cause := admission.Denied(""), apierrors.NewNotFound(schema.GroupResource{Resource: "secrets"}, r.ObjectName).Status()
			response.Result = &cause
			return response
		},
		"did not keep the finalizer": func(*rig.Rig) admission.Response {
			return admission.PatchResponseFromRaw([]byte(`{"metadata":{"finalizers":[]}}`), []byte(`{"metadata":{}}`))
		},
	} {
		t.Run(want, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r)
			register(r, w, func() admission.Response { return respond(r) })
			wantOrdinaryError(r, rig.Reconcile(r, guard, w, finalizer.Wrap(r.Client, rig.Ours, r.Never("the body"), rig.Returns(nil))), want)
			r.WantNotReady(w)
		})
	}
}
