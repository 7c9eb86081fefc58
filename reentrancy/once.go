package reentrancy

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/answer"
)

// This file is the at-most-once protocol. Its promise rests on one fact: doOnce
// is reached only from the begin that drew the ID. Nothing read from the server
// leads to Do, so no stale, restored or revived marker can.

// atMostOnce reports whether Do must not be called for the marker in memory.
func (s *step[T, P]) atMostOnce() bool {
	return s.options.AtMostOnce || isAtMostOnce(s.obj.GetAnnotations()[s.options.Key])
}

// doOnce is the rest of the reconcile that stored the marker.
func (s *step[T, P]) doOnce(ctx context.Context) error {
	marker := s.outcome.Marker
	if err := s.prepare(ctx); err != nil {
		return s.withdraw(ctx, marker, err)
	}
	failed := s.options.Do(ctx, s.obj, marker)
	switch done, err := s.ask(ctx, marker); {
	case done:
		if failed != nil {
			log.FromContext(ctx).Error(failed, "Do failed, but Done says that the run happened", "run", marker.ID)
		}
		return s.finish(ctx, Completed)
	case failed != nil:
		// An error does not show that nothing happened: it may be a lost reply.
		return errors.Join(failed, err, s.show(ctx, Unconfirmed))
	default:
		return err
	}
}

// prepare returns why Do should not be called after all, or nil.
func (s *step[T, P]) prepare(ctx context.Context) error {
	// Not the marker's: on some kinds, storing an annotation adds a generation.
	generation := s.session.Latest().GetGeneration()
	// A conflict may be only another replica's report of this very run, so the
	// live copy decides.
	if err := s.announce(ctx, true); err != nil && !apierrors.IsConflict(err) {
		return err
	}
	switch live, err := s.confirm(ctx); {
	case err != nil:
		return err
	case s.answerOn(live) != unanswered:
		return answer.Conflict(s.obj, "a person has settled the run")
	case live.GetGeneration() != generation:
		return answer.Conflict(s.obj, "its spec has changed since the marker was stored")
	}
	return nil
}

// watch is every other reconcile that finds the marker.
func (s *step[T, P]) watch(ctx context.Context) error {
	marker := s.outcome.Marker
	done, probeErr := s.ask(ctx, marker)
	live, err := s.confirm(ctx)
	if err != nil {
		return errors.Join(probeErr, err)
	}
	s.copyFrom(live)
	// An answer counts even while Done fails, or a broken probe would block for good.
	switch given, cause := s.answerOn(live), s.unused.causes.Get(marker.ID); {
	case given == happened:
		return s.finish(ctx, Completed)
	case cause != nil:
		return s.withdraw(ctx, marker, cause)
	case done:
		return s.finish(ctx, Completed)
	case given == didNotHappen:
		return s.dismiss(ctx)
	case s.inDoubt():
		return errors.Join(probeErr, s.show(ctx, Unconfirmed))
	}
	return errors.Join(probeErr, s.show(ctx, Running))
}

// inDoubt reports whether a run with no proof can no longer pass for one in
// progress. Only the condition remembers that Do failed.
func (s *step[T, P]) inDoubt() bool {
	return s.age().Abs() >= s.options.Lifetime || s.inherited() ||
		conditions.Get(s.obj, s.options.Condition).Stored.Reason == string(Unconfirmed)
}

// dismiss ends a run that a person says did not happen. Record is not called,
// since what it stores could keep Needed from asking for the work again.
func (s *step[T, P]) dismiss(ctx context.Context) error {
	if err := s.report(ctx, Idle, s.wording(Idle)); err != nil {
		return err
	}
	if err := s.clear(ctx, func(current client.Object) bool { return s.answerOn(current) == didNotHappen }); err != nil {
		return fmt.Errorf("clearing the marker: %w", err)
	}
	s.outcome = Outcome[P]{State: Idle, RequeueAfter: soon}
	return nil
}

// findStripped looks on the server for a marker that the condition shows and the
// cache lacks. Otherwise a no from Needed would hide an unknown outcome.
func (s *step[T, P]) findStripped(ctx context.Context) error {
	_, marked := s.obj.GetAnnotations()[s.options.Key]
	if marked || !s.options.AtMostOnce || conditions.Get(s.obj, s.options.Condition).Stored.Status != metav1.ConditionTrue {
		return nil
	}
	live, err := s.session.Read(ctx, s.api)
	if err != nil {
		s.outcome = Outcome[P]{State: Idle, RequeueAfter: soon}
		return err
	}
	s.copyFrom(live)
	return nil
}
