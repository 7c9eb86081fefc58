package bench

import (
	"encoding/json"
	"fmt"
	"slices"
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
			all := slices.Concat(everyone, harder)
			objs := finishedObjects(b, all, size.entries)
			for i, who := range all {
				whole, read := noOp(b, who, objs[i])
				calls = append(calls, whole, read)
			}
			costs := takeTurns(b, calls, turnsEach)

			above := map[string]series{}
			for i, who := range all {
				above[who.name] = costs[2*i].minus(costs[2*i+1])
			}
			figure("\nNo-op above the read, %s\tns\tallocations\tbytes\ttime / %s\tJSON bytes", size.name, plain.name)
			for i, who := range all {
				c := above[who.name].median()
				figure("  %s\t%.0f\t%.0f\t%.0f\t%.2f\t%d", who.name, c.nanoseconds, c.allocations, c.bytes,
					above[who.name].timeOver(above[plain.name]), len(must(json.Marshal(objs[i]))(b)))
			}
			target := func(limit float64, peer contestant, contestants ...contestant) {
				for _, who := range contestants {
					atMost(fmt.Sprintf("no-op, %s, %s: time / %s", size.name, who.name, peer.name), above[who.name].timeOver(above[peer.name]), limit)
				}
			}
			target(0.75, plain, ours, oursPlainField, oursOwnType)
			target(0.75, plainUnstructured, oursUnstructured)
			target(2, plain, harder...)
		})
	}
}

// BenchmarkProfile is our no-op pass alone, with its read, for -cpuprofile and
// -memprofile.
func BenchmarkProfile(b *testing.B) {
	all := append([]contestant{ours, oursPlainField, oursOwnType, oursUnstructured}, harder...)
	objs := finishedObjects(b, all, 0)
	for i, name := range []string{"accessors", "field", "own", "unstructured", "derive", "generationless", "unhealthy"} {
		b.Run(name, func(b *testing.B) {
			whole, _ := noOp(b, all[i], objs[i])
			b.ReportAllocs()
			for b.Loop() {
				whole()
			}
		})
	}
}

// finishedObjects stops its server before it returns, to leave the process quiet.
func finishedObjects(tb testing.TB, all []contestant, entries int) (objs []client.Object) {
	server := startServer(tb, nil)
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

// noOp returns a whole pass over stored, and the read alone.
func noOp(tb testing.TB, who contestant, stored client.Object) (whole, read func()) {
	var c client.Client = &oneObject{stored: stored, types: who.scheme()}
	r := must(who.build(c))(tb)
	ctx, request := tb.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(stored)}
	whole = func() {
		_, err := r.Reconcile(ctx, request)
		check(tb, err)
	}
	return whole, func() { check(tb, c.Get(ctx, request.NamespacedName, who.empty())) }
}
