// Package decide turns the stored status, the body's edits and the outcome of a
// pass into the next status. It does no I/O and changes none of its inputs.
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
	// Summary and Members are the set's, which it would copy on every call.
	Summary string
	Members []conditions.Member
	// Failure is the type of the failure condition, or "".
	Failure string
	// FailureReasons are those that it may have besides ReasonFailed.
	FailureReasons []string
	// AlwaysPresent, Unstamped and Retired are condition types.
	AlwaysPresent, Unstamped, Retired []string
	Observed                          ObservedPolicy
	// Deadline is how long Reconciling may last, or zero for no limit.
	Deadline time.Duration
	// Summarize, if set, words the summary.
	Summarize func(conditions.Set, metav1.Object) conditions.Verdict

	KeepSummary, Primary, Kstatus bool
	// OptionalReason is set for a condition type that omits an empty reason.
	OptionalReason bool

	// places has the index of each member, and required is how many conditions a
	// finished object has at least.
	places   map[string]int
	required int
}

// NewRules returns r with Summary, Members and the unexported fields worked out from the others.
func NewRules(r Rules) *Rules {
	r.Summary, r.Members = r.Set.Summary(), r.Set.Members()
	r.places, r.required = map[string]int{}, len(r.AlwaysPresent)
	if r.Summary != "" {
		r.required++
	}
	for i, member := range r.Members {
		if r.places[member.Type] = i; member.Healthy == metav1.ConditionTrue {
			r.required++
		}
	}
	return &r
}

// These come before the members' places.
const (
	undeclared   = -2
	summaryPlace = -1
)

// placeOf is quickest if the guess is right.
func (r *Rules) placeOf(conditionType string, guess int) int {
	switch {
	case guess >= 0 && guess < len(r.Members) && r.Members[guess].Type == conditionType:
		return guess
	case conditionType == r.Summary && r.Summary != "":
		return summaryPlace
	}
	if place, ok := r.places[conditionType]; ok {
		return place
	}
	return undeclared
}

// ObservedPolicy says when the top-level observedGeneration advances.
type ObservedPolicy int

// The values of [ObservedPolicy].
const (
	WhenFinished ObservedPolicy = iota
	OnEveryPass
	SetByBody
)

// Member returns the declaration of a condition, or nil.
func (r *Rules) Member(conditionType string) *conditions.Member {
	if place := r.placeOf(conditionType, 0); place >= 0 {
		return &r.Members[place]
	}
	return nil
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

// FailureReason returns the failure condition's reason for a pass's own.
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
	// Foreign conditions are stored as they are, whatever the body does.
	Foreign Role = iota
	// Retired conditions are removed, whatever the body does.
	Retired
	// Unstamped conditions are members of the set that another party writes.
	Unstamped
	// Shared conditions are undeclared. The body's edits are stored, but other
	// writers may set them too.
	Shared
	// Claimed conditions belong to an operation that ran in this pass.
	Claimed
	// Declared conditions are the members of the set.
	Declared
	// Computed conditions are set by the guard, whatever the body does.
	Computed
)

// Owner is the rules as they apply in one pass.
type Owner struct {
	*Rules
	Claims []string
}

// Role says who sets a condition.
func (o *Owner) Role(conditionType string) Role {
	switch {
	case o.Computes(conditionType):
		return Computed
	case slices.Contains(o.Retired, conditionType):
		return Retired
	case slices.Contains(o.Unstamped, conditionType):
		return Unstamped
	case o.Member(conditionType) != nil:
		return Declared
	case slices.Contains(o.Claims, conditionType):
		return Claimed
	case o.Primary:
		return Shared
	}
	return Foreign
}

// Owns reports whether no other controller writes the condition.
func (o *Owner) Owns(conditionType string) bool { return o.Role(conditionType) >= Claimed }

// Computes reports whether the guard sets the condition, whatever the body does.
func (o *Owner) Computes(conditionType string) bool {
	switch conditionType {
	case o.Summary:
		return o.Summary != ""
	case ConditionPaused:
		return o.Primary && !slices.Contains(o.Retired, ConditionPaused)
	case ConditionReconciling, ConditionStalled:
		return o.Kstatus
	}
	return false
}

// IsExtra reports whether the guard adds a condition of its own accord.
func (o *Owner) IsExtra(conditionType string) bool {
	return o.Computes(conditionType) && conditionType != o.Summary
}

// OwnsObserved reports whether no other controller writes the top-level observedGeneration.
func (o *Owner) OwnsObserved() bool { return o.Primary }
