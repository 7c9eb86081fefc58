package snapshot

import (
	"encoding/json"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

func TestWhichListsLoseTheirOrder(t *testing.T) {
	var schema apiextensionsv1.JSONSchemaProps
	if err := json.Unmarshal([]byte(`{"properties": {
		"set": {"x-kubernetes-list-type": "set"},
		"atomic": {"x-kubernetes-list-type": "atomic"},
		"keyed": {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["key"]},
		"byName": {"additionalProperties": {"x-kubernetes-list-type": "set"}}
	}}`), &schema); err != nil {
		t.Fatal(err)
	}
	custom, pod := ListsInSchema(&schema), ListsInType(reflect.TypeFor[corev1.PodSpec]())
	for _, c := range []struct {
		lists    *Lists
		from, to string
	}{
		{custom, `{"set":[2,1]}`, `{"set":[1,2]}`},
		{custom, `{"atomic":[2,1],"plain":[2,1]}`, `{"atomic":[2,1],"plain":[2,1]}`},
		{custom, `{"keyed":[{"a":1,"key":2},{"a":2,"key":1}]}`, `{"keyed":[{"a":2,"key":1},{"a":1,"key":2}]}`},
		{custom, `{"byName":{"x":[2,1]}}`, `{"byName":{"x":[1,2]}}`},
		{pod, `{"volumes":[{"name":"b"},{"name":"a"}]}`, `{"volumes":[{"name":"a"},{"name":"b"}]}`},
		{pod, `{"containers":[{"args":["b","a"],"ports":[{"containerPort":2},{"containerPort":1}]}]}`,
			`{"containers":[{"args":["b","a"],"ports":[{"containerPort":1},{"containerPort":2}]}]}`},
		// These have a key, but their order matters.
		{pod, `{"containers":[{"env":[{"name":"b"},{"name":"a","value":"$(b)"}]}]}`, `{"containers":[{"env":[{"name":"b"},{"name":"a","value":"$(b)"}]}]}`},
		{pod, `{"initContainers":[{"name":"b"},{"name":"a"}]}`, `{"initContainers":[{"name":"b"},{"name":"a"}]}`},
	} {
		var value map[string]any
		if err := json.Unmarshal([]byte(c.from), &value); err != nil {
			t.Fatal(err)
		}
		c.lists.sort(value)
		if got, _ := json.Marshal(value); string(got) != c.to {
			t.Errorf("%s became %s, want %s", c.from, got, c.to)
		}
	}
}
