// Package decide turns the stored status, the function's edits and the outcome of a
// reconcile into the next status. It does no I/O, and changes no Input.
package decide

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
)

// The condition types and reasons that package status exports and explains.
const (
	ConditionReconciling = "Reconciling"
	ConditionStalled     = "Stalled"
	ConditionPaused      = "Paused"

	ReasonFailed         = "ReconcileFailed"
	ReasonPanic          = "Panic"
	ReasonPaused         = "Paused"
	ReasonStatusRejected = "StatusRejected"
	ReasonProgressing    = "Progressing"
	ReasonDeleting       = "Deleting"
	ReasonNotReported    = "NotReported"
	ReasonAsExpected     = "AsExpected"
	ReasonNotReadyInTime = "NotReadyInTime"
)

// DefaultReasons returns the reasons that a guard with default options may store.
func DefaultReasons() []string {
	return []string{
		conditions.ReasonPending, conditions.ReasonSatisfied, string(conditions.Stale), string(conditions.Absent), ReasonProgressing,
		ReasonFailed, ReasonPanic, ReasonStatusRejected, ReasonDeleting, ReasonPaused,
	}
}

// Rules are a guard's options, as far as they bear on what is stored. Make them with [NewRules].
type Rules struct {
	Set conditions.Set
	// These four are the set's, which it would copy on every call.
	Summary    string
	Members    []conditions.Member
	Final      []string
	OwnSummary bool
	// Failure is the type of the failure condition, or "".
	Failure string
	// FailureReasons are those that it may have besides ReasonFailed.
	FailureReasons []string
	// AlwaysPresent, ByOthers and Retired are condition types.
	AlwaysPresent, ByOthers, Retired []string
	Observed                         ObservedPolicy
	// Deadline is how long Reconciling may last, or zero for no limit.
	Deadline time.Duration
	// Summarize, if set, words the summary.
	Summarize func(conditions.Set, metav1.Object) conditions.Verdict

	KeepSummary, Primary, Kstatus bool
	// Bare is set if the guard adds no condition of its own accord, not even Paused.
	Bare bool
	// ParentsKey is that of the list with conditions for each parent, or "".
	ParentsKey string
	// OwnConditions is set for a condition type whose schema may take any status and reason.
	OwnConditions bool

	members map[string]*conditions.Member
	roles   map[string]Role
}

// NewRules returns r with the set's fields and the unexported ones worked out from the others.
func NewRules(r Rules) *Rules {
	r.Summary, r.Members, r.Final, r.OwnSummary = r.Set.Summary(), r.Set.Members(), r.Set.Final(), r.Set.HasOwnSummary()
	r.members, r.roles = map[string]*conditions.Member{}, map[string]Role{}
	give := func(role Role, applies bool, conditionTypes ...string) {
		for _, conditionType := range conditionTypes {
			if applies {
				r.roles[conditionType] = role
			}
		}
	}
	give(Computed, r.Primary && !r.Bare, ConditionPaused)
	for i, member := range r.Members {
		r.members[member.Type], r.roles[member.Type] = &r.Members[i], Declared
	}
	give(ByOthers, true, r.ByOthers...)
	give(Retired, true, r.Retired...)
	give(Computed, r.Kstatus, ConditionReconciling, ConditionStalled)
	give(Computed, r.Summary != "", r.Summary)
	give(Declared, r.OwnSummary, r.Summary)
	return &r
}

// ObservedPolicy says when the top-level observedGeneration advances.
type ObservedPolicy int

// The values of [ObservedPolicy].
const (
	WhenFinished ObservedPolicy = iota
	OnEveryReconcile
	SetByFunction
)

// Member returns the declaration of a condition, or nil.
func (r *Rules) Member(conditionType string) *conditions.Member { return r.members[conditionType] }

// IsInput reports whether a condition counts towards the summary.
func (r *Rules) IsInput(conditionType string) bool {
	member := r.Member(conditionType)
	return member != nil && member.Healthy != ""
}

// IsPositive reports whether a condition is an input that must be True, and so is never missing.
func (r *Rules) IsPositive(conditionType string) bool {
	return r.IsInput(conditionType) && r.Member(conditionType).Healthy == metav1.ConditionTrue
}

// IsFailure recognises the failure condition as the guard sets it. The reason
// is the only sign that outlives the process.
func (r *Rules) IsFailure(c *metav1.Condition) bool {
	return c != nil && r.Failure != "" && c.Type == r.Failure && c.Status == metav1.ConditionTrue && c.Reason == r.FailureReason(c.Reason)
}

// FailureShownBy returns the condition that a failure must change, or "".
func (r *Rules) FailureShownBy() string {
	if r.KeepSummary || r.Summary == "" {
		return r.Failure
	}
	return r.Summary
}

// FailureReason returns the failure condition's reason for a reconcile's own.
func (r *Rules) FailureReason(reason string) string {
	if slices.Contains(r.FailureReasons, reason) {
		return reason
	}
	return ReasonFailed
}

// Role says who sets a condition.
type Role int

// The values of [Role].
const (
	// Foreign conditions are stored as they are, whatever the function does.
	Foreign Role = iota
	// Retired conditions are removed, whatever the function does.
	Retired
	// ByOthers conditions are members of the set that another party writes.
	ByOthers
	// Shared conditions are undeclared. The function's edits are stored, but other
	// writers may set them too.
	Shared
	// Claimed conditions belong to an operation that ran in this reconcile.
	Claimed
	// Declared conditions are the members of the set, and a summary that the function owns.
	Declared
	// Computed conditions are set by the guard, whatever the function does.
	Computed
)

// Owner is the rules as they apply in one reconcile.
type Owner struct {
	*Rules
	// Operations has the conditions of the operations that have run, each with its key.
	Operations map[string]string
	// Claims are those of them that an operation has set.
	Claims []string
}

// Role says who sets a condition.
func (o *Owner) Role(conditionType string) Role {
	switch role, fixed := o.roles[conditionType]; {
	case fixed:
		return role
	case slices.Contains(o.Claims, conditionType):
		return Claimed
	case o.Primary:
		return Shared
	}
	return Foreign
}

// Owns reports whether a condition is the guard's, or an operation's.
func (o *Owner) Owns(conditionType string) bool { return o.Role(conditionType) >= Claimed }

// Computes reports whether the guard sets the condition, whatever the function does.
func (r *Rules) Computes(conditionType string) bool { return r.roles[conditionType] == Computed }

// IsExtra reports whether the guard adds a condition of its own accord.
func (r *Rules) IsExtra(conditionType string) bool {
	return r.Computes(conditionType) && conditionType != r.Summary
}
