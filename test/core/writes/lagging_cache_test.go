package writes_test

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
	"github.com/statusguard/statusguard/test/core/rig"
)

func TestCatchingUpNeverSwapsInANamesake(t *testing.T) {
	r := rig.New(t)
	guard, old := rig.NewGuard[*v1.Widget](r), rig.Create(r, &v1.Widget{})
	r.Must(rig.Reconcile(r, guard, old, rig.Provision))
	r.Delete(old)
	rig.Create(r, &v1.Widget{})
	_, err := guard.Run(r.Context(), old, r.Never("the body"))
	r.Must(err)
}

func TestLiveReadKeepsTheKindThatTheCacheFilledIn(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard[*v1.Widget](r), rig.Create(r, &v1.Widget{})
	w.SetGroupVersionKind(v1.GroupVersion.WithKind("Widget"))
	r.Frozen = w
	r.Must(rig.Reconcile(r, guard, w, rig.Provision))
	r.Must(rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
		r.Equal("kind and conditions", []string{w.Kind, rig.Brief(w)}, []string{"Widget", rig.Ready})
		return nil
	})))
}

func TestOnlyAnUnansweredWriteCostsALiveReadAndOnlyOne(t *testing.T) {
	for code, want := range map[int][]string{429: nil, 500: {"GET status"}} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r)
			r.On("PATCH status", 1, rig.Answer(code))
			r.WantError(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)), "storing the status")
			r.Sent()
			for range 2 {
				r.Must(rig.Reconcile(r, guard, w, rig.Provision))
			}
			r.WantSent(want...)
		})
	}
}

func TestFunctionNeverRunsOnACopyFromBeforeAMetadataWrite(t *testing.T) {
	for name, f := range map[string]rig.Fault{
		"answered": nil,
		"unanswered, then read": func(request string, send func() (*http.Response, error)) (*http.Response, error) {
			if request == "PATCH" {
				return rig.LoseReply(send)
			}
			return send()
		},
		"unanswered, and the read fails too": func(_ string, send func() (*http.Response, error)) (*http.Response, error) {
			response, err := send()
			if err != nil {
				return nil, err
			}
			_ = response.Body.Close()
			return rig.Answer(504)(send)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r)
			r.Frozen = w
			r.SetFault(f)
			_ = rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
				_ = finalizer.Ensure(ctx, r.Client, w, rig.Ours)
				return nil
			}))
			r.SetFault(nil)
			r.Must(rig.Reconcile(r, guard, w, rig.Does(func(_ context.Context, w *v1.Widget) error {
				r.Equal("the body's finalizers", w.Finalizers, []string{rig.Ours})
				return nil
			})))
		})
	}
}

func TestWithClientSharesMemoryButNotTheReader(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.NewGuard(r, func(o *rig.Options) { o.APIReader = rig.Admin }), rig.Create(r, &v1.Widget{})
	r.Frozen = w
	r.Must(rig.Reconcile(r, guard, w, rig.Provision))
	r.Sent()
	r.Must(rig.Reconcile(r, guard.WithClient(r.Client), w, rig.Provision))
	r.WantSent("GET status")
}

func TestFinalizerRetryReadsThroughTheGuardsReaderAndAddsNothingTwice(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r, func(o *rig.Options) { o.APIReader = rig.Admin })
	r.On("PATCH", 1, rig.After(func() { r.Must(finalizer.Ensure(r.Context(), rig.Admin, rig.Stored(r, w), rig.Ours)) }))
	r.Must(rig.Reconcile(r, guard, w, finalizer.Wrap(r.Client, rig.Ours, rig.Provision, rig.Returns(nil))))
	r.WantSent("PATCH")
}

func TestReconcileThatStoresNothingLeavesTheStoredConditionsInMemory(t *testing.T) {
	r := rig.New(t)
	guard, w := rig.ReadyWidget(r)
	_, err := guard.Run(r.Context(), w, rig.Does(func(_ context.Context, w *v1.Widget) error {
		conditions.MarkTrue(w, "Ready", "NotYours", "")
		return nil
	}))
	r.Must(err)
	r.Equal("in memory", rig.Brief(w), rig.Ready)
}

func TestFunctionNeverRunsOnACopyOlderThanTheLastWrite(t *testing.T) {
	wantReady := func(r *rig.Rig) rig.Function {
		return rig.Does(func(_ context.Context, w *v1.Widget) error {
			r.Equal("the body's copy", rig.Brief(w), rig.Ready)
			return nil
		})
	}
	t.Run("the cache catches up", func(t *testing.T) {
		r := rig.New(t)
		guard, w := rig.NewGuard[*v1.Widget](r), rig.Create(r, &v1.Widget{})
		r.Must(rig.Reconcile(r, guard, w, rig.Provision))
		r.Sent()
		_, err := guard.Run(r.Context(), w, wantReady(r))
		r.Must(err)
		r.WantSent()
		r.Equal("the caller's copy", rig.Brief(w), rig.Ready)
	})
	for want, reader := range map[string]func() client.Reader{"GET status": func() client.Reader { return nil }, "": func() client.Reader { return rig.Admin }} {
		t.Run("the cache is stuck "+want, func(t *testing.T) {
			r := rig.New(t)
			guard := rig.NewGuard(r, func(o *rig.Options) { o.APIReader = reader() })
			w := rig.Create(r, &v1.Widget{})
			r.Frozen = w
			r.Must(rig.Reconcile(r, guard, w, rig.Provision))
			r.Sent()
			r.Must(rig.Reconcile(r, guard, w, wantReady(r)))
			r.Equal("requests", append(r.Sent(), "")[0], want)
			r.Delete(w)
			r.Must(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)))
		})
	}
	t.Run("the write was an earlier process's", func(t *testing.T) {
		r := rig.New(t)
		_, w := rig.ReadyWidget(r)
		r.Frozen = w
		r.EditSpec(w)
		restarted := func() *status.Guard[*v1.Widget] { return rig.NewGuard[*v1.Widget](r) }
		guard := restarted()
		r.Must(rig.Reconcile(r, guard, w, rig.Provision))
		r.WantSent("GET status", "PATCH status")
		r.Frozen = nil
		r.Must(rig.Reconcile(r, guard, w, rig.Provision))
		r.WantSent()
		r.Frozen = w
		r.Delete(w)
		r.Must(rig.Reconcile(r, restarted(), w, r.Never("the body of a deleted object")))
	})
	t.Run("the write's reply was lost", func(t *testing.T) {
		r := rig.New(t)
		guard, w := rig.ReadyWidget(r)
		r.Frozen = w
		r.On("PATCH status", 1, rig.LoseReply)
		r.WantError(rig.Reconcile(r, guard, w, rig.Returns(rig.ErrBoom)), "lost")
		r.Must(rig.Reconcile(r, guard, w, rig.Provision)) // against the cache, this is a no-op
		r.WantStored(w, rig.Ready)
	})
}

// A watch that began before a CRD's upgrade goes on pruning for a moment, so a cache
// can hold the current resourceVersion with less than is stored.
func TestAReplyOutranksACachedCopyOfTheSameVersion(t *testing.T) {
	for name, write := range map[string]func(context.Context, *rig.Rig, *v1.Widget) error{
		"a finalizer": func(ctx context.Context, r *rig.Rig, w *v1.Widget) error {
			return finalizer.Ensure(ctx, r.Client, w, rig.Ours)
		},
		"a label": func(ctx context.Context, _ *rig.Rig, w *v1.Widget) error {
			return status.PatchObject(ctx, w, func(w *v1.Widget) error { w.Labels["new"] = "label"; return nil })
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := rig.New(t)
			guard, w := rig.ReadyWidget(r)
			r.EditSpec(w)
			r.Must(rig.Reconcile(r, guard, w, rig.Does(func(ctx context.Context, w *v1.Widget) error {
				_, _ = rig.Provision(ctx, w)
				return status.Waiting("Starting", "soon", 0)
			})))
			pruned := rig.Stored(r, w)
			for i := range pruned.Status.Conditions {
				pruned.Status.Conditions[i].ObservedGeneration = 0
			}
			r.Frozen = pruned
			fails := rig.Does(func(ctx context.Context, w *v1.Widget) error { r.Must(write(ctx, r, w)); return rig.ErrBoom })
			for range 2 {
				r.WantError(rig.Reconcile(r, guard, w, fails), "boom")
			}
			r.WantStored(w, "Ready=False/ReconcileFailed@2 Provisioned=True/Created@2 Reconciling=True/ReconcileFailed@2")
		})
	}
}
