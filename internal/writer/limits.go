package writer

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/statusguard/statusguard/internal/diff"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/refusal"
)

// This file keeps a refusal from costing more than what was refused.

// limits are remembered only for a while, in case the CRD catches up. They are never edited.
type limits struct {
	refusal.Limits
	expires time.Time
}

func (l *limits) current() *limits {
	if l == nil || !time.Now().Before(l.expires) {
		return nil
	}
	return l
}

// Limits returns what the author's drafts must keep to.
func (s *Session) Limits() refusal.Limits {
	if s.known.limits == nil {
		return refusal.Limits{}
	}
	return s.known.limits.Limits
}

// concede follows a write of sent that failed with err, and asks for a draft within
// narrower limits if there are any. It reports false otherwise.
func (s *Session) concede(ctx context.Context, author Author, sent metav1.Object, err error) (_ Result, tried bool, _ error) {
	if !Rejected(err) {
		return Unsent, false, nil
	}
	s.refused = s.layout.State(sent).Conditions
	write := refusal.Write{Sent: s.layout.State(sent), Stored: s.Stored(), Extra: author.IsExtra, Answer: statusOf(err)}
	before := s.known.limits
	if stated, learned := s.Limits().Learn(write); learned {
		log.FromContext(ctx).Info("The CRD restricts conditions, so the guard keeps to what it allows; crdcheck says what to change", "kind", fields.Kind(s.obj), "cause", err)
		if s.known.limits = (&limits{stated, time.Now().Add(diff.OfferInterval)}); !s.guessing {
			s.remember(func(r *record) { r.limits = s.known.limits })
		}
	} else if guessed, narrowed := s.Limits().Guess(write); narrowed {
		log.FromContext(ctx).V(1).Info("The server refuses the status, so the guard tries with less of its own", "cause", err)
		wasGuessing := s.guessing
		s.known.limits, s.guessing = &limits{Limits: guessed}, true
		defer func() { s.known.limits, s.guessing = before, wasGuessing }() // a guess is for one write
	} else {
		return Unsent, false, nil
	}
	result, err := s.TryStatus(ctx, author)
	return result, true, err
}

// OmitRefused undoes the pending edits that err names or, with guess, hints at. It reports
// whether there were any.
func (s *Session) OmitRefused(author Author, err error, guess bool) (omitted bool) {
	before, ours, stored := s.layout.Snapshot(s.obj), s.encode(s.obj), s.encode(s.base)
	paths, mentioned := refusal.Fields(statusOf(err))
	if !guess {
		mentioned = refusal.FirstEdited(ours, stored, mentioned)
	}
	paths = append(paths, mentioned...)
	if paths == nil && guess && causesOf(err) == nil {
		paths = refusal.Suspects(ours, stored, statusOf(err), tooLarge(err))
	}
	if paths != nil && ours != nil { // which is nil if the refusal is the encoder's
		_ = s.layout.Decode(s.obj, refusal.Omit(ours, stored, paths)) // if it fails, nothing changes
		s.layout.SetState(s.obj, s.layout.State(before))
	}
	named := s.refusedConditions(err)
	list := slices.DeleteFunc(slices.Clone(s.layout.Conditions(s.obj)), func(c metav1.Condition) bool { return slices.Contains(named, c.Type) })
	for _, c := range s.Stored().Conditions {
		if slices.Contains(named, c.Type) {
			list = append(list, c)
		}
	}
	if named != nil {
		s.layout.SetConditions(s.obj, list)
		s.RevertExtras(func(conditionType string) bool { return slices.Contains(named, conditionType) })
		author.Replaced(func(c *metav1.Condition) bool { return slices.Contains(named, c.Type) })
	}
	return !s.sameRest(before, s.obj) || slices.ContainsFunc(named, func(conditionType string) bool {
		return !author.Computes(conditionType) && !fields.Same(fields.Find(s.layout.Conditions(before), conditionType), fields.Find(s.layout.Conditions(s.obj), conditionType))
	})
}

// refusedConditions leaves out those that the limits can mend.
func (s *Session) refusedConditions(err error) (types []string) {
	if lost := new(conditionsNotKeptError); errors.As(err, lost) {
		return lost.types
	}
	for _, cause := range causesOf(err) {
		if index, key, ok := refusal.ConditionAt(cause.Field); ok && index < len(s.refused) && (key != "reason" || len(s.Limits().Reasons) == 0) {
			types = append(types, s.refused[index].Type)
		}
	}
	return types
}

// HasEdits reports whether the status in memory differs from the stored one.
func (s *Session) HasEdits() bool { return !s.layout.SameStatus(s.obj, s.base) }
