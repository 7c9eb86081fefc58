package legacy

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest"
	"github.com/statusguard/statusguard/examples/internal/rig"
	v1 "github.com/statusguard/statusguard/examples/legacy/api/v1"
)

func scenario(store *fakeStore) crashtest.Scenario {
	quota := func(gib int32) crashtest.Step {
		return crashtest.Edit(newBucket(), func(b *v1.Bucket) { b.Spec.QuotaGiB = gib })
	}
	becomes := func(name string, b behaviour) crashtest.Step {
		return crashtest.Step{Name: "the store is " + name, Do: func(context.Context, client.Client) error { store.behave(b); return nil }}
	}
	return crashtest.Scenario{
		Scheme: server.Scheme(), CRDFiles: []string{"crd"}, Objects: []client.Object{newBucket()},
		Setup: setup(guarded(store)),
		Reset: store.reset,
		Steps: []crashtest.Step{
			quota(maxQuotaGiB + 1), failedWith("over the limit"), quota(20), rig.Expect("healthy", healthy),
			becomes("down", behaviour{down: true}), failedWith("is down"), becomes("up", behaviour{}), rig.Expect("healthy", healthy),
			crashtest.Delete(newBucket()),
		},
		Invariants: []crashtest.Invariant{crashtest.InvariantFunc(alwaysConsistent)},
		Expect:     nothingLeftIn(store),
	}
}

func TestEveryFault(t *testing.T) { crashtest.Run(t, scenario(&fakeStore{})) }

func TestUnguardedIsCaught(t *testing.T) {
	store := &fakeStore{}
	s := scenario(store)
	s.Setup = setup(unguarded(store))
	rig.Explore(t, s).Want(crashtest.HiddenFailure, "the object store is down")
}

func failedWith(cause string) crashtest.Step {
	return rig.Expect("failed", func(ctx context.Context, c client.Reader) error {
		return inPhase(ctx, c, v1.PhaseFailed, degradedBy(cause))
	})
}

func alwaysConsistent(ctx context.Context, state *crashtest.State) error {
	bucket := newBucket()
	if err := rig.Has(ctx, state, bucket); err != nil {
		return client.IgnoreNotFound(err)
	}
	return consistent(bucket)
}

func nothingLeftIn(store *fakeStore) func(context.Context, client.Reader) error {
	return func(ctx context.Context, c client.Reader) error {
		var leak error
		if left := store.count(); left != 0 {
			leak = fmt.Errorf("%d buckets are left in the store", left)
		}
		return errors.Join(leak, rig.Gone(ctx, c, newBucket()))
	}
}
