package memory

import (
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
)

// maxObjectBytes is the most that etcd takes by default.
const maxObjectBytes = 1536 << 10

func checkSize(u *unstructured.Unstructured) error {
	// JSON spells a byte with six at most, so nearly all objects need not be encoded.
	if 6*sizeOfJSON(u.Object) <= maxObjectBytes {
		return nil
	}
	if data, err := json.Marshal(u.Object); err != nil || len(data) <= maxObjectBytes {
		return err
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: http.StatusInternalServerError, Message: "etcdserver: request is too large"}}
}

// sizeOfEntry estimates from above the bytes that remembering an outcome keeps alive.
func sizeOfEntry(q question, o outcome) int {
	const entry = 1024
	size := entry + len(q.body)
	if o.refusal != nil {
		size += 2 * o.refusal.Size()
	}
	// An object counts twice, for the Go types that it will be decoded into.
	if o.result.Stored != nil {
		size += 2 * sizeOfJSON(o.result.Stored.Object)
	}
	if o.result.Reply != nil && o.result.Reply != o.result.Stored {
		size += 2 * sizeOfJSON(o.result.Reply.Object)
	}
	return size
}

func sizeOfJSON(value any) int {
	// A map has room for at least eight entries, and may be more than half empty.
	const word, smallestMap, mapEntry = 8, 336, 80
	// A key or a number takes a block of its own under the race detector.
	const smallestBlock = 16
	switch value := value.(type) {
	case map[string]any:
		size := max(smallestMap, mapEntry*len(value))
		for key, child := range value {
			size += max(smallestBlock, len(key)) + sizeOfJSON(child)
		}
		return size
	case []any:
		size := 3*word + 2*word*cap(value)
		for _, child := range value {
			size += sizeOfJSON(child)
		}
		return size
	case string:
		return 3*word + len(value)
	}
	return smallestBlock
}
