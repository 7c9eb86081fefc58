package core_test

import (
	"context"
	"fmt"
	"net/http"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func TestCatchingUpNeverSwapsInANamesake(t *testing.T) {
	r := newRig(t)
	guard, old := newGuard[*v1.Widget](r), create(r, &v1.Widget{})
	r.must(pass(r, guard, old, provision))
	r.delete(old)
	create(r, &v1.Widget{})
	_, err := guard.Run(r.Context(), old, r.never("the body"))
	r.must(err)
}

func TestLiveReadKeepsTheKindThatTheCacheFilledIn(t *testing.T) {
	r := newRig(t)
	guard, w := newGuard[*v1.Widget](r), create(r, &v1.Widget{})
	w.SetGroupVersionKind(v1.GroupVersion.WithKind("Widget"))
	r.frozen = w
	r.must(pass(r, guard, w, provision))
	r.must(pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error {
		r.equal("kind and conditions", []string{w.Kind, brief(w)}, []string{"Widget", ready})
		return nil
	})))
}

func TestOnlyAnUnansweredWriteCostsALiveReadAndOnlyOne(t *testing.T) {
	for code, want := range map[int][]string{429: nil, 500: {"GET status"}} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r)
			r.on("PATCH status", 1, answer(code))
			r.wantError(pass(r, guard, w, returns(errBoom)), "storing the status")
			r.sent()
			for range 2 {
				r.must(pass(r, guard, w, provision))
			}
			r.wantSent(want...)
		})
	}
}

func TestBodyNeverRunsOnACopyFromBeforeAMetadataWrite(t *testing.T) {
	for name, f := range map[string]fault{
		"answered": nil,
		"unanswered, then read": func(request string, send func() (*http.Response, error)) (*http.Response, error) {
			if request == "PATCH" {
				return loseReply(send)
			}
			return send()
		},
		"unanswered, and the read fails too": func(_ string, send func() (*http.Response, error)) (*http.Response, error) {
			response, err := send()
			if err != nil {
				return nil, err
			}
			_ = response.Body.Close()
			return answer(504)(send)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r)
			r.frozen = w
			r.setFault(f)
			_ = pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
				_ = finalizer.Ensure(ctx, r.client, w, ours)
				return nil
			}))
			r.setFault(nil)
			r.must(pass(r, guard, w, does(func(_ context.Context, w *v1.Widget) error {
				r.equal("the body's finalizers", w.Finalizers, []string{ours})
				return nil
			})))
		})
	}
}

func TestWithClientSharesMemoryButNotTheReader(t *testing.T) {
	r := newRig(t)
	guard, w := newGuard(r, func(o *options) { o.APIReader = admin }), create(r, &v1.Widget{})
	r.frozen = w
	r.must(pass(r, guard, w, provision))
	r.sent()
	r.must(pass(r, guard.WithClient(r.client), w, provision))
	r.wantSent("GET status")
}

func TestFinalizerRetryReadsThroughTheGuardsReaderAndAddsNothingTwice(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r, func(o *options) { o.APIReader = admin })
	r.on("PATCH", 1, after(func() { r.must(finalizer.Ensure(r.Context(), admin, stored(r, w), ours)) }))
	r.must(pass(r, guard, w, finalizer.Wrap(r.client, ours, provision, returns(nil))))
	r.wantSent("PATCH")
}

func TestPassThatStoresNothingLeavesTheStoredConditionsInMemory(t *testing.T) {
	r := newRig(t)
	guard, w := readyWidget(r)
	_, err := guard.Run(r.Context(), w, does(func(_ context.Context, w *v1.Widget) error {
		conditions.MarkTrue(w, "Ready", "NotYours", "")
		return nil
	}))
	r.must(err)
	r.equal("in memory", brief(w), ready)
}

func TestBodyNeverRunsOnACopyOlderThanTheLastWrite(t *testing.T) {
	wantReady := func(r *rig) body {
		return does(func(_ context.Context, w *v1.Widget) error { r.equal("the body's copy", brief(w), ready); return nil })
	}
	t.Run("the cache catches up", func(t *testing.T) {
		r := newRig(t)
		guard, w := newGuard[*v1.Widget](r), create(r, &v1.Widget{})
		r.must(pass(r, guard, w, provision))
		r.sent()
		_, err := guard.Run(r.Context(), w, wantReady(r))
		r.must(err)
		r.wantSent()
		r.equal("the caller's copy", brief(w), ready)
	})
	for want, reader := range map[string]func() client.Reader{"GET status": func() client.Reader { return nil }, "": func() client.Reader { return admin }} {
		t.Run("the cache is stuck "+want, func(t *testing.T) {
			r := newRig(t)
			guard := newGuard(r, func(o *options) { o.APIReader = reader() })
			w := create(r, &v1.Widget{})
			r.frozen = w
			r.must(pass(r, guard, w, provision))
			r.sent()
			r.must(pass(r, guard, w, wantReady(r)))
			r.equal("requests", append(r.sent(), "")[0], want)
			r.delete(w)
			r.must(pass(r, guard, w, returns(errBoom)))
		})
	}
	t.Run("the write was an earlier process's", func(t *testing.T) {
		r := newRig(t)
		_, w := readyWidget(r)
		r.frozen = w
		r.editSpec(w)
		restarted := func() *status.Guard[*v1.Widget] { return newGuard[*v1.Widget](r) }
		guard := restarted()
		r.must(pass(r, guard, w, provision))
		r.wantSent("GET status", "PATCH status")
		r.frozen = nil
		r.must(pass(r, guard, w, provision))
		r.wantSent()
		r.frozen = w
		r.delete(w)
		r.must(pass(r, restarted(), w, r.never("the body of a deleted object")))
	})
	t.Run("the write's reply was lost", func(t *testing.T) {
		r := newRig(t)
		guard, w := readyWidget(r)
		r.frozen = w
		r.on("PATCH status", 1, loseReply)
		r.wantError(pass(r, guard, w, returns(errBoom)), "lost")
		r.must(pass(r, guard, w, provision)) // against the cache, this is a no-op
		r.wantStored(w, ready)
	})
}

// A watch that began before a CRD's upgrade goes on pruning for a moment, so a cache
// can hold the current resourceVersion with less than is stored.
func TestAReplyOutranksACachedCopyOfTheSameVersion(t *testing.T) {
	for name, write := range map[string]func(context.Context, *rig, *v1.Widget) error{
		"a finalizer": func(ctx context.Context, r *rig, w *v1.Widget) error { return finalizer.Ensure(ctx, r.client, w, ours) },
		"a label": func(ctx context.Context, _ *rig, w *v1.Widget) error {
			return status.PatchObject(ctx, w, func(w *v1.Widget) error { w.Labels["new"] = "label"; return nil })
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			guard, w := readyWidget(r)
			r.editSpec(w)
			r.must(pass(r, guard, w, does(func(ctx context.Context, w *v1.Widget) error {
				_, _ = provision(ctx, w)
				return status.Waiting("Starting", "soon", 0)
			})))
			pruned := stored(r, w)
			for i := range pruned.Status.Conditions {
				pruned.Status.Conditions[i].ObservedGeneration = 0
			}
			r.frozen = pruned
			fails := does(func(ctx context.Context, w *v1.Widget) error { r.must(write(ctx, r, w)); return errBoom })
			for range 2 {
				r.wantError(pass(r, guard, w, fails), "boom")
			}
			r.wantStored(w, "Ready=False/ReconcileFailed@2 Provisioned=True/Created@2 Reconciling=True/ReconcileFailed@2")
		})
	}
}
