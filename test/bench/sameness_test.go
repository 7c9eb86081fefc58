package bench

import (
	"context"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/test/cluster"
)

// cached reads without being counted, as the client of a manager does whose
// cache never lags.
type cached struct {
	client.Client
	reader client.Reader
}

func (c cached) Get(ctx context.Context, key client.ObjectKey, obj client.Object, options ...client.GetOption) error {
	return c.reader.Get(ctx, key, obj, options...)
}

func TestContestantsDoTheSameJob(t *testing.T) {
	servers := map[bool]*cluster.Cluster{false: ours.server(t), true: ours.withDefault().server(t)}
	for _, server := range servers {
		defer func() { check(t, server.Stop()) }()
	}
	figure("\nRequests when the cache never lags\tnew object\tno-op\tspec edit\tdeletion")
	for i, who := range append([]contestant{ours.withDefault(), oursOwnType.withDefault()}, everyone...) {
		t.Run(who.name, func(t *testing.T) {
			var sent traffic
			config := servers[who.defaulted != nil].Config
			direct, counted := who.connect(t, config), who.connect(t, sent.through(config))
			r := must(who.build(cached{counted, direct}))(t)
			request := create(t, direct, who, fmt.Sprint("same-", i), 1)
			obj := finish(t, direct, who, r, request)
			toReady := sent.take().total()
			if toReady == 0 {
				t.Error("no request was counted on the way to Ready")
			}

			if result := must(r.Reconcile(t.Context(), request))(t); !result.IsZero() {
				t.Errorf("the no-op pass returned %+v", result)
			}
			idle := sent.take().total()
			if idle != 0 {
				t.Errorf("the no-op pass sent %d requests", idle)
			}
			// The benchmark's cache shares memory with the pass, which must not edit it.
			before := obj.DeepCopyObject()
			again, _ := noOp(t, who, obj)
			again()
			if diff := cmp.Diff(before, obj); diff != "" {
				t.Errorf("the no-op pass edited the cache (-before +after):\n%s", diff)
			}

			check(t, direct.Patch(t.Context(), obj, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"size":2}}`))))
			if obj = finish(t, direct, who, r, request); obj.GetGeneration() != 2 {
				t.Errorf("generation %d after one edit", obj.GetGeneration())
			}
			edit := sent.take().total()

			check(t, direct.Delete(t.Context(), obj))
			// Only the result counts: a peer may go on to patch what it has let go.
			_, passErr := r.Reconcile(t.Context(), request)
			if err := direct.Get(t.Context(), request.NamespacedName, obj); !apierrors.IsNotFound(err) {
				t.Errorf("after a pass over the deleting object: %v, %v; want it gone", passErr, err)
			}
			got := [4]int{toReady, idle, edit, sent.take().total()}
			if figure("  %s\t%d\t%d\t%d\t%d", who.name, got[0], got[1], got[2], got[3]); who.defaulted != nil && got != [4]int{2, 0, 1, 1} {
				t.Errorf("requests for a new object, a no-op, an edit and a deletion: %v", got)
			}
		})
	}
}

func TestContestantsReachReadyUnderAManager(t *testing.T) {
	for _, who := range racers {
		t.Run(who.name, func(t *testing.T) {
			const count = 10
			if got := race(t, who, count); got.writes < 2*count {
				t.Errorf("counted %+v, but each of %d objects needs a finalizer and a status", got.requests, count)
			}
		})
	}
}
