package status

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func TestSchemaAdviceIsOnlyForKeysThatDeriveCanSet(t *testing.T) {
	for path, want := range map[string]bool{
		"status.conditions[2].reason":           true,
		"conditions[0].severity":                true,
		"status.conditions[0].type":             false,
		"status.conditions[0].message":          false,
		"status.members.conditions[0].severity": false,
		"spec.conditions[0].operator":           false,
	} {
		err := apierrors.NewInvalid(schema.GroupKind{Kind: "Widget"}, "a", field.ErrorList{field.Required(field.NewPath(path), "")})
		if advice := schemaAdvice(err); (advice != "") != want {
			t.Errorf("%s: got the advice %q", path, advice)
		}
	}
}
