package relay

import (
	"context"
	"errors"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/statusguard/statusguard/internal/fields"
)

// Source enqueues an origin whenever its copy, of the given kind, changes in the
// downstream cache. Pass it to the builder's WatchesRawSource.
//
// The controller does not wait for it to sync. So an operator that starts while
// downstream is unreachable still runs, and reports that on its origins.
func Source(downstream cache.Cache, kind client.Object) source.Source {
	return TypedSource(downstream, kind, func(_ client.Object, origin Origin) reconcile.Request {
		return reconcile.Request{NamespacedName: origin.key()}
	})
}

// TypedSource is [Source] for a controller with its own request type, such as one
// that names a cluster. The request function gets the copy and its [Origin].
func TypedSource[R comparable](downstream cache.Cache, kind client.Object, request func(client.Object, Origin) R) source.TypedSource[R] {
	wake := handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, obj client.Object) []R {
		if origin, ok := OriginOf(obj); ok {
			return []R{request(obj, origin)}
		}
		return nil
	})
	// A plain function has no WaitForSync for the controller to call.
	return source.TypedFunc[R](func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[R]) error {
		if fields.IsNil(downstream) || fields.IsNil(kind) || request == nil {
			return errors.New("relay: an argument of the source is nil: give the downstream cluster's cache and an empty object of the copy's kind")
		}
		return source.TypedKind(downstream, kind, wake).Start(ctx, queue)
	})
}
