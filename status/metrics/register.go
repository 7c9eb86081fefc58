package metrics

import (
	"errors"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
	"sigs.k8s.io/controller-runtime/pkg/cluster"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/status"
)

// Options configure [Register]. Only Conditions is required.
type Options struct {
	// Conditions is the guard's condition set. An object is ready when the set's
	// summary condition is True and not stale. If the set has no summary
	// condition, the two metrics in seconds do not exist.
	Conditions conditions.Set
	// Buckets are the upper bounds for statusguard_time_to_ready_seconds, in
	// increasing order. The default runs from one second to one hour.
	Buckets []float64
}

// Register adds the metrics of one kind to registry, and returns the hook to
// put in that kind's [status.Options]. The gauges read the cache of c, which is
// usually the manager. kind is an empty object, such as &v1.Widget{}.
//
// Call it once for each kind. After an error, nothing is registered.
func Register(registry prometheus.Registerer, c cluster.Cluster, kind client.Object, options Options) (status.Hook, error) {
	hook, err := register(registry, c, kind, options)
	if err != nil {
		return nil, fmt.Errorf("metrics.Register: %w", err)
	}
	return hook, nil
}

func register(registry prometheus.Registerer, c cluster.Cluster, kind client.Object, options Options) (status.Hook, error) {
	switch {
	case fields.IsNil(registry):
		return nil, errors.New("the registry is nil: give controller-runtime's metrics.Registry, which the manager serves")
	case fields.IsNil(c):
		return nil, errors.New("the cluster is nil: give the manager")
	case fields.IsNil(kind):
		return nil, errors.New("the kind is nil: give an empty object, such as &v1.Widget{}")
	}
	if err := errors.Join(options.validate(), fields.Of(kind).Writable()); err != nil {
		return nil, err
	}
	gvk, err := apiutil.GVKForObject(kind, c.GetScheme())
	if err != nil {
		return nil, fmt.Errorf("add %T to the cluster's scheme or, if it is unstructured, set its kind: %w", kind, err)
	}
	list, err := emptyList(c.GetScheme(), kind, gvk)
	if err != nil {
		return nil, err
	}

	labels, tracked := prometheus.Labels{"group": gvk.Group, "kind": gvk.Kind}, track(options.Conditions)
	writes := newWrites(labels, tracked, options.Buckets)
	err = registry.Register(append(writes.collectors(), newCensus(labels, tracked, c.GetCache(), list)))
	if errors.As(err, new(prometheus.AlreadyRegisteredError)) {
		return nil, fmt.Errorf("%s is registered already: share its hook, or tell the registrations apart with prometheus.WrapRegistererWith: %w", gvk.GroupKind(), err)
	} else if err != nil {
		return nil, fmt.Errorf("registering %s: %w", gvk.GroupKind(), err)
	}
	return writes.observe, nil
}

func (o Options) validate() error {
	if err := o.Conditions.Validate(); err != nil {
		return fmt.Errorf("in Options.Conditions: %w", err)
	}
	for i := 1; i < len(o.Buckets); i++ {
		if rising := o.Buckets[i-1] < o.Buckets[i]; !rising {
			return fmt.Errorf("in Options.Buckets, %v follows %v: list them in rising order", o.Buckets[i], o.Buckets[i-1])
		}
	}
	return nil
}

func emptyList(scheme *runtime.Scheme, kind client.Object, gvk schema.GroupVersionKind) (client.ObjectList, error) {
	gvk.Kind += "List"
	if _, ok := kind.(runtime.Unstructured); ok {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(gvk)
		return list, nil
	}
	obj, _ := scheme.New(gvk)
	if list, ok := obj.(client.ObjectList); ok {
		return list, nil
	}
	return nil, fmt.Errorf("the cluster's scheme has no list type %s: add it", gvk.Kind)
}

// bundle registers several collectors at once, or none.
type bundle []prometheus.Collector

func (b bundle) Describe(out chan<- *prometheus.Desc) {
	for _, c := range b {
		c.Describe(out)
	}
}

func (b bundle) Collect(out chan<- prometheus.Metric) {
	for _, c := range b {
		c.Collect(out)
	}
}
