package manager

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// GetConfig implements manager.Manager. Every request through it is refused before it reaches a network.
func (m *Manager) GetConfig() *rest.Config {
	return &rest.Config{Host: "http://crashtest.invalid", Transport: refusal{m.Host, "GetConfig"}}
}

// GetHTTPClient implements manager.Manager, and refuses likewise.
func (m *Manager) GetHTTPClient() *http.Client {
	return &http.Client{Transport: refusal{m.Host, "GetHTTPClient"}}
}

type refusal struct {
	host   Host
	source string
}

func (r refusal) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Body != nil {
		_ = request.Body.Close()
	}
	const advice = "use mgr.GetClient or mgr.GetAPIReader, or give the reconciler a fake"
	r.host.Notef("requests through mgr.%s were refused: %s", r.source, advice)
	return nil, fmt.Errorf("crashtest cannot serve %s %s through mgr.%s: %s", request.Method, request.URL.Path, r.source, advice)
}

// GetWebhookServer implements manager.Manager.
func (m *Manager) GetWebhookServer() webhook.Server { return webhookServer{m.Host} }

type webhookServer struct{ host Host }

func (s webhookServer) Register(path string, _ http.Handler) {
	s.host.Notef("the webhook at %s is registered, but not run", path)
}

func (webhookServer) NeedLeaderElection() bool        { return false }
func (webhookServer) StartedChecker() healthz.Checker { return healthz.Ping }
func (webhookServer) WebhookMux() *http.ServeMux      { return http.NewServeMux() }

func (webhookServer) Start(context.Context) error {
	return errors.New("crashtest: the webhook server's Start cannot be called: webhooks are not run, so leave that call out of Setup")
}
