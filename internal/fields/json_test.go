package fields_test

import (
	"encoding/json"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/statusguard/statusguard/internal/fields"
)

type pool struct {
	Nodes []string `json:"nodes"`
}

type cluster struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	Status struct {
		Required map[string]int  `json:"required"`
		Optional []string        `json:"optional,omitempty"`
		Unset    pool            `json:"unset,omitzero"`
		Raw      json.RawMessage `json:"raw"`
		Pools    []pool          `json:"pools"`
		Big      int64           `json:"big"`
	} `json:"status"`
}

func (c *cluster) DeepCopyObject() runtime.Object {
	out := *c
	out.Status.Pools = append([]pool(nil), c.Status.Pools...)
	return &out
}

func TestRequiredListsAndMapsAreSentEmptyRatherThanNull(t *testing.T) {
	c := &cluster{}
	c.Status.Pools, c.Status.Big = []pool{{}}, 1<<62+1
	encoded, err := fields.Of(c).Encode(c)
	got, _ := json.Marshal(encoded.Whole)
	if want := `{"big":4611686018427387905,"pools":[{"nodes":[]}],"raw":null,"required":{}}`; string(got) != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
	if c.Status.Required != nil || c.Status.Pools[0].Nodes != nil {
		t.Error("encoding edited the object")
	}
}
