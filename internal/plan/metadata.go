package plan

import (
	"bytes"
	"errors"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/statusguard/statusguard/internal/answer"
	"github.com/statusguard/statusguard/internal/value"
)

// Hold says how a write of metadata is tied to the copy that it was made for.
type Hold int

// The values of [Hold].
const (
	// Locked needs the very resourceVersion.
	Locked Hold = iota
	// DespiteStatus tests all that [OnlyStatusChanged] compares, so that writers of status cannot starve it.
	DespiteStatus
	// DespiteMetadata tests only the object's identity and spec.
	DespiteMetadata
)

// Edit is one write of the spec or metadata.
type Edit struct {
	// Operations test what they rely on, and make the change. Merge is a locked merge patch in their place.
	Operations []value.Operation
	Merge      value.Object
	Hold       Hold
	// Check fails unless the reply holds the change.
	Check func(reply metav1.Object) error
}

// Editor returns the edit that current needs, or nil if it needs none. It is asked about the
// first copy, and about a live one after each failed write.
type Editor func(current metav1.Object, failed error) (*Edit, error)

// Metadata is the plan that carries out an editor's edits.
type Metadata struct {
	*Facts
	Editor  Editor
	Reserve int

	Err error
	// Sent is the last request, and Reply its answer if it has succeeded.
	Sent  Request
	Reply *value.Version

	edit     *Edit
	current  metav1.Object
	attempts int
}

// Start returns the first step.
func (m *Metadata) Start(current metav1.Object) Step {
	failed := m.Err
	if m.edit, m.Err = m.Editor(current, failed); m.Err != nil || m.edit == nil {
		return Step{}
	}
	request := m.edit.request(current)
	if m.Err = failed; m.attempts == Attempts || bytes.Equal(request.Data, m.Sent.Data) {
		return Step{}
	}
	m.Sent, m.current = request, current
	m.attempts++
	return Step{request, m.Reserve, m.afterPatch}
}

func (e *Edit) request(current metav1.Object) Request {
	switch lock := current.GetResourceVersion(); {
	case e.Merge != nil:
		return mergePatch(Patch, e.Merge, lock)
	case e.Hold == DespiteStatus:
		return jsonPatch(Patch, append(testAllButStatus(current), e.Operations...), "")
	case e.Hold == DespiteMetadata:
		return jsonPatch(Patch, append(testSpec(current), e.Operations...), "")
	default:
		return jsonPatch(Patch, e.Operations, lock)
	}
}

func (m *Metadata) afterPatch(reply Answer) Step {
	switch {
	case answer.IsSpent(reply.Err) && m.Err != nil:
		return Step{}
	case reply.Err != nil:
		m.Err = answer.NotAbsence(reply.Err)
		return Step{Reserve: m.Reserve, Then: m.afterRead}
	}
	// The server deletes an object in the write that releases it, unless it has a grace period to serve.
	now := reply.Version
	released, grace := len(m.current.GetFinalizers()) > 0 && len(now.GetFinalizers()) == 0, now.GetDeletionGracePeriodSeconds()
	if released && now.GetDeletionTimestamp() != nil && (grace == nil || *grace == 0) {
		m.Standing = Deleted
	}
	m.Reply, m.Err = now, m.edit.Check(now.Object)
	return Step{}
}

func (m *Metadata) afterRead(reply Answer) Step {
	switch {
	case answer.IsSpent(reply.Err):
		if answer.PatchFailed(m.Err) {
			m.Err = reply.Err
		}
		return Step{}
	case reply.Err != nil && m.Standing >= FilteredOut:
		m.Err = reply.Err
		return Step{}
	case reply.Err != nil:
		m.Err = errors.Join(reply.Err, m.Err)
		return Step{}
	case answer.PatchFailed(m.Err) && reply.Version.GetResourceVersion() != m.current.GetResourceVersion():
		m.Err = answer.Outdated(m.Stored.Object)
	}
	return m.Start(reply.Version.Object)
}

// OnlyStatusChanged reports whether two versions of an object have the same
// spec, labels, annotations and finalizers, and are both live or both deleting.
func OnlyStatusChanged(a, b metav1.Object) bool {
	return reflect.DeepEqual(testAllButStatus(a), testAllButStatus(b))
}

// SameSpec reports whether two whole versions have the same spec. The generation does not always
// tell: a status with no subresource raises it, and so does a Deployment's annotation.
func SameSpec(a, b metav1.Object) bool {
	return a.GetGeneration() == b.GetGeneration() && a.GetGeneration() != 0 || reflect.DeepEqual(testContent(a), testContent(b))
}

func testAllButStatus(obj metav1.Object) []value.Operation {
	return append(testSpec(obj), TestMetadata("labels", obj.GetLabels()), TestMetadata("annotations", obj.GetAnnotations()), TestMetadata("finalizers", obj.GetFinalizers()))
}

func testSpec(obj metav1.Object) []value.Operation {
	if obj.GetGeneration() != 0 {
		return testIdentity(obj)
	}
	return append(testIdentity(obj), testContent(obj)...) // a Node or a Service has no generation to stand for that
}

func testContent(obj metav1.Object) (ops []value.Operation) {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		return append(ops, value.Test("/metadata/resourceVersion", obj.GetResourceVersion()))
	}
	for _, key := range value.ContentKeys(content) {
		ops = append(ops, value.Test(value.Join("", key), content[key]))
	}
	metadata, _ := content["metadata"].(value.Object)
	return append(ops, value.Test("/metadata/deletionTimestamp", metadata["deletionTimestamp"]))
}

// testIdentity ties a patch with no lock to this very object and generation. A
// fake client sets neither, and some kinds have no generation.
func testIdentity(obj metav1.Object) (ops []value.Operation) {
	if uid := obj.GetUID(); uid != "" {
		ops = append(ops, value.Test("/metadata/uid", uid))
	}
	if generation := obj.GetGeneration(); generation != 0 {
		ops = append(ops, value.Test("/metadata/generation", generation))
	}
	return ops
}

// TestMetadata returns an operation that fails unless a list or a map in the
// metadata is as given. An empty one is not stored.
func TestMetadata[V []string | map[string]string](key string, want V) value.Operation {
	if len(want) == 0 {
		return value.Test("/metadata/"+key, nil)
	}
	return value.Test("/metadata/"+key, want)
}
