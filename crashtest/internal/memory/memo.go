package memory

import (
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// maxMemoBytes bounds the estimated size of a memo. One that is full starts again. A larger one slows the
// scenarios that write random values, where the collector has to mark entries that never match.
const maxMemoBytes = 8 << 20

// memo remembers what came of writes, because runs repeat one another. A repeated write returns the very
// revision that it made before, so the write after it is recognised too.
type memo struct {
	outcomes    map[question]outcome
	size, limit int
}

// question is everything that the outcome of a write depends on.
type question struct {
	before slot
	// second is the time, if the write can leave a timestamp.
	second int64

	verb                                   store.Verb
	gvk                                    schema.GroupVersionKind
	namespace, name, generated             string
	subresource, body, manager, validation string
	patchType                              types.PatchType
	dryRun, force                          bool

	policy          optional[metav1.DeletionPropagation]
	uid             optional[types.UID]
	resourceVersion optional[string]
}

type optional[T comparable] struct {
	value T
	set   bool
}

func optionalOf[T comparable](p *T) optional[T] {
	if p == nil {
		return optional[T]{}
	}
	return optional[T]{value: *p, set: true}
}

type outcome struct {
	after   slot
	result  store.Result
	refusal *metav1.Status
}

func ask(before slot, r store.Request, generated string) question {
	q := question{
		before: before, verb: r.Verb, gvk: r.GVK, namespace: r.Namespace, name: r.Name, generated: generated,
		subresource: r.Subresource, body: string(r.Body), manager: r.FieldManager, validation: r.FieldValidation,
		patchType: r.PatchType, dryRun: r.DryRun, force: r.Force, policy: optionalOf(r.Delete.PropagationPolicy),
	}
	if p := r.Delete.Preconditions; p != nil {
		q.uid, q.resourceVersion = optionalOf(p.UID), optionalOf(p.ResourceVersion)
	}
	if before.latest == nil || r.Verb == store.Create || r.Verb == store.Delete || r.PatchType == types.ApplyPatchType ||
		tracksFields(before.latest.object) {
		q.second = time.Now().Unix()
	}
	return q
}

// do is s.do, unless it knows the outcome.
func (m *memo) do(s *slot, k *kind, r store.Request, generated string) (store.Result, error) {
	if r.Verb == store.Get {
		return s.do(k, r, generated)
	}
	q := ask(*s, r, generated)
	if known, ok := m.outcomes[q]; ok {
		*s = known.after
		if known.refusal != nil {
			return known.result, &apierrors.StatusError{ErrStatus: *known.refusal.DeepCopy()}
		}
		return known.result, nil
	}
	result, err := s.do(k, r, generated)
	switch err := err.(type) { //nolint:errorlint // A wrapped error could not be copied.
	case nil:
		m.remember(q, outcome{after: *s, result: result})
	case *apierrors.StatusError:
		m.remember(q, outcome{after: *s, result: result, refusal: err.ErrStatus.DeepCopy()})
	}
	return result, err
}

// remember takes even an outcome that is over the limit. The question after it keeps its object alive, so
// it has to count.
func (m *memo) remember(q question, o outcome) {
	size := sizeOfEntry(q, o)
	if m.size += size; m.size > m.limit || m.outcomes == nil {
		m.outcomes, m.size = map[question]outcome{}, size
	}
	m.outcomes[q] = o
}
