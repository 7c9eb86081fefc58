package reentrancy

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/valid"
)

// Options declare an operation on objects of type T, with a payload of type P.
// Key, Needed, Do and Done are required. Without a Codec, P is stored as JSON, so
// its fields must be exported.
type Options[T client.Object, P any] struct {
	// Key is the marker's annotation, such as "example.com/remediation". Each
	// operation on an object has its own.
	Key string
	// Condition is the type of the condition that shows the operation's [State].
	// Each operation on an object needs its own. It is True while there is a
	// marker. Without a Condition, a marker that blocks the operation is an error,
	// and other states are only logged.
	Condition string
	// Describe, if set, turns a payload into text for the condition's message.
	Describe func(payload P) string

	// Needed says whether to begin a run, and returns its payload: what the run
	// must remember, at most 4,096 bytes as JSON. It gets only copies of the object
	// that have no marker, sometimes more than once in a reconcile. So it must
	// change nothing, and return the same payload for the same object.
	//
	// A lagging cache can make work that has just finished look needed. So decide
	// from what Record stored on obj, or from a live read.
	Needed func(ctx context.Context, obj T) (payload P, needed bool, err error)
	// Do is the side effect. It is called again, with the same marker, in every
	// reconcile until Done says yes. AlreadyExists ends the reconcile, so ignore it
	// where it means that an earlier call succeeded. With AtMostOnce, Do is called
	// only once, and any error means that the outcome is unknown.
	Do func(ctx context.Context, obj T, marker Marker[P]) error
	// Done says whether the work is done. It is called in every reconcile that
	// finds a marker, after each Do, and before a finalizer's cleanup.
	Done Probe[T, P]
	// Obsolete, if set, says whether the spec no longer asks for a run, as when an
	// upgrade has been reverted. It is asked before a run begins or resumes. Such a run
	// is [Abandoned] unless Done says yes, and either way the next begins at once if
	// Needed says so. Nothing is undone: that is the next run's work. It is not asked
	// about an at-most-once run, which may have happened.
	Obsolete func(ctx context.Context, obj T, marker Marker[P]) (bool, error)
	// Record, if set, puts the result in obj's status when a run has completed, expired
	// or been abandoned. The marker is cleared only once the server has kept that, so
	// Record may be called again for the same ID.
	Record func(ctx context.Context, obj T, outcome Outcome[P]) error

	// Lifetime is the age at which an unfinished run expires, so that a new one can
	// begin. Zero means never. A run that starts that far in the future expires
	// too, so choose far more than clocks can differ.
	Lifetime time.Duration
	// Hold is for an operation that is unsafe to begin again. After its Lifetime, a
	// run does not expire but becomes [Overdue]: Do is no longer called, and the
	// marker stays until Done says yes or an administrator removes it.
	Hold bool
	// AtMostOnce is for a side effect that is worse repeated than missed. Do is
	// never called twice for one ID: only the reconcile that stored the marker
	// calls it, and others call only Done. If Do fails or Lifetime runs out, and
	// Done does not say yes, the run is [Unconfirmed] and never expires.
	//
	// It needs a Condition and a Lifetime, and cannot be combined with Hold, Adopt
	// or Codec. A stored run is not resumed if AtMostOnce is set now, or was set
	// when the run began.
	AtMostOnce bool
	// PollInterval is the longest wait between reconciles while there is a marker.
	// The default is 30 seconds.
	PollInterval time.Duration

	// Adopt, if set, says whether to resume a run that another object began, as
	// after a restore from a backup. Without it, Do is never called for such a run.
	Adopt func(ctx context.Context, obj T, marker Marker[P]) (bool, error)
	// Codec, if set, stores markers in a format that your operator already uses.
	Codec *Codec[P]
	// APIReader, if set, makes the operation's live reads. Without it, they go to
	// the status subresource.
	APIReader client.Reader
	// Now is the clock, for tests. The default is time.Now.
	Now func() time.Time
}

func (o *Options[T, P]) validate(c client.Client) error {
	typ := reflect.TypeFor[T]()
	switch {
	case fields.IsNil(c):
		return errors.New("the client is nil: give the manager's, from mgr.GetClient()")
	case typ.Kind() != reflect.Pointer:
		return fmt.Errorf("%s is not a pointer to a struct: use a type such as *v1.Widget", typ)
	case len(validation.IsQualifiedName(o.Key)) > 0:
		return fmt.Errorf(`%q is not a valid annotation and label key: set Options.Key to one such as "example.com/remediation"`, o.Key)
	case o.Needed == nil:
		return errors.New("nothing says when to begin: set Options.Needed")
	case o.Do == nil:
		return errors.New("there is nothing to do: set Options.Do")
	case o.Done == nil:
		return errors.New("nothing would clear the marker: set Options.Done, say to ChildStamped")
	case o.Lifetime != 0 && o.Lifetime < time.Second:
		return fmt.Errorf("the lifetime is %s, but start times are kept to the second: set Options.Lifetime to a second or more, or zero for none", o.Lifetime)
	case o.PollInterval < 0:
		return errors.New("the poll interval is negative: set Options.PollInterval to zero for the default")
	case o.Hold && o.Lifetime == 0:
		return errors.New("with Options.Hold alone, a run is never overdue: set Options.Lifetime too")
	case o.Codec != nil && (o.Codec.Encode == nil || o.Codec.Decode == nil):
		return errors.New("the codec is incomplete: set both Encode and Decode")
	}
	if o.AtMostOnce {
		if err := o.validateAtMostOnce(); err != nil {
			return err
		}
	}
	if o.Codec == nil {
		if err := checkPayload(reflect.TypeFor[P](), map[reflect.Type]bool{}); err != nil {
			return err
		}
	}
	if o.Condition == "" {
		return nil
	}
	layout := fields.Of(reflect.New(typ.Elem()).Interface().(client.Object))
	if o.AtMostOnce && (!layout.HasReasons() || !layout.HasMessages()) {
		return fmt.Errorf("the conditions of %s cannot say how to settle an at-most-once run: add a reason and a message to their type", typ)
	}
	return errors.Join(valid.Type(o.Condition), layout.Storable(o.Condition))
}

func (o *Options[T, P]) validateAtMostOnce() error {
	switch {
	case o.Codec != nil:
		return errors.New("a codec's format cannot say that a run is at most once, so older code would resume it: remove Options.Codec, and use a new Options.Key if objects hold the old format")
	case o.Hold:
		return errors.New("an at-most-once run never expires, so it cannot be overdue: remove Options.Hold")
	case o.Adopt != nil:
		return errors.New("an at-most-once run is never resumed, so there is nothing to adopt: remove Options.Adopt")
	case o.Condition == "":
		return errors.New("nothing would show that the outcome of an at-most-once run is unknown: set Options.Condition")
	case o.Lifetime == 0:
		return errors.New("an at-most-once run that a crash cut short would read as running for ever: set Options.Lifetime to the longest that a run should take")
	case len(validation.IsQualifiedName(o.Key+answerSuffix)) > 0:
		return fmt.Errorf("an at-most-once run is settled with the annotation %s, whose name is too long: shorten Options.Key", o.Key+answerSuffix)
	}
	return nil
}
