package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/running"
	"github.com/statusguard/statusguard/internal/valid"
	"github.com/statusguard/statusguard/internal/wire"
	"github.com/statusguard/statusguard/status"
)

const (
	defaultInterval = 30 * time.Second
	defaultTimeout  = 10 * time.Second
)

// Link joins origins of type O to their copies of type D in one downstream
// cluster. It has no state, so a reconcile function that picks a cluster for each
// object can build a new Link every time.
//
// Its methods edit the origin's status in memory, for a guard to store.
type Link[O, D client.Object] struct {
	// Client talks to the downstream cluster. Copies are read as unstructured
	// objects, which a cluster's client does not cache unless told to.
	Client client.Client
	// APIReader, if set, reads copies in place of Client. Set it if Client caches
	// unstructured objects, because a cache goes on answering after its cluster has
	// gone. It must be the downstream cluster's, as in edge.GetAPIReader(), and not
	// the manager's.
	APIReader client.Reader

	// Conditions maps each relayed condition of the origin to the condition of the
	// copy that it follows. The origin's other conditions are left alone. Declare
	// the keys as inputs in the guard's condition set: with none, the reconcile fails.
	// The summary condition cannot be a key, since the guard computes it from the inputs.
	Conditions map[string]string

	// Spec sets what the copy takes from the origin: its spec, and any labels or
	// annotations. Set annotations one by one, since the copy has its own. Spec
	// gets the copy as stored, or a new one, and may be called several times in a
	// reconcile. Only [Link.Sync] needs it.
	Spec func(origin O, downstream D) error

	// Status, if set, copies status fields to the origin. It is called only when
	// the copy's status counts; otherwise the fields keep their last values. It
	// cannot change conditions or observedGeneration, so it may assign the whole
	// status.
	Status func(origin O, downstream D) error

	// Target, if set, returns an object with the copy's name and namespace, and
	// its kind if D is unstructured. The default is the origin's own.
	Target func(origin O) D

	// Interval is how often the copy is read again, so that the relay notices when
	// an outage begins or ends. The default is 30 seconds.
	Interval time.Duration
	// Timeout limits the requests that one reconcile sends downstream. The default
	// is 10 seconds.
	Timeout time.Duration
}

func (l Link[O, D]) interval() time.Duration { return cmp.Or(l.Interval, defaultInterval) }

func (l Link[O, D]) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, cmp.Or(l.Timeout, defaultTimeout))
}

// target checks the link, and returns an empty object that addresses the copy.
func (l Link[O, D]) target(origin O) (target D, err error) {
	if err := l.validate(origin); err != nil {
		return target, fmt.Errorf("relay: %w", err)
	}
	if l.Target != nil {
		target = l.Target(origin)
	} else {
		target = reflect.New(reflect.TypeFor[D]().Elem()).Interface().(D)
		target.SetNamespace(origin.GetNamespace())
		target.SetName(origin.GetName())
		if _, ok := any(target).(runtime.Unstructured); ok && reflect.TypeFor[O]() == reflect.TypeFor[D]() {
			target.GetObjectKind().SetGroupVersionKind(origin.GetObjectKind().GroupVersionKind())
		}
	}
	if fields.IsNil(target) || target.GetName() == "" {
		return target, fmt.Errorf("relay: the copy of %s has no name: return one from Link.Target", fields.Describe(origin))
	}
	kind, err := l.Client.GroupVersionKindFor(target)
	if err != nil {
		return target, fmt.Errorf("relay: add %T to the scheme of Link.Client or, if it is unstructured, set its kind in Link.Target: %w", target, err)
	}
	target = wire.Stub(target).(D)
	target.GetObjectKind().SetGroupVersionKind(kind)
	return target, nil
}

func (l Link[O, D]) validate(origin O) error {
	switch {
	case fields.IsNil(l.Client):
		return errors.New("the Link has no Client: give the downstream cluster's")
	case fields.IsNil(origin):
		return errors.New("the origin is nil: give the object that you read from the client")
	case reflect.TypeFor[D]().Kind() != reflect.Pointer:
		return fmt.Errorf("%s is not a pointer to a struct: use a type such as *v1.Widget or *unstructured.Unstructured", reflect.TypeFor[D]())
	case l.Interval < 0 || l.Timeout < 0:
		return errors.New("the Link has a negative Interval or Timeout: use zero for the default")
	case len(l.Conditions) == 0:
		return errors.New(`the Link has no Conditions, so nothing could show an outage: map one, as in {"Running": "Ready"}`)
	}
	for own, theirs := range l.Conditions {
		if err := errors.Join(valid.Type(own), valid.Type(theirs)); err != nil {
			return fmt.Errorf("in Link.Conditions: %w", err)
		}
		if own == status.ConditionReconciling || own == status.ConditionStalled || own == status.ConditionPaused {
			return fmt.Errorf("the guard keeps the condition %q itself: give it another key in Link.Conditions", own)
		}
	}
	return fields.Of(origin).Writable()
}

// checkInputs keeps an origin from being Ready whatever its copy says.
func (l Link[O, D]) checkInputs(ctx context.Context, origin O) error {
	if r := running.For(ctx, origin); r != nil && !slices.ContainsFunc(l.relayed(), r.Owner.IsInput) {
		return fmt.Errorf("relay: no key of Link.Conditions is an input of the guard's condition set, so the copy's health would not count: declare one such as %q with conditions.Positive, under another name than the summary's", l.relayed()[0])
	}
	return nil
}

// identify asks a scheme for the kind, since a typed origin may lack it.
func (l Link[O, D]) identify(ctx context.Context, origin O) Origin {
	id, c := identify(origin), l.Client
	if r := running.For(ctx, origin); r != nil {
		c = r.Session.API.Client
	}
	if kind, err := c.GroupVersionKindFor(origin); err == nil && id.GroupKind == "" {
		id.GroupKind = kind.GroupKind().String()
	}
	return id
}

func (l Link[O, D]) api() cluster { return cluster{wire.API{Client: l.Client, Reader: l.APIReader}} }

// read returns the copy as its server has it now.
func (l Link[O, D]) read(ctx context.Context, target D) (D, error) {
	return as[D](l.api().Fetch(ctx, target))
}

func as[D client.Object](obj client.Object, err error) (D, error) {
	typed, _ := obj.(D) // nil after an error
	return typed, err
}
