package writer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/statusguard/statusguard/internal/diff"
	"github.com/statusguard/statusguard/internal/fields"
)

// accept makes the reply to a status write the base, and checks it against
// what was sent.
func (s *Session) accept(ctx context.Context, author Author, sent metav1.Object, reply client.Object) error {
	write := Write{Reply: reply, Before: s.Stored()}
	var err error
	if !s.learn(sent, reply) {
		write.Dropped = s.dropped(sent, reply)
		err = errors.Join(s.checkConditions(author, sent, reply), s.takeStatus(author, sent, reply))
	}
	for _, path := range write.Dropped {
		log.FromContext(ctx).Info("The API server dropped a status field; generate the CRD again and apply it", "field", path, "kind", fields.Kind(s.obj))
	}
	s.sawReply(reply, s.lock)
	s.setBase(reply)
	author.Wrote(ctx, write)
	return err
}

// learn remembers where the reply differs from what was sent, and reports
// whether it does nowhere.
func (s *Session) learn(sent metav1.Object, reply client.Object) (faithful bool) {
	faithful = s.layout.SameStatus(sent, reply)
	if !faithful || s.known.differences != nil {
		s.noteDifferences(s.changes(s.base, sent), s.changes(reply, sent))
	}
	return faithful
}

// takeStatus puts in memory what the server has added or changed. What it has
// dropped stays, since the body may still use it. So do the stamps that the
// pass's conditions were sent with, so that the rest of it knows which are fresh.
// On another writer's condition, a stamp that the base lacks would pass for an edit.
func (s *Session) takeStatus(author Author, sent metav1.Object, reply client.Object) error {
	if err := s.layout.Overlay(s.obj, diff.Set(s.encode(sent), s.encode(reply))); err != nil {
		return err
	}
	state, stamped := s.layout.State(reply), s.layout.State(sent).Conditions
	state.Conditions = slices.Clone(state.Conditions)
	for i := range state.Conditions {
		c := &state.Conditions[i]
		was := fields.Find(stamped, c.Type)
		if c.ObservedGeneration == 0 && was != nil && (author.Owns(c.Type) || !fields.Same(was, fields.Find(s.Stored().Conditions, c.Type))) {
			c.ObservedGeneration = was.ObservedGeneration
		}
	}
	s.layout.SetState(s.obj, state)
	return nil
}

// checkConditions fails unless the reply says what the author's conditions did.
// Other wording is no failure.
func (s *Session) checkConditions(author Author, sent metav1.Object, reply client.Object) error {
	wanted, stored := s.layout.State(sent).Conditions, s.layout.State(reply).Conditions
	if len(wanted) > 0 && len(stored) == 0 {
		return fmt.Errorf("%w, as the API server dropped status.conditions: generate the CRD again and apply it", errUnfitCRD)
	}
	var lost conditionsNotKeptError
	for _, c := range wanted {
		switch got := fields.Find(stored, c.Type); {
		case !author.Owns(c.Type):
		case got == nil:
			lost.add(c.Type, "the condition "+c.Type)
		case got.Status == metav1.ConditionFalse && c.Status == metav1.ConditionUnknown && author.Computes(c.Type):
			// A summary that went from undecided to bad claims no health.
		case got.Status != c.Status:
			lost.add(c.Type, fmt.Sprintf("the condition %s as %s, but made it %s", c.Type, c.Status, got.Status))
		}
	}
	for _, c := range s.Stored().Conditions {
		if got := fields.Find(stored, c.Type); author.Owns(c.Type) && fields.Find(wanted, c.Type) == nil && got != nil && got.Status == metav1.ConditionTrue {
			lost.add(c.Type, "the removal of the condition "+c.Type)
		}
	}
	if lost.types == nil {
		return nil
	}
	return lost
}

// conditionsNotKeptError has the text for the first of its types.
type conditionsNotKeptError struct {
	error
	types []string
}

func (e conditionsNotKeptError) Unwrap() error { return e.error }

func (e *conditionsNotKeptError) add(conditionType, what string) {
	if e.types = append(e.types, conditionType); e.error == nil {
		e.error = NotKept(what)
	}
}

// dropped returns the paths of the fields that were sent and are not in the reply.
func (s *Session) dropped(sent metav1.Object, reply client.Object) (paths []string) {
	_, untyped := s.obj.(runtime.Unstructured)
	for _, loss := range diff.Lost("status", s.encode(s.base), s.encode(sent), s.encode(reply)) {
		// With no Go type, nothing says that the kind should have a top-level generation.
		if loss.How != diff.Replaced && (!untyped || loss.Path != "status."+observedKey) {
			paths = append(paths, loss.Path)
		}
	}
	return paths
}

// encode is for a status that has been sent or received, so it cannot fail.
func (s *Session) encode(obj metav1.Object) diff.Object {
	encoded, _ := s.layout.Encode(obj)
	return encoded
}

// CompareStored compares the stored status with after, which has just been sent.
// It returns the paths at which they differ, and among those the ones where a
// value that was set since before is lost. The author's own conditions are left
// out, since every write checks them, and others count by their status.
func (s *Session) CompareStored(owns func(conditionType string) bool, before, after metav1.Object) (different, lost []string) {
	if s.base == nil {
		return nil, nil // nothing has been written, so nothing had changed
	}
	flatten := func(obj metav1.Object) diff.Object {
		encoded, _ := s.layout.EncodeFields(obj)
		for _, c := range s.layout.State(obj).Conditions {
			if !owns(c.Type) {
				encoded["conditions["+c.Type+"]"] = string(c.Status)
			}
		}
		return encoded
	}
	sent, stored := flatten(after), flatten(s.base)
	for _, change := range diff.Changes(sent, stored) {
		different = append(different, "status."+strings.Join(change.Path, "."))
	}
	for _, loss := range diff.Lost("status", flatten(before), sent, stored) {
		lost = append(lost, loss.Path)
	}
	return different, lost
}
