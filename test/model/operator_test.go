package model

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/reentrancy"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

const (
	input        = "Provisioned"
	ourFinalizer = "example.com/ours"
	markerKey    = "example.com/work"
	resultKey    = "workedOn"
	derivedKey   = "ready"
)

// An ending is what the body, or the cleanup, does for a while.
type ending string

const (
	succeeds     ending = "succeeds"
	skipsInput   ending = "returns nil and marks nothing"
	findsTrouble ending = "marks its input False"
	waits        ending = "waits"
	pauses       ending = "pauses"
	conflicts    ending = "returns a conflict"
	fails        ending = "fails, in new words each time"
	stalls       ending = "fails for good"
	panics       ending = "panics"
)

var endings = []ending{succeeds, succeeds, succeeds, skipsInput, findsTrouble, waits, pauses, conflicts, fails, fails, stalls, panics}

// hasContract is true of the last ten runs in forty, whose operator keeps a status contract of its own.
func (w *world) hasContract() bool { return (w.seed-1)%40 >= 30 }

func derive(p *v1.Plain, _ status.Outcome) {
	setKey(&p.Status.Details, derivedKey, initialOfReady(p))
	if conditions.IsTrue(p, "Ready") {
		conditions.MarkTrue(p, "Ready", "Available", "it is up")
	}
}

func initialOfReady(p *v1.Plain) string {
	return fmt.Sprintf("%.1s", conditions.Get(p, "Ready").Stored.Status)
}

// start makes a new process of the operator, which remembers nothing.
func (w *world) start() {
	options := status.Options[*v1.Plain]{Conditions: conditions.NewSet("Ready", conditions.Positive(input))}
	if w.hasContract() {
		options.Conditions = conditions.NewSet("Ready", conditions.Positive(input), conditions.Negative("Degraded"))
		options.FailureCondition, options.AlwaysPresent = "Degraded", []string{"Degraded"}
		options.ObservedGeneration, options.Derive = status.GenerationOnEveryPass, derive
	}
	guard, err := status.NewGuard(w.client, options)
	w.must(err)
	type marker = reentrancy.Marker[int32]
	work, err := reentrancy.New(w.client, reentrancy.Options[*v1.Plain, int32]{
		Key: markerKey, Condition: "Working",
		Needed: func(_ context.Context, p *v1.Plain) (int32, bool, error) {
			return p.Spec.Size, p.Status.Details[resultKey] != fmt.Sprint(p.Spec.Size), nil
		},
		Do: func(_ context.Context, _ *v1.Plain, m marker) error {
			if !strings.Contains(w.stored().Annotations[markerKey], m.ID) {
				w.fail("Do ran with no stored marker")
			}
			if id, done := w.runs[m.Payload]; done && id != m.ID {
				w.fail("the work for size %d was done twice", m.Payload)
			}
			w.runs[m.Payload] = m.ID
			return nil
		},
		Done: func(_ context.Context, _ *v1.Plain, m marker) (bool, error) { return w.runs[m.Payload] == m.ID, nil },
		Record: func(_ context.Context, p *v1.Plain, o reentrancy.Outcome[int32]) error {
			setKey(&p.Status.Details, resultKey, fmt.Sprint(o.Marker.Payload))
			return nil
		},
	})
	w.must(err)
	w.operator = guard.Wrap(finalizer.Wrap(w.client, ourFinalizer, work.Wrap(w.body), w.cleanup))
}

func (w *world) body(ctx context.Context, p *v1.Plain) (reconcile.Result, error) {
	if !slices.Contains(w.stored().Finalizers, ourFinalizer) {
		w.fail("the body ran with no stored finalizer")
	}
	w.leaked = true
	if p.Status.Phase = "Seen"; !slices.Contains(p.Status.Members, w.member) {
		p.Status.Members = append(p.Status.Members, w.member)
	}
	delete(p.Status.Details, "default")
	switch w.ending {
	case skipsInput:
	case findsTrouble:
		conditions.MarkFalse(p, input, "Lost", "it is gone")
	default:
		conditions.MarkTrue(p, input, "Created", "it exists")
		w.provisioned[p.Generation] = true
	}
	if w.flushes {
		if err := status.Flush(ctx); err != nil {
			return reconcile.Result{}, err
		}
	}
	err := w.end()
	if err == nil {
		w.succeededAt = p.Generation
	}
	return reconcile.Result{}, err
}

func (w *world) cleanup(context.Context, *v1.Plain) (reconcile.Result, error) {
	err := w.end()
	w.leaked = w.leaked && err != nil
	return reconcile.Result{}, err
}

func (w *world) end() error {
	switch w.ending {
	case waits:
		return status.Waiting("Starting", "soon", 0)
	case pauses:
		return status.Paused("by hand")
	case conflicts:
		return apierrors.NewConflict(schema.GroupResource{Resource: "children"}, "child", errors.New("it has changed"))
	case fails:
		return fmt.Errorf("boom in request %d %s", w.rand.Int(), strings.Repeat("x", 300))
	case stalls:
		return reconcile.TerminalError(errors.New("boom"))
	case panics:
		panic(errBodyPanicked)
	default:
		return nil
	}
}

var errBodyPanicked = errors.New("boom, a panic")

// cache serves the operator's reads from the versions that have been stored.
type cache struct {
	client.Reader
	*world
}

func (c cache) Get(_ context.Context, _ client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	latest := len(c.versions) - 1
	if c.does(lags) {
		latest = max(latest-c.rand.IntN(3), c.cached)
	}
	c.cached = latest
	c.versions[latest].DeepCopyInto(obj.(*v1.Plain))
	return nil
}
