package legacy

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
	"github.com/statusguard/statusguard/examples/internal/rig"
	v1 "github.com/statusguard/statusguard/examples/legacy/api/v1"
)

func TestEveryCrashAndOrder(t *testing.T) {
	var store *fakeStore
	everyStatusIsConsistent := crashtest.InvariantFunc(func(ctx context.Context, state *crashtest.State) error {
		bucket := newBucket()
		if err := rig.Has(ctx, state, bucket); err != nil {
			return client.IgnoreNotFound(err)
		}
		return consistent(bucket)
	})
	crashtest.Run(t, crashtest.Scenario{
		Scheme:   server.Scheme(),
		Limits:   crashtest.Limits{Pairs: 50, Quiet: time.Hour},
		CRDFiles: []string{"crd"},
		Objects:  []client.Object{newBucket()},
		Reset:    func() { store = &fakeStore{} },
		Controllers: []crashtest.Controller{{
			For:         &v1.Bucket{},
			AllowErrors: true, // a quota over the limit is retried until the next step
			New:         func(c client.Client) (reconcile.Reconciler, error) { return guarded(store)(c) },
		}},
		Steps: []crashtest.Step{
			rig.Expect("healthy", healthy),
			crashtest.Edit(newBucket(), func(b *v1.Bucket) { b.Spec.QuotaGiB = maxQuotaGiB + 1 }),
			rig.Expect("failed", func(ctx context.Context, c client.Reader) error {
				return inPhase(ctx, c, v1.PhaseFailed, degradedBy("over the limit"))
			}),
			crashtest.Edit(newBucket(), func(b *v1.Bucket) { b.Spec.QuotaGiB = 20 }),
			rig.Expect("healthy", healthy),
			crashtest.Delete(newBucket()),
		},
		Invariants: []crashtest.Invariant{crashtest.ValidConditions(), crashtest.StampsWithinGeneration(), everyStatusIsConsistent},
		Expect: func(ctx context.Context, c client.Reader) error {
			var leak error
			if left := store.count(); left != 0 {
				leak = fmt.Errorf("%d buckets are left in the store", left)
			}
			return errors.Join(leak, rig.Gone(ctx, c, newBucket()))
		},
	})
}
