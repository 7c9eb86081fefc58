package reentrancy

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/plan"
)

// Marker returns the marker on obj, so that cleanup can undo a run that has not
// finished. It reports false if there is none that it can read, and for an [Inherited]
// run, whose object may still need the work. It sends no request.
func (o *Operation[T, P]) Marker(obj T) (Marker[P], bool) {
	if o == nil || fields.IsNil(obj) {
		return Marker[P]{}, false
	}
	if marker, marked := o.markerOn(obj); marked && !marker.inheritedBy(obj) {
		return marker, true
	}
	return Marker[P]{}, false
}

func (o *Operation[T, P]) markerOn(obj T) (Marker[P], bool) {
	value, marked := obj.GetAnnotations()[o.options.Key]
	if !marked || isClaim(value) {
		return Marker[P]{}, false
	}
	marker, err := o.format.parse(value, obj.GetUID())
	return marker, err == nil
}

// conclude comes before a cleanup, which would not know what a run has made since the last poll.
func (o *Operation[T, P]) conclude(ctx context.Context, obj T) error {
	marker, marked := o.markerOn(obj)
	if !marked {
		return nil
	}
	return o.describe(obj, o.stepOn(ctx, obj).conclude(ctx, marker))
}

func (s *step[T, P]) conclude(ctx context.Context, marker Marker[P]) error {
	s.snapshot()
	s.outcome = Outcome[P]{State: Running, Marker: marker}
	if !s.atMostOnce() || s.answerOn(s.obj) != happened {
		if done, err := s.ask(ctx, marker); !done {
			return err
		}
	}
	ended := Outcome[P]{State: Completed, Marker: marker}
	stored, err := s.storeResult(ctx, ended)
	if stored {
		// Done may fail once cleanup has begun, so it should not be asked again.
		err = s.clear(ctx, func(current client.Object) bool { return s.holdsResult(ctx, current, ended) })
	}
	if err != nil && s.recorded && s.session.Standing == plan.Merged {
		// The result is in memory, and no trouble with storing it may hold up the deletion.
		log.FromContext(ctx).V(1).Info("Could not store the result of a run on a deleting object", "cause", err)
		return nil
	}
	return err
}
