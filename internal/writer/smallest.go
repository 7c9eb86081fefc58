package writer

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/diff"
	"github.com/statusguard/statusguard/internal/fields"
)

// Replacement is one way to change a single stored condition.
type Replacement struct {
	// State has that condition, any that is to be added beside it, and the top-level generation.
	fields.State
	// Derive, if set, brings the rest of a status in line with the condition.
	Derive func(status metav1.Object) metav1.Object
}

// ReplaceCondition is the smallest status write: it changes one stored condition
// in place, to the first of the choices that the server takes.
//
// It has no lock, so no other writer can starve it. It tests the UID, the
// generation and the old entry, and does nothing if one of them has changed.
func (s *Session) ReplaceCondition(ctx context.Context, author Author, choices []Replacement) (err error) {
	if len(choices) > 0 && s.filter != nil && s.standing < Superseded {
		// With no lock, only a read shows a handover. If it fails, the failure must still show.
		_, _ = s.Read(ctx, s.api)
	}
	if len(choices) == 0 || s.standing >= Superseded {
		return nil
	}
	conditionType, observed := choices[0].Conditions[0].Type, s.Stored().Observed
	old := *fields.Find(s.Stored().Conditions, conditionType)
	for attempts := Attempts + len(choices); len(choices) > 0 && attempts > 0; attempts-- {
		next := s.layout.Snapshot(s.base)
		list := slices.Clone(s.Stored().Conditions)
		for _, c := range choices[0].Conditions {
			if stored := fields.Find(list, c.Type); stored != nil {
				*stored = c
			} else {
				list = append(list, c)
			}
		}
		if s.layout.SetConditions(next, list); choices[0].Observed != observed {
			s.layout.SetObserved(next, choices[0].Observed)
		}
		if derive := choices[0].Derive; derive != nil {
			next = derive(next)
		}
		var reply client.Object
		if reply, err = s.sendTested(ctx, next); err == nil {
			return s.acceptTested(ctx, author, choices[0].Conditions[0], reply)
		}
		if !patchFailed(err) {
			if err = s.statusFailed(ctx, author, next, err); !Rejected(err) {
				break
			}
			choices = choices[1:]
			continue
		}
		// The entry has changed, or only moved within the list.
		fresh, readErr := s.Read(ctx, s.api)
		if readErr != nil {
			err = errors.Join(err, readErr)
			break
		}
		if fresh.GetGeneration() != s.generation || !fields.Same(&old, fields.Find(s.layout.Conditions(fresh), conditionType)) {
			return nil
		}
		if fresh.GetResourceVersion() == s.lock {
			choices = choices[1:] // neither, so an admission check refused it
		}
		s.setBase(fresh)
	}
	if s.standing >= FilteredOut {
		return nil
	}
	return err
}

func (s *Session) sendTested(ctx context.Context, next metav1.Object) (client.Object, error) {
	from, errBase := s.layout.Encode(s.base)
	to, errNext := s.layout.Encode(next)
	if err := errors.Join(errBase, errNext); err != nil {
		return nil, err
	}
	reply := Stub(s.obj)
	ops := append(testIdentity(s.obj, s.generation), diff.TestedPatch("/status", from, to)...)
	return reply, s.api.Client.Status().Patch(ctx, reply, jsonPatch(ops), laxValidation)
}

// acceptTested cannot compare the whole reply with the base, since other
// writers may have changed the rest of it.
func (s *Session) acceptTested(ctx context.Context, author Author, sent metav1.Condition, reply client.Object) error {
	write := Write{Reply: reply, Before: s.layout.State(s.withState(reply, s.layout.State(reply)))}
	got := fields.Find(write.Before.Conditions, sent.Type)
	kept := got != nil && got.Status == sent.Status
	if got != nil {
		*got = *fields.Find(s.Stored().Conditions, sent.Type)
	}
	s.saw(reply)
	s.setBase(reply)
	s.Revert(author)
	author.Wrote(ctx, write)
	if !kept {
		return NotKept("the condition " + sent.Type + " as " + string(sent.Status))
	}
	return nil
}

// testIdentity ties a patch with no lock to this very object and generation. A
// fake client sets neither, and some kinds have no generation.
func testIdentity(obj client.Object, generation int64) (ops []diff.Operation) {
	if uid := obj.GetUID(); uid != "" {
		ops = append(ops, diff.Test("/metadata/uid", uid))
	}
	if generation != 0 {
		ops = append(ops, diff.Test("/metadata/generation", generation))
	}
	return ops
}
