package run

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/informers"
	"github.com/statusguard/statusguard/crashtest/internal/scheduler"
)

// Watch implements httpapi.Backend. The watch falls behind with the process's informers.
func (c *caller) Watch(kind schema.GroupKind, handle func(cluster.Change) error) (stop func()) {
	p, s := c.process, &informers.Subscription{Kind: kind, Handle: handle}
	p.run.trace.Cached(kind)
	p.manager.SetBackground()
	p.cache.Follow(s)
	return func() { p.cache.Unsubscribe(func(other *informers.Subscription) bool { return other == s }) }
}

// Notef implements httpapi.Backend.
func (c *caller) Notef(format string, args ...any) { c.run.verdict.notef(format, args...) }

func (p *process) subscribe(s *informers.Subscription) {
	if p.underTest {
		p.run.trace.Cached(s.Kind)
	}
	if p.cache.Subscribe(s); s.Resync > 0 {
		p.resyncs().AddAfter(reconcile.Request{NamespacedName: types.NamespacedName{Name: s.Resync.String()}}, s.Resync)
	}
}

// resyncQueue is a number that no controller has.
const resyncQueue = 1 << 20

// newResyncs returns a queue with an item for each period, named after it. So resyncs that find nothing to do are
// spaced out like any other requeue.
func (p *process) newResyncs() (q *scheduler.Queue) {
	q = p.NewQueue(scheduler.QueueOptions{Number: resyncQueue, Name: "resync", Workers: 1, Work: func(t *scheduler.Task) {
		period, _ := time.ParseDuration(t.Item.Request.Name)
		p.cache.Resync(period)
		q.AddAfter(t.Item.Request, period)
	}})
	return q
}
