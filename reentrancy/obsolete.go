package reentrancy

import (
	"context"
	"errors"
	"fmt"

	"github.com/statusguard/statusguard/internal/answer"
)

// This file gives up a run that the spec no longer asks for.

func (s *step[T, P]) obsolete(ctx context.Context, marker Marker[P]) (bool, error) {
	if s.options.Obsolete == nil || s.atMostOnce() {
		return false, nil
	}
	obsolete, err := s.options.Obsolete(ctx, s.obj, marker)
	if err != nil {
		return false, fmt.Errorf("asking whether it is obsolete: %w", err)
	}
	return obsolete, nil
}

// refuseObsolete is for a run that has yet to begin. Each marker wakes the controller, so
// such runs would follow each other without a pause.
func (s *step[T, P]) refuseObsolete(ctx context.Context, proposed Marker[P]) error {
	obsolete, err := s.obsolete(ctx, proposed)
	if obsolete {
		return errors.New("the run that Options.Needed asks for is one that Options.Obsolete would give up: make them agree")
	}
	return err
}

// supersede ends an obsolete run, and begins the next in the same reconcile. Between the two, the
// object would read as ready for a spec that it does not have.
func (s *step[T, P]) supersede(ctx context.Context, done bool) error {
	if s.options.Codec != nil && s.startNow().Equal(s.outcome.Marker.Start) {
		err := s.show(ctx, Running) // the next run would have the same ID
		s.outcome.RequeueAfter = soon
		return err
	}
	state := Abandoned
	switch live, err := s.confirm(ctx); {
	case err != nil:
		return err
	case done:
		state = Completed
	case live.GetGeneration() != s.obj.GetGeneration():
		return answer.Conflict(s.obj, "its spec has changed, and may ask for the run again")
	}
	if err := s.finish(ctx, state); err != nil {
		return err
	}
	ended := s.outcome
	s.outcome = Outcome[P]{RequeueAfter: ended.RequeueAfter}
	err := s.begin(ctx)
	if s.outcome.State == Idle {
		s.outcome = ended
	}
	return err
}
