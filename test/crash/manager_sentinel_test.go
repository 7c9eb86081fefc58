package crash

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/statusguard/statusguard/test/api/v1"
)

const sentinelPrefix = "sentinel-"

func isSentinel(name string) bool { return strings.HasPrefix(name, sentinelPrefix) }

// passLog records passes, each as "controller:name".
type passLog struct {
	mu sync.Mutex
	// woken holds their errors too. Those fail a comparison, since a retry could come after any sentinel.
	woken     map[string]error
	ended     int
	sentinels map[string]int
	rounds    int
}

func newPassLog() *passLog { return &passLog{woken: map[string]error{}, sentinels: map[string]int{}} }

func (l *passLog) observe(controller string, pass func(context.Context, client.ObjectKey) error) reconcile.Reconciler {
	return reconcile.Func(func(ctx context.Context, req reconcile.Request) (result reconcile.Result, err error) {
		if !isSentinel(req.Name) {
			err = pass(ctx, req.NamespacedName)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		id := controller + ":" + req.Name
		if !isSentinel(req.Name) {
			l.woken[id] = errors.Join(l.woken[id], err)
			l.ended++
		} else if l.sentinels[id]++; l.sentinels[id] == 1 {
			// The first list has a low priority, so a sentinel goes round again, behind that too.
			result = reconcile.Result{RequeueAfter: time.Nanosecond, Priority: new(handler.LowPriority - 1)}
		}
		return result, err
	})
}

// take returns the passes since the last call, and their errors.
func (l *passLog) take() (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	defer clear(l.woken)
	return strings.Join(slices.Sorted(maps.Keys(l.woken)), " "), errors.Join(slices.Collect(maps.Values(l.woken))...)
}

func (l *passLog) progress(sentinels []string) (ended int, missing []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ended, slices.DeleteFunc(slices.Clone(sentinels), func(id string) bool { return l.sentinels[id] >= 2 })
}

// awaitRest returns once a real manager has nothing left to do. Informers, handlers and queues keep their order, and
// each controller has one worker. So if no pass ends while a sentinel goes through every watch, none is to come.
func (o *broadOperator) awaitRest(ctx context.Context, c client.Client) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		before, _ := o.passes.progress(nil)
		sentinels, err := o.sendSentinels(ctx, c)
		if err != nil {
			return err
		}
		var ended int
		if err := wait.PollUntilContextCancel(ctx, 2*time.Millisecond, true, func(context.Context) (bool, error) {
			ended, sentinels = o.passes.progress(sentinels)
			return len(sentinels) == 0, nil
		}); err != nil {
			return fmt.Errorf("waiting for %v: %w", sentinels, err)
		}
		if ended == before {
			return nil
		}
	}
}

// sendSentinels returns the passes that they lead to, one for each watch.
func (o *broadOperator) sendSentinels(ctx context.Context, c client.Client) (passes []string, _ error) {
	o.passes.rounds++
	name := func(watch string, controllers ...string) string {
		name := fmt.Sprintf("%s%d-%s", sentinelPrefix, o.passes.rounds, watch)
		for _, controller := range controllers {
			passes = append(passes, controller+":"+name)
		}
		return name
	}
	w := &v1.Widget{ObjectMeta: named(name("for", "widget", "audit"))}
	w.Labels = map[string]string{auditedLabel: "true"}
	owner := &v1.Widget{ObjectMeta: metav1.ObjectMeta{Name: name("owns", "widget"), UID: "none"}}
	part := &v1.Part{ObjectMeta: named(owner.Name)}
	part.OwnerReferences = controlledBy(owner)
	global := name("metadata", "widget")
	err := errors.Join(
		c.Create(ctx, w), c.Create(ctx, part), c.Create(ctx, globalOf(global, global)),
		c.Create(ctx, &v1.Plain{ObjectMeta: named(name("mapped", "widget"))}),
		c.Create(ctx, &v1.Bare{ObjectMeta: named(name("unstructured", "widget"))}),
		o.notify(ctx, name("channel", "audit")),
	)
	return passes, err
}
