package value

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func keyedBy(field string, names ...string) *ListKeys {
	keys := &ListKeys{}
	keys.reach(field).names = names
	return keys
}

func TestListKeysComeFromManagedFields(t *testing.T) {
	const managed = `{"f:status":{"f:plain":{},"f:pool":{"f:ports":{"k:{\"port\":1,\"protocol\":\"TCP\"}":{".":{},"f:peers":{"k:{\"name\":\"a\"}":{}}}}}}}`
	var fields metav1.FieldsV1
	if err := fields.UnmarshalJSON([]byte(managed)); err != nil {
		t.Fatal(err)
	}
	keys := KeysOfStatus(&metav1.ObjectMeta{ManagedFields: []metav1.ManagedFieldsEntry{{}, {FieldsV1: &fields}}})
	ports := keys.At("pool").At("ports")
	if got := slices.Concat(ports.names, ports.At("peers").names, keys.At("conditions").names); !slices.Equal(got, []string{"port", "protocol", "name", "type"}) || keys.At("plain").keyed() {
		t.Errorf("the keys are %v", got)
	}
}
