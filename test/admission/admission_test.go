package admission_test

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/test/admission"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/cluster"
)

func TestAnEditedPatchMeetsAConflictOnlyIfItIsLocked(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	server, err := cluster.StartEmbedded(t.Context())
	must(err)
	t.Cleanup(func() { must(server.Stop()) })
	must(server.InstallCRDs(t.Context(), v1.CRDs()...))
	other, err := client.New(server.Config, client.Options{Scheme: v1.NewScheme()})
	must(err)
	w := &v1.Part{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "raced"}}
	must(other.Create(t.Context(), w))

	var overtake bool
	c, err := client.New(admission.Config(server.Config, func(r *admission.Request) *metav1.Status {
		if r.Object.SetLabels(map[string]string{"edited": "yes"}); overtake {
			overtake = false
			w.Spec.Size++
			must(other.Update(t.Context(), w))
		}
		return nil
	}), client.Options{Scheme: v1.NewScheme()})
	must(err)
	patch := func(metadata string) (*v1.Part, error) {
		overtake = true
		reply := w.DeepCopy()
		return reply, c.Patch(t.Context(), reply, client.RawPatch(client.Merge.Type(), []byte(`{"metadata":`+metadata+`}`)))
	}

	if _, err := patch(`{"resourceVersion":"` + w.ResourceVersion + `"}`); !apierrors.IsConflict(err) {
		t.Errorf("a locked patch ended with %v, want a conflict", err)
	}
	reply, err := patch(`{"annotations":{"patched":"yes"}}`)
	must(err)
	if reply.Annotations["patched"] == "" || reply.Labels["edited"] == "" || reply.Spec.Size != 2 {
		t.Errorf("got %v, %v and the size %d, want the patch, the webhook's edit and the other writer's", reply.Annotations, reply.Labels, reply.Spec.Size)
	}
}
