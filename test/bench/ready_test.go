package bench

import (
	"context"
	"flag"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	v1 "github.com/statusguard/statusguard/test/api/v1"
)

var rounds = flag.Int("rounds", 5, "how often each contestant takes its objects to Ready")

const (
	// workers is Cluster API's default. Flux's is 4, which would slow it.
	workers  = 10
	creators = 4
	// growthLimit is how much more ten times the objects may cost.
	growthLimit = 12
)

func objectCount() int {
	if testing.Short() {
		return 100
	}
	return 1000
}

// BenchmarkReady creates objects under a running manager, each time on a new
// server. The time runs from the first create until a watcher has seen every
// object finished. Requests are the operator's, until it has gone quiet.
func BenchmarkReady(b *testing.B) {
	count, runs := objectCount(), map[string][]run{}
	for b.Loop() {
		order := slices.Clone(racers)
		for range *rounds {
			for _, who := range order {
				runs[who.name] = append(runs[who.name], race(b, who, count))
			}
			slices.Reverse(order) // so that a drift in the machine's speed favours nobody
		}
	}
	b.ReportMetric(0, "ns/op")
	figure("\n%d new objects to Ready\tseconds\trequests\twrites\tconflicts\treads\tseconds in each round", count)
	for _, who := range racers {
		runs := runs[who.name]
		var each []float64
		for _, r := range runs {
			each = append(each, r.seconds())
		}
		figure("  %s\t%.2f\t%.0f\t%.0f\t%.0f\t%.0f\t%.2f", who.name, median(runs, run.seconds), median(runs, run.sent),
			median(runs, func(r run) float64 { return float64(r.writes) }),
			median(runs, func(r run) float64 { return float64(r.conflicts) }),
			median(runs, func(r run) float64 { return float64(r.reads) }), each)
	}
	timeOver := func(who, peer contestant) (what string, ratio float64) {
		var ratios []float64
		for round, r := range runs[who.name] {
			ratios = append(ratios, r.seconds()/runs[peer.name][round].seconds())
		}
		return fmt.Sprintf("%d to Ready, %s: time / %s", count, who.name, peer.name), median(ratios, itself)
	}
	sent := func(who contestant) float64 { return median(runs[who.name], run.sent) }
	inCRD := ours.withDefault()
	for _, target := range []struct {
		who, peer contestant
		limit     float64
	}{{inCRD, plain, 1.1}, {inCRD, capi, 0.75}} {
		what, ratio := timeOver(target.who, target.peer)
		atMost(what, ratio, target.limit)
	}
	atMost(fmt.Sprintf("%d to Ready, %s: requests for each object", count, inCRD.name), sent(inCRD)/float64(count), 2)
	atMost(fmt.Sprintf("%d to Ready, %s: requests / %s", count, ours.name, capi.name), sent(ours)/sent(capi), 1)
	below(fmt.Sprintf("%d to Ready, %s: requests / %s", count, ours.name, flux.name), sent(ours)/sent(flux), 1)
}

// BenchmarkScale is our run of BenchmarkReady with ten times the objects, between
// two runs of the usual size.
func BenchmarkScale(b *testing.B) {
	count := objectCount()
	var small, large []run
	for b.Loop() {
		small = append(small, race(b, ours, count))
		large = append(large, race(b, ours, 10*count))
		small = append(small, race(b, ours, count))
	}
	b.ReportMetric(0, "ns/op")
	heap := func(r run) float64 { return r.heap }
	figure("\nScale, under a manager\tseconds\trequests\theap of the cache, KiB")
	figure("  %d objects\t%.2f\t%.0f\t%.0f", count, median(small, run.seconds), median(small, run.sent), median(small, heap)/1024)
	figure("  %d objects\t%.2f\t%.0f\t%.0f", 10*count, median(large, run.seconds), median(large, run.sent), median(large, heap)/1024)
	step := fmt.Sprintf("%d to %d objects: growth of ", count, 10*count)
	atMost(step+"time to Ready", median(large, run.seconds)/median(small, run.seconds), growthLimit)
	atMost(step+"the heap of the operator's cache", median(large, heap)/median(small, heap), growthLimit)
}

type run struct {
	requests
	elapsed time.Duration
	// heap is what the operator's cache holds. The guard's own is measured apart.
	heap float64
}

func (r run) seconds() float64 { return r.elapsed.Seconds() }
func (r run) sent() float64    { return float64(r.total()) }

// background runs functions until stop, which waits for them. One that fails ends the context.
func background(tb testing.TB, timeout time.Duration) (_ context.Context, start func(func(context.Context) error), stop func()) {
	ctx, cancel := context.WithTimeout(tb.Context(), timeout)
	var running sync.WaitGroup
	start = func(run func(context.Context) error) {
		running.Go(func() {
			if err := run(ctx); err != nil && ctx.Err() == nil {
				tb.Error(err)
				cancel()
			}
		})
	}
	return ctx, start, func() { cancel(); running.Wait() }
}

// race takes count new objects to Ready.
func race(tb testing.TB, who contestant, count int) (result run) {
	server := who.server(tb)
	defer func() { check(tb, server.Stop()) }()
	direct := plain.connect(tb, server.Config)
	ctx, start, stop := background(tb, 20*time.Minute)
	defer stop()

	var sent traffic
	op := newOperator(tb, sent.through(server.Config), who)
	watcher, allFinished := newWatcher(tb, server.Config, count)
	start(watcher.Start)
	start(op.manager.Start)
	if !watcher.WaitForCacheSync(ctx) || !op.manager.GetCache().WaitForCacheSync(ctx) {
		tb.Fatal("the caches did not start")
	}

	began := time.Now()
	for first := range creators {
		start(func(ctx context.Context) (err error) {
			for i := first; i < count && err == nil; i += creators {
				err = direct.Create(ctx, &v1.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprintf("w-%05d", i)}})
			}
			return err
		})
	}
	select {
	case <-allFinished:
	case <-ctx.Done():
		tb.Fatalf("%s did not finish %d objects: %v", who.name, count, ctx.Err())
	}
	result.elapsed = time.Since(began)
	check(tb, op.waitUntilQuiet(ctx))
	result.requests = sent.take()

	var list v1.WidgetList
	check(tb, direct.List(ctx, &list))
	for i := range list.Items {
		if !finished(&list.Items[i]) {
			tb.Fatalf("%s undid its work: %+v", who.name, list.Items[i])
		}
	}
	stop()
	check(tb, server.Stop())
	result.heap = liveHeap()
	check(tb, op.store.Replace(nil, ""))
	result.heap -= liveHeap()
	runtime.KeepAlive(op)
	return result
}

// newWatcher returns a cache, and a channel that closes once it has seen count
// objects finished.
func newWatcher(tb testing.TB, config *rest.Config, count int) (cache.Cache, <-chan struct{}) {
	watcher := must(cache.New(config, cache.Options{Scheme: scheme}))(tb)
	done, seen := make(chan struct{}), map[string]bool{}
	see := func(obj any) {
		if w := obj.(*v1.Widget); finished(w) && !seen[w.Name] {
			if seen[w.Name] = true; len(seen) == count {
				close(done)
			}
		}
	}
	informer := must(watcher.GetInformer(tb.Context(), &v1.Widget{}))(tb)
	must(informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: see, UpdateFunc: func(_, obj any) { see(obj) }}))(tb)
	return watcher, done
}

// operator is a contestant under a manager.
type operator struct {
	manager      manager.Manager
	reconciler   reconcile.Reconciler
	store        toolscache.Store
	begun, ended atomic.Int64
}

func newOperator(tb testing.TB, config *rest.Config, who contestant) *operator {
	op := &operator{manager: must(manager.New(config, manager.Options{Scheme: who.scheme(), Metrics: metricsserver.Options{BindAddress: "0"}}))(tb)}
	op.reconciler = must(who.build(op.manager.GetClient()))(tb)
	op.store = must(op.manager.GetCache().GetInformer(tb.Context(), who.empty()))(tb).(toolscache.SharedInformer).GetStore()
	options := controller.Options{MaxConcurrentReconciles: workers, SkipNameValidation: new(true)}
	if who.firstRetry > 0 {
		options.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](who.firstRetry, 15*time.Minute)
	}
	check(tb, builder.ControllerManagedBy(op.manager).For(who.empty(), builder.WithPredicates(who.predicates...)).WithOptions(options).Complete(op))
	return op
}

func (op *operator) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	op.begun.Add(1)
	defer op.ended.Add(1)
	return op.reconciler.Reconcile(ctx, request)
}

// waitUntilQuiet returns once no pass has run for a second.
func (op *operator) waitUntilQuiet(ctx context.Context) error {
	ended := op.ended.Load()
	return wait.PollUntilContextCancel(ctx, time.Second, false, func(context.Context) (bool, error) {
		quiet := op.begun.Load() == ended
		ended = op.ended.Load()
		return quiet, nil
	})
}
