package reentrancy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/decide"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/value"
)

// reserve refuses a condition that the guard sets or removes, or that another
// operation has.
func (s *step[T, P]) reserve() error {
	key, condition := s.options.Key, s.options.Condition
	if s.guarded == nil || condition == "" {
		return nil
	}
	owner := &s.guarded.Owner
	if owner.Computes(condition) {
		return fmt.Errorf("the guard computes the condition %q: give the operation %s its own", condition, key)
	}
	if condition == owner.Summary || slices.Contains(owner.Final, condition) {
		return fmt.Errorf("the condition %q speaks for the whole object: give the operation %s its own", condition, key)
	}
	if owner.Role(condition) == decide.Retired {
		return fmt.Errorf("the guard removes the condition %q of the operation %s: take it out of the guard's Options.Retired", condition, key)
	}
	if first, taken := owner.Operations[condition]; taken && first != key {
		return fmt.Errorf("the operations %s and %s both have the condition %q: give each its own", first, key, condition)
	}
	if owner.Operations == nil {
		owner.Operations = map[string]string{}
	}
	owner.Operations[condition] = key
	return nil
}

// show reports a state in which the marker stays and Do is not called.
func (s *step[T, P]) show(ctx context.Context, state State) error {
	s.stand(state, s.outcome.Marker)
	if s.options.Condition == "" && state != Running {
		return errors.New(s.wording(state)) // or nothing would show that the operation is blocked
	}
	return s.report(ctx, state, s.wording(state))
}

// report sets the condition, and stores it if it says something new.
func (s *step[T, P]) report(ctx context.Context, state State, message string) (err error) {
	if s.mark(ctx, state, message) {
		_, err = s.store(ctx, false)
	}
	return err
}

func (s *step[T, P]) unreadable(ctx context.Context, cause error) error {
	s.outcome = Outcome[P]{State: Unreadable, RequeueAfter: s.options.PollInterval}
	message := fmt.Sprintf("the annotation %s blocks the operation because %v; %s", s.options.Key, cause, s.removal())
	if s.options.Condition == "" {
		return errors.New(message)
	}
	return s.report(ctx, Unreadable, message)
}

// idle keeps the condition true while there is no marker.
func (s *step[T, P]) idle(ctx context.Context) error {
	reading := conditions.Get(s.obj, s.options.Condition)
	switch {
	case s.options.Condition == "" || reading.Freshness == conditions.Absent:
	case reading.Stored.Status == metav1.ConditionUnknown && reading.Stored.Reason == string(Completed):
		// A guard has found it stale, and has left the reason.
		s.mark(ctx, Completed, "the last run of "+s.options.Key+" is done")
	case reading.Stored.Status != metav1.ConditionFalse:
		message := "the marker " + s.options.Key + " is gone, and no run is in progress"
		if s.snapshot(); s.guarded == nil {
			return s.report(ctx, Idle, message)
		}
		s.mark(ctx, Idle, message) // for the guard's final write
	case reading.Freshness == conditions.Stale || reading.Stored.ObservedGeneration == 0 && s.guarded != nil && s.guarded.Owner.IsInput(s.options.Condition):
		// How the last run ended holds for this generation too, and a stale
		// input would keep the summary Unknown.
		s.set(conditions.Verdict{Status: metav1.ConditionFalse, Reason: reading.Stored.Reason, Message: reading.Stored.Message})
	}
	return nil
}

// wording holds nothing that changes from reconcile to reconcile, such as an age.
func (s *step[T, P]) wording(state State) string {
	m := s.outcome.Marker
	run := fmt.Sprintf("run %s of %s, begun at %s, ", m.ID, m.Key, m.Start.Format(time.RFC3339))
	if s.options.Describe != nil {
		run = s.options.Describe(m.Payload) + ": " + run
	}
	late := fmt.Sprintf("was not done within %s", s.options.Lifetime)
	if s.age() < 0 {
		late = fmt.Sprintf("starts more than %s in the future", s.options.Lifetime)
	}
	switch state {
	case Idle:
		return run + "did not happen, according to the annotation " + s.answerKey()
	case Unconfirmed:
		return run + "may or may not have happened: its outcome is unknown, and it will not be repeated; " + s.question()
	case Completed:
		return run + "is done"
	case Expired:
		return run + late
	case Abandoned:
		return run + "was given up, since the spec no longer asks for it"
	case Overdue:
		return run + late + " and blocks new runs; " + s.removal()
	case Inherited:
		return run + "belongs to another object and will not resume; " + s.removal()
	default:
		return run + "is in progress"
	}
}

func (s *step[T, P]) removal() string {
	return "to remove the marker, run: " + s.annotateCommand(s.options.Key+"-")
}

func (s *step[T, P]) annotateCommand(arguments string) string {
	resource := fields.Kind(s.obj)
	if kind, err := s.api.Client.GroupVersionKindFor(s.obj); err == nil {
		resource = kind.GroupKind().String()
	}
	command := fmt.Sprintf("kubectl annotate %s %s %s", strings.ToLower(resource), s.obj.GetName(), arguments)
	if namespace := s.obj.GetNamespace(); namespace != "" {
		command += " -n " + namespace
	}
	return command
}

// mark sets the condition in memory, and reports whether it says something new.
func (s *step[T, P]) mark(ctx context.Context, state State, message string) (changed bool) {
	if s.options.Condition != "" {
		verdict := conditions.Verdict{Status: metav1.ConditionTrue, Reason: string(state), Message: message}
		if slices.Contains([]State{Idle, Completed, Expired, Abandoned}, state) {
			verdict.Status = metav1.ConditionFalse
		}
		before := conditions.Get(s.obj, s.options.Condition).Stored
		after := s.set(verdict)
		changed = !value.Same(&before, &after)
	}
	if changed || s.options.Condition == "" && state != Running {
		log.FromContext(ctx).Info("Operation state", "state", state, "detail", message)
	}
	return changed
}

// set claims the condition, so that the guard drops a slow replica's write rather than merge
// it over that of a newer run. It returns the condition as the type holds it.
func (s *step[T, P]) set(verdict conditions.Verdict) metav1.Condition {
	conditions.Mark(s.obj, s.options.Condition, verdict)
	c := conditions.Get(s.obj, s.options.Condition).Stored
	if s.guarded != nil {
		if owner := &s.guarded.Owner; !slices.Contains(owner.Claims, c.Type) {
			owner.Claims = append(owner.Claims, c.Type)
		}
		s.session.Keep(value.Edits{Set: value.State{Conditions: []metav1.Condition{c}}})
	}
	return c
}
