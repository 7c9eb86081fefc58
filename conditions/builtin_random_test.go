package conditions_test

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/randfill"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/property"
)

// anyContent is JSON made of the keys and values that the rules look at, in any arrangement.
func anyContent(depth int) property.Generator[any] {
	keys := property.SampledFrom(strings.Fields(`replicas updatedReplicas availableReplicas observedGeneration desiredNumberScheduled numberAvailable
		updatedNumberScheduled updateStrategy rollingUpdate partition paused suspend phase type status reason message conditions loadBalancer ingress ip
		containerStatuses initContainerStatuses state waiting template`))
	leaf := property.SampledFrom([]any{
		nil, true, int64(0), int64(1), int64(2), int64(-1), int64(1 << 31), int64(1<<31 - 1), 2, 1.5, "", "True", "False", "Ready", "Available", "Complete", "Failed",
		"Progressing", "ProgressDeadlineExceeded", "ReplicaFailure", "PodScheduled", "OnDelete", "LoadBalancer", "Bound", []string{"x"}, map[string]string{"type": "Ready"},
	})
	if depth == 0 {
		return leaf
	}
	inner := anyContent(depth - 1)
	return property.OneOf(leaf, property.MapOf(keys, inner, 5).AsAny(), property.SliceOfN(inner, 0, 3).AsAny())
}

func readEveryWay(obj metav1.Object) (verdicts []conditions.Verdict) {
	for _, conditionType := range []string{"Ready", "Available", "Complete"} {
		conditions.Mirror(newWidget("parent"), "Child", obj, conditionType)
		verdicts = append(verdicts, conditions.One(obj, conditionType), conditions.All([]metav1.Object{obj, obj}, conditionType), conditions.Any([]metav1.Object{obj}, conditionType))
	}
	return verdicts
}

func TestNoContentPanicsAReader(t *testing.T) {
	property.Check(t, func(t *property.T) {
		for _, kind := range slices.Sorted(maps.Keys(apiVersions)) {
			u := &unstructured.Unstructured{Object: map[string]any{"apiVersion": apiVersions[kind], "kind": kind, "metadata": map[string]any{"generation": int64(2)}}}
			u.Object["spec"], u.Object["status"] = anyContent(3).Draw(t, "spec"), anyContent(4).Draw(t, "status")
			for _, v := range readEveryWay(u) {
				if v.Failed && v.Status == metav1.ConditionTrue {
					t.Fatalf("%+v", v)
				}
			}
		}
	})
}

func TestRandomWorkloadsReadAlikeTypedAndUnstructured(t *testing.T) {
	property.Check(t, func(t *property.T) {
		kind := property.SampledFrom(slices.Sorted(maps.Keys(apiVersions))).Draw(t, "kind")
		u := &unstructured.Unstructured{}
		u.SetAPIVersion(apiVersions[kind])
		u.SetKind(kind)
		obj, err := typed(u)
		if err != nil {
			t.Fatal(err)
		}
		words := strings.Fields("True False Ready Available Complete Failed Progressing ProgressDeadlineExceeded ReplicaFailure PodScheduled OnDelete LoadBalancer Bound Lost")
		filler := randfill.NewWithSeed(property.IntRange[int64](0, 1<<30).Draw(t, "seed")).NilChance(0.3).NumElements(0, 3).MaxDepth(7).
			SkipFieldsWithPattern(regexp.MustCompile(`Template|Containers$|Volume|Resource|Selector|Policy|Ports|Affinity|Overhead|Capacity|Time|MaxSurge|MaxUnavailable`)).Funcs(
			func(n *int32, c randfill.Continue) { *n = int32(c.Intn(4)) - 1 },
			func(n *int64, c randfill.Continue) { *n = int64(c.Intn(2)) + 1 })
		for _, name := range []string{"Spec", "Status"} {
			part := reflect.ValueOf(obj).Elem().FieldByName(name)
			filler.Fill(part.Addr().Interface())
			reword(part, func() string { return property.SampledFrom(words).Draw(t, "word") })
		}
		obj.SetGeneration(2)
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
		if err != nil {
			t.Fatal(err)
		}
		u.Object = content
		u.SetAPIVersion(apiVersions[kind])
		u.SetKind(kind)
		if diff := cmp.Diff(readEveryWay(obj), readEveryWay(u)); diff != "" {
			t.Fatalf("(-typed +unstructured):\n%s", diff)
		}
	})
}

// reword replaces the strings in v, whatever their named types, with words that mean something.
func reword(v reflect.Value, word func() string) {
	switch v.Kind() {
	case reflect.String:
		if v.CanSet() && v.String() != "" {
			v.SetString(word())
		}
	case reflect.Pointer:
		reword(v.Elem(), word)
	case reflect.Slice:
		for i := range v.Len() {
			reword(v.Index(i), word)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			reword(v.Field(i), word)
		}
	default:
	}
}
