package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// BenchmarkRestart counts the requests of a new process that finds every object finished.
func BenchmarkRestart(b *testing.B) {
	count := objectCount()
	var first, resync requests
	for b.Loop() {
		first, resync = restart(b, count)
	}
	b.ReportMetric(0, "ns/op")
	figure("\nA restart over %d finished objects\treads\twrites", count)
	figure("  the first reconcile of each\t%d\t%d", first.reads, first.total()-first.reads)
	figure("  a later resync\t%d\t%d", resync.reads, resync.total()-resync.reads)
	atMost(fmt.Sprintf("a restart over %d objects: reads for each", count), float64(first.reads)/float64(count), 1)
	atMost(fmt.Sprintf("a restart over %d objects: writes", count), float64(first.total()-first.reads), 0)
	atMost(fmt.Sprintf("a resync of %d objects after that: requests", count), float64(resync.total()), 0)
}

func TestRestartReadsEachObjectOnce(t *testing.T) {
	if first, resync := restart(t, 10); first != (requests{reads: 10}) || resync != (requests{}) {
		t.Errorf("the restart sent %+v, and the resync %+v", first, resync)
	}
}

func restart(tb testing.TB, count int) (first, resync requests) {
	server := ours.withDefault().server(tb)
	defer func() { check(tb, server.Stop()) }()
	direct := ours.connect(tb, server.Config)
	earlier := must(ours.build(direct))(tb)
	var objects []reconcile.Request
	for i := range count {
		objects = append(objects, create(tb, direct, ours, fmt.Sprintf("w-%05d", i), 0))
		finish(tb, direct, ours, earlier, objects[i])
	}

	ctx, start, stop := background(tb, 10*time.Minute)
	defer stop()
	var sent traffic
	op := newOperator(tb, sent.through(server.Config), ours)
	start(op.manager.Start)
	check(tb, wait.PollUntilContextCancel(ctx, 10*time.Millisecond, true, func(context.Context) (bool, error) {
		return op.ended.Load() >= int64(count), nil
	}))
	check(tb, op.waitUntilQuiet(ctx))
	first = sent.take()
	for _, request := range objects { // as the manager does every ten hours
		must(op.Reconcile(ctx, request))(tb)
	}
	return first, sent.take()
}
