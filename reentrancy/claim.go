package reentrancy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/diff"
	"github.com/statusguard/statusguard/internal/ids"
	"github.com/statusguard/statusguard/internal/writer"
)

// This file begins a run that cannot get a lock, because other writers keep
// changing the status.
//
// A write with no lock may land after another replica has done the work, so it
// must not store a marker, which any pass would resume. It stores a claim, which
// takes the key and is no run. While one claim stands no run can begin or end,
// so what Needed says of a copy that holds it is still true, and any pass may
// replace it with a marker of its own.

// claimPrefix is part of the stored format.
const claimPrefix = `{"beginning":"`

func newClaim() string { return claimPrefix + ids.Random() + `"}` }

func isClaim(value string) bool { return strings.HasPrefix(value, claimPrefix) }

// heldClaim returns the claim that the object in memory holds, or "".
func (s *step[T, P]) heldClaim() string {
	if value := s.obj.GetAnnotations()[s.options.Key]; isClaim(value) {
		return value
	}
	return ""
}

// recheck follows this pass's own claim, and asks Needed about the copy that holds it.
func (b *beginning[T, P]) recheck(ctx context.Context) error {
	needed, err := b.stillNeeded(ctx, b.session.Latest())
	if needed {
		return nil
	}
	return errors.Join(cmp.Or(err, writer.Conflict(b.obj, "the work was no longer needed when its marker was about to be stored")), b.dropClaim(ctx))
}

// replaceClaim is the plan that stores the marker in place of the claim.
func (b *beginning[T, P]) replaceClaim(current client.Object, failed error) (*writer.Edit, error) {
	claim := b.heldClaim()
	switch value := current.GetAnnotations()[b.options.Key]; {
	case failed == nil:
	case b.landed(value, failed):
		return nil, nil
	case value != claim || !writer.OnlyStatusChanged(b.obj, current):
		b.session.StartNextLive()
		return nil, failed
	}
	ops := []diff.Operation{diff.Test(b.path(), claim), diff.Replace(b.path(), b.value)}
	// A pass that has only found the claim has not lost a race yet.
	return &writer.Edit{Operations: ops, Unlocked: b.ownClaim != "" || failed != nil, Check: b.wantMarker(b.value)}, nil
}

// dropClaim removes the claim that the object in memory holds, if any.
func (s *step[T, P]) dropClaim(ctx context.Context) error {
	claim := s.heldClaim()
	if claim == "" {
		return nil
	}
	err := s.session.EditMetadata(ctx, s.api, func(current client.Object, failed error) (*writer.Edit, error) {
		if current.GetAnnotations()[s.options.Key] != claim {
			return nil, nil
		}
		ops := []diff.Operation{diff.Test(s.path(), claim), diff.Remove(s.path())}
		return &writer.Edit{Operations: ops, Unlocked: apierrors.IsConflict(failed), Check: func(reply client.Object) error {
			if reply.GetAnnotations()[s.options.Key] == claim {
				return writer.NotKept("the removal of the annotation " + s.options.Key)
			}
			return nil
		}}, nil
	})
	if err != nil {
		return fmt.Errorf("taking back a claim: %w", err)
	}
	s.setInMemory(s.obj, nil)
	return nil
}
