package reentrancy

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/edge"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/value"
)

// finish stores the result and only then clears the marker, so that a crash
// between the two leaves the next reconcile something to find.
func (s *step[T, P]) finish(ctx context.Context, state State) error {
	ended := Outcome[P]{State: state, Marker: s.outcome.Marker, RequeueAfter: soon}
	stored, err := s.storeResult(ctx, ended)
	if err != nil {
		return err
	}
	if !stored && s.atMostOnce() {
		// The marker is all that keeps the next reconcile from beginning again, so it
		// goes with the object.
		s.outcome = Outcome[P]{State: state, Marker: ended.Marker}
		return nil
	}
	// Storing sends nothing if the copy in memory has the result already, so only
	// the lock, or a look at the live copy, shows that the server has it too.
	err = s.clear(ctx, func(current client.Object) bool { return !stored || s.holdsResult(ctx, current, ended) })
	if err != nil {
		return fmt.Errorf("clearing the marker: %w", err)
	}
	if s.outcome = ended; !stored {
		s.outcome.RequeueAfter = 0 // the next reconcile would not know, and begin again
	}
	return nil
}

// storeResult reports false for a deleting object that can never hold the result.
func (s *step[T, P]) storeResult(ctx context.Context, ended Outcome[P]) (bool, error) {
	layout := fields.Of(s.obj)
	if !layout.HasStatus() {
		return true, s.record(ctx, s.obj, ended)
	}
	before := layout.Snapshot(s.obj)
	if err := s.record(ctx, s.obj, ended); err != nil {
		return false, err
	}
	s.recorded = true
	s.mark(ctx, ended.State, s.wording(ended.State))
	recorded := s.unmarked(s.obj)
	s.session.OfferAgain()
	if stored, err := s.store(ctx, false); !stored {
		return false, err
	}
	s.result = s.session.Latest()
	return s.tolerate(ctx, s.checkResult(ctx, before, recorded))
}

// checkResult fails if the server has lost a value that Record set. Any other
// difference, such as a default in place of a value that Record cleared, counts
// only if it would have the work done again.
func (s *step[T, P]) checkResult(ctx context.Context, before metav1.Object, recorded T) error {
	sent, stored := s.flatten(recorded), s.flatten(s.session.Latest())
	var different, lost []string
	for _, change := range value.Changes(sent, stored) {
		different = append(different, "status."+strings.Join(change.Path, "."))
	}
	for _, loss := range value.Lost("status", s.flatten(before), sent, stored) {
		lost = append(lost, loss.Path)
	}
	if lost == nil && different != nil {
		_, again, errStored := s.options.Needed(ctx, s.unmarked(s.session.Latest()))
		_, meant, errRecorded := s.options.Needed(ctx, recorded)
		if err := errors.Join(errStored, errRecorded); err != nil {
			return fmt.Errorf("checking the stored result: %w", err)
		}
		if again && !meant {
			lost = different
		}
	}
	if lost != nil && value.Equal(s.flatten(before), sent) && s.obj.GetResourceVersion() != s.result.GetResourceVersion() {
		return answer.Conflict(s.obj, "only an old copy of it has the run's result")
	}
	if lost != nil {
		return fmt.Errorf("storing the result: %w", answer.NotKept(strings.Join(lost, ", ")))
	}
	return nil
}

// flatten leaves out the conditions that every write checks, and counts others by their status.
func (s *step[T, P]) flatten(obj metav1.Object) value.Object {
	status, flat, owner := edge.Version(obj), value.Object{}, s.owner()
	maps.Copy(flat, status.Status().Fields)
	for _, c := range status.Conditions {
		if !owner.Owns(c.Type) {
			flat["conditions["+c.Type+"]"] = string(c.Status)
		}
	}
	return flat
}

func (s *step[T, P]) record(ctx context.Context, obj T, ended Outcome[P]) error {
	if s.options.Record == nil {
		return nil
	}
	if err := s.options.Record(ctx, obj, ended); err != nil {
		return fmt.Errorf("recording the result: %w", err)
	}
	return nil
}

// holdsResult reports whether a live copy has the result: it has the status that
// the result was stored in, or one to which Record has nothing to add.
func (s *step[T, P]) holdsResult(ctx context.Context, current client.Object, ended Outcome[P]) bool {
	layout := fields.Of(current)
	if !layout.HasStatus() || layout.SameStatus(current, s.result) {
		return true
	}
	if condition := s.options.Condition; condition != "" && conditions.Get(current, condition).Stored.Reason != string(ended.State) {
		return false
	}
	again := current.DeepCopyObject().(T)
	return s.record(ctx, again, ended) == nil && layout.SameStatus(current, again)
}
