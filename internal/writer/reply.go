package writer

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	if s.learn(sent, reply) {
		s.layout.SetState(s.obj, s.layout.State(sent))
	} else {
		err, write.Dropped = s.checkConditions(author, sent, reply), s.dropped(sent, reply)
		s.takeStatus(sent, reply)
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
	faithful = s.layout.State(sent).Equal(s.layout.State(reply)) && s.layout.SameFields(sent, reply)
	if !faithful || s.known.differences != nil {
		s.setDifferences(s.known.differences.After(s.changes(s.base, sent), s.changes(reply, sent), time.Now()))
	}
	return faithful
}

// takeStatus puts the reply's status in memory. Its conditions keep the stamps
// that they were sent with, so that the rest of the pass knows which are fresh.
func (s *Session) takeStatus(sent metav1.Object, reply client.Object) {
	s.layout.Restore(s.obj, reply)
	state, stamped := s.layout.State(s.obj), s.layout.State(sent).Conditions
	state.Conditions = slices.Clone(state.Conditions)
	for i := range state.Conditions {
		if c := &state.Conditions[i]; c.ObservedGeneration == 0 && fields.Find(stamped, c.Type) != nil {
			c.ObservedGeneration = fields.Find(stamped, c.Type).ObservedGeneration
		}
	}
	s.layout.SetState(s.obj, state)
}

// checkConditions fails unless the reply says what the author's conditions did.
// Other wording is no failure.
func (s *Session) checkConditions(author Author, sent metav1.Object, reply client.Object) error {
	wanted, stored := s.layout.State(sent).Conditions, s.layout.State(reply).Conditions
	if len(wanted) > 0 && len(stored) == 0 {
		return fmt.Errorf("%w, as the API server dropped status.conditions: generate the CRD again and apply it", errUnfitCRD)
	}
	for _, c := range wanted {
		switch got := fields.Find(stored, c.Type); {
		case !author.Owns(c.Type):
		case got == nil:
			return NotKept("the condition " + c.Type)
		case got.Status == metav1.ConditionFalse && c.Status == metav1.ConditionUnknown && author.Computes(c.Type):
			// A summary that went from undecided to bad claims no health.
		case got.Status != c.Status:
			return NotKept(fmt.Sprintf("the condition %s as %s, but made it %s", c.Type, c.Status, got.Status))
		}
	}
	for _, c := range s.Stored().Conditions {
		if got := fields.Find(stored, c.Type); author.Owns(c.Type) && fields.Find(wanted, c.Type) == nil && got != nil && got.Status == metav1.ConditionTrue {
			return NotKept("the removal of the condition " + c.Type)
		}
	}
	return nil
}

// dropped returns the paths of the fields that were sent and are not in the reply.
func (s *Session) dropped(sent metav1.Object, reply client.Object) (paths []string) {
	encode := func(obj metav1.Object) diff.Object {
		encoded, _ := s.layout.Encode(obj) // it has been sent or received
		return encoded
	}
	for _, loss := range diff.Lost("status", encode(s.base), encode(sent), encode(reply)) {
		if loss.Dropped {
			paths = append(paths, loss.Path)
		}
	}
	return paths
}

// CheckStored fails unless the stored status holds every value that changed
// from before to after. Conditions count by their status, and only if selected.
func (s *Session) CheckStored(before, after metav1.Object, selected func(conditionType string) bool) error {
	if s.base == nil {
		return nil // nothing has been written, so nothing had changed
	}
	flatten := func(obj metav1.Object) diff.Object {
		encoded, _ := s.layout.EncodeFields(obj) // it has been sent or received
		for _, c := range s.layout.State(obj).Conditions {
			if selected(c.Type) {
				encoded["conditions["+c.Type+"]"] = string(c.Status)
			}
		}
		return encoded
	}
	if losses := diff.Lost("status", flatten(before), flatten(after), flatten(s.base)); losses != nil {
		return NotKept(losses[0].Path)
	}
	return nil
}
