package legacy

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions/conditionstest"
	"github.com/statusguard/statusguard/examples/internal/rig"
	"github.com/statusguard/statusguard/examples/legacy/after"
	v1 "github.com/statusguard/statusguard/examples/legacy/api/v1"
	"github.com/statusguard/statusguard/examples/legacy/before"
)

const region = "north"

var server = &rig.Cluster{}

func TestMain(m *testing.M) { rig.Main(m, v1.AddToScheme, server) }

func newBucket() *v1.Bucket {
	return &v1.Bucket{ObjectMeta: rig.Named("photos"), Spec: v1.BucketSpec{QuotaGiB: 10}}
}

// setup adds one version of the operator to a manager, as its main function would.
func setup[R interface{ SetupWithManager(ctrl.Manager) error }](build func(client.Client) (R, error)) func(ctrl.Manager) error {
	return func(mgr ctrl.Manager) error {
		r, err := build(mgr.GetClient())
		if err != nil {
			return err
		}
		return r.SetupWithManager(mgr)
	}
}

func managed(setup func(ctrl.Manager) error) func(*rig.Process) {
	return func(p *rig.Process) { p.Manage(server, setup) }
}

func unguarded(store *fakeStore) func(client.Client) (*before.Reconciler, error) {
	return func(c client.Client) (*before.Reconciler, error) { return before.NewReconciler(c, store, region) }
}

func guarded(store *fakeStore) func(client.Client) (*after.Reconciler, error) {
	return func(c client.Client) (*after.Reconciler, error) { return after.NewReconciler(c, store, region) }
}

// inPhase returns an error unless the Bucket reports the phase for its present
// spec, and meets the expectations.
func inPhase(ctx context.Context, c client.Reader, phase v1.Phase, expectations ...conditionstest.Expectation) error {
	bucket := newBucket()
	if err := rig.Has(ctx, c, bucket); err != nil {
		return err
	}
	switch s := bucket.Status; {
	case bucket.Spec.Region != region:
		return fmt.Errorf("spec.region is %q, want the default", bucket.Spec.Region)
	case s.ObservedGeneration != bucket.Generation:
		return fmt.Errorf("the status is for generation %d, want %d", s.ObservedGeneration, bucket.Generation)
	case s.Phase != phase:
		return fmt.Errorf("the phase is %s, want %s", s.Phase, phase)
	case len(expectations) == 0:
		return nil
	}
	return conditionstest.Check(bucket, expectations...)
}

// consistent returns an error if a stored status breaks a rule that users rely on.
func consistent(bucket *v1.Bucket) error {
	s := bucket.Status
	degraded, provisioned := s.Condition(v1.Degraded), s.Condition(v1.Provisioned)
	switch {
	case s.Phase == "" && s.Conditions == nil:
		return nil
	case s.Phase == "", (s.Phase == v1.PhaseReady) != s.IsTrue(v1.Ready):
		return fmt.Errorf("the phase disagrees with Ready: %+v", s)
	case degraded.Status == "":
		return fmt.Errorf("there is no Degraded: %+v", s)
	case degraded.Status == corev1.ConditionTrue && (degraded.Reason != v1.ReasonSyncFailed || degraded.Severity != v1.SeverityError):
		return fmt.Errorf("a failure is not worded as alerts expect: %+v", s)
	case degraded.Status == corev1.ConditionFalse && (degraded.Reason != v1.ReasonSynced || degraded.Severity != v1.SeverityNone):
		return fmt.Errorf("a recovery is not worded as alerts expect: %+v", s)
	case provisioned.Status != "" && s.IsTrue(v1.Provisioned) != (provisioned.Severity == v1.SeverityNone):
		return fmt.Errorf("the severity of Provisioned does not fit its status: %+v", s)
	}
	return nil
}

// rawStatus returns the status as the server has it, with every time the same.
func rawStatus(t *testing.T) map[string]any {
	t.Helper()
	bucket := &unstructured.Unstructured{}
	bucket.SetAPIVersion("legacy.statusguard.dev/v1")
	bucket.SetKind("Bucket")
	rig.Must(t, server.Get(t.Context(), client.ObjectKeyFromObject(newBucket()), bucket))
	status := bucket.Object["status"].(map[string]any)
	for _, c := range status["conditions"].([]any) {
		c.(map[string]any)["lastTransitionTime"] = "some time" // the schema requires one
	}
	return status
}

func TestBothStoreTheSameStatus(t *testing.T) {
	type snapshot struct {
		Stage  string
		Status map[string]any
	}
	life := func(t *testing.T, store *fakeStore, run func(*rig.Process)) (snapshots []snapshot) {
		ctx, bucket := t.Context(), newBucket()
		operator := rig.Halves{Guarded: run, Clusters: []*rig.Cluster{server}}.GuardedOperator(t)
		record := func(stage string, phase v1.Phase, provisioned conditionstest.Expectation) {
			t.Helper()
			rig.Must(t, operator.Until(func() error { return inPhase(ctx, server, phase, provisioned) }))
			snapshots = append(snapshots, snapshot{stage, rawStatus(t)})
		}
		working, available := conditionstest.False("Provisioned"), conditionstest.True("Provisioned")

		store.behave(behaviour{busy: true})
		rig.Must(t, server.Create(ctx, bucket))
		record("waiting", v1.PhasePending, working)
		store.behave(behaviour{})
		record("healthy", v1.PhaseReady, available)

		store.behave(behaviour{busy: true})
		rig.Edit(t, server, bucket, func() { bucket.Spec.QuotaGiB = 20 })
		record("waiting after an edit", v1.PhasePending, working)
		store.behave(behaviour{})
		record("healthy after an edit", v1.PhaseReady, available)

		// The operator writes its default again, and sets each condition to the value that it has.
		rig.Edit(t, server, bucket, func() { bucket.Spec.Region = "" })
		record("healthy after an edit that changes no condition", v1.PhaseReady, available)
		for _, version := range rig.History(t, server, &v1.BucketList{}, bucket) {
			if version.Status.Phase != v1.PhaseReady {
				t.Errorf("writing the default took a healthy Bucket through %+v", version.Status)
			}
		}

		store.behave(behaviour{busy: true})
		rig.Must(t, server.Delete(ctx, bucket))
		record("deleting", v1.PhaseDeleting, working)
		store.behave(behaviour{})
		rig.Must(t, operator.Until(func() error { return rig.Gone(ctx, server, bucket) }))
		if left := store.count(); left != 0 {
			t.Errorf("%d buckets are left in the store", left)
		}
		return snapshots
	}

	var was, is []snapshot
	t.Run("before", func(t *testing.T) { store := &fakeStore{}; was = life(t, store, managed(setup(unguarded(store)))) })
	t.Run("after", func(t *testing.T) { store := &fakeStore{}; is = life(t, store, managed(setup(guarded(store)))) })
	if diff := cmp.Diff(was, is); diff != "" {
		t.Errorf("the stored status differs (-before +after):\n%s", diff)
	}
}

// passes returns a function that makes one pass over the Bucket, with no cache or queue.
func passes[R reconcile.Reconciler](t *testing.T, c client.Client, build func(client.Client) (R, error)) func() error {
	r, err := build(c)
	rig.Must(t, err)
	return func() error {
		_, err := r.Reconcile(t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(newBucket())})
		return err
	}
}

// provision creates the Bucket, and makes it healthy with the given passes.
func provision(t *testing.T, pass func() error) *v1.Bucket {
	server.EmptyAfter(t)
	bucket := newBucket()
	rig.Must(t, server.Create(t.Context(), bucket))
	for range 2 { // one starts the creation, and one sees it finished
		rig.Must(t, pass())
	}
	rig.Must(t, errors.Join(healthy(t.Context(), server), rig.Has(t.Context(), server, bucket)))
	return bucket
}

func TestUpgradeAndRollbackRewriteNothing(t *testing.T) {
	store := &fakeStore{}
	old, upgraded := passes(t, server, unguarded(store)), passes(t, server, guarded(store))
	bucket := provision(t, old)
	want, wantStatus := bucket.DeepCopy(), rawStatus(t)

	rig.Must(t, errors.Join(upgraded(), old(), rig.Has(t.Context(), server, bucket)))
	if diff := cmp.Diff(want, bucket); diff != "" {
		t.Errorf("the Bucket was written (-was +is):\n%s", diff)
	}

	// A failure and its recovery leave nothing behind either.
	store.behave(behaviour{down: true})
	if err := upgraded(); !errors.Is(err, errDown) {
		t.Fatalf("want %v, got %v", errDown, err)
	}
	rig.Must(t, inPhase(t.Context(), server, v1.PhaseFailed))
	store.behave(behaviour{})
	rig.Must(t, upgraded())
	if diff := cmp.Diff(wantStatus, rawStatus(t)); diff != "" {
		t.Errorf("the status differs after a recovery (-before +after):\n%s", diff)
	}
}

func TestThePhaseFollowsReadyWhenTheStatusIsRefused(t *testing.T) {
	store := &fakeStore{}
	bucket := provision(t, passes(t, server, guarded(store)))
	// Every write that holds the cause is refused, which leaves the one that only lowers Ready.
	refusing := interceptor.NewClient(server, interceptor.Funcs{
		SubResourcePatch: func(ctx context.Context, c client.Client, name string, obj client.Object, patch client.Patch, options ...client.SubResourcePatchOption) error {
			data, err := patch.Data(obj)
			rig.Must(t, err)
			if text := string(data); strings.Contains(text, errDown.Error()) || strings.Contains(text, "no room") {
				return apierrors.NewRequestEntityTooLargeError("no room")
			}
			return c.SubResource(name).Patch(ctx, obj, patch, options...)
		},
	})

	store.behave(behaviour{down: true})
	if err := passes(t, refusing, guarded(store))(); !errors.Is(err, errDown) {
		t.Fatalf("want %v, got %v", errDown, err)
	}
	rig.Must(t, inPhase(t.Context(), server, v1.PhaseFailed, conditionstest.False("Ready").WithMessageContaining("could not be stored")))
	rig.Must(t, errors.Join(rig.Has(t.Context(), server, bucket), consistent(bucket)))
}

// halves steps the unguarded operator, to show with no timeout that more passes would not help it.
func halves(t *testing.T, store *fakeStore) rig.Halves {
	return rig.Halves{
		Clusters: []*rig.Cluster{server},
		Guarded:  managed(setup(guarded(store))),
		Naive: func(p *rig.Process) {
			p.Step(server, &v1.BucketList{}, func(c client.Client) reconcile.Reconciler {
				r, err := unguarded(store)(c)
				rig.Must(t, err)
				return r
			})
		},
	}
}

func degradedBy(cause string) conditionstest.Expectation {
	return conditionstest.True("Degraded").WithReason(string(v1.ReasonSyncFailed)).WithMessageContaining(cause)
}

func healthy(ctx context.Context, c client.Reader) error {
	return inPhase(ctx, c, v1.PhaseReady, conditionstest.True("Ready"), conditionstest.True("Provisioned"), conditionstest.False("Degraded"))
}

func TestOnlyTheGuardedOneShowsAFailure(t *testing.T) {
	for _, tc := range []struct {
		name, cause string
		fault       behaviour
		change      func(*v1.Bucket)
	}{{
		name:   "an error, after an edit that is never applied",
		fault:  behaviour{down: true},
		change: func(b *v1.Bucket) { b.Spec.QuotaGiB = 20 },
		cause:  errDown.Error(),
	}, {
		name:   "a panic, with the spec unchanged",
		fault:  behaviour{noEndpoint: true},
		change: func(b *v1.Bucket) { b.Labels = map[string]string{"team": "web"} }, // brings a pass before the next poll
		cause:  "nil pointer dereference",
	}} {
		t.Run(tc.name, func(t *testing.T) {
			store := &fakeStore{}
			halves(t, store).Compare(t, "the phase is Ready, want Failed", func(t *testing.T, operator *rig.Operator) error {
				ctx, bucket := t.Context(), newBucket()
				store.behave(behaviour{})
				rig.Must(t, server.Create(ctx, bucket))
				created := bucket.DeepCopy()
				rig.Must(t, operator.Until(func() error { return healthy(ctx, server) }))

				store.behave(tc.fault)
				rig.Edit(t, server, bucket, func() { tc.change(bucket) })
				if err := operator.Until(func() error {
					return inPhase(ctx, server, v1.PhaseFailed, degradedBy(tc.cause), conditionstest.False("Ready").WithMessageContaining(tc.cause))
				}); err != nil {
					return err
				}

				store.behave(behaviour{})
				errs := []error{operator.Until(func() error { return healthy(ctx, server) })}
				for _, version := range rig.History(t, server, &v1.BucketList{}, created) {
					errs = append(errs, consistent(version))
				}
				return errors.Join(errs...)
			})
		})
	}
}

func TestOnlyTheGuardedOneShowsWhyADeletionIsStuck(t *testing.T) {
	store := &fakeStore{}
	halves(t, store).Compare(t, "want Degraded=True", func(t *testing.T, operator *rig.Operator) error {
		ctx, bucket := t.Context(), newBucket()
		*store = fakeStore{} // the operator has not started yet
		rig.Must(t, server.Create(ctx, bucket))
		rig.Must(t, operator.Until(func() error { return healthy(ctx, server) }))

		// Another finalizer keeps the Bucket there to be read after the operator's cleanup.
		rig.Edit(t, server, bucket, func() { bucket.Finalizers = append(bucket.Finalizers, "example.com/audit") })
		store.behave(behaviour{down: true})
		rig.Must(t, server.Delete(ctx, bucket))
		if err := operator.Until(func() error { return inPhase(ctx, server, v1.PhaseDeleting, degradedBy(errDown.Error())) }); err != nil {
			return err
		}
		store.behave(behaviour{})
		rig.Must(t, operator.Until(func() error { return inPhase(ctx, server, v1.PhaseDeleting, conditionstest.False("Degraded")) }))
		rig.Must(t, rig.Has(ctx, server, bucket))
		if left := store.count(); left != 0 || len(bucket.Finalizers) != 1 {
			return fmt.Errorf("the cleanup left %d buckets and the finalizers %v", left, bucket.Finalizers)
		}
		return consistent(bucket)
	})
}
