package run

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusguard/statusguard/crashtest/internal/scheduler"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// admit passes a request through the operator's webhooks. They answer even while it is down, as another replica
// would, and what they ask of their client gets no faults.
func (r *run) admit(t *scheduler.Task, request *store.Request) error {
	hooks := r.webhooks.Load()
	if hooks == nil {
		return nil
	}
	defer r.admitting.Store(r.admitting.Swap(t))
	return hooks.Admit(r.ctx, previewer{r}, request)
}

// inWebhook returns the task whose request is being admitted, if a call is that of a webhook.
func (r *run) inWebhook(ctx context.Context) *scheduler.Task {
	if t := r.admitting.Load(); t != nil && ctx.Value(callerKey{}) == nil {
		return t
	}
	return nil
}

// previewer implements webhooks.Server.
type previewer struct{ run *run }

func (p previewer) Get(key store.Key) *store.Object { return p.run.cluster.Get(key) }

func (p previewer) Propose(request store.Request, old *store.Object) (*unstructured.Unstructured, error) {
	return p.run.Propose(request, old)
}

func (p previewer) DryRun(request store.Request) (*store.Object, error) {
	request.DryRun = true
	reply, _, err := p.run.send(&request)
	return reply, err
}

// admitObjects ends the first run of an operator that has webhooks. Those come with Setup, for which the scenario's
// objects must exist. So they are created once more here, and all later runs start from what the webhooks made of them.
func (r *run) admitObjects() {
	r.finish(r.user.Go("a webhook", scheduler.Call, func(t *scheduler.Task) (err error) {
		r.bubble.AtServer(func() {
			r.admitted, err = r.cluster.Load(r.Objects, func(request *store.Request) error { return r.admit(t, request) })
		})
		return err
	}, func(o scheduler.Outcome) {
		if r.unstored = o.Err; o.Panic != nil {
			r.unstored = fmt.Errorf("a webhook panicked on one of Objects: %v", o.Panic)
		}
		r.verdict.cancel()
	}))
}
