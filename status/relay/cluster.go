package relay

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
	"github.com/statusguard/statusguard/internal/value"
	"github.com/statusguard/statusguard/internal/wire"
)

// cluster makes the requests for a copy. A Conflict from any of them asks the caller to fetch again.
type cluster struct{ wire.API }

// lacksKind reports whether err means that the cluster has target's kind in no
// version, and so has no such object either.
func (a cluster) lacksKind(target client.Object, err error) bool {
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

// create stores a new object, and leaves it as stored.
func (a cluster) create(ctx context.Context, obj client.Object) error {
	err := a.Client.Create(ctx, obj)
	if apierrors.IsAlreadyExists(err) {
		return answer.Conflict(obj, "it was created during the reconcile")
	}
	return answer.NotAbsence(err)
}

// patch sends a locked patch for stored, and returns the reply.
func (a cluster) patch(ctx context.Context, stored client.Object, patch client.Patch) (client.Object, error) {
	reply := wire.Stub(stored)
	err := a.confirmAbsence(ctx, stored, a.Client.Patch(ctx, reply, patch))
	if apierrors.IsNotFound(err) {
		err = answer.Conflict(stored, "it was deleted during the reconcile")
	}
	return reply, err
}

// delete deletes stored if the preconditions hold.
func (a cluster) delete(ctx context.Context, stored client.Object, preconditions client.Preconditions) error {
	err := a.Client.Delete(ctx, stored, preconditions, client.PropagationPolicy(metav1.DeletePropagationBackground))
	return a.confirmAbsence(ctx, stored, err)
}

// confirmAbsence leaves a write's 404 as NotFound only if a read agrees.
func (a cluster) confirmAbsence(ctx context.Context, obj client.Object, err error) error {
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

// checkContent fails unless stored holds all that wanted has besides its metadata
// and status.
func checkContent(wanted, stored client.Object) error {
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
