package core_test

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
)

// register has the API server itself call a webhook for updates of the rig's
// Widget, and waits until it does.
func (r *rig) register(w *v1.Widget, respond func() admission.Response) {
	if !server.Full {
		r.Skip("needs admission webhooks: set KUBEBUILDER_ASSETS")
	}
	listener := httptest.NewTLSServer(&admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response { return respond() })})
	r.Cleanup(listener.Close)
	builtIn, err := client.New(server.Config, client.Options{})
	r.must(err)
	configuration := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: r.name}, Webhooks: []admissionv1.MutatingWebhook{{
		Name: "test.statusguard.dev", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
		ClientConfig:   admissionv1.WebhookClientConfig{URL: &listener.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: listener.Certificate().Raw})},
		ObjectSelector: &metav1.LabelSelector{MatchLabels: w.Labels},
		Rules: []admissionv1.RuleWithOperations{{
			Operations: []admissionv1.OperationType{admissionv1.Update},
			Rule:       admissionv1.Rule{APIGroups: []string{v1.GroupVersion.Group}, APIVersions: []string{"*"}, Resources: []string{"widgets"}},
		}},
	}}}
	r.must(builtIn.Create(r.Context(), configuration))
	r.Cleanup(func() { r.must(builtIn.Delete(context.Background(), configuration)) })
	r.eventually("the webhook is called", func() bool {
		probe := w.DeepCopy()
		err := admin.Patch(r.Context(), probe, client.RawPatch(client.Merge.Type(), []byte(`{"metadata":{"finalizers":["`+ours+`"]}}`)), client.DryRunAll)
		return err != nil || len(probe.Finalizers) == 0
	})
}

func TestRealWebhookKeepsTheBodyFromRunningWithNoFinalizer(t *testing.T) {
	for want, respond := range map[string]func(r *rig) admission.Response{
		"not found": func(r *rig) admission.Response {
			response, cause := admission.Denied(""), apierrors.NewNotFound(schema.GroupResource{Resource: "secrets"}, r.name).Status()
			response.Result = &cause
			return response
		},
		"did not keep the finalizer": func(*rig) admission.Response {
			return admission.PatchResponseFromRaw([]byte(`{"metadata":{"finalizers":[]}}`), []byte(`{"metadata":{}}`))
		},
	} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r)
			r.register(w, func() admission.Response { return respond(r) })
			r.wantOrdinaryError(pass(r, guard, w, finalizer.Wrap(r.client, ours, r.never("the body"), returns(nil))), want)
			r.wantNotReady(w)
		})
	}
}
