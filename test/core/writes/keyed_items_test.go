package writes_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/statusguard/statusguard/status"
	"github.com/statusguard/statusguard/test/core/rig"
)

type member struct {
	Name string `json:"name"`
	Zone string `json:"zone,omitempty"`
	Type string `json:"type,omitempty"`
}

type group struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Status            struct {
		ObservedGeneration int64              `json:"observedGeneration,omitempty"`
		Conditions         []metav1.Condition `json:"conditions,omitempty"`
		Nodes              []member           `json:"nodes,omitempty"`
		Upgrade            *member            `json:"upgrade,omitempty"`
		ByName             map[string]member  `json:"byName,omitempty"`
	} `json:"status,omitempty"`
}

// DeepCopyObject shares not even a string with g.
func (g *group) DeepCopyObject() runtime.Object {
	data, _ := json.Marshal(g)
	copied := &group{}
	_ = json.Unmarshal(data, copied)
	return copied
}

func newGroup(t *testing.T, keys string) rig.Own[*group] {
	return rig.NewOwn[*group](t, func(s *rig.SchemaProps) {
		var nodes rig.SchemaProps
		_ = json.Unmarshal([]byte(`{"type":"array","x-kubernetes-list-type":"map","x-kubernetes-list-map-keys":`+keys+`,
			"items":{"type":"object","required":["name"],"properties":{"name":{"type":"string"},"zone":{"type":"string","default":"z"},"type":{"type":"string"},"owner":{"type":"string"}}}}`), &nodes)
		s.Properties["nodes"] = nodes
		s.Properties["upgrade"] = *nodes.Items.Schema
		optional := nodes.Items.Schema.DeepCopy()
		optional.Required = nil
		s.Properties["byName"] = rig.SchemaProps{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Allows: true, Schema: optional}}
	})
}

func TestTypeOfAKeyedItemCanChange(t *testing.T) {
	o := newGroup(t, `["name"]`)
	set := func(kind string) func(context.Context, *group) error {
		return func(ctx context.Context, g *group) error {
			g.Status.Nodes = []member{{Name: "a", Zone: "z", Type: kind}}
			return rig.Mark(ctx, g)
		}
	}
	o.Must(o.Reconcile(set("Replica")))
	var err error
	for range 3 {
		err = o.Reconcile(set("Primary"))
	}
	if got := o.StoredJSON(o.Raw, "nodes"); err != nil || !strings.Contains(got, "Primary") {
		t.Errorf("stored %s with %s: %v", got, rig.Brief(rig.Stored(o.Rig, o.Raw)), err)
	}
}

func TestWhatWasFlushedAndGainedADefaultCanBeRemoved(t *testing.T) {
	for field, add := range map[string]func(*group){
		"nodes":   func(g *group) { g.Status.Nodes = []member{{Name: "a"}} },
		"upgrade": func(g *group) { g.Status.Upgrade = &member{Name: "a"} },
		"byName":  func(g *group) { g.Status.ByName = map[string]member{"a": {Name: "a"}} },
	} {
		t.Run(field, func(t *testing.T) {
			o := newGroup(t, `["name","zone"]`)
			err := o.Reconcile(func(ctx context.Context, g *group) error {
				add(g)
				o.Must(status.Flush(ctx))
				g.Status.Nodes, g.Status.Upgrade, g.Status.ByName = nil, nil, nil
				return rig.Mark(ctx, g)
			})
			if got := o.StoredJSON(o.Raw, field); got != "absent" || err != nil {
				t.Errorf("stored %s with %s: %v", got, rig.Brief(rig.Stored(o.Rig, o.Raw)), err)
			}
		})
	}
}
