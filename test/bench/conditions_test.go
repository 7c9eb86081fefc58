package bench

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// BenchmarkConditions times our pass with 10 and with 100 conditions, less the
// read. A write gets the reply that a real server gave, so the server's own time,
// which would hide ours, is left out.
func BenchmarkConditions(b *testing.B) {
	small, large := recordReconciles(b, 10), recordReconciles(b, 100)
	var calls []func()
	for i := range small {
		calls = append(calls, small[i].whole, small[i].rest, large[i].whole, large[i].rest)
	}
	costs := takeTurns(b, calls, turnsEach)
	figure("\nA pass above the read\tµs for 10 conditions\tµs for 100\tgrowth")
	for i, kind := range small {
		few, many := costs[4*i].minus(costs[4*i+1]), costs[4*i+2].minus(costs[4*i+3])
		figure("  %s\t%.1f\t%.1f\t%.1f", kind.name, few.median().nanoseconds/1000, many.median().nanoseconds/1000, many.timeOver(few))
		atMost("10 to 100 conditions: growth of time, "+kind.name, many.timeOver(few), 15)
	}
}

type recorded struct {
	name        string
	whole, rest func()
}

// recordReconciles makes each kind of pass on a real server, and returns it in a form
// that can be repeated in memory.
func recordReconciles(tb testing.TB, count int) (all []recorded) {
	server := startServer(tb, nil)
	defer func() { check(tb, server.Stop()) }()
	var job guarded[*v1.Widget]
	for i := range count - 1 { // Ready is one
		// Names of one length, with a common start and end, are the slowest to tell apart.
		job.inputs = append(job.inputs, fmt.Sprintf("Component%03dReady", i))
	}
	ctx, direct := tb.Context(), ours.connect(tb, server.Config)
	request := create(tb, direct, ours, "many", 0)
	get := func() *v1.Widget {
		w := &v1.Widget{}
		check(tb, direct.Get(ctx, request.NamespacedName, w))
		w.ManagedFields = nil
		return w
	}
	record := func(name string, writes int) {
		before := get()
		must(must(job.build(direct))(tb).Reconcile(ctx, request))(tb)
		after := get()
		if len(after.Status.Conditions) != count || !conditions.IsTrue(after, ready) {
			tb.Fatalf("%s did not finish the job: %+v", name, after.Status)
		}
		after.ResourceVersion = before.ResourceVersion // or the guard would wait for the cache
		all = append(all, replay(tb, name, job, &oneObject{types: scheme, stored: before, reply: after}, writes))
	}
	must(must(job.build(direct))(tb).Reconcile(ctx, request))(tb)
	record("no-op", 0)

	w := get()
	conditions.MarkTrue(w, job.inputs[count/2], inputReason, "an earlier message")
	check(tb, direct.Status().Update(ctx, w))
	record("a write of one condition", 1)

	check(tb, direct.Patch(ctx, w, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"size":2}}`))))
	record("a write of all conditions", 1)

	job.derive = func(*v1.Widget, status.Outcome) {}
	record("no-op with Derive", 0)
	return all
}

func replay(tb testing.TB, name string, job guarded[*v1.Widget], c *oneObject, writes int) recorded {
	r := must(job.build(c))(tb)
	ctx, request := tb.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(c.stored)}
	var reader client.Reader = c
	return recorded{
		name: name,
		whole: func() {
			c.writes = 0
			if _, err := r.Reconcile(ctx, request); err != nil || c.writes != writes {
				tb.Fatalf("%s sent %d writes, and returned %v", name, c.writes, err)
			}
		},
		rest: func() { check(tb, reader.Get(ctx, request.NamespacedName, ours.empty())) },
	}
}
