package relay

import (
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// RewriteUIDLabels finds each label of obj whose value is the UID of from, and
// sets it to the UID of to, which is from's counterpart in obj's cluster. If to
// has no UID yet, it removes those labels. It edits obj in memory, and never
// changes a map that obj shares with another object.
//
// [Link.Sync] does this for the copy itself. Call it for other objects that cross
// clusters, such as a child of the copy that is shown beside the origin.
func RewriteUIDLabels(obj, from, to metav1.Object) {
	if from.GetUID() == "" {
		return
	}
	labels := maps.Clone(obj.GetLabels())
	for key, value := range labels {
		switch {
		case value != string(from.GetUID()):
		case to.GetUID() == "":
			delete(labels, key)
		default:
			labels[key] = string(to.GetUID())
		}
	}
	obj.SetLabels(labels)
}
