package reentrancy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/ids"
	"github.com/statusguard/statusguard/internal/plan"
	"github.com/statusguard/statusguard/internal/value"
)

// This file begins a run that cannot get a lock, because other writers keep
// changing the status.
//
// A write with no lock may land after another replica has done the work, so it
// must not store a marker, which any reconcile would resume. It stores a claim, which
// takes the key and is no run. While one claim stands no run can begin or end,
// so what Needed says of a copy that holds it is still true, and any reconcile may
// replace it with a marker of its own.

// claimPrefix is part of the stored format.
const claimPrefix = `{"beginning":"`

func newClaim() string { return claimPrefix + ids.Random() + `"}` }

func isClaim(text string) bool { return strings.HasPrefix(text, claimPrefix) }

// heldClaim returns the claim that the object in memory holds, or "".
func (s *step[T, P]) heldClaim() string {
	if text := s.obj.GetAnnotations()[s.options.Key]; isClaim(text) {
		return text
	}
	return ""
}

// recheck follows this reconcile's own claim, and asks Needed about the copy that holds it.
func (b *beginning[T, P]) recheck(ctx context.Context) error {
	needed, err := b.stillNeeded(ctx, b.session.Latest())
	if needed {
		return nil
	}
	return errors.Join(cmp.Or(err, answer.Conflict(b.obj, "the work was no longer needed when its marker was about to be stored")), b.dropClaim(ctx))
}

// replaceClaim is the plan that stores the marker in place of the claim.
func (b *beginning[T, P]) replaceClaim(current client.Object, failed error) (*plan.Edit, error) {
	claim := b.heldClaim()
	switch text := current.GetAnnotations()[b.options.Key]; {
	case failed == nil:
	case b.landed(text, failed):
		return nil, nil
	case text != claim || !b.session.OnlyStatusChanged(current):
		b.session.StartNextLive()
		return nil, failed
	}
	ops := []value.Operation{value.Test(b.path(), claim), value.Replace(b.path(), b.text)}
	// A reconcile that has only found the claim has not lost a race yet.
	return &plan.Edit{Operations: ops, Hold: holdIf(b.ownClaim != "" || failed != nil), Check: b.wantMarker(b.text)}, nil
}

// dropClaim removes the claim that the object in memory holds, if any.
func (s *step[T, P]) dropClaim(ctx context.Context) error {
	claim := s.heldClaim()
	if claim == "" {
		return nil
	}
	err := s.edit(ctx, func(current client.Object, failed error) (*plan.Edit, error) {
		if current.GetAnnotations()[s.options.Key] != claim {
			return nil, nil
		}
		ops := []value.Operation{value.Test(s.path(), claim), value.Remove(s.path())}
		return &plan.Edit{Operations: ops, Hold: holdIf(apierrors.IsConflict(failed)), Check: func(reply metav1.Object) error {
			if reply.GetAnnotations()[s.options.Key] == claim {
				return answer.NotKept("the removal of the annotation " + s.options.Key)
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
