package bench

import (
	"context"
	"fmt"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/test/cluster"
)

// load is what a function stores.
type load struct{ conditions, items, keys int }

// BenchmarkGrowth times a reconcile with ten times the conditions, list items or map keys, less the
// read and the function. After a spec edit it stores them all, and gets the reply that a real server
// gave. The reconcile after that changes nothing.
func BenchmarkGrowth(b *testing.B) {
	for _, crd := range []string{"current", "pruning"} {
		server := startServer(b, withVolumes(crd == "pruning"))
		var names []string
		var calls []func()
		for _, kind := range []struct {
			name   string
			record func(testing.TB, *cluster.Cluster, load) [2]recorded
		}{
			{"metav1.Condition", recordOwn[metav1.Condition]},
			{"an own type", recordOwn[ownCondition]},
			{"an own type with no generation", recordOwn[classicCondition]},
			{"unstructured", recordUnstructured},
		} {
			for _, size := range []struct {
				name         string
				small, large load
			}{
				{"50 to 500 conditions", load{conditions: 50}, load{conditions: 500}},
				{"200 to 2,000 list items", load{1, 200, 0}, load{1, 2000, 0}},
				{"200 to 2,000 map keys", load{1, 0, 200}, load{1, 0, 2000}},
			} {
				small, large := kind.record(b, server, size.small), kind.record(b, server, size.large)
				for i := range small {
					names = append(names, fmt.Sprintf("%s CRD, %s, %s, %s", crd, kind.name, size.name, small[i].name))
					calls = append(calls, small[i].whole, small[i].rest, large[i].whole, large[i].rest)
				}
			}
		}
		check(b, server.Stop())
		b.Run(crd, func(b *testing.B) {
			costs := takeTurns(b, calls, turnsEach/4)
			figure("\nA reconcile above the read and the function\tµs\tµs for ten times as many\tgrowth")
			worst := 0.0
			for i, name := range names {
				few, many := costs[4*i].minus(costs[4*i+1]), costs[4*i+2].minus(costs[4*i+3])
				figure("  %s\t%.0f\t%.0f\t%.1f", name, few.median().nanoseconds/1000, many.median().nanoseconds/1000, many.timeOver(few))
				if worst = max(worst, many.timeOver(few)); min(few.median().nanoseconds, many.median().nanoseconds) <= 0 {
					b.Errorf("%s: the guard's time is lost in the function's", name)
				}
			}
			atMost("ten times the conditions, list items or map keys: the worst growth of time on a "+crd+" CRD", worst, 15)
		})
	}
}

// withVolumes gives a status a list and a map. An old CRD lacks a key in each item and each condition.
func withVolumes(old bool) func(*apiextensionsv1.JSONSchemaProps) {
	type props = apiextensionsv1.JSONSchemaProps
	return func(status *props) {
		item := props{Type: "object", Properties: map[string]props{"id": {Type: "string"}, "zone": {Type: "string"}}}
		list := status.Properties["conditions"]
		if list.MaxItems = nil; old {
			delete(item.Properties, "zone")
			delete(list.Items.Schema.Properties, "observedGeneration")
		}
		status.Properties["conditions"] = list
		status.Properties["list"] = props{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: &item}}
		status.Properties["map"] = props{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: &item}}
	}
}

func (l load) volumes(generation int64) (v Volumes) {
	at := func(i int) volume { return volume{fmt.Sprintf("volume-%d-%04d", generation, i), "a"} }
	for i := range l.items {
		v.List = append(v.List, at(i))
	}
	v.Map = map[string]volume{}
	for i := range l.keys {
		v.Map[fmt.Sprint("key-", i)] = at(i)
	}
	return v
}

func recordOwn[C any](tb testing.TB, server *cluster.Cluster, l load) [2]recorded {
	who := contestant{empty: func() client.Object { return &own[C]{} }, types: ownScheme[C]()}
	return recordLoad(tb, server, who, l, (*own[C]).setVolumes)
}

func recordUnstructured(tb testing.TB, server *cluster.Cluster, l load) [2]recorded {
	return recordLoad(tb, server, oursUnstructured, l, func(u *unstructured.Unstructured, v Volumes) {
		for key, held := range must(runtime.DefaultUnstructuredConverter.ToUnstructured(&v))(tb) {
			u.Object["status"].(map[string]any)[key] = held
		}
	})
}

var serial int

func recordLoad[T client.Object](tb testing.TB, server *cluster.Cluster, who contestant, l load, set func(T, Volumes)) [2]recorded {
	var job guarded[T]
	for i := range l.conditions {
		job.inputs = append(job.inputs, fmt.Sprintf("Component%03dReady", i))
	}
	function := func(_ context.Context, obj T) (reconcile.Result, error) {
		for _, input := range job.inputs {
			conditions.MarkTrue(obj, input, inputReason, inputMessage)
		}
		set(obj, l.volumes(obj.GetGeneration()))
		return reconcile.Result{}, nil
	}
	serial++
	ctx, direct := tb.Context(), who.connect(tb, server.Config)
	request := create(tb, direct, who, fmt.Sprint("load-", serial), 0)
	run := func(c client.Client) reconcile.Reconciler {
		r := must(job.newGuard(c))(tb).Wrap(function)
		must(r.Reconcile(ctx, request))(tb)
		return r
	}
	get := func() client.Object {
		obj := who.empty()
		check(tb, direct.Get(ctx, request.NamespacedName, obj))
		return obj
	}
	run(direct)
	check(tb, direct.Patch(ctx, get(), client.RawPatch(types.MergePatchType, []byte(`{"spec":{"size":2}}`))))
	before := get()
	run(direct)
	after := get()
	if !conditions.IsTrue(after, ready) {
		tb.Fatalf("the job is not finished: %v", conditions.Get(after, ready).Stored)
	}
	// What the function costs depends on what the guard hands it.
	rest := func(stored client.Object) func() {
		c := &oneObject{types: who.scheme()}
		guard := must(job.newGuard(&oneObject{types: who.scheme(), stored: stored, reply: after}))(tb)
		must(guard.Wrap(func(ctx context.Context, obj T) (reconcile.Result, error) {
			c.stored = obj.DeepCopyObject().(T)
			return function(ctx, obj)
		}).Reconcile(ctx, request))(tb)
		return func() {
			obj := who.empty()
			check(tb, c.Get(ctx, request.NamespacedName, obj))
			must(function(ctx, obj.(T)))(tb)
		}
	}
	// A new guard makes each write, since an old one would know that the pruned keys are in vain.
	writing, resting := &oneObject{types: who.scheme(), stored: before, reply: after}, &oneObject{types: who.scheme(), stored: after, reply: after}
	settled := run(resting)
	return [2]recorded{
		{"a write", func() { run(writing) }, rest(before)},
		{"a no-op", func() { must(settled.Reconcile(ctx, request))(tb) }, rest(after)},
	}
}
