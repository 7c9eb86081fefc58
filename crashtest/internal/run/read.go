package run

import (
	"cmp"
	"context"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/statusguard/statusguard/crashtest/internal/apiclient"
	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/fault"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// Read implements apiclient.Source.
func (c *caller) Read(ctx context.Context, q cluster.Query) (_ cluster.Objects, reply bool, _ error) {
	r, p := c.run, c.process
	if r.inWebhook(ctx) != nil {
		return truth{r}.Read(ctx, q)
	}
	key, unserved := r.cluster.Key(q)
	t, err := c.enter(ctx, fault.Access{Key: key}, func() string { return fmt.Sprint("read ", key) })
	if err = cmp.Or(err, unserved); err != nil {
		return nil, false, err
	}
	reconciled := p.underTest && t.Item != nil && q.List == nil && r.health.Read(t.Name, t.Item.Request.NamespacedName, key)

	route := apiclient.RouteOf(ctx)
	if route == apiclient.Live || p == r.user || route == apiclient.AsConfigured && p.underTest && r.Reads.live(q) {
		found, err := c.readLive(ctx, q)
		return found, true, err
	}
	if c.awaitsManager && !p.manager.Begun() {
		return nil, false, &cache.ErrCacheNotStarted{}
	}
	if err := p.manager.CheckInformer(q.GVK); err != nil {
		return nil, false, err
	}
	found, stale, err := p.cache.Read(t.Name, q, c.ownWrites && route == apiclient.AsConfigured)
	if err == nil && p.underTest {
		r.trace.Cached(key.GroupKind)
	}
	if stale {
		r.verdict.readStale(key.Kind, reconciled)
	}
	return found, false, err
}

func (r Reads) live(q cluster.Query) bool {
	kind := q.GVK.GroupKind()
	return r.Uncached[kind] || q.Unstructured && !r.CachesUnstructured(kind)
}

func (c *caller) readLive(ctx context.Context, q cluster.Query) (cluster.Objects, error) {
	r := c.run
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case q.List != nil && c.process == r.user:
		return r.lookUp(q)
	case q.List != nil:
		return r.cluster.SelectAsServer(r.cluster.List(q.GVK.GroupKind()), q.GVK, q.List, cluster.Selectors{})
	}
	request := store.Request{Verb: store.Get, GVK: q.GVK, Namespace: q.Object.Namespace, Name: q.Object.Name}
	if err := r.cluster.Address(&request); err != nil {
		return nil, err
	}
	reply, _, err := r.send(&request)
	return cluster.Objects{reply}, err
}

// lookUp answers the scenario's own queries, which may use any index or field.
func (r *run) lookUp(q cluster.Query) (cluster.Objects, error) {
	all, by := r.cluster.List(q.GVK.GroupKind()), cluster.Selectors{Any: true, Indexes: r.operator.Load().cache.Indexes()}
	if q.List == nil {
		return r.cluster.Select(all, q, by)
	}
	return r.cluster.SelectAsServer(all, q.GVK, q.List, by)
}

// truth is the source of an invariant's reads.
type truth struct{ run *run }

func (t truth) Read(_ context.Context, q cluster.Query) (_ cluster.Objects, reply bool, _ error) {
	found, err := t.run.lookUp(q)
	return found, false, err
}
