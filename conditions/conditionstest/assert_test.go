package conditionstest_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/statusguard/statusguard/conditions"
	ct "github.com/statusguard/statusguard/conditions/conditionstest"
)

type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (w *Widget) DeepCopyObject() runtime.Object {
	out := *w
	w.DeepCopyInto(&out.ObjectMeta)
	out.Status.Conditions = slices.Clone(w.Status.Conditions)
	return &out
}

type recorder struct {
	text  string
	fatal bool
}

func (*recorder) Helper()                             {}
func (r *recorder) Errorf(format string, args ...any) { r.text += fmt.Sprintf(format, args...) }
func (r *recorder) Fatalf(format string, args ...any) { r.fatal = true; r.Errorf(format, args...) }

func (r *recorder) wantFailure(t *testing.T, fatal bool, fragments ...string) {
	t.Helper()
	if r.fatal != fatal {
		t.Errorf("fatal = %v, want %v", r.fatal, fatal)
	}
	for _, fragment := range fragments {
		if !strings.Contains(r.text, fragment) {
			t.Errorf("the failure lacks %q:\n%s", fragment, r.text)
		}
	}
}

func widget(generation int64) *Widget {
	return &Widget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "w", UID: "a", Generation: generation}}
}

func ready(generation int64) *Widget {
	w := widget(generation)
	conditions.MarkTrue(w, "Ready", "Done", "")
	return w
}

func TestAssertAndGomegaAgreeAndShowEveryCondition(t *testing.T) {
	w := widget(1)
	conditions.MarkTrue(w, "Old", "Earlier", "")
	w.Generation++
	conditions.MarkTrue(w, "Up", "Running", "100% up")
	conditions.MarkFalse(w, "Down", "Broken", "two\nlines")
	conditions.MarkUnknown(w, "Maybe", "Pending", "")

	for _, tc := range []struct {
		want ct.Expectation
		why  string
	}{
		{ct.True("Up"), ""},
		{ct.True("Up").WithReason("Running").WithMessageContaining("0% u"), ""},
		{ct.False("Down"), ""},
		{ct.Unknown("Maybe"), ""},
		{ct.Absent("None"), ""},
		{ct.True("Old").Stale().WithReason("Earlier"), ""},
		{ct.True("Down"), `its status is "False"`},
		{ct.False("Maybe"), `its status is "Unknown"`},
		{ct.True("Up").WithReason("Run"), `its reason is "Running"`},
		{ct.True("Up").WithReason(""), `its reason is "Running"`},
		{ct.True("Up").WithMessageContaining("down"), "its message does not contain"},
		{ct.True("Old"), "it is stale"},
		{ct.Unknown("Old"), "it is stale"},
		{ct.False("Old").Stale(), `its status is "True"`},
		{ct.True("Up").Stale(), "it is fresh"},
		{ct.Unknown("None"), "it is absent"},
		{ct.Absent("Old"), "it is present"},
	} {
		t.Run(tc.want.String(), func(t *testing.T) {
			var plain, matched, negated recorder
			ct.Assert(&plain, w, tc.want)
			gomega.NewWithT(&matched).Expect(w).To(tc.want)
			gomega.NewWithT(&negated).Expect(*w).NotTo(tc.want)
			all := []string{tc.why, tc.want.String(), "1 (stale)", `"100% up"`, `"two\nlines"`, "Pending"}
			passed := plain.text + matched.text
			if tc.why == "" {
				negated.wantFailure(t, true, all...)
			} else {
				plain.wantFailure(t, false, all...)
				matched.wantFailure(t, true, all...)
				passed = negated.text
			}
			if passed != "" {
				t.Errorf("unexpected failure: %s", passed)
			}
		})
	}
}

func TestBuiltInAndUnstructuredObjectsUseTheTopLevelGeneration(t *testing.T) {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "d", Generation: 2}}
	d.Status = appsv1.DeploymentStatus{ObservedGeneration: 1, Conditions: []appsv1.DeploymentCondition{{Type: "Available", Status: "True"}}}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(d)
	if err != nil {
		t.Fatal(err)
	}
	for _, obj := range []metav1.Object{d, &unstructured.Unstructured{Object: content}} {
		var r recorder
		ct.Assert(&r, obj, ct.True("Available"))
		r.wantFailure(t, false, "generation 2, status.observedGeneration 1", "- (stale)")
	}
}

func TestMisuseFailsWithItsCause(t *testing.T) {
	for want, misuse := range map[string]func(*recorder){
		"nothing is expected":     func(r *recorder) { ct.Assert(r, widget(1)) },
		"names no condition":      func(r *recorder) { ct.Assert(r, widget(1), ct.Expectation{}) },
		"cannot have a reason":    func(r *recorder) { ct.Assert(r, widget(1), ct.Absent("A").WithReason("B")) },
		"the object is nil":       func(r *recorder) { ct.Assert(r, (*Widget)(nil), ct.Absent("A")) },
		"object is nil":           func(r *recorder) { gomega.NewWithT(r).Expect(nil).NotTo(ct.True("A")) },
		"not a Kubernetes object": func(r *recorder) { gomega.NewWithT(r).Expect([]metav1.Condition{}).NotTo(ct.True("A")) },
		"the client is nil":       func(r *recorder) { ct.Wait(t.Context(), r, nil, widget(1), ct.True("A")) },
		"has no name":             func(r *recorder) { ct.Wait(t.Context(), r, script(), &Widget{}, ct.True("A")) },
		"cannot read Widget default/w": func(r *recorder) {
			ct.Wait(t.Context(), r, script(runtime.NewMissingKindErr("{}")), widget(1), ct.True("A"))
		},
	} {
		var r recorder
		misuse(&r)
		r.wantFailure(t, true, want)
	}
}

func TestCheckReturnsWhatAssertWouldReport(t *testing.T) {
	obj := &corev1.Service{}
	conditions.MarkFalse(obj, "Ready", "DiskFull", "")
	if err := ct.Check(obj, ct.False("Ready")); err != nil {
		t.Error(err)
	}
	if err := ct.Check(obj, ct.True("Ready")); err == nil || !strings.Contains(err.Error(), "DiskFull") {
		t.Errorf("got %v", err)
	}
	if ct.Check(obj) == nil {
		t.Error("expecting nothing passed")
	}
}

func TestAFailureSaysHowFarARolloutHasCome(t *testing.T) {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "web", Generation: 1}, Status: appsv1.DeploymentStatus{ObservedGeneration: 1}}
	if err := ct.Check(d, ct.True("Ready")); err == nil || !strings.Contains(err.Error(), "Deployment web is rolling out: 0 of 1 Pods are updated") {
		t.Errorf("got %v", err)
	}
}
