package bench

import (
	"encoding/json"
	"fmt"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// BenchmarkNoOp times a pass over a finished object, less the read. Each
// contestant gets the object that it stored itself on a real server.
func BenchmarkNoOp(b *testing.B) {
	for _, size := range []struct {
		name    string
		entries int
	}{{"1KB", 0}, {"100KB", 1000}} {
		b.Run(size.name, func(b *testing.B) {
			var calls []func()
			objs := finishedObjects(b, everyone, size.entries)
			for i, who := range everyone {
				pass, read := noOpPass(b, who, objs[i])
				calls = append(calls, pass, read)
			}
			costs := takeTurns(b, calls)

			above := map[string]series{}
			for i, who := range everyone {
				above[who.name] = costs[2*i].minus(costs[2*i+1])
			}
			fastest := peers[0].name
			for _, peer := range peers {
				if above[peer.name].timeOver(above[fastest]) < 1 {
					fastest = peer.name
				}
			}
			figure("\nNo-op pass above the read, %s\tns\tallocations\tbytes\ttime / %s\tJSON bytes", size.name, fastest)
			for i, who := range everyone {
				c := above[who.name].median()
				figure("  %s\t%.0f\t%.0f\t%.0f\t%.2f\t%d", who.name, c.nanoseconds, c.allocations, c.bytes,
					above[who.name].timeOver(above[fastest]), len(must(json.Marshal(objs[i]))(b)))
			}
			for _, who := range []contestant{ours, oursPlainField} {
				what := fmt.Sprintf("no-op, %s, %s: ", size.name, who.name)
				atMost(what+"time / fastest peer ("+fastest+")", above[who.name].timeOver(above[fastest]), 0.5)
				atMost(what+"allocations", above[who.name].median().allocations, 4)
			}
			atMost(fmt.Sprintf("no-op, %s, %s: time / %s", size.name, oursUnstructured.name, plainUnstructured.name),
				above[oursUnstructured.name].timeOver(above[plainUnstructured.name]), 0.5)
		})
	}
}

// BenchmarkProfile is our no-op pass alone, with its read, for -cpuprofile and
// -memprofile.
func BenchmarkProfile(b *testing.B) {
	all := []contestant{ours, oursPlainField, oursOwnType, oursUnstructured}
	objs := finishedObjects(b, all, 0)
	for i, name := range []string{"accessors", "field", "own", "unstructured"} {
		b.Run(name, func(b *testing.B) {
			pass, _ := noOpPass(b, all[i], objs[i])
			b.ReportAllocs()
			for b.Loop() {
				pass()
			}
		})
	}
}

// finishedObjects stops its server before it returns, to leave the process quiet.
func finishedObjects(tb testing.TB, all []contestant, entries int) (objs []client.Object) {
	server := startServer(tb, false)
	defer func() { check(tb, server.Stop()) }()
	for i, who := range all {
		c := who.connect(tb, server.Config)
		obj := finish(tb, c, who, must(who.build(c))(tb), create(tb, c, who, fmt.Sprint("idle-", i), entries))
		// Operators often strip these from the cache. They would slow only the peers.
		obj.SetManagedFields(nil)
		objs = append(objs, obj)
	}
	return objs
}

// noOpPass returns a whole pass over stored, and the read alone.
func noOpPass(tb testing.TB, who contestant, stored client.Object) (pass, read func()) {
	var c client.Client = &oneObject{stored: stored, types: who.scheme()}
	r := must(who.build(c))(tb)
	ctx, request := tb.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(stored)}
	pass = func() {
		_, err := r.Reconcile(ctx, request)
		check(tb, err)
	}
	return pass, func() { check(tb, c.Get(ctx, request.NamespacedName, who.empty())) }
}
