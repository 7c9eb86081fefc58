package status

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
)

// Options configure a [Guard] for objects of type T. Only Conditions is required.
type Options[T client.Object] struct {
	// Conditions declares the conditions that this guard owns.
	Conditions conditions.Set

	// FailureCondition names a negative or informational member of the set,
	// such as "Degraded". After a failed pass it is True with the reason
	// ReconcileFailed, whatever the body set. The next pass that succeeds or
	// waits clears it, unless the body has set it.
	FailureCondition string
	// FailureReasons are the reasons that FailureCondition takes from a [Failure],
	// or from Derive, in place of ReconcileFailed. They are listed because the
	// reason is how a later process knows the condition for the guard's, so the
	// body must not mark it True with one of them.
	FailureReasons []string
	// KeepSummaryOnFailure makes a failure show in FailureCondition and leave
	// the summary to its inputs, as suits a summary such as "Available".
	KeepSummaryOnFailure bool

	// AlwaysPresent names negative or informational members that are never
	// absent. They are Unknown in the baseline. Once a pass has succeeded or
	// waited, they are False wherever they would be absent, and like absence that
	// holds for any generation.
	AlwaysPresent []string
	// WrittenByOthers names members that another party writes, with no
	// observedGeneration. Before the body first runs for a new generation, the
	// guard makes them Unknown and advances the top-level one. That party must
	// write again when it finds Unknown.
	WrittenByOthers []string
	// Retired names condition types that the next write removes.
	Retired []string
	// ObservedGeneration says when the top-level observedGeneration advances.
	ObservedGeneration GenerationPolicy
	// TolerateErrorsFor leaves the conditions of a healthy object as they are
	// until errors have lasted this long. It applies only if this guard has seen
	// the object healthy at this generation, and never to a terminal error or a
	// panic. The error is returned all the same.
	TolerateErrorsFor time.Duration

	// Derive sees each status before it is written, on a copy of the object, and
	// may set fields that follow from the conditions, such as a phase. Of the
	// conditions it may change reasons, messages and keys such as a severity,
	// and an Unknown summary to False. If it changes more, or panics, its edits are
	// dropped and the pass fails. It is called several times in a pass, so it must
	// be pure.
	Derive func(T, Outcome)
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

	// Filter says which objects are this controller's, such as those of one class
	// or shard. It is asked first, and again about each newer copy that the guard
	// reads. Once it says no, the pass writes nothing more and returns no error. If
	// it panics on a newer copy, the pass fails.
	Filter func(T) bool
	// Secondary is for a second controller of the same objects. Its guard
	// writes no condition outside its own set, and leaves Reconciling, Stalled,
	// Paused and the top-level observedGeneration to the primary guard.
	Secondary bool
	// DisableKstatus stops the guard from keeping Reconciling and Stalled.
	// kstatus then sees a failure only if the summary is called Ready.
	DisableKstatus bool

	// VerifyCache makes the guard check an object against the server whenever it
	// remembers nothing of it: after a restart, and after 5 to 10 minutes without a
	// write. A new process's cache can start behind what the last one wrote, so set
	// it if the body must never run on an old spec, or on an object that is gone.
	// It costs one read, unless a write that is due anyway proves the copy current:
	// the baseline, or the finalizer of a body that is itself from finalizer.Wrap.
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

// GenerationPolicy says when the top-level observedGeneration advances.
type GenerationPolicy int

// The values of [GenerationPolicy].
const (
	// GenerationWhenFinished advances it after a success or a terminal error.
	GenerationWhenFinished GenerationPolicy = iota
	// GenerationOnEveryPass advances it at the end of a pass, however that ends.
	GenerationOnEveryPass
	// GenerationSetByBody stores the body's value, up to the generation that the
	// pass began with.
	GenerationSetByBody
)
