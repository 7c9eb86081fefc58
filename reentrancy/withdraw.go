package reentrancy

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/expiring"
)

// withdrawTimeout is how long a withdrawal may hold up a shutdown.
const withdrawTimeout = 5 * time.Second

// withdraw takes back the marker of an at-most-once run whose Do this process
// has not called and never will, so that no person has to settle it. It returns
// cause, which is why not, with any error of its own.
func (s *step[T, P]) withdraw(ctx context.Context, marker Marker[P], cause error) error {
	s.unused.add(marker.ID, cause)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawTimeout)
	defer cancel()
	if err := s.takeBack(ctx, marker, cause); err != nil {
		return errors.Join(cause, fmt.Errorf("taking back the marker: %w", err))
	}
	return cause
}

func (s *step[T, P]) takeBack(ctx context.Context, marker Marker[P], cause error) error {
	live, err := s.session.Read(ctx, s.api)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	switch _, marked := live.GetAnnotations()[s.options.Key]; {
	case !marked:
		s.setInMemory(s.obj, nil)
	case !s.holds(live, marker.ID):
		return nil
	default:
		s.stand(Running, marker)
		s.copyFrom(live)
		// A person who did the work by hand has the last word.
		unclaimed := func(current client.Object) bool { return s.answerOn(current) != happened }
		if !unclaimed(live) {
			return nil
		}
		if err := s.clear(ctx, unclaimed); err != nil {
			return err
		}
		s.unused.pause(s.obj, cause)
	}
	s.outcome = Outcome[P]{State: Idle, RequeueAfter: soon}
	return s.idle(ctx)
}

// unusedRuns remembers the runs that this process gave up before calling Do. It
// is only a hint: losing it can leave a run Unconfirmed, and never repeats one.
type unusedRuns struct {
	causes expiring.Store[string, error] // by the run's ID
	pauses expiring.Store[objectKey, pause]
}

type objectKey struct {
	client.ObjectKey // a fake client sets no UID
	uid              types.UID
}

type pause struct {
	cause error
	until time.Time
}

func keyOf(obj client.Object) objectKey {
	return objectKey{client.ObjectKeyFromObject(obj), obj.GetUID()}
}

// add lets a later reconcile take back a marker that this one cannot, or that lands late.
func (u *unusedRuns) add(id string, cause error) {
	u.causes.Update(id, func(error) error { return cause })
}

// pause keeps a new run from beginning at once. Storing a marker and taking it
// back both wake the controller, so a lasting cause would outrun its backoff.
func (u *unusedRuns) pause(obj client.Object, cause error) {
	if !apierrors.IsConflict(cause) {
		u.pauses.Update(keyOf(obj), func(pause) pause { return pause{cause, time.Now().Add(soon)} })
	}
}

func (u *unusedRuns) pausedBy(obj client.Object) error {
	if p := u.pauses.Get(keyOf(obj)); time.Now().Before(p.until) {
		return p.cause
	}
	return nil
}
