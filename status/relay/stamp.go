package relay

import (
	"encoding/json"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
}

func identify(origin metav1.Object) Origin {
	return Origin{origin.GetNamespace(), origin.GetName(), origin.GetUID(), origin.GetGeneration()}
}

func (o Origin) key() types.NamespacedName {
	return types.NamespacedName{Namespace: o.Namespace, Name: o.Name}
}

// Stamp sets the origin annotation on downstream, in memory, to say that it is a
// copy of origin's current generation. [Link.Sync] calls it. If you send the copy
// yourself, store the annotation in the same write as the spec, and use
// [Link.Receive].
func Stamp(origin, downstream metav1.Object) {
	value, _ := json.Marshal(identify(origin)) // strings and a number always encode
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
