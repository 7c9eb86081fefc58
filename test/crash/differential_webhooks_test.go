package crash

import (
	"context"
	"errors"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// sizing gives a Plain a size, and refuses some changes to that.
type sizing struct{}

func (sizing) Default(_ context.Context, p *v1.Plain) error {
	if p.Spec.Size == 0 {
		p.Spec.Size = 7
	}
	return nil
}

func (sizing) ValidateCreate(_ context.Context, p *v1.Plain) (admission.Warnings, error) {
	if p.Spec.Size == 2 || p.UID == "" {
		return nil, errors.New("it may not start at 2")
	}
	return nil, nil
}

func (sizing) ValidateUpdate(_ context.Context, old, p *v1.Plain) (admission.Warnings, error) {
	if old.Spec.Size == 2 && p.Spec.Size == 1 {
		return nil, errors.New("it may not shrink from 2")
	}
	return nil, nil
}

func (sizing) ValidateDelete(_ context.Context, p *v1.Plain) (admission.Warnings, error) {
	if p.Annotations["n"] != "" {
		return nil, errors.New("it is protected")
	}
	return nil, nil
}

func (s sizing) setup(mgr manager.Manager) error {
	return builder.WebhookManagedBy(mgr, &v1.Plain{}).
		WithDefaulter(s).WithDefaulterCustomPath("/default").WithValidator(s).WithValidatorCustomPath("/check").Complete()
}

func TestWebhooksAreCalledAsARealServerCallsThem(t *testing.T) {
	if !server.Full {
		t.Skip("needs admission: set KUBEBUILDER_ASSETS")
	}
	// What a webhook sets counts as the writer's under crashtest, so an apply without force could meet a conflict.
	s := subject{gvk: v1.GroupVersion.WithKind("Plain"), bodies: ourBodies, without: []string{"apply"}}
	inMemory, onServer := s.inSteps(t, nil, sizing{}.setup), s.inSteps(t, server.Config, sizing{}.setup)
	serveWebhooks(t)
	actual := s.directly(t)
	compareTranscripts(t, inMemory, actual, "403 Forbidden", "400 ")
	compareTranscripts(t, onServer, actual)
}

// serveWebhooks makes the server call those of sizing, on loopback, until the test ends.
func serveWebhooks(t *testing.T) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	rules := func(more ...admissionv1.OperationType) []admissionv1.RuleWithOperations {
		return []admissionv1.RuleWithOperations{{
			Operations: append(more, admissionv1.Create, admissionv1.Update),
			Rule:       admissionv1.Rule{APIGroups: []string{v1.GroupVersion.Group}, APIVersions: []string{"v1"}, Resources: []string{"plains"}},
		}}
	}
	at := func(path string) admissionv1.WebhookClientConfig {
		return admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Path: &path}}
	}
	const name = "sizing.example.com"
	mutating := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: name}, Webhooks: []admissionv1.MutatingWebhook{{
		Name: name, Rules: rules(), ClientConfig: at("default"), SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
	}}}
	validating := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: name}, Webhooks: []admissionv1.ValidatingWebhook{{
		Name: name, Rules: rules(admissionv1.Delete), ClientConfig: at("check"), SideEffects: new(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
	}}}
	o := envtest.WebhookInstallOptions{
		LocalServingHost: "127.0.0.1",
		MutatingWebhooks: []*admissionv1.MutatingWebhookConfiguration{mutating}, ValidatingWebhooks: []*admissionv1.ValidatingWebhookConfiguration{validating},
	}
	mutating.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration"))
	validating.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration"))
	must(o.Install(server.Config))
	mgr, err := manager.New(server.Config, manager.Options{
		Scheme: v1.NewScheme(), Metrics: metricsserver.Options{BindAddress: "0"},
		WebhookServer: webhook.NewServer(webhook.Options{Host: o.LocalServingHost, Port: o.LocalServingPort, CertDir: o.LocalServingCertDir}),
	})
	must(err)
	must(sizing{}.setup(mgr))
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(ctx) }()

	c := directClient(t)
	await := func(active bool) error {
		return wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			empty, two := &v1.Plain{ObjectMeta: named("probe")}, &v1.Plain{ObjectMeta: named("probe"), Spec: v1.Spec{Size: 2}}
			errEmpty, errTwo := c.Create(ctx, empty, client.DryRunAll), c.Create(ctx, two, client.DryRunAll)
			return errEmpty == nil && (empty.Spec.Size == 7) == active && (errTwo != nil) == active, nil
		})
	}
	t.Cleanup(func() {
		err := errors.Join(c.Delete(ctx, mutating), c.Delete(ctx, validating), await(false))
		stop()
		must(errors.Join(err, <-stopped, o.Cleanup()))
	})
	must(await(true))
}
