package conditions

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/freshness"
	"github.com/statusguard/statusguard/internal/valid"
	"github.com/statusguard/statusguard/internal/value"
)

// ReasonPending is the reason of baseline conditions, unless
// [Set.WithBaseline] chooses another.
const ReasonPending = "Pending"

// Member is a condition declared in a [Set].
type Member struct {
	Type string
	// Healthy is the status that Ready needs: True for a positive condition, False
	// for a negative one, and empty for an informational one.
	Healthy metav1.ConditionStatus
}

// Positive declares an input that must be True for Ready to be True.
func Positive(conditionType string) Member { return Member{conditionType, metav1.ConditionTrue} }

// Negative declares an input that must be False or missing for Ready to be True.
func Negative(conditionType string) Member { return Member{conditionType, metav1.ConditionFalse} }

// Informational declares a condition that the controller owns but that never
// counts towards Ready.
func Informational(conditionType string) Member { return Member{Type: conditionType} }

// Set declares the conditions that one controller owns and how they add up. It
// is immutable, and safe to share.
type Set struct {
	summary         string
	members         []Member
	reason, message string
	ownSummary      bool
	final           []string
}

// NewSet declares a summary condition, such as "Ready", and its inputs, most
// important first. An empty name means no summary condition. Mistakes are reported
// by [Set.Validate], which the guard calls.
func NewSet(summary string, members ...Member) Set {
	return Set{summary: summary, members: slices.Clone(members)}
}

// WithBaseline returns a set whose baseline conditions have the given reason
// and message. An empty one keeps its default.
func (s Set) WithBaseline(reason, message string) Set {
	s.reason, s.message = reason, message
	return s
}

// WithOwnSummary returns a set whose summary condition your function sets, with any status
// and reason. The guard no longer computes it from the inputs, and never raises it. It
// stores a True only if the function succeeds. After an error or a panic it makes the
// condition False, unless the function has, and after a wait unless it is False or Unknown.
//
// Set it in every reconcile that succeeds. Until you have set it for a generation, it is
// stale, and status.observedGeneration does not advance unless you set that too. After
// an error it stays False, with the reason NotReported. Delete any status update of your
// own, or it and the guard undo each other while reconciles fail.
//
// A setter that finds its value there leaves no sign. So your False stands for as long as the
// reconciles of that generation end in the same way, as in errors with one reason.
func (s Set) WithOwnSummary() Set {
	s.ownSummary = true
	return s
}

// WithFinal returns a set in which the given conditions end the object's work, as Complete
// and Failed do for a backup. Each is the summary or an input. Once one is stored as True, the
// guard keeps it as it is and fresh, through errors, spec edits and deletion.
//
// The object is then healthy for good or, if the condition is a negative one, Stalled for good,
// and a final condition of the other sort cannot become True. Your function and your cleanup
// still run, and their errors are still retried. So begin your function by asking [IsTrue].
//
// If the summary is your own, make it True along with a positive final condition. If the
// server refuses a part of the status, the final condition waits too, since that part may be
// the result. Flush before your own Get or Update of the object, which would drop the result.
func (s Set) WithFinal(conditionTypes ...string) Set {
	s.final = slices.Concat(s.final, conditionTypes)
	return s
}

// HasOwnSummary reports whether the set is from [Set.WithOwnSummary].
func (s Set) HasOwnSummary() bool { return s.ownSummary }

// Final returns the conditions that [Set.WithFinal] was given.
func (s Set) Final() []string { return slices.Clone(s.final) }

// Baseline returns what a condition says before the controller first sets it.
func (s Set) Baseline() Verdict {
	return Verdict{
		Status:  metav1.ConditionUnknown,
		Reason:  valid.Reason(cmp.Or(s.reason, ReasonPending)),
		Message: valid.Message(cmp.Or(s.message, "the controller has not reported on this yet")),
	}
}

// Summary returns the type of the summary condition, or "" if there is none.
func (s Set) Summary() string { return s.summary }

// Members returns the declared conditions, without the summary condition.
func (s Set) Members() []Member { return slices.Clone(s.members) }

// Validate reports an empty set, and condition types that are invalid, duplicate or missing.
func (s Set) Validate() error {
	members := s.members
	if s.summary != "" {
		members = append([]Member{Positive(s.summary)}, members...)
	}
	if len(members) == 0 {
		return errors.New(`the set declares no conditions: build it with, say, conditions.NewSet("Ready")`)
	}
	if s.ownSummary && s.summary == "" {
		return errors.New("the set has no summary condition for WithOwnSummary: give its name to NewSet")
	}
	for _, final := range s.final {
		if !slices.Contains(members, Positive(final)) && !slices.Contains(members, Negative(final)) {
			return fmt.Errorf("nothing says whether the final condition %q is good news: declare it with Positive or Negative", final)
		}
	}
	declared := map[string]bool{}
	for _, member := range members {
		if err := valid.Type(member.Type); err != nil {
			return err
		}
		if declared[member.Type] {
			return fmt.Errorf("the condition %q is declared twice: name it once, as the summary condition or as an input", member.Type)
		}
		declared[member.Type] = true
		if !slices.Contains([]Member{Positive(member.Type), Negative(member.Type), Informational(member.Type)}, member) {
			return fmt.Errorf("the condition %q cannot be healthy when %q: declare it with Positive, Negative or Informational", member.Type, member.Healthy)
		}
	}
	return nil
}

// Summarize computes the summary condition from obj's own inputs. It is False if
// an input is unhealthy, Unknown if one is Unknown, stale, or positive and
// missing, and otherwise True. The message names those inputs, unhealthy ones
// first.
func (s Set) Summarize(obj metav1.Object) Verdict {
	list := value.NewState(view(obj), 0)
	verdict := Verdict{Status: metav1.ConditionTrue, Reason: ReasonSatisfied}
	var unhealthy, unknown []string
	for _, member := range s.members {
		if c := list.Find(member.Type); c != nil && c.Status == member.Healthy && freshness.Of(c, 0).Names(obj.GetGeneration()) {
			continue // the usual case, without the copy that read makes
		}
		reading := read(obj, list.Find(member.Type))
		switch {
		case member.Healthy == "", reading.Status == member.Healthy:
		case reading.Freshness == Absent && member.Healthy == metav1.ConditionFalse:
		case reading.Status == metav1.ConditionUnknown:
			if verdict.Status == metav1.ConditionTrue {
				verdict.Status, verdict.Reason = metav1.ConditionUnknown, reading.reason()
			}
			unknown = append(unknown, reading.explain(member.Type))
		default:
			if verdict.Status != metav1.ConditionFalse {
				verdict.Status, verdict.Reason = metav1.ConditionFalse, reading.reason()
			}
			unhealthy = append(unhealthy, reading.explain(member.Type))
		}
	}
	if verdict.Status != metav1.ConditionTrue {
		verdict.Message = enumerate(append(unhealthy, unknown...), len(unhealthy)+len(unknown))
	} else if list.Conditions == nil && fields.IsNil(obj) {
		return Verdict{Status: metav1.ConditionUnknown, Reason: string(Absent), Message: nameOf(obj)}
	}
	return verdict
}
