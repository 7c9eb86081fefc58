package fields_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/randfill"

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
	got, _ := json.Marshal(encoded)
	if want := `{"big":4611686018427387905,"pools":[{"nodes":[]}],"raw":null,"required":{}}`; string(got) != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
	if c.Status.Required != nil || c.Status.Pools[0].Nodes != nil {
		t.Error("encoding edited the object")
	}
}

type standard struct {
	metav1.TypeMeta
	metav1.ObjectMeta
	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (s *standard) DeepCopyObject() runtime.Object {
	out := *s
	out.Status.Conditions = slices.Clone(s.Status.Conditions)
	return &out
}

func TestConditionsAreEncodedAsByJSON(t *testing.T) {
	var filled metav1.Condition
	randfill.NewWithSeed(1).NilChance(0).Fill(&filled)
	s := &standard{}
	s.Status.Conditions = []metav1.Condition{filled, {}, {
		Type: "a\xff\xfeb", Message: "<\u2028\x00\"\xc3", ObservedGeneration: 1<<62 + 1,
		LastTransitionTime: metav1.NewTime(time.Date(2020, 1, 1, 0, 0, 0, 999, time.FixedZone("", 3600))),
	}}
	var want map[string]any
	data, _ := json.Marshal(s.Status)
	if err := kjson.Unmarshal(data, &want); err != nil {
		t.Fatal(err)
	}
	if got, err := fields.Of(s).Encode(s); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v\nwant %v", got, err, want)
	}
	if len(s.Status.Conditions) != 3 {
		t.Error("encoding edited the object")
	}
}
