package memory

import (
	"strconv"
	"strings"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
)

func TestPartsAcceptWhatTheRealValidatorPasses(t *testing.T) {
	props := gizmoSchema(t)
	whole, _, err := validation.NewSchemaValidator(props)
	if err != nil {
		t.Fatal(err)
	}
	parts := splitSchema(props, &passedValues{})
	for _, first := range gizmoBodies {
		for _, second := range append(gizmoBodies, `{"metadata":{"name":"a"}}`, `{"metadata":{"name":"far too long"}}`) {
			value := merge(must(parse([]byte(first))), must(parse([]byte(second))))
			if got, want := parts.accepts(value), whole.Validate(value).IsValid(); got != want {
				t.Errorf("accepts(%v) = %v, want %v", value, got, want)
			}
		}
	}
}

func TestPassedValuesAreBounded(t *testing.T) {
	passed := &passedValues{}
	part := splitSchema(&apiextensions.JSONSchemaProps{Type: "string"}, passed)
	const size = 1 << 16
	for i := range 3 * maxPassedBytes / size {
		part.accepts(strings.Repeat("x", size) + strconv.Itoa(i))
		if n := len(passed.values); n == 0 || n*size > maxPassedBytes {
			t.Fatalf("after %d values, %d are held", i+1, n)
		}
	}
}
