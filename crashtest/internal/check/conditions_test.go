package check

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

type typed[C any] struct {
	metav1.TypeMeta
	Status *struct{ Conditions []C }
}

func (o *typed[C]) DeepCopyObject() runtime.Object { return o }

// edit changes the conditions of an object at generation 2.
func edit(kind, before, after string) cluster.Change {
	object := func(words string) *store.Object {
		o := store.NewObject(map[string]any{"status": map[string]any{"conditions": conditions(words)}})
		o.SetGroupVersionKind(widgets.GroupVersion().WithKind(kind))
		if kind == "Pod" {
			o.SetAPIVersion("v1")
		}
		o.SetGeneration(2)
		return o
	}
	return cluster.Change{Before: object(before), After: object(after)}
}

func TestValidConditions(t *testing.T) {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypeWithName(widgets.GroupVersion().WithKind("Standard"), &typed[metav1.Condition]{})
	scheme.AddKnownTypeWithName(widgets.GroupVersion().WithKind("Own"), &typed[*struct{ Type, Status string }]{})
	for _, c := range []struct {
		kind           string
		assumeStandard bool
		before, after  string
		want           string
	}{
		{"Standard", false, "", "Ready=True:Done", "<nil>"},
		{"Standard", false, "", "Ready=True", "reason: Required"},
		{"Standard", false, "", "Ready=True:not-a-word", "reason: Invalid"},
		{"Standard", false, "Ready=True:Done", "Ready=True:Done Ready=True:Done", "Duplicate"},
		{"Standard", false, "Ready=True", "Ready=True", "<nil>"},
		{"Standard", false, "Approved=True", "Approved=True Ready=True:Done", "<nil>"},
		{"Own", true, "", "Ready=True:not-a-word", "<nil>"},
		{"Own", true, "", "Ready=True Ready=False", "Duplicate"},
		{"Own", true, "", "=True", "type: Required"},
		{"Own", true, "", "Ready=", "status: Unsupported"},
		{"Untyped", false, "", "Ready=True", "<nil>"},
		{"Untyped", true, "", "Ready=True", "reason: Required"},
		{"Pod", true, "", "Ready=True Ready=False", "<nil>"},
	} {
		if err := ValidConditions(scheme, edit(c.kind, c.before, c.after), c.assumeStandard); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func TestOnlyTheWriteThatSetsAHighStampIsBlamed(t *testing.T) {
	for change, blamed := range map[[2]string]bool{
		{"", "Ready=True@2"}: false, {"", "Ready=True@3"}: true, {"Ready=True@3", "Ready=False@3"}: false, {"Ready=True@3", "Ready=True@4"}: true,
	} {
		if err := StampsWithinGeneration(edit("Widget", change[0], change[1])); (err != nil) != blamed {
			t.Errorf("%q: got %v", change, err)
		}
	}
}
