package workload

import (
	"crypto/sha256"
	"encoding/base32"
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// revision names a ReplicaSet or ControllerRevision. A template can hold times and random names that differ
// between runs, so the hash has the shape of an operation ID, which comparisons mask.
func revision(owner string, template *corev1.PodTemplateSpec) string {
	encoded, _ := json.Marshal(template) // API types always encode.
	sum := sha256.Sum256(encoded)
	return owner + "-" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:10]))
}
