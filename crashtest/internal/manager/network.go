package manager

import (
	"context"
	"errors"
	"net/http"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
)

// GetConfig implements manager.Manager.
func (m *Manager) GetConfig() *rest.Config { return m.Transport.Config() }

// GetHTTPClient implements manager.Manager.
func (m *Manager) GetHTTPClient() *http.Client { return &http.Client{Transport: m.Transport} }

// GetWebhookServer implements manager.Manager.
func (m *Manager) GetWebhookServer() webhook.Server { return webhookServer{m} }

type webhookServer struct{ manager *Manager }

func (s webhookServer) Register(path string, handler http.Handler) {
	if !s.manager.Webhooks.Register(path, handler) {
		s.manager.Host.Notef("the webhook at %s is not run, since it is not known to default or validate a kind", path)
	}
}

func (webhookServer) NeedLeaderElection() bool        { return false }
func (webhookServer) StartedChecker() healthz.Checker { return healthz.Ping }
func (webhookServer) WebhookMux() *http.ServeMux      { return http.NewServeMux() }

func (webhookServer) Start(context.Context) error {
	return errors.New("crashtest: the webhook server's Start cannot be called: the test calls the webhooks itself, so leave that out of Setup")
}
