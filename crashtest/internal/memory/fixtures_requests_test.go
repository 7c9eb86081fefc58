package memory

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/utils/ptr"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// step is a request, and the time that passes before it.
type step struct {
	after time.Duration
	store.Request
}

var metadataBodies = []string{
	`{}`, `{}`, `{}`, `{"labels":{"a":"1"}}`, `{"labels":{"a":"not valid"}}`, `{"resourceVersion":"2"}`,
	`{"finalizers":["example.com/a"]}`, `{"finalizers":["example.com/b"]}`, `{"finalizers":[]}`, `{"managedFields":[{}]}`,
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func randomStep(random *rand.Rand) step {
	gvk := pick(random, gizmo, gizmo, gizmo.GroupKind().WithVersion("v2"), configMap)
	verb := pick(random, store.Create, store.Create, store.Update, store.Patch, store.Patch, store.Patch, store.Patch, store.Delete, store.Get)
	r := requestFor(verb, gvk, "")
	r.Name, r.FieldManager, r.DryRun = pick(random, "a", "a", "a", "b"), pick(random, "one", "two"), random.IntN(10) == 0
	r.FieldValidation = pick(random, "", "", metav1.FieldValidationStrict)
	switch verb {
	case store.Create:
		r.Name = pick(random, r.Name, r.Name, "")
	case store.Patch:
		r.PatchType, r.Force = pick(random, types.MergePatchType, types.MergePatchType, types.ApplyPatchType), random.IntN(2) == 0
		r.Subresource = pick(random, "", "", "", "status", "status", "scale")
	case store.Delete:
		r.Delete.PropagationPolicy = pick(random, nil, ptr.To(metav1.DeletePropagationForeground), ptr.To(metav1.DeletePropagationBackground))
		r.Delete.Preconditions = pick(random, nil, nil, nil, metav1.NewUIDPreconditions("other"), &metav1.Preconditions{ResourceVersion: ptr.To("2")})
	case store.Get, store.Update:
	}
	r.Body = randomBody(random, gvk, r.Name)
	return step{after: pick(random, 0, 0, 0, 400*time.Millisecond, time.Second), Request: r}
}

func randomBody(random *rand.Rand, gvk schema.GroupVersionKind, name string) []byte {
	bodies := gizmoBodies
	if gvk == configMap {
		bodies = []string{`{"data":{"a":"1"}}`, `{"data":{"a":"2","b":"3"}}`, `{"unknown":1}`}
	}
	u := unstructured.Unstructured{Object: must(parse([]byte(pick(random, bodies...))))}
	u.Object["metadata"] = must(parse([]byte(pick(random, metadataBodies...))))
	u.SetGroupVersionKind(gvk)
	u.SetName(name)
	if name == "" {
		u.SetGenerateName(pick(random, "g-", "g-", ""))
	}
	return must(json.Marshal(u.Object))
}

// play makes one run in a bubble of its own, and describes each answer.
func play(t *testing.T, s store.Server, steps []step) (answers []string) {
	t.Helper()
	synctest.Test(t, func(*testing.T) {
		for _, step := range steps {
			time.Sleep(step.after)
			answers = append(answers, describe(s.Do(step.Request)))
		}
	})
	if err := s.Reset(); err != nil {
		t.Fatal(err)
	}
	return answers
}

func describe(result store.Result, err error) string {
	if refusal := (*apierrors.StatusError)(nil); errors.As(err, &refusal) {
		if details := refusal.ErrStatus.Details; details != nil {
			// The conflicts of an apply come in no fixed order.
			slices.SortFunc(details.Causes, func(a, b metav1.StatusCause) int { return strings.Compare(a.String(), b.String()) })
		}
		return fmt.Sprintf("%T %s", err, must(json.Marshal(refusal.ErrStatus)))
	}
	content := func(o *store.Object) map[string]any {
		if o == nil {
			return nil
		}
		return o.Object
	}
	return fmt.Sprintf("reply %v, stored %v, error %v", content(result.Reply), content(result.Stored), err)
}
