package readers_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// shape is how a kind and its guard differ from what readers like best.
type shape struct {
	summary      string
	noDefault    bool // the CRD has no default on status
	baseline     bool // the default has the baseline's conditions
	noGeneration bool // status has no observedGeneration
}

// view is what the readers should make of one moment.
type view struct {
	kstatus kstatus.Status
	exprs   kstatus.Status // the healthCheckExprs in the docs
	argo    string
	says    string // part of Argo CD's message
	ready   bool   // kubectl wait --for=condition=SUMMARY succeeds
	midPass bool   // Flux's in-progress rules apply, not its final ones
	flux    []string
}

func TestReadersFollowAnObjectThroughItsLife(t *testing.T) {
	t.Run("with a status default", func(t *testing.T) { live(t, &v1.Widget{}, shape{summary: "Ready"}) })
	t.Run("with the baseline as the default", func(t *testing.T) {
		live(t, &v1.Pointer{}, shape{summary: "Ready", baseline: true})
	})
	t.Run("with no default and another summary", func(t *testing.T) {
		live(t, &v1.Plain{}, shape{summary: "Available", noDefault: true})
	})
	t.Run("with no status.observedGeneration", func(t *testing.T) {
		live(t, &v1.Bare{}, shape{summary: "Ready", noDefault: true, noGeneration: true})
	})
}

func live[T client.Object](t *testing.T, obj T, s shape) {
	create(t, obj)
	check := documentedHealthCheck(t, obj, s.summary)
	see := func(moment string, want view) {
		t.Helper()
		u := stored(t, obj)
		fail := func(reader string, got, want any) {
			t.Helper()
			t.Errorf("%s: %s says %v, want %v\ngeneration %d, status %v", moment, reader, got, want, u.GetGeneration(), u.Object["status"])
		}
		result, err := kstatus.Compute(u)
		must(t, err)
		if result.Status != want.kstatus {
			fail("kstatus", result.Status, want.kstatus)
		}
		if got, err := fluxHealth(t, check, u); got != want.exprs {
			fail("Flux with expressions", fmt.Sprintf("%s (error: %v)", got, err), want.exprs)
		}
		if code, message := argoHealth(t, u.Object, fmt.Sprintf("%q", s.summary)); code != want.argo || !strings.Contains(message, want.says) {
			fail("Argo CD", code+": "+message, want.argo+": "+want.says)
		}
		if server.Full {
			if got := kubectlSees(t, u, s.summary); got != want.ready {
				fail("kubectl wait", got, want.ready)
			}
		}
		// Flux's rules are written for this one shape. flux_test.go has the others.
		if s == (shape{summary: "Ready"}) {
			if got := fluxObjections(t, u, want.midPass); fmt.Sprint(got) != fmt.Sprint(want.flux) {
				fail("Flux's check", got, want.flux)
			}
		}
	}
	guard := newGuard(t, status.Options[T]{Conditions: conditions.NewSet(s.summary, conditions.Positive("Provisioned"))})
	run := func(ctx context.Context, wantErr error, body func(context.Context, T) error) {
		t.Helper()
		step := func(ctx context.Context, obj T) (reconcile.Result, error) { return reconcile.Result{}, body(ctx, obj) }
		_, err := guard.Wrap(finalizer.Wrap(api, "example.com/read", step, step)).Reconcile(ctx, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(obj)})
		if !errors.Is(err, wantErr) {
			t.Fatalf("the pass returned %v, want %v", err, wantErr)
		}
	}
	returning := func(err error) func(context.Context, T) error { return func(context.Context, T) error { return err } }
	provision := func(_ context.Context, obj T) error {
		conditions.MarkTrue(obj, "Provisioned", "Created", "")
		return nil
	}
	inProgress := func(says string, flux ...string) view {
		return view{kstatus: kstatus.InProgressStatus, exprs: kstatus.InProgressStatus, argo: "Progressing", says: says, flux: flux}
	}
	midPass := func(v view) view { v.midPass = true; return v }
	// blind marks a moment that kstatus misreads on some shapes.
	blind := func(when bool, reads kstatus.Status, v view) view {
		if when {
			v.kstatus = reads
		}
		return v
	}
	healthy := view{kstatus: kstatus.CurrentStatus, exprs: kstatus.CurrentStatus, argo: "Healthy", ready: true}
	ctx, broken := t.Context(), errors.New("the disk is full")

	created := inProgress("Waiting for the controller", "FAIL0002")
	if s.noDefault {
		// No expression can ask whether status exists, so they end in an error.
		created.kstatus, created.exprs = kstatus.CurrentStatus, kstatus.UnknownStatus
	}
	see("created", created)
	run(ctx, nil, func(context.Context, T) error {
		if s.baseline {
			see("baseline", created) // the guard had nothing to write
		} else {
			see("baseline", midPass(inProgress("has not reported")))
		}
		return status.Waiting("Booting", "the machine is booting", 0)
	})
	see("waiting", inProgress("booting"))
	run(ctx, broken, returning(broken))
	see("failed", inProgress("disk is full"))
	run(ctx, nil, func(ctx context.Context, obj T) error {
		must(t, errors.Join(provision(ctx, obj), status.Flush(ctx)))
		see("flushed", midPass(inProgress("no reconcile has finished for this generation yet")))
		return nil
	})
	see("ready", healthy)

	conflict := apierrors.NewConflict(schema.GroupResource{Resource: "parts"}, "p", errors.New("modified"))
	run(ctx, conflict, returning(conflict))
	see("conflict while ready", healthy)
	editSpec(t, obj)
	see("edited", blind(s.noGeneration, kstatus.CurrentStatus, midPass(inProgress("generation 2"))))
	stopping, stop := context.WithCancel(ctx)
	defer stop()
	run(stopping, context.Canceled, func(ctx context.Context, obj T) error {
		stop()
		return errors.Join(provision(ctx, obj), ctx.Err())
	})
	see("shut down", inProgress("", "FAIL0003"))
	func() {
		defer func() {
			if got := recover(); got != "boom" {
				t.Errorf("recovered %v", got)
			}
		}()
		run(ctx, nil, func(context.Context, T) error { panic("boom") })
	}()
	see("panicked", inProgress("boom"))
	run(ctx, broken, returning(reconcile.TerminalError(broken)))
	see("stalled", view{kstatus: kstatus.FailedStatus, exprs: kstatus.FailedStatus, argo: "Degraded", says: "disk is full"})
	run(ctx, nil, returning(status.Paused("on hold")))
	see("paused while stalled", view{kstatus: kstatus.FailedStatus, exprs: kstatus.FailedStatus, argo: "Degraded", says: "disk is full"})
	editSpec(t, obj)
	see("edited after stalling", blind(s.noGeneration, kstatus.FailedStatus, inProgress("generation 3")))
	run(ctx, nil, returning(nil))
	see("an input is stale", inProgress("Provisioned", "FAIL0003"))
	run(ctx, nil, func(_ context.Context, obj T) error {
		conditions.MarkFalse(obj, "Provisioned", "Resizing", "the volume is growing")
		return nil
	})
	see("an input is False", inProgress("growing"))
	run(ctx, nil, func(ctx context.Context, passed T) error {
		editSpec(t, obj)
		return provision(ctx, passed)
	})
	see("edited during a pass", midPass(inProgress("generation 4")))
	run(ctx, nil, provision)
	see("ready again", healthy)

	run(ctx, nil, returning(status.Paused("on hold")))
	see("paused", view{kstatus: kstatus.CurrentStatus, exprs: kstatus.CurrentStatus, argo: "Suspended", says: "on hold", ready: true})
	editSpec(t, obj)
	run(ctx, nil, returning(status.Paused("on hold")))
	see("edited while paused", view{kstatus: kstatus.InProgressStatus, exprs: kstatus.InProgressStatus, argo: "Suspended", says: "on hold", flux: []string{"FAIL0003"}})
	run(ctx, nil, provision)
	see("resumed", healthy)

	must(t, api.Delete(ctx, obj))
	see("deleted", view{kstatus: kstatus.TerminatingStatus, exprs: kstatus.InProgressStatus, argo: "Progressing", says: "deletion", midPass: true})
	run(ctx, broken, returning(broken))
	see("cleanup failed", view{kstatus: kstatus.TerminatingStatus, exprs: kstatus.InProgressStatus, argo: "Progressing", says: "example.com/read: the disk is full"})
	run(ctx, broken, returning(reconcile.TerminalError(broken)))
	see("cleanup stalled", view{kstatus: kstatus.TerminatingStatus, exprs: kstatus.InProgressStatus, argo: "Progressing", says: "the disk is full"})
	last := stored(t, obj)
	run(ctx, nil, returning(nil))
	if err := api.Get(ctx, client.ObjectKeyFromObject(obj), obj); !apierrors.IsNotFound(err) {
		t.Errorf("after cleanup, Get returned %v", err)
	}
	if server.Full {
		if out, err := kubectlWait(t, last, "--for=delete", "--timeout=1m").CombinedOutput(); err != nil {
			t.Errorf("kubectl wait --for=delete: %v: %s", err, out)
		}
	}
}
