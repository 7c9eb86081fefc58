package memory

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
)

func TestNarrowKeepsOnlyThePathsToWantedNodes(t *testing.T) {
	whole := must(structuralschema.NewStructural(gizmoSchema(t)))
	spec := narrow(whole, hasDefault).Properties["spec"]
	if got, want := slices.Sorted(maps.Keys(spec.Properties)), []string{"ports", "replicas", "zones"}; !slices.Equal(got, want) {
		t.Errorf("spec keeps %v, want %v", got, want)
	}
	if got := narrow(whole, func(*structuralschema.Structural) bool { return false }); got != nil {
		t.Errorf("with nothing wanted, got %v", got)
	}
}

func TestANarrowedSchemaDoesWhatTheWholeOneDoes(t *testing.T) {
	whole := must(structuralschema.NewStructural(gizmoSchema(t)))
	for _, body := range gizmoBodies {
		got, want := must(parse([]byte(body))), must(parse([]byte(body)))
		defaulting.Default(got, narrow(whole, hasDefault))
		defaulting.Default(want, whole)
		gotErr := objectmeta.Coerce(nil, got, narrow(whole, isEmbeddedResource), false, false)
		wantErr := objectmeta.Coerce(nil, want, whole, false, false)
		if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(gotErr, wantErr) {
			t.Errorf("%s gives %v (%v), want %v (%v)", body, got, gotErr, want, wantErr)
		}
	}
}

func TestHasNullLooksAtEveryDepth(t *testing.T) {
	for body, want := range map[string]bool{
		`{}`: false, `{"a":[],"b":{"c":["null",0,false]}}`: false,
		`{"a":1,"b":null}`: true, `{"a":[1,null]}`: true, `{"a":[{"b":{"c":null}}]}`: true,
	} {
		if got := hasNull(must(parse([]byte(body)))); got != want {
			t.Errorf("hasNull(%s) = %v, want %v", body, got, want)
		}
	}
}
