package writer

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/diff"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/merge"
)

// needsRebase reports whether pending edits cannot be told without a live read.
func (s *Session) needsRebase() bool {
	return s.base == nil || s.unanswered != nil || s.obj.GetResourceVersion() != s.seen
}

// rebase moves the pending edits onto the status that is stored now, or finds
// that the pass is superseded.
func (s *Session) rebase(ctx context.Context, author Author) error {
	fresh, err := s.Read(ctx, s.api)
	if err != nil {
		return err
	}
	if s.base == nil {
		return outdated(s.obj)
	}
	in, err := s.mergeInput(author, fresh)
	if err != nil {
		return err
	}
	result := merge.Rebase(in)
	if standing := Standing(result.Verdict); standing > s.standing {
		s.standing, s.why = standing, result.Why
	}
	if result.Verdict == merge.Superseded {
		return nil
	}
	if in.Copy != merge.Current {
		// In a copy that the body has replaced, a difference may be another writer's.
		keepsEdits := func(conditionType string) bool {
			return in.Copy == merge.Untouched || in.Copy == merge.Outdated && author.Owns(conditionType)
		}
		if err := s.setStatus(result.Status, fresh, keepsEdits); err != nil {
			return err
		}
	}
	s.setBase(fresh)
	if in.Copy != merge.Untouched {
		author.Replaced(func(c *metav1.Condition) bool {
			return fields.Same(c, fields.Find(in.Base.Conditions, c.Type)) // or the body has edited it since
		})
	}
	return nil
}

func (s *Session) setBase(fresh client.Object) {
	s.keepBase(fresh)
	s.lock, s.seen, s.unanswered = fresh.GetResourceVersion(), s.obj.GetResourceVersion(), nil
}

func (s *Session) mergeInput(author Author, fresh client.Object) (merge.Input, error) {
	var errs []error
	status := func(obj metav1.Object) merge.Status {
		encoded, err := s.layout.EncodeFields(obj)
		errs = append(errs, err)
		return merge.Status{State: s.layout.State(obj), Fields: encoded}
	}
	in := merge.Input{
		Owner: author, Base: status(s.base), Ours: status(s.obj), Theirs: status(fresh),
		Generation: s.generation, LiveGeneration: fresh.GetGeneration(),
	}
	if s.unanswered != nil {
		sent := status(s.unanswered)
		in.Unanswered = &sent
	}
	switch version := s.obj.GetResourceVersion(); {
	case version == s.seen:
		in.Copy = merge.Untouched
	case version == fresh.GetResourceVersion():
		in.Copy = merge.Current
	case s.HoldsOlderCopy():
		in.Copy = merge.Older
	default:
		in.Copy = merge.Outdated
	}
	return in, errors.Join(errs...)
}

// setStatus puts a merged status in memory.
func (s *Session) setStatus(merged merge.Status, fresh client.Object, keepsEdits func(conditionType string) bool) error {
	stored, err := s.layout.Encode(fresh)
	if err != nil {
		return err
	}
	if _, isField := merged.Fields["conditions"]; !isField && stored["conditions"] != nil {
		merged.Fields["conditions"] = stored["conditions"] // a condition may have more keys than metav1's
	}
	ours := s.layout.Snapshot(s.obj)
	if err := s.layout.Decode(s.obj, merged.Fields); err != nil {
		return err
	}
	s.layout.SetState(s.obj, merged.State)
	before, after := s.layout.Extras(s.base), s.layout.Extras(ours)
	s.layout.CopyExtras(s.obj, ours, func(conditionType string) bool {
		return keepsEdits(conditionType) && !diff.Equal(before[conditionType], after[conditionType])
	})
	return nil
}

// Revert puts the base back in memory.
func (s *Session) Revert(author Author) {
	s.layout.Restore(s.obj, s.base)
	author.Replaced(func(*metav1.Condition) bool { return true })
}

// RevertExtras does so for the keys of the selected conditions that
// metav1.Condition lacks.
func (s *Session) RevertExtras(selected func(conditionType string) bool) {
	s.layout.CopyExtras(s.obj, s.base, selected)
}

// DropEdits puts the stored status in memory, even if the body has written it.
func (s *Session) DropEdits(ctx context.Context, author Author) (err error) {
	s.Revert(author)
	if s.needsRebase() && s.standing < Superseded {
		err = s.rebase(ctx, author)
		s.Revert(author)
	}
	return err
}

// Reclaim lets a superseded pass write after all, without its edits, if the
// generation and the named conditions are still the ones that it knew.
func (s *Session) Reclaim(author Author, conditionTypes ...string) bool {
	known, stored := s.Stored().Conditions, s.layout.State(s.latest).Conditions
	changed := func(conditionType string) bool {
		return !fields.Same(fields.Find(known, conditionType), fields.Find(stored, conditionType))
	}
	if s.standing != Superseded || s.latest.GetGeneration() != s.generation || slices.ContainsFunc(conditionTypes, changed) {
		return false
	}
	s.standing = Retry
	s.setBase(s.latest)
	s.Revert(author)
	return true
}
