package writes_test

import (
	"context"
	"maps"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/core/rig"
)

// fleet has structs in a map and in two lists. Its CRD gives each a default and a key of
// another writer's, neither of which the function sets.
type fleet struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Status            struct {
		ObservedGeneration int64              `json:"observedGeneration,omitempty"`
		Conditions         []metav1.Condition `json:"conditions,omitempty"`
		ByName             map[string]ship    `json:"byName,omitempty"`
		Keyed              []ship             `json:"keyed,omitempty"`
		Plain              []ship             `json:"plain,omitempty"`
	} `json:"status"`
}

type ship struct {
	ID    string `json:"id"`
	State string `json:"state,omitempty"`
	Flag  string `json:"flag,omitempty"`
}

func (f *fleet) DeepCopyObject() runtime.Object {
	out := *f
	f.DeepCopyInto(&out.ObjectMeta)
	s := &out.Status
	s.Conditions, s.ByName, s.Keyed, s.Plain = slices.Clone(s.Conditions), maps.Clone(s.ByName), slices.Clone(s.Keyed), slices.Clone(s.Plain)
	return &out
}

func newFleet(t *testing.T, edits ...func(*status.Options[*fleet])) rig.Own[*fleet] {
	const item = `{type: object, required: [id], properties: {id: {type: string}, state: {type: string}, flag: {type: string, default: none}, pilot: {type: string}}}`
	return rig.NewOwn(t, func(s *rig.SchemaProps) {
		parse := (&rig.Rig{T: t}).ParseSchema
		s.Properties["byName"] = parse(`{type: object, additionalProperties: ` + item + `}`)
		s.Properties["keyed"] = parse(`{type: array, x-kubernetes-list-type: map, x-kubernetes-list-map-keys: [id], items: ` + item + `}`)
		s.Properties["plain"] = parse(`{type: array, items: ` + item + `}`)
	}, edits...)
}

// thenMark is a function that makes an edit and succeeds.
func thenMark(edit func(context.Context, *fleet)) func(context.Context, *fleet) error {
	return func(ctx context.Context, f *fleet) error {
		edit(ctx, f)
		return rig.Mark(ctx, f)
	}
}
