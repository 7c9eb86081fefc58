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
	isHealthy, hasFailed := rig.Expect("healthy", healthy), rig.Expect("failed", overTheLimit)
	return crashtest.Scenario{
		Scheme: server.Scheme(), CRDFiles: []string{"crd"}, Objects: []client.Object{newBucket()},
		Setup:      setup(guarded(store)),
		Reset:      store.empty,
		Steps:      []crashtest.Step{isHealthy, quota(maxQuotaGiB + 1), hasFailed, quota(20), isHealthy, crashtest.Delete(newBucket())},
		Invariants: []crashtest.Invariant{crashtest.InvariantFunc(alwaysConsistent)},
		Expect:     nothingLeftIn(store),
	}
}

func TestEveryFault(t *testing.T) { crashtest.Run(t, scenario(&fakeStore{})) }

func TestUnguardedIsCaught(t *testing.T) {
	store := &fakeStore{}
	s := scenario(store)
	s.Setup = setup(unguarded(store))
	rig.WantFailure(t, s, crashtest.HiddenFailure, "")
}

func overTheLimit(ctx context.Context, c client.Reader) error {
	return inPhase(ctx, c, v1.PhaseFailed, degradedBy("over the limit"))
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
