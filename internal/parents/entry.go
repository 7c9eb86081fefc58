package parents

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/value"
)

// This file has the form of an entry, which is Gateway API's.

// The keys of the list in status.
const (
	OfRoutes   = "parents"
	OfPolicies = "ancestors"
)

const controllerKey = "controllerName"

var refKeys = map[string]string{OfRoutes: "parentRef", OfPolicies: "ancestorRef"}

// Encode returns a reference to a parent as decoded JSON.
func Encode[R any](ref R) (encoded value.Object, _ error) {
	if err := fields.Convert(ref, &encoded); err != nil || value.IsZero(encoded["name"]) || encoded["metadata"] != nil {
		return nil, errors.Join(fmt.Errorf("the %T has no name in its JSON: give a reference from the spec, such as a ParentReference", ref), err)
	}
	return encoded, nil
}

// spelling is a reference as the server stores it, with its defaults.
func spelling(ref any) [6]any {
	at := func(key string, fallback any) any {
		if v := value.At(ref, key); v != nil && v != (value.Absent{}) {
			return v
		}
		return fallback
	}
	// An empty group is the core one, as in a mesh's reference to a Service.
	return [...]any{at("namespace", ""), at("group", "gateway.networking.k8s.io"), at("kind", "Gateway"), at("name", ""), at("sectionName", ""), at("port", 0)}
}

// Identity is the same for all the ways to refer to one parent from a namespace.
func Identity(ref any, namespace string) string {
	parts := spelling(ref)
	if parts[0] == "" {
		parts[0] = namespace
	}
	return fmt.Sprintf("%#v", parts)
}

// conditionsOf returns an entry's conditions.
func conditionsOf(entry any) value.State {
	obj := shell(entry)
	return value.NewState(fields.Of(obj).Conditions(obj), 0)
}

// withConditions returns a copy of an entry that has other conditions.
func withConditions(entry value.Object, list []metav1.Condition) value.Object {
	entry = maps.Clone(entry)
	obj := shell(entry)
	fields.Of(obj).SetConditions(obj, list)
	return entry
}

// shell lets package fields take an entry for a status.
func shell(entry any) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: value.Object{"status": entry}}
}

// EntryKeys names the keys that an entry must have.
func (l *List) EntryKeys() string {
	return refKeys[l.Key] + ", " + controllerKey + " and " + value.ConditionsKey
}

// Fits reports whether the Go type keeps what the guard puts in an entry.
func (l *List) Fits(layout *fields.Layout) bool {
	probe := []metav1.Condition{{Type: "Probe", Status: metav1.ConditionTrue, Reason: "Probed", ObservedGeneration: 1, LastTransitionTime: metav1.Unix(1, 0)}}
	sent, obj := value.Object{l.Key: []any{withConditions(l.newEntry(value.Object{"name": "probe"}), probe)}}, layout.New()
	if layout.Decode(obj, sent) != nil {
		return false
	}
	kept, err := layout.Encode(obj)
	return err == nil && !slices.ContainsFunc(value.Lost("", value.Absent{}, sent, kept.Whole), func(loss value.Loss) bool { return loss.How != value.DroppedZero })
}

func (l *List) newEntry(ref value.Object) value.Object {
	return value.Object{refKeys[l.Key]: ref, controllerKey: l.controller}
}

func (l *List) refOf(entry any) any { return value.At(entry, refKeys[l.Key]) }

func (l *List) owns(entry any) bool { return value.At(entry, controllerKey) == l.controller }

func (l *List) in(status any) []any {
	items, _ := value.At(status, l.Key).([]any)
	return items
}
