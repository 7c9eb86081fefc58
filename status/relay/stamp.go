package relay

import (
	"encoding/json"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// OriginAnnotation is the key of the annotation that says what a copy was made
// from. Its value is an [Origin] as JSON.
const OriginAnnotation = "statusguard.github.io/origin"

// Origin identifies the object, one hop upstream, that a copy was made from.
type Origin struct {
	Namespace string    `json:"namespace,omitempty"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
	// Generation is the origin's generation that the copy's spec came from.
	Generation int64 `json:"generation"`
	// GroupKind is the kind and its group, as in "Widget.example.com". It is empty if the
	// copy was stamped without one.
	GroupKind string `json:"kind,omitempty"`
}

// identify takes the kind from the object, which a typed one from a client may lack.
func identify(origin metav1.Object) Origin {
	id := Origin{Namespace: origin.GetNamespace(), Name: origin.GetName(), UID: origin.GetUID(), Generation: origin.GetGeneration()}
	if obj, ok := origin.(runtime.Object); ok {
		id.GroupKind = obj.GetObjectKind().GroupVersionKind().GroupKind().String()
	}
	return id
}

func (o Origin) key() types.NamespacedName {
	return types.NamespacedName{Namespace: o.Namespace, Name: o.Name}
}

// succeeds reports whether o is the origin that earlier names, or was created again in its place.
func (o Origin) succeeds(earlier Origin) bool {
	return o.key() == earlier.key() && (o.GroupKind == earlier.GroupKind || earlier.GroupKind == "" || o.UID == earlier.UID)
}

// Stamp sets the origin annotation on downstream, in memory, to say that it is a
// copy of origin's current generation. [Link.Sync] does that itself. If you send the
// copy yourself, store the annotation in the same write as the spec, and use
// [Link.Receive]. It records origin's kind if origin has its TypeMeta.
func Stamp(origin, downstream metav1.Object) { identify(origin).stamp(downstream) }

func (o Origin) stamp(downstream metav1.Object) {
	if earlier, _ := OriginOf(downstream); o.GroupKind == "" && earlier.UID == o.UID {
		o.GroupKind = earlier.GroupKind
	}
	value, _ := json.Marshal(o) // strings and a number always encode
	// A new map, since the copy may share the origin's.
	annotations := map[string]string{}
	maps.Copy(annotations, downstream.GetAnnotations())
	annotations[OriginAnnotation] = string(value)
	downstream.SetAnnotations(annotations)
}

// OriginOf reads a copy's origin annotation. It reports false if there is none or
// it is unreadable.
func OriginOf(downstream metav1.Object) (Origin, bool) {
	var origin Origin
	if err := json.Unmarshal([]byte(downstream.GetAnnotations()[OriginAnnotation]), &origin); err != nil || origin.Name == "" {
		return Origin{}, false
	}
	return origin, true
}
