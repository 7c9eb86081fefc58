package status

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
)

// Options configure a [Guard] for objects of type T. Most need only Conditions.
type Options[T client.Object] struct {
	// Conditions declares the conditions that this guard owns. Leave it out for a kind
	// that has none, and let Derive put the outcome in a state field. If the Go type
	// has status.conditions all the same, Reconciling, Stalled and Paused still go there,
	// and a Ready counts as your function's own summary. Without them, readers have only
	// status.observedGeneration, so that advances only after a success.
	Conditions conditions.Set
	// Parents is for a kind with conditions for each parent, as in Gateway API. It takes
	// the place of Conditions.
	Parents Parents

	// FailureCondition names a negative or informational condition of the set, such
	// as "Degraded". After a failed reconcile it is True with the reason
	// ReconcileFailed, unless your function has made it True for this generation. The
	// next reconcile that succeeds or waits clears the guard's value.
	FailureCondition string
	// FailureReasons are the reasons that FailureCondition takes from a [Failure], or
	// from Derive, in place of ReconcileFailed. The guard recognizes its own value by
	// these reasons, so do not use one when you set the condition to True yourself.
	// Keep a reason listed for as long as an object may have it stored.
	FailureReasons []string
	// KeepSummaryOnFailure makes a failure show in FailureCondition, while the
	// summary condition follows its inputs. That suits one such as "Available". A
	// failed reconcile makes it True only if it has changed an input, and some
	// observedGeneration is stored. To show failures late, use TolerateErrorsFor.
	KeepSummaryOnFailure bool

	// AlwaysPresent names negative or informational conditions of the set that are
	// never missing. They are Unknown in the baseline. Once a reconcile has succeeded
	// or waited, they are False wherever they would be missing, and the guard carries
	// that False over to each new generation.
	AlwaysPresent []string
	// WrittenByOthers names conditions of the set that someone else writes, with no
	// observedGeneration. Before your function first runs for a new generation, the
	// guard makes them Unknown and advances status.observedGeneration. The other
	// party must write again when it finds Unknown, and with server-side apply must
	// force ownership. Its late answer to the old spec looks like one to the new.
	//
	// Leave these out of the CRD's default. With Secondary or [GenerationSetByBody]
	// the generation does not advance, so read the answer from [conditions.Reading.Stored].
	WrittenByOthers []string
	// Retired names condition types that the next write removes, even if your
	// function sets them.
	Retired []string
	// ObservedGeneration says when status.observedGeneration advances. Flux and Helm
	// show the cause of a wait or an error only once it has, so for them choose
	// [GenerationOnEveryPass]. The write that advances it never leaves a Ready=True
	// from an earlier generation.
	ObservedGeneration GenerationPolicy
	// TolerateErrorsFor leaves the conditions of a healthy object as they are
	// until errors have lasted this long. It applies only if this guard has seen
	// the object healthy at this generation, and never to a terminal error or a
	// panic, a refused status or a deletion. So the first error after a restart shows at
	// once. The error is returned all the same, and other status fields are written.
	//
	// The failure is written by the first retry after the time is up. With the default
	// backoff that takes up to twice the time, and at most 17 minutes more.
	TolerateErrorsFor time.Duration
	// ProgressDeadline makes an object Stalled once it has not been Ready for this
	// long, so that Flux and Helm stop waiting. As after a terminal error,
	// status.observedGeneration advances. But reconciles go on, Ready keeps its cause,
	// and Stalled goes once the object is Ready. The time outlives a restart, and
	// starts again with each generation and at the end of a pause. The default is no
	// deadline.
	//
	// The deadline brings its own reconcile, except after a panic. If an error's
	// backoff might outlast it, the guard logs that error and returns a requeue.
	ProgressDeadline time.Duration

	// Derive sees each status before it is written, on a copy of the object, and may
	// set fields that follow from the conditions, such as a phase. Of the conditions
	// it may change reasons, messages and keys such as a severity, and Ready from
	// Unknown to False. If it changes more, or panics, its edits are dropped and the
	// reconcile fails. It is called several times in a reconcile, so it must depend
	// only on its arguments. Each call copies the whole object.
	//
	// Go by Ready: its inputs can all be True while it is not, and a reconcile can succeed
	// with Ready False. Leave alone status.observedGeneration, what an operation's Record
	// sets, and the reason [ReasonStatusRejected], by which a new process knows that the
	// server alters writes. The guard undoes a change to another writer's condition, and to
	// the reasons that it reads back: an operation's, the baseline's in AlwaysPresent, and
	// FailureCondition's, except to one of FailureReasons. An enum in the CRD must allow those.
	//
	// If the CRD's default has the baseline, nothing is written before your function,
	// so put a first phase in that default too.
	Derive func(T, Outcome)
	// Summarize replaces [conditions.Set.Summarize], to word Ready in another way. It
	// gets a read-only view, not a T, with the object's metadata and conditions. A
	// result that is healthier than the set's own is not used. After a wait or a failure,
	// and during a deletion, the guard has its own words: change those in Derive.
	Summarize func(conditions.Set, metav1.Object) conditions.Verdict

	// Redact turns an error or a panic into the text shown in status and
	// events. The default is the error's own text. Either way, credentials in it are
	// masked. The message of a [Failure] is already public and is not passed to it.
	Redact func(error) string

	// Hooks are told of each status write and the transitions that it stored.
	Hooks []Hook

	// Filter says which objects are this controller's, such as those of one class or
	// shard. It is asked first, and again about each newer copy that the guard reads.
	// Once it says no, the reconcile writes nothing more and returns no error. If it
	// panics on a newer copy, the reconcile fails. An object that moves away keeps your
	// finalizer, so its next controller must know that name.
	Filter func(T) bool
	// Secondary is for a second controller of the same objects. Its guard writes no
	// condition outside its own set, and leaves Reconciling, Stalled, Paused and
	// status.observedGeneration to the primary guard. So its failures show only if it has
	// a summary condition or a FailureCondition of its own. If conditions have no
	// observedGeneration, its inputs look fresh once the primary guard has finished.
	Secondary bool
	// DisableKstatus stops the guard from writing Reconciling and Stalled. kstatus,
	// with which Flux and Helm judge health, then sees a failure only if the summary
	// condition is called Ready.
	DisableKstatus bool

	// GroupVersionKind is the kind that [Guard.Wrap] reads when T is unstructured.
	GroupVersionKind schema.GroupVersionKind
	// APIReader reads past the cache. Without one, the guard reads the status
	// subresource, which no cache serves. If it may not, it sends a dry-run patch,
	// which webhooks and audit logs see.
	APIReader client.Reader
	// WriteTimeout bounds the final write, which outlives the reconcile's context. If
	// a failure could not be written, the last, smallest write gets as long again.
	// The default is 70 seconds, which outlasts a webhook that times out.
	WriteTimeout time.Duration
}

// GenerationPolicy says when status.observedGeneration advances.
type GenerationPolicy int

// The values of [GenerationPolicy].
const (
	// GenerationWhenFinished advances it after a success or a terminal error.
	GenerationWhenFinished GenerationPolicy = iota
	// GenerationOnEveryPass advances it at the end of every reconcile.
	GenerationOnEveryPass
	// GenerationSetByBody stores the value that your function sets, up to the
	// generation that the reconcile began with.
	GenerationSetByBody
)
