package crash

import (
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/crashtest"
	"github.com/statusguard/statusguard/reentrancy"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// bank has no idempotency key. It holds the IDs that Do was called with, and those that were paid.
type bank struct {
	called, paid []string
	// answers counts what the person has said, over all runs.
	answers map[string]int
}

var settlingCommand = regexp.MustCompile(`kubectl annotate \S+ \S+ (\S+)=((\w+):(\S+))`)

// person looks an unconfirmed run up at the bank, and gives the printed answer that is true.
func (b *bank) person(c client.Client) (reconcile.Reconciler, error) {
	return reconcile.AsReconciler[*v1.Widget](c, settler{b, c}), nil
}

type settler struct {
	*bank
	client client.Client
}

func (s settler) Reconcile(ctx context.Context, w *v1.Widget) (reconcile.Result, error) {
	for _, command := range settlingCommand.FindAllStringSubmatch(conditions.Get(w, "Resizing").Stored.Message, -1) {
		key, value, id, answer := command[1], command[2], command[3], command[4]
		if slices.Contains(s.paid, id) == (answer == "happened") && w.Annotations[key] != value && len(w.Annotations) > 0 {
			// Each answer that the run did not happen begins another, which must not be at once.
			if wait := time.Until(conditions.Get(w, "Resizing").Stored.LastTransitionTime.Add(20 * time.Second)); wait > 0 {
				return reconcile.Result{RequeueAfter: wait}, nil
			}
			s.answers[answer]++
			metav1.SetMetaDataAnnotation(&w.ObjectMeta, key, value)
			return reconcile.Result{}, s.client.Update(ctx, w)
		}
	}
	return reconcile.Result{}, nil
}

// payingOnce must end with one payment. Unless the bank can be asked, only the person can end a run.
func payingOnce(canAsk bool, replicas int) (crashtest.Scenario, *bank) {
	b := &bank{answers: map[string]int{}}
	s := guarded(func(c client.Client) (body, error) {
		return operation(c, reentrancy.Options[*v1.Widget, int32]{
			AtMostOnce: true, Lifetime: time.Minute,
			Do: func(ctx context.Context, _ *v1.Widget, m reentrancy.Marker[int32]) error {
				b.called = append(b.called, m.ID)
				return crashtest.SideEffect(ctx, crashtest.Effect{Name: "pay"}, func() error { b.paid = append(b.paid, m.ID); return nil })
			},
			Done: func(_ context.Context, _ *v1.Widget, m reentrancy.Marker[int32]) (bool, error) {
				return canAsk && slices.Contains(b.paid, m.ID), nil
			},
		})
	})
	for i := 1; i < replicas; i++ {
		replica := s.Controllers[0]
		replica.Name = fmt.Sprint("replica ", i+1)
		s.Controllers = append(s.Controllers, replica)
	}
	s.StandIns = []crashtest.Controller{{Name: "person", For: &v1.Widget{}, New: b.person}}
	s.Reset, s.Limits.Quiet = func() { b.called, b.paid = nil, nil }, 5*time.Minute
	s.Invariants = append(s.Invariants, crashtest.InvariantFunc(func(context.Context, *crashtest.State) error {
		if distinct := slices.Compact(slices.Sorted(slices.Values(b.called))); len(distinct) < len(b.called) || len(b.paid) > 1 {
			return fmt.Errorf("the calls of Do were for %v, and the payments for %v", b.called, b.paid)
		}
		return nil
	}))
	s.Steps = []crashtest.Step{check(0, "Ready=True", "Resizing=False/Completed")}
	s.Expect = func(context.Context, client.Reader) error {
		if len(b.paid) != 1 {
			return fmt.Errorf("%d payments, want 1", len(b.paid))
		}
		return nil
	}
	return s, b
}

func TestAtMostOnceOperationPaysOnceUnderEveryFault(t *testing.T) {
	for name, c := range map[string]struct {
		canAsk   bool
		replicas int
	}{"with proof": {true, 1}, "with no proof": {false, 1}, "two replicas": {false, 2}} {
		t.Run(name, func(t *testing.T) {
			s, b := payingOnce(c.canAsk, c.replicas)
			if s.Limits.Pairs = *pairs; *pairs < 0 {
				s.Limits.Pairs = math.MaxInt
			}
			if report := crashtest.Run(t, s); report.Coverage[crashtest.Pairs].Ran == 0 {
				t.Error("no pair ran")
			}
			if b.answers["did-not-happen"] == 0 || !c.canAsk && b.answers["happened"] == 0 {
				t.Errorf("the person's answers were %v, so no fault stranded a run", b.answers)
			}
		})
		t.Run(name+" on a real server", func(t *testing.T) {
			s, _ := payingOnce(c.canAsk, c.replicas)
			s.Config, s.Limits.Pairs, s.Limits.Orders = server.Config, 20, 5
			crashtest.Run(t, s)
		})
	}
}
