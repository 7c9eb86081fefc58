package reentrancy

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/plan"
	"github.com/statusguard/statusguard/internal/running"
	"github.com/statusguard/statusguard/internal/session"
)

// soon is the wait before a reconcile that may begin the next run. Clearing a marker
// wakes no controller that filters by generation.
const soon = time.Second

// step is one reconcile over one object: the protocol.
type step[T client.Object, P any] struct {
	*Operation[T, P]
	obj     T
	session *session.Session
	guarded *running.Reconcile // nil without a guard
	before  metav1.Object      // without a guard, the status before this step's edits
	result  metav1.Object      // the copy in which the result of a run was stored
	outcome Outcome[P]
	// recorded is set once the result of a run is in the status in memory.
	recorded bool
}

func (s *step[T, P]) run(ctx context.Context) error {
	if err := s.findStripped(ctx); err != nil {
		return err
	}
	value, marked := s.obj.GetAnnotations()[s.options.Key]
	if !marked || s.heldClaim() != "" {
		return s.begin(ctx)
	}
	s.snapshot()
	marker, err := s.format.parse(value, s.obj.GetUID())
	if err != nil {
		return s.unreadable(ctx, err)
	}
	if s.stand(Running, marker); s.atMostOnce() {
		return s.watch(ctx)
	}
	return s.resume(ctx, value)
}

// resume is a reconcile that finds the marker of a run whose Do may be repeated.
func (s *step[T, P]) resume(ctx context.Context, value string) error {
	done, err := s.ask(ctx, s.outcome.Marker)
	obsolete, obsoleteErr := s.obsolete(ctx, s.outcome.Marker)
	if obsolete { // even if Done has failed, which may be the run's own doing
		return s.supersede(ctx, done)
	}
	err = errors.Join(err, obsoleteErr)
	late := s.options.Lifetime > 0 && s.age().Abs() >= s.options.Lifetime
	switch {
	case err != nil && late:
		// It must not expire, since it may be done, but it is not in progress either.
		return errors.Join(err, s.show(ctx, Overdue))
	case err != nil:
		return err
	case done:
	case late && s.options.Hold:
		return s.show(ctx, Overdue)
	case s.inherited() && !late:
		if adopted, err := s.adopt(ctx, value); err != nil {
			return err
		} else if !adopted {
			return s.show(ctx, Inherited)
		}
	}
	// The copy in memory may be from before another replica cleared this marker.
	switch _, err := s.confirm(ctx); {
	case err != nil:
		return err
	case done:
		return s.finish(ctx, Completed)
	case late:
		return s.finish(ctx, Expired)
	}
	return s.do(ctx, false)
}

// stand notes a state in which the marker stays. It asks for the next reconcile, so
// even a terminal error is retried.
func (s *step[T, P]) stand(state State, marker Marker[P]) {
	s.outcome = Outcome[P]{State: state, Marker: marker, RequeueAfter: s.options.PollInterval}
	if s.options.Lifetime > 0 && state != Overdue && state != Unconfirmed {
		s.outcome.RequeueAfter = min(s.outcome.RequeueAfter, max(s.options.Lifetime-s.age(), time.Millisecond))
	}
}

func (s *step[T, P]) do(ctx context.Context, began bool) error {
	// The marker is what makes Do safe. The condition only reports it, and must
	// not let other writers of status hold the run up.
	if err := s.announce(ctx, began); err != nil && (!apierrors.IsConflict(err) || s.session.Standing >= plan.Superseded) {
		return err
	}
	if err := s.options.Do(ctx, s.obj, s.outcome.Marker); err != nil {
		return err
	}
	if done, err := s.ask(ctx, s.outcome.Marker); !done {
		return err
	}
	return s.finish(ctx, Completed)
}

// announce stores that Do is about to be called.
func (s *step[T, P]) announce(ctx context.Context, began bool) (err error) {
	s.stand(Running, s.outcome.Marker)
	if s.mark(ctx, Running, s.wording(Running)) || began && s.showsPaused() {
		_, err = s.store(ctx, true)
	}
	return err
}

func (s *step[T, P]) showsPaused() bool {
	return s.guarded != nil && s.guarded.Owner.Computes(decide.ConditionPaused) && s.session.Stored.IsTrue(decide.ConditionPaused)
}

func (s *step[T, P]) ask(ctx context.Context, marker Marker[P]) (bool, error) {
	done, err := s.options.Done(context.WithValue(ctx, clientKey{}, s.api.Client), s.obj, marker)
	if err != nil {
		return false, fmt.Errorf("asking whether it is done: %w", err)
	}
	return done, nil
}

func (s *step[T, P]) adopt(ctx context.Context, value string) (bool, error) {
	if s.options.Adopt == nil {
		return false, nil
	}
	marker := s.outcome.Marker
	yes, err := s.options.Adopt(ctx, s.obj, marker)
	marker.OwnerUID, marker.Generation = s.obj.GetUID(), s.obj.GetGeneration()
	if err == nil && yes && goesByTime(s.options.Done) {
		// The restored children look newer than the run, so it starts again once none would count.
		marker.Start = s.startNow()
		var early bool
		early, err = s.ask(ctx, marker)
		yes = !early
	}
	if err == nil && yes {
		if value, err = adopt(value, marker); err == nil {
			err = s.replace(ctx, value)
		}
	}
	if err != nil {
		s.outcome.State = Inherited
		return false, fmt.Errorf("adopting the marker: %w", err)
	}
	if yes {
		s.outcome.Marker = marker
	}
	return yes, nil
}

func (s *step[T, P]) inherited() bool { return s.outcome.Marker.inheritedBy(s.obj) }

func (m Marker[P]) inheritedBy(obj metav1.Object) bool {
	return m.OwnerUID != "" && m.OwnerUID != obj.GetUID()
}

// startNow is the start of a run that begins now, as a marker stores it.
func (s *step[T, P]) startNow() time.Time { return s.options.Now().UTC().Truncate(time.Second) }

// age is negative for a start in the future.
func (s *step[T, P]) age() time.Duration { return s.options.Now().Sub(s.outcome.Marker.Start) }
