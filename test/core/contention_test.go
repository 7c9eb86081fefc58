package core_test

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
)

func TestTenthConflictInARowIsAFailure(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	conflicts := func(n int) {
		for range n {
			r.wantConflict(pass(r, guard, w, returns(errConflict)))
		}
	}
	conflicts(9)
	r.must(pass(r, guard, w, provision))
	conflicts(9)
	r.wantSent()
	conflicts(1)
	r.wantNotReady(w)
	r.wantMessage(w, "Ready", "10 or more reconciles in a row", errConflict.Error())
	r.wantAtRest(w, func() { conflicts(1) })
	r.must(pass(r, guard, w, provision))
	r.wantStored(w, ready)
}

func TestTenthPassThatCannotStoreItsStatusIsAFailure(t *testing.T) {
	for name, setUp := range map[string]func(*rig) (*status.Guard[*v1.Widget], body){
		"the outcome": func(r *rig) (*status.Guard[*v1.Widget], body) {
			return newGuard[*v1.Widget](r), returns(status.Waiting("Starting", "", 0))
		},
		"the write before the body": func(r *rig) (*status.Guard[*v1.Widget], body) {
			r.editSpec(&v1.Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: r.name}})
			return newGuard(r, func(o *options) { o.WrittenByOthers = []string{"Degraded"} }), r.never("the body")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			w := seenWidget(r)
			guard, body := setUp(r)
			r.heartbeat(w)
			for range 10 {
				r.wantStored(w, ready)
				r.wantConflict(pass(r, guard, w, body))
			}
			r.wantNotReady(w)
		})
	}
}

func TestWaitOrFailureOutranksAConflict(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	result, err := passIn(r.Context(), guard, w, returns(errors.Join(errConflict, status.Waiting("Starting", "soon", 0))))
	r.must(err)
	r.equal("requeues, and the reason", []any{result.RequeueAfter > 0, conditions.Get(stored(r, w), "Ready").Stored.Reason}, []any{true, "Starting"})
	r.wantError(pass(r, guard, w, returns(errors.Join(errConflict, errBoom))), "boom")
	r.equal("reason", conditions.Get(stored(r, w), "Ready").Stored.Reason, status.ReasonFailed)
}

func TestTheirListStandsAndThePassRunsAgain(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	r.editSpec(w)
	join := does(func(ctx context.Context, w *v1.Widget) error {
		if w.Status.Phase = "Joined"; !slices.Contains(w.Status.Members, "ours") {
			w.Status.Members = append(w.Status.Members, "ours")
		}
		_, err := provision(ctx, w)
		return err
	})
	r.on("PATCH status", 1, after(func() { r.patchStatus(w, `{"members":["theirs"]}`) }))
	err := pass(r, guard, w, join)
	r.wantConflict(err)
	r.wantError(err, "status.members")
	got := stored(r, w)
	r.equal("list, other edit and Ready", []any{got.Status.Members, got.Status.Phase, conditions.IsTrue(got, "Ready")}, []any{[]string{"theirs"}, "Joined", false})
	r.must(pass(r, guard, w, join))
	r.equal("list", stored(r, w).Status.Members, []string{"theirs", "ours"})
}

func TestStatusWriterCannotStarveARelease(t *testing.T) {
	for _, guarded := range []bool{true, false} {
		t.Run(map[bool]string{true: "guarded", false: "alone"}[guarded], func(t *testing.T) {
			r, cleanups := newRig(t), 0
			guard, w := newGuard[*v1.Widget](r), finalized(r, ours)
			r.must(pass(r, guard, w, provision)) // so that the next one trusts the cache
			r.delete(w)
			body := finalizer.Wrap(r.client, ours, provision, does(func(context.Context, *v1.Widget) error { cleanups++; return nil }))
			run := func() (err error) {
				if guarded {
					return pass(r, guard, w, body)
				}
				_, err = body(r.Context(), stored(r, w))
				return err
			}
			r.heartbeat(w)
			r.wantConflict(run()) // its copy may have come from a stale cache
			r.must(run())
			r.wantGone(w)
			r.equal("cleanups", cleanups, 2)
		})
	}
	t.Run("Remove", func(t *testing.T) {
		r := newRig(t)
		w := finalized(r, ours, theirs)
		r.heartbeat(w)
		r.must(finalizer.Remove(r.Context(), r.client, w, ours))
		r.wantFinalizers(w, theirs)
	})
}

func TestReleaseWithNoLockStillYieldsToAnyOtherChange(t *testing.T) {
	for name, patch := range map[string]string{
		"spec": `{"spec":{"size":9}}`, "annotations": `{"metadata":{"annotations":{"a":"b"}}}`, "labels": `{"metadata":{"labels":{"a":"b"}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			r, writes := newRig(t), 0
			guard, w := newGuard[*v1.Widget](r), finalized(r, ours)
			r.delete(w)
			r.on("PATCH", 0, func(send func() (*http.Response, error)) (*http.Response, error) {
				if writes++; writes == 1 {
					r.patchStatus(w, `{"count":1}`)
				} else {
					r.patch(w, patch)
				}
				return send()
			})
			r.wantConflict(pass(r, guard, w, finalizer.Wrap(r.client, ours, provision, returns(nil))))
			r.equal("writes", writes, 2)
			r.wantFinalizers(w, ours)
		})
	}
}

func TestStatusWriterCannotStarveTheStartOfAnOperation(t *testing.T) {
	bothWays(t, "", func(r *rig, process func(*operation) func(*v1.Widget) error) {
		w, run := seenWidget(r), process(declare(r))
		r.heartbeat(w)
		r.wantConflict(run(w)) // the result could not be stored
		var parts v1.PartList
		r.must(admin.List(r.Context(), &parts, client.MatchingLabels{"rig": r.name}))
		r.equal("children and marker", []any{len(parts.Items), r.marked(w)}, []any{1, true})
		r.setFault(nil)
		r.must(run(stored(r, w)))
		r.wantFinished(w, "Completed m1", 1)
	})
}

func TestBeginWithNoLockIsTakenBackIfTheWorkIsDone(t *testing.T) {
	r, writes := newRig(t), 0
	w := seenWidget(r)
	r.on("PATCH", 0, func(send func() (*http.Response, error)) (*http.Response, error) {
		if writes++; writes < 3 {
			r.editStatus(w, func(w *v1.Widget) { w.Status.Count++ })
		} else if writes == 3 {
			r.patchStatus(w, `{"phase":"done by another replica"}`)
		}
		return send()
	})
	_, err := declare(r, forbidDo(r)).Run(r.Context(), w)
	r.wantConflict(err)
	r.wantFinished(w, "done by another replica", 0)
}

func TestMarkerIsClearedBesideAStatusWriter(t *testing.T) {
	r := newRig(t)
	w := annotated(r, "2026-01-02T03:04:05Z")
	r.on("PATCH", 0, after(func() { r.editStatus(w, func(w *v1.Widget) { w.Status.Count++ }) }))
	_, err := declare(r).Run(r.Context(), w)
	r.must(err)
	r.wantFinished(w, "Completed ", 1)
}

func TestHealthyPassIsNotBlamedForAnOldCopyThatItReads(t *testing.T) {
	r := newRig(t)
	guard, w := newGuard[*v1.Widget](r), create(r, &v1.Widget{})
	r.wantError(pass(r, guard, w, returns(errBoom)), "boom")
	old := stored(r, w)
	r.must(pass(r, guard, w, provision))
	r.must(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
		r.frozen = old
		r.must(r.client.Get(ctx, client.ObjectKeyFromObject(w), w))
		_, err := provision(ctx, w)
		return err
	})))
	r.wantStored(w, ready)
}

func TestBeginYieldsToAnyChangeButOneOfStatusThatCallsForTheSameRun(t *testing.T) {
	for name, change := range map[string]func(*rig, *v1.Widget){
		"a pause":         func(r *rig, w *v1.Widget) { r.patch(w, `{"metadata":{"annotations":{"paused":"true"}}}`) },
		"another shard":   func(r *rig, w *v1.Widget) { r.patch(w, `{"metadata":{"labels":{"shard":"b"}}}`) },
		"a new spec":      func(r *rig, w *v1.Widget) { r.editSpec(w) },
		"another payload": func(r *rig, w *v1.Widget) { r.patchStatus(w, `{"details":{"worst":"m2"}}`) },
	} {
		for _, at := range []int{1, 3} { // the third write has no lock
			t.Run(fmt.Sprint(name, at), func(t *testing.T) {
				r, writes := newRig(t), 0
				w := seenWidget(r)
				r.on("PATCH", 0, func(send func() (*http.Response, error)) (*http.Response, error) {
					if writes++; writes < at {
						r.editStatus(w, func(w *v1.Widget) { w.Status.Count++ })
					} else if writes == at {
						change(r, w)
					}
					return send()
				})
				_, err := declare(r, forbidDo(r), func(d *declaration) {
					d.Needed = func(_ context.Context, w *v1.Widget) (job, bool, error) {
						return job{w.Status.Details["worst"]}, true, nil
					}
				}).Run(r.Context(), w)
				r.wantConflict(err)
				r.equal("marked", r.marked(w), false)
			})
		}
	}
}

func TestStatusWriterCannotStarveAKindWithNoGeneration(t *testing.T) {
	r := newRig(t)
	if !server.Full {
		t.Skip("needs built-in kinds: set KUBEBUILDER_ASSETS")
	}
	c, err := client.New(r.config, client.Options{})
	r.must(err)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: r.name, Finalizers: []string{ours}}}
	r.must(c.Create(r.Context(), node))
	r.on("PATCH", 0, after(func() {
		patch := fmt.Appendf(nil, `{"status":{"nodeInfo":{"bootID":"%d"}}}`, serial.Add(1))
		r.must(c.Status().Patch(r.Context(), node.DeepCopy(), client.RawPatch(client.Merge.Type(), patch)))
	}))
	op, err := reentrancy.New(c, reentrancy.Options[*corev1.Node, job]{
		Key:    markerKey,
		Needed: func(context.Context, *corev1.Node) (job, bool, error) { return job{}, true, nil },
		Do:     func(context.Context, *corev1.Node, marker) error { return nil },
		Done:   func(context.Context, *corev1.Node, marker) (bool, error) { return false, nil },
	})
	r.must(err)
	outcome, err := op.Run(r.Context(), node)
	r.must(err)
	r.equal("state", outcome.State, reentrancy.Running)
	r.must(finalizer.Remove(r.Context(), c, node, ours))
}

func TestFakeClientMergesAsAServerDoes(t *testing.T) {
	r := newRig(t)
	w := &v1.Widget{ObjectMeta: metav1.ObjectMeta{Name: "w", Generation: 1}}
	conditions.MarkTrue(w, "First", "Theirs", "")
	conditions.MarkTrue(w, "Second", "Theirs", "")
	r.client = fake.NewClientBuilder().WithScheme(scheme).WithObjects(w).WithStatusSubresource(w).Build()
	r.must(pass(r, newGuard[*v1.Widget](r), w, does(func(ctx context.Context, w *v1.Widget) error {
		other := w.DeepCopy()
		conditions.Remove(other, "First")
		r.must(r.client.Status().Update(ctx, other))
		_, err := provision(ctx, w)
		return err
	})))
	r.must(r.client.Get(r.Context(), client.ObjectKeyFromObject(w), w))
	r.equal("conditions", brief(w), "Second=True/Theirs@1 "+ready)
}
