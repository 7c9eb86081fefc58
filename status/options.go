package status

import (
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/decide"
)

// Options configure a [Guard] for objects of type T. Only Conditions is required.
type Options[T client.Object] struct {
	// Conditions declares the conditions that this guard owns.
	Conditions conditions.Set

	// FailureCondition names a negative or informational member of the set,
	// such as "Degraded". After a failed pass it is True with the reason
	// ReconcileFailed, whatever the body set. The next pass that succeeds or
	// waits removes it, unless the body has set it.
	FailureCondition string
	// KeepSummaryOnFailure makes a failure show in FailureCondition and leave
	// the summary to its inputs, as suits a summary such as "Available".
	KeepSummaryOnFailure bool

	// Summarize replaces [conditions.Set.Summarize], to word the summary in
	// another way. It gets a read-only view, not a T, with the object's
	// metadata and conditions. A verdict healthier than the set's own is not used.
	Summarize func(conditions.Set, metav1.Object) conditions.Verdict

	// Redact turns an error or a panic into the text shown in status and
	// events. The default shows the error's own text. The message of a
	// [Failure] is already public and is not passed to it.
	Redact func(error) string

	// Hooks are told of each status write and the transitions that it stored.
	Hooks []Hook

	// Secondary is for a second controller of the same objects. Its guard
	// writes no condition outside its own set, and leaves Reconciling, Stalled,
	// Paused and the top-level observedGeneration to the primary guard.
	Secondary bool
	// DisableKstatus stops the guard from keeping Reconciling and Stalled.
	// kstatus then sees a failure only if the summary is called Ready.
	DisableKstatus bool

	// VerifyCache makes the guard read an object live whenever it remembers
	// nothing of it: after a restart, and after 5 to 10 minutes without a write.
	// A new process's cache can start behind what the last one wrote, so set it
	// if the body must never run on an old spec, or on an object that is gone.
	VerifyCache bool

	// GroupVersionKind is the kind that [Guard.Wrap] reads when T is unstructured.
	GroupVersionKind schema.GroupVersionKind
	// APIReader reads past the cache. Without one, the guard reads the status
	// subresource, which no cache serves.
	APIReader client.Reader
	// WriteTimeout bounds the final write, which outlives the pass's context. If
	// a failure could not be stored, the last, smallest write gets as long again.
	// The default is 10 seconds.
	WriteTimeout time.Duration
}

func (o *Options[T]) rules() (*decide.Rules, error) {
	if err := o.Conditions.Validate(); err != nil {
		return nil, fmt.Errorf("in Options.Conditions: %w", err)
	}
	r := &decide.Rules{
		Set: o.Conditions, Summary: o.Conditions.Summary(), Members: o.Conditions.Members(),
		Failure: o.FailureCondition, KeepSummary: o.KeepSummaryOnFailure, Summarize: o.Summarize,
		Primary: !o.Secondary, Kstatus: !o.Secondary && !o.DisableKstatus,
	}
	for _, name := range []string{ConditionPaused, ConditionReconciling, ConditionStalled} {
		if (r.Summary == name || r.Member(name) != nil) && (name == ConditionPaused || !o.DisableKstatus) {
			return nil, fmt.Errorf("the primary guard keeps the condition %q itself: take it out of Options.Conditions", name)
		}
	}
	switch failure := r.Member(r.Failure); {
	case r.Failure != "" && (failure == nil || failure.Healthy == metav1.ConditionTrue):
		return nil, fmt.Errorf("the set must declare Options.FailureCondition: add conditions.Negative(%q)", r.Failure)
	case r.Failure == "" && r.KeepSummary:
		return nil, errors.New("with Options.KeepSummaryOnFailure alone, failures would be hidden: set Options.FailureCondition too")
	case o.WriteTimeout < 0:
		return nil, errors.New("a negative Options.WriteTimeout leaves no time to write: use zero for the default")
	case slices.ContainsFunc(o.Hooks, func(h Hook) bool { return h == nil }):
		return nil, errors.New("one of Options.Hooks is nil: leave it out")
	}
	return r, nil
}
