package wire

import (
	"context"
	"errors"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/value"
)

// These methods keep a whole object that the caller knows only by name, such as
// the relay's copy. A Conflict from any of them asks the caller to fetch again.

// Fetch returns the object that has target's kind and name.
func (a API) Fetch(ctx context.Context, target client.Object) (client.Object, error) {
	reader := a.Reader
	if fields.IsNil(reader) {
		reader = a.Client // which does not cache unstructured objects unless told to
	}
	raw, err := a.rawStub(target)
	if err == nil {
		err = reader.Get(ctx, client.ObjectKeyFromObject(target), raw)
	}
	switch {
	case err == nil:
		return FromRaw(raw, target)
	case answer.Absent(err, target.GetName()):
		return nil, err
	}
	return nil, answer.NotAbsence(err)
}

// LacksKind reports whether err means that the cluster has target's kind in no
// version, and so has no such object either.
func (a API) LacksKind(target client.Object, err error) bool {
	if !meta.IsNoMatchError(err) && !answer.IsOtherNotFound(err) {
		return false
	}
	// A mapper keeps a kind that was uninstalled, and takes an aggregated API that is down for one
	// that is not there. But a name that it does not know makes it ask the server again: about
	// the version, which fails in an outage, about the group, and about all groups.
	mapper, kind := a.Client.RESTMapper(), target.GetObjectKind().GroupVersionKind()
	lacks := func(kind schema.GroupKind, versions ...string) bool {
		_, err := mapper.RESTMappings(kind, versions...)
		return meta.IsNoMatchError(err)
	}
	unknown := schema.GroupKind{Group: kind.Group, Kind: "NoSuchKind"}
	asked := lacks(unknown, kind.Version) && lacks(unknown) && lacks(schema.GroupKind{Group: "no-such-group.invalid", Kind: unknown.Kind})
	return asked && lacks(kind.GroupKind(), kind.Version) && lacks(kind.GroupKind()) // a fixed mapper still has the version
}

// Create stores a new object, and leaves it as stored.
func (a API) Create(ctx context.Context, obj client.Object) error {
	err := a.Client.Create(ctx, obj)
	if apierrors.IsAlreadyExists(err) {
		return answer.Conflict(obj, "it was created during the reconcile")
	}
	return answer.NotAbsence(err)
}

// PatchCopy sends a locked patch for stored, and returns the reply.
func (a API) PatchCopy(ctx context.Context, stored client.Object, patch client.Patch) (client.Object, error) {
	reply := Stub(stored)
	err := a.confirmAbsence(ctx, stored, a.Client.Patch(ctx, reply, patch))
	if apierrors.IsNotFound(err) {
		err = answer.Conflict(stored, "it was deleted during the reconcile")
	}
	return reply, err
}

// Delete deletes stored if the preconditions hold.
func (a API) Delete(ctx context.Context, stored client.Object, preconditions client.Preconditions) error {
	err := a.Client.Delete(ctx, stored, preconditions, client.PropagationPolicy(metav1.DeletePropagationBackground))
	return a.confirmAbsence(ctx, stored, err)
}

// confirmAbsence leaves a write's 404 as NotFound only if a read agrees.
func (a API) confirmAbsence(ctx context.Context, obj client.Object, err error) error {
	if !apierrors.IsNotFound(err) {
		return err
	}
	stored, readErr := a.Fetch(ctx, obj)
	switch {
	case apierrors.IsNotFound(readErr):
		return readErr
	case readErr == nil && stored.GetUID() != obj.GetUID():
		return answer.Conflict(obj, "it was replaced during the reconcile")
	}
	return errors.Join(answer.NotAbsence(err), readErr)
}

// CheckContent fails unless stored holds all that wanted has besides its metadata
// and status.
func CheckContent(wanted, stored client.Object) error {
	next, errWanted := runtime.DefaultUnstructuredConverter.ToUnstructured(wanted)
	got, errStored := runtime.DefaultUnstructuredConverter.ToUnstructured(stored)
	if err := errors.Join(errWanted, errStored); err != nil {
		return err
	}
	for _, key := range value.ContentKeys(next) {
		for _, loss := range value.Lost(key, value.Absent{}, next[key], value.At(got, key)) {
			if loss.How != value.DroppedZero || !mayOmitZeros(wanted) {
				return answer.NotKept(loss.Path)
			}
		}
	}
	return nil
}

// mayOmitZeros is true of an unstructured object of a built-in kind. The server leaves out most
// of its zero values, and only a Go type says which. A custom kind keeps all that it knows.
func mayOmitZeros(obj client.Object) bool {
	_, untyped := obj.(runtime.Unstructured)
	group := obj.GetObjectKind().GroupVersionKind().Group
	return untyped && (builtInKinds().IsGroupRegistered(group) || group == "apiextensions.k8s.io" || group == "apiregistration.k8s.io")
}

// builtInKinds is not client-go's own scheme, to which programs add their kinds.
var builtInKinds = sync.OnceValue(func() *runtime.Scheme {
	kinds := runtime.NewScheme()
	utilruntime.Must(clientscheme.AddToScheme(kinds))
	return kinds
})
