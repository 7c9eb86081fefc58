package memory

import (
	"testing"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

func TestGeneratedNamesAndUIDsDifferWithinARunAndRepeatAcrossRuns(t *testing.T) {
	s := newServer(t)
	generate := requestFor(store.Create, configMap, `{"metadata":{"generateName":"g-"}}`)
	generate.Name = ""
	first, second := must(s.Do(generate)).Stored, must(s.Do(generate)).Stored
	if first.GetName() == second.GetName() || first.GetUID() == second.GetUID() {
		t.Fatalf("%v is like %v", first.Object, second.Object)
	}

	if err := s.Reset(); err != nil {
		t.Fatal(err)
	}
	taken := requestFor(store.Create, configMap, `{"metadata":{"name":"`+first.GetName()+`"}}`)
	taken.Name = first.GetName()
	must(s.Do(taken))
	if got := must(s.Do(generate)).Stored; got.GetName() != second.GetName() || got.GetUID() != second.GetUID() {
		t.Errorf("with the first name taken, got %v, want %v", got.Object, second.Object)
	}
}

func TestANamesakeHasANewUIDAndResourceVersion(t *testing.T) {
	s := newServer(t)
	create := requestFor(store.Create, configMap, `{"metadata":{"name":"a"}}`)
	first := must(s.Do(create)).Stored
	must(s.Do(requestFor(store.Delete, configMap, "")))
	if second := must(s.Do(create)).Stored; second.GetUID() == first.GetUID() || second.GetResourceVersion() == first.GetResourceVersion() {
		t.Errorf("%v is like %v", second.Object, first.Object)
	}
}
