package writes_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/reentrancy"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestTenthConflictInARowIsAFailure(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	conflicts := func(n int) {
		for range n {
			r.WantConflict(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrConflict)))
		}
	}
	conflicts(9)
	r.Must(rig.Reconcile(r, guard, w, rig.Provision))
	conflicts(9)
	r.WantSent()
	conflicts(1)
	r.WantNotReady(w)
	r.WantMessage(w, "Ready", "10 or more reconciles in a row", rig.ErrConflict.Error())
	r.WantAtRest(w, func() { conflicts(1) })
	r.Must(rig.Reconcile(r, guard, w, rig.Provision))
	r.WantStored(w, rig.Ready)
}

func TestTenthReconcileThatCannotStoreItsStatusIsAFailure(t *testing.T) {
	for name, setUp := range map[string]func(*rig.Rig) (*status.Guard[*v1.Widget], rig.Function){
		"the outcome": func(r *rig.Rig) (*status.Guard[*v1.Widget], rig.Function) {
			return rig.NewGuard[*v1.Widget](r), rig.Returns(status.Waiting("Starting", "", 0))
		},
		"the write before the body": func(r *rig.Rig) (*status.Guard[*v1.Widget], rig.Function) {
			r.EditSpec(&v1.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: r.ObjectName}})
			return rig.NewGuard(r, func(o *rig.Options) { o.WrittenByOthers = []string{"Degraded"} }), r.Never("the body")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			w := rig.SeenWidget(r)
			guard, body := setUp(r)
			r.Heartbeat(w)
			for range 10 {
				r.WantStored(w, rig.Ready)
				r.WantConflict(rig.Reconcile(r, guard, w, body))
			}
			r.WantNotReady(w)
		})
	}
}

func TestWaitOrFailureOutranksAConflict(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	result, err := rig.ReconcileIn(r.Context(), guard, w, rig.Returns(errors.Join(rig.ErrConflict, status.Waiting("Starting", "soon", 0))))
	r.Must(err)
	r.Equal("requeues, and the reason", []any{result.RequeueAfter > 0, conditions.Get(rig.Stored(r, w), "Ready").Stored.Reason}, []any{true, "Starting"})
	r.WantError(rig.Reconcile(r, guard, w, rig.Returns(errors.Join(rig.ErrConflict, rig.ErrBoom))), "boom")
	r.Equal("reason", conditions.Get(rig.Stored(r, w), "Ready").Stored.Reason, status.ReasonFailed)
}

func TestTheirListStandsAndTheReconcileRunsAgain(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	r.EditSpec(w)
	join := rig.Does(func(ctx context.Context, w *v1.Widget) error {
		if w.Status.Phase = "Joined"; !slices.Contains(w.Status.Members, "ours") {
			w.Status.Members = append(w.Status.Members, "ours")
		}
		_, err := rig.Provision(ctx, w)
		return err
	})
	r.On("PATCH status", 1, rig.After(func() { r.PatchStatus(w, `{"members":["theirs"]}`) }))
	err := rig.Reconcile(r, guard, w, join)
	r.WantConflict(err)
	r.WantError(err, "status.members")
	got := rig.Stored(r, w)
	r.Equal("list, other edit and Ready", []any{got.Status.Members, got.Status.Phase, conditions.IsTrue(got, "Ready")}, []any{[]string{"theirs"}, "Joined", false})
	r.Must(rig.Reconcile(r, guard, w, join))
	r.Equal("list", rig.Stored(r, w).Status.Members, []string{"theirs", "ours"})
}

func TestStatusWriterCannotStarveARelease(t *testing.T) {
	for _, guarded := range []bool{true, false} {
		t.Run(map[bool]string{true: "guarded", false: "alone"}[guarded], func(t *testing.T) {
			r, cleanups := rig.New(t), 0
			guard, w := rig.NewGuard[*v1.Widget](r), rig.Finalized(r, rig.Ours)
			r.Must(rig.Reconcile(r, guard, w, rig.Provision)) // so that the next one trusts the cache
			r.Delete(w)
			body := finalizer.Wrap(r.Client, rig.Ours, rig.Provision, rig.Does(func(context.Context, *v1.Widget) error { cleanups++; return nil }))
			run := func() (err error) {
				if guarded {
					return rig.Reconcile(r, guard, w, body)
				}
				_, err = body(r.Context(), rig.Stored(r, w))
				return err
			}
			r.Heartbeat(w)
			r.WantConflict(run()) // its copy may have come from a stale cache
			r.Must(run())
			r.WantGone(w)
			r.Equal("cleanups", cleanups, 2)
		})
	}
	t.Run("Remove", func(t *testing.T) {
		r := rig.New(t)
		w := rig.Finalized(r, rig.Ours, rig.Theirs)
		r.Heartbeat(w)
		r.Must(finalizer.Remove(r.Context(), r.Client, w, rig.Ours))
		r.WantFinalizers(w, rig.Theirs)
	})
}

func TestReleaseWithNoLockStillYieldsToAnyOtherChange(t *testing.T) {
	for name, patch := range map[string]string{
		"spec": `{"spec":{"size":9}}`, "annotations": `{"metadata":{"annotations":{"a":"b"}}}`, "labels": `{"metadata":{"labels":{"a":"b"}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			r, writes := rig.New(t), 0
			guard, w := rig.NewGuard[*v1.Widget](r), rig.Finalized(r, rig.Ours)
			r.Delete(w)
			r.On("PATCH", 0, func(send func() (*http.Response, error)) (*http.Response, error) {
				if writes++; writes == 1 {
					r.PatchStatus(w, `{"count":1}`)
				} else {
					r.Patch(w, patch)
				}
				return send()
			})
			r.WantConflict(rig.Reconcile(r, guard, w, finalizer.Wrap(r.Client, rig.Ours, rig.Provision, rig.Returns(nil))))
			r.Equal("writes", writes, 2)
			r.WantFinalizers(w, rig.Ours)
		})
	}
}

func TestStatusWriterCannotStarveTheStartOfAnOperation(t *testing.T) {
	rig.BothWays(t, "", func(r *rig.Rig, process func(*rig.Operation) func(*v1.Widget) error) {
		w, run := rig.SeenWidget(r), process(rig.Declare(r))
		r.Heartbeat(w)
		r.WantConflict(run(w)) // the result could not be stored
		var parts v1.PartList
		r.Must(rig.Admin.List(r.Context(), &parts, client.MatchingLabels{"rig": r.ObjectName}))
		r.Equal("children and marker", []any{len(parts.Items), r.Marked(w)}, []any{1, true})
		r.SetFault(nil)
		r.Must(run(rig.Stored(r, w)))
		r.WantFinished(w, "Completed m1", 1)
	})
}

func TestBeginWithNoLockIsTakenBackIfTheWorkIsDone(t *testing.T) {
	r, writes := rig.New(t), 0
	w := rig.SeenWidget(r)
	r.On("PATCH", 0, func(send func() (*http.Response, error)) (*http.Response, error) {
		if writes++; writes < 3 {
			r.EditStatus(w, func(w *v1.Widget) { w.Status.Count++ })
		} else if writes == 3 {
			r.PatchStatus(w, `{"phase":"done by another replica"}`)
		}
		return send()
	})
	_, err := rig.Declare(r, rig.ForbidDo(r)).Run(r.Context(), w)
	r.WantConflict(err)
	r.WantFinished(w, "done by another replica", 0)
}

func TestMarkerIsClearedBesideAStatusWriter(t *testing.T) {
	r := rig.New(t)
	w := rig.Annotated(r, "2026-01-02T03:04:05Z")
	r.On("PATCH", 0, rig.After(func() { r.EditStatus(w, func(w *v1.Widget) { w.Status.Count++ }) }))
	_, err := rig.Declare(r).Run(r.Context(), w)
	r.Must(err)
	r.WantFinished(w, "Completed ", 1)
}

func TestHealthyReconcileIsNotBlamedForAnOldCopyThatItReads(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard[*v1.Widget](r), rig.Create(r, &v1.Widget{})
	r.WantError(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)), "boom")
	old := rig.Stored(r, w)
	r.Must(rig.Reconcile(r, guard, w, rig.Provision))
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		r.Frozen = old
		r.Must(r.Client.Get(ctx, client.ObjectKeyFromObject(w), w))
		_, err := rig.Provision(ctx, w)
		return err
	})))
	r.WantStored(w, rig.Ready)
}

func TestBeginYieldsToAnyChangeButOneOfStatusThatCallsForTheSameRun(t *testing.T) {
	for name, change := range map[string]func(*rig.Rig, *v1.Widget){
		"a pause":         func(r *rig.Rig, w *v1.Widget) { r.Patch(w, `{"metadata":{"annotations":{"paused":"true"}}}`) },
		"another shard":   func(r *rig.Rig, w *v1.Widget) { r.Patch(w, `{"metadata":{"labels":{"shard":"b"}}}`) },
		"a new spec":      func(r *rig.Rig, w *v1.Widget) { r.EditSpec(w) },
		"another payload": func(r *rig.Rig, w *v1.Widget) { r.PatchStatus(w, `{"details":{"worst":"m2"}}`) },
	} {
		for _, at := range []int{1, 3} { // the third write has no lock
			t.Run(fmt.Sprint(name, at), func(t *testing.T) {
				r, writes := rig.New(t), 0
				w := rig.SeenWidget(r)
				r.On("PATCH", 0, func(send func() (*http.Response, error)) (*http.Response, error) {
					if writes++; writes < at {
						r.EditStatus(w, func(w *v1.Widget) { w.Status.Count++ })
					} else if writes == at {
						change(r, w)
					}
					return send()
				})
				_, err := rig.Declare(r, rig.ForbidDo(r), func(d *rig.Declaration) {
					d.Needed = func(_ context.Context, w *v1.Widget) (rig.Job, bool, error) {
						return rig.Job{Machine: w.Status.Details["worst"]}, true, nil
					}
				}).Run(r.Context(), w)
				r.WantConflict(err)
				r.Equal("marked", r.Marked(w), false)
			})
		}
	}
}

func TestStatusWriterCannotStarveAKindWithNoGeneration(t *testing.T) {
	r := rig.New(t)
	if !rig.Server.Full {
		t.Skip("needs built-in kinds: set KUBEBUILDER_ASSETS")
	}
	c, err := client.New(r.Config, client.Options{})
	r.Must(err)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: r.ObjectName, Finalizers: []string{rig.Ours}}}
	r.Must(c.Create(r.Context(), node))
	r.On("PATCH", 0, rig.After(func() {
		patch := fmt.Appendf(nil, `{"status":{"nodeInfo":{"bootID":"%d"}}}`, rig.Serial.Add(1))
		r.Must(c.Status().Patch(r.Context(), node.DeepCopy(), client.RawPatch(client.Merge.Type(), patch)))
	}))
	op, err := reentrancy.New(c, reentrancy.Options[*corev1.Node, rig.Job]{
		Key:    rig.MarkerKey,
		Needed: func(context.Context, *corev1.Node) (rig.Job, bool, error) { return rig.Job{}, true, nil },
		Do:     func(context.Context, *corev1.Node, rig.Marker) error { return nil },
		Done:   func(context.Context, *corev1.Node, rig.Marker) (bool, error) { return false, nil },
	})
	r.Must(err)
	outcome, err := op.Run(r.Context(), node)
	r.Must(err)
	r.Equal("state", outcome.State, reentrancy.Running)
	r.Must(finalizer.Remove(r.Context(), c, node, rig.Ours))
}

func TestFakeClientMergesAsAServerDoes(t *testing.T) {
	r := rig.New(t)
	w := &v1.Widget{ObjectMeta: metav1.ObjectMeta{Name: "w", Generation: 1}}
	conditions.MarkTrue(w, "First", "Theirs", "")
	conditions.MarkTrue(w, "Second", "Theirs", "")
	r.Client = fake.NewClientBuilder().WithScheme(rig.Scheme).WithObjects(w).WithStatusSubresource(w).Build()
	r.Must(rig.Reconcile(r, rig.NewGuard[*v1.Widget](r), w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
		other := w.DeepCopy()
		conditions.Remove(other, "First")
		r.Must(r.Client.Status().Update(ctx, other))
		_, err := rig.Provision(ctx, w)
		return err
	})))
	r.Must(r.Client.Get(r.Context(), client.ObjectKeyFromObject(w), w))
	r.Equal("conditions", rig.Brief(w), "Second=True/Theirs@1 "+rig.Ready)
}
