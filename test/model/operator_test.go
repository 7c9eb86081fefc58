package model

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/finalizer"
	"github.com/statusguard/statusguard/reentrancy"
	"github.com/statusguard/statusguard/status"
)

const (
	input         = "Provisioned"
	verified      = "Verified" // an input that another party writes
	degraded      = "Degraded"
	informational = "Announced"
	failureReason = "QuotaExceeded"
	ourFinalizer  = "example.com/ours"
	markerKey     = "example.com/work"
	resultKey     = "workedOn"
	derivedKey    = "ready"
)

// start makes a new process of the operator, which remembers nothing.
func (w *world) start() {
	switch w.Type {
	case standardType:
		startAs(w, &object[metav1.Condition]{})
	case stampedType:
		startAs(w, &object[stampedCondition]{})
	case unstampedType:
		startAs(w, &object[unstampedCondition]{})
	case noType:
		startAs(w, &unstructured.Unstructured{})
	}
}

func startAs[T client.Object](w *world, empty T) {
	scheme, options := runtime.NewScheme(), guardOptions[T](w.setup)
	metav1.AddToGroupVersion(scheme, w.Age.kind().GroupVersion())
	if w.Type == noType {
		options.GroupVersionKind = w.Age.kind()
	} else {
		scheme.AddKnownTypeWithName(w.Age.kind(), empty)
	}
	var err error
	w.client, err = client.New(w.config(), client.Options{
		Scheme: scheme, Mapper: admin.RESTMapper(), Cache: &client.CacheOptions{Reader: cache{world: w}, Unstructured: w.Type == noType},
	})
	w.must(err)
	guard, err := status.NewGuard(w.client, options)
	w.must(err)

	function := func(ctx context.Context, obj T) (reconcile.Result, error) {
		return reconcile.Result{}, w.function(ctx, obj)
	}
	if w.Operation {
		function = operation[T](w).Wrap(function)
	}
	cleanup := func(context.Context, T) (reconcile.Result, error) { return reconcile.Result{}, w.cleanup() }
	w.operator = guard.Wrap(finalizer.Wrap(w.client, ourFinalizer, function, cleanup))
}

func guardOptions[T client.Object](s setup) status.Options[T] {
	options := status.Options[T]{ObservedGeneration: s.Policy, KeepSummaryOnFailure: s.KeepSummary}
	members := []conditions.Member{conditions.Positive(input)}
	if s.KeepSummary {
		members = append(members, conditions.Informational(degraded))
	} else if s.FailureCondition || s.AlwaysPresent {
		members = append(members, conditions.Negative(degraded))
	}
	if s.FailureCondition {
		options.FailureCondition = degraded
	}
	if s.FailureReasons {
		options.FailureReasons = []string{failureReason}
	}
	if s.AlwaysPresent {
		options.AlwaysPresent = []string{degraded}
	}
	if s.WrittenByOthers {
		members, options.WrittenByOthers = append(members, conditions.Positive(verified)), []string{verified}
	}
	if s.Informational {
		members = append(members, conditions.Informational(informational))
	}
	if s.Derive {
		options.Derive = derive[T]
	}
	if s.OwnPaused {
		members = append(members, conditions.Informational(status.ConditionPaused))
	}
	declare(&options, s.Style, conditions.NewSet("Ready", members...))
	return options
}

func derive[T client.Object](obj T, _ status.Outcome) {
	stringMap.put(obj, item{Name: derivedKey, Value: initialOfReady(obj)}, false)
	if conditions.IsTrue(obj, "Ready") {
		conditions.MarkTrue(obj, "Ready", "Available", "it is up")
	}
}

func initialOfReady(obj client.Object) string { return fmt.Sprintf("%.1s", storedStatus(obj, "Ready")) }

// operation does some work once for each size.
func operation[T client.Object](w *world) *reentrancy.Operation[T, int64] {
	type marker = reentrancy.Marker[int64]
	work, err := reentrancy.New(w.client, reentrancy.Options[T, int64]{
		Key: markerKey, Condition: "Working",
		Needed: func(_ context.Context, obj T) (int64, bool, error) { return sizeOf(obj), !w.hasResult(obj), nil },
		Do: func(_ context.Context, _ T, m marker) error {
			if !strings.Contains(w.stored().GetAnnotations()[markerKey], m.ID) {
				w.fail("work-unmarked", "Do ran with no stored marker")
			}
			if id, done := w.runs[m.Payload]; done && id != m.ID {
				w.fail("work-repeated", "the work for size %d was done twice", m.Payload)
			}
			w.runs[m.Payload] = m.ID
			return nil
		},
		Done: func(_ context.Context, _ T, m marker) (bool, error) { return w.runs[m.Payload] == m.ID, nil },
		Record: func(_ context.Context, obj T, o reentrancy.Outcome[int64]) error {
			w.Result.put(obj, item{Name: resultKey, Value: fmt.Sprint(o.Marker.Payload)}, false)
			return nil
		},
	})
	w.must(err)
	return work
}

func (w *world) hasResult(obj client.Object) bool {
	return w.Result.value(obj, resultKey) == fmt.Sprint(sizeOf(obj))
}

// cache serves the operator's reads from the versions that have been stored.
type cache struct {
	client.Reader
	*world
}

func (c cache) Get(_ context.Context, _ client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	latest := len(c.versions) - 1
	if c.does(lags) {
		latest = max(latest-c.rand.IntN(3), c.cached)
	}
	c.cached = latest
	data, err := c.versions[latest].MarshalJSON()
	c.must(err)
	reflect.ValueOf(obj).Elem().SetZero()
	return json.Unmarshal(data, obj)
}
