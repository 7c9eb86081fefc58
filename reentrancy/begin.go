package reentrancy

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/ids"
	"github.com/statusguard/statusguard/internal/plan"
	"github.com/statusguard/statusguard/internal/value"
)

// lockedAttempts is how often a begin is locked to the version on which Needed
// said yes. The next is a claim with no lock, so that other writers cannot
// starve it.
const lockedAttempts = 2

// proposal is the marker of a run that may begin.
type proposal[P any] struct {
	payload P // as Needed returned it
	text    string
	marker  Marker[P]
}

// begin starts a run if one is needed.
func (s *step[T, P]) begin(ctx context.Context) error {
	s.outcome.State = Idle
	proposed, err := s.propose(ctx)
	if err != nil {
		return err
	}
	if proposed == nil {
		if err := s.dropClaim(ctx); err != nil {
			return err
		}
		return s.idle(ctx)
	}
	if err := s.refuseObsolete(ctx, proposed.marker); err != nil {
		return err
	}
	early, err := s.repeatsLastID(ctx, proposed.marker)
	if err == nil && !early {
		early, err = s.startAfterOlderChildren(ctx, proposed)
	}
	if err != nil || early {
		s.outcome.RequeueAfter = soon
		return cmp.Or(err, s.idle(ctx))
	}

	if err := s.unused.pausedBy(s.obj); err != nil {
		s.outcome.RequeueAfter = soon
		return err
	}

	b := beginning[T, P]{step: s, proposal: proposed}
	switch err := b.write(ctx); {
	case err != nil && s.options.AtMostOnce:
		return s.withdraw(ctx, b.marker, err) // the marker may be there all the same
	case err != nil:
		return err
	case b.hidden != nil:
		s.setInMemory(s.obj, b.hidden)
		return s.run(ctx)
	}
	if s.snapshot(); s.options.AtMostOnce {
		return s.doOnce(ctx)
	}
	return s.do(ctx, true)
}

// propose asks Needed, and returns nil if it says no.
func (s *step[T, P]) propose(ctx context.Context) (*proposal[P], error) {
	payload, needed, err := s.options.Needed(ctx, s.obj)
	if err != nil || !needed {
		return nil, err
	}
	id := ids.New(ctx, s.obj.GetNamespace()+"/"+s.obj.GetName()+" "+s.options.Key)
	return s.proposalAt(s.startNow(), id, payload)
}

func (s *step[T, P]) proposalAt(start time.Time, id string, payload P) (*proposal[P], error) {
	text, err := s.format.encode(Marker[P]{ID: id, Start: start, OwnerUID: s.obj.GetUID(), Generation: s.obj.GetGeneration(), Payload: payload})
	if err != nil {
		return nil, fmt.Errorf("encoding the marker: %w", err)
	}
	// Do gets the marker as a resumed reconcile would read it, so the two cannot differ.
	marker, err := s.format.parse(text, s.obj.GetUID())
	if err != nil {
		return nil, fmt.Errorf("the marker would be unreadable once stored, so check that the codec or the payload decodes what it encodes: %w", err)
	}
	return &proposal[P]{payload, text, marker}, nil
}

// repeatsLastID reports whether the last run's evidence would pass for this
// one's, and not for that of a run a second later. A codec's ID comes from the
// start time, so two runs that begin in one second share it.
func (s *step[T, P]) repeatsLastID(ctx context.Context, marker Marker[P]) (bool, error) {
	if s.options.Codec == nil || conditions.Get(s.obj, s.options.Condition).Stored.Reason != string(Completed) {
		return false, nil
	}
	if done, err := s.ask(ctx, marker); !done {
		return false, err
	}
	done, err := s.ask(ctx, s.format.derived(s.obj.GetUID(), marker.Start.Add(time.Second), marker.Payload))
	return !done, err
}

// startAfterOlderChildren keeps [ChildCreatedAfter] from taking a child that is there already
// for this run's. One from this very second only takes a short wait. It reports true if the
// operator's clock is further behind the server's, and the run has to begin later.
func (s *step[T, P]) startAfterOlderChildren(ctx context.Context, proposed *proposal[P]) (early bool, err error) {
	if !goesByTime(s.options.Done) {
		return false, nil
	}
	if early, err = s.ask(ctx, proposed.marker); !early {
		return false, err
	}
	later, err := s.proposalAt(proposed.marker.Start.Add(time.Second), proposed.marker.ID, proposed.payload)
	if err != nil {
		return false, err
	}
	if early, err = s.ask(ctx, later.marker); early || err != nil {
		return early, err
	}
	select {
	case <-ctx.Done():
		return false, ctx.Err()
	case <-time.After(later.marker.Start.Sub(s.options.Now())):
	}
	*proposed = *later
	return false, nil
}

// beginning is the write of a new marker.
type beginning[T client.Object, P any] struct {
	*step[T, P]
	*proposal[P]
	conflicts int
	// ownClaim is set once this reconcile has sent one.
	ownClaim string
	// hidden is a marker that the server has and the object in memory lacks,
	// because the cache strips annotations.
	hidden *string
}

// write returns nil if this reconcile has stored its marker, or has found a hidden one.
func (b *beginning[T, P]) write(ctx context.Context) (err error) {
	if b.heldClaim() == "" {
		err = b.edit(ctx, func(current client.Object, failed error) (*plan.Edit, error) {
			return b.plan(ctx, current, failed)
		})
	}
	if err == nil && b.hidden != nil {
		return nil
	}
	if err == nil && b.ownClaim != "" {
		b.setInMemory(b.obj, &b.ownClaim)
		if err := b.recheck(ctx); err != nil {
			return err
		}
	}
	if err == nil && b.heldClaim() != "" {
		err = b.edit(ctx, b.replaceClaim)
	}
	if err != nil {
		return fmt.Errorf("storing the marker: %w", err)
	}
	b.setInMemory(b.obj, &b.text)
	b.stand(Running, b.marker)
	return nil
}

// landed reports whether the stored value shows that a write which failed has
// stored this reconcile's marker all the same.
func (b *beginning[T, P]) landed(text string, failed error) bool {
	// With a conflict, the request was sent twice. Unless the run is at most once,
	// the next reconcile can take it up, and a codec's marker may be another replica's.
	return text == b.text && (!apierrors.IsConflict(failed) || b.options.AtMostOnce)
}

func (b *beginning[T, P]) plan(ctx context.Context, current client.Object, failed error) (*plan.Edit, error) {
	text, marked := current.GetAnnotations()[b.options.Key]
	switch changed := current.GetResourceVersion() != b.obj.GetResourceVersion(); {
	case failed == nil:
	case marked && b.ownClaim == "" && b.landed(text, failed), marked && b.ownClaim != "" && text == b.ownClaim:
		return nil, nil
	case marked && !changed:
		b.hidden = &text
		return nil, nil
	case !changed:
		// The write may only have been wrong about whether there are annotations.
	case marked, !apierrors.IsConflict(failed):
		return nil, failed
	case !b.session.OnlyStatusChanged(current):
		// The reconcile has been working from an old spec, or has missed a pause.
		b.session.StartNextLive()
		return nil, failed
	default:
		if needed, err := b.stillNeeded(ctx, current); !needed {
			return nil, cmp.Or(err, failed)
		}
		b.conflicts++
	}
	next := b.text
	if b.conflicts >= lockedAttempts {
		b.ownClaim = cmp.Or(b.ownClaim, newClaim())
		next = b.ownClaim
	}
	ops := []value.Operation{value.Test(b.path(), nil), value.Add(b.path(), next)}
	if current.GetAnnotations() == nil {
		ops = []value.Operation{value.Test(annotationsPath, nil), value.Add(annotationsPath, map[string]string{b.options.Key: next})}
	}
	return &plan.Edit{Operations: ops, Hold: holdIf(b.ownClaim != ""), Check: b.wantMarker(next)}, nil
}

// stillNeeded reports whether a newer copy calls for the very same run.
func (b *beginning[T, P]) stillNeeded(ctx context.Context, newer client.Object) (bool, error) {
	payload, needed, err := b.options.Needed(ctx, b.unmarked(newer))
	return err == nil && needed && reflect.DeepEqual(payload, b.payload), err
}
