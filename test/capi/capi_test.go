package capi_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clusterv1beta1 "sigs.k8s.io/cluster-api/api/core/v1beta1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	upstream "sigs.k8s.io/cluster-api/util/conditions"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/conditions/capi"
	"github.com/statusguard/statusguard/internal/property"
)

const staleReady = "Condition Ready not yet reported for the current generation"

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func equal[V any](t failer, want, got V) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got):\n%s", diff)
	}
}

func verdict(status metav1.ConditionStatus, reason, message string) conditions.Verdict {
	return conditions.Verdict{Status: status, Reason: reason, Message: message}
}

func content(c *metav1.Condition) conditions.Verdict { return verdict(c.Status, c.Reason, c.Message) }

func machine(name string, ready metav1.ConditionStatus, message string) *clusterv1.Machine {
	m := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, Generation: 1}}
	if ready != "" {
		upstream.Set(m, metav1.Condition{Type: "Ready", Status: ready, Reason: "Because", Message: message})
	}
	return m
}

func asUnstructured(t failer, obj runtime.Object, kind string) *unstructured.Unstructured {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	if err != nil {
		t.Fatalf("%v", err)
	}
	u := &unstructured.Unstructured{Object: fields}
	u.SetKind(kind)
	return u
}

// drawMachine has each of the conditions A to D or not, all at generation 2
// unless stale ones are wanted.
func drawMachine(t *property.T, name string, stale bool) *clusterv1.Machine {
	m := machine(name, "", "")
	m.Generation = 2
	if property.Bool().Draw(t, "control plane") {
		m.Labels = map[string]string{clusterv1.MachineControlPlaneLabel: ""}
	}
	for _, conditionType := range []string{"A", "B", "C", "D"} {
		c := metav1.Condition{Type: conditionType, Reason: "Because", ObservedGeneration: 2, LastTransitionTime: metav1.Unix(1, 0)}
		c.Status = property.SampledFrom([]metav1.ConditionStatus{"True", "False", "Unknown", ""}).Draw(t, "status")
		c.Message = property.SampledFrom([]string{"", "one", "two", "three", "* a\n* b", "x\ny"}).Draw(t, "message")
		if stale && property.Bool().Draw(t, "stale") {
			c.ObservedGeneration = 1
		}
		if c.Status != "" {
			m.Status.Conditions = append(m.Status.Conditions, c)
		}
	}
	return m
}

func drawMachines(t *property.T, stale bool) []*clusterv1.Machine {
	machines := make([]*clusterv1.Machine, property.IntRange(1, 9).Draw(t, "count"))
	for i := range machines {
		machines[i] = drawMachine(t, fmt.Sprint("m", i), stale)
	}
	return machines
}

func declared() conditions.Set {
	return conditions.NewSet("Ready", conditions.Positive("B"), conditions.Negative("C"), conditions.Positive("A"), conditions.Informational("D"))
}

func TestFreshInputsGiveClusterAPIsOwnAnswer(t *testing.T) {
	property.Check(t, func(t *property.T) {
		machines, negative := drawMachines(t, false), property.Bool().Draw(t, "negative")
		var polarity upstream.NegativePolarityConditionTypes
		if negative {
			polarity = append(polarity, "A")
		}
		summary, err := upstream.NewSummaryCondition(machines[0], "Ready", upstream.ForConditionTypes{"B", "C", "A"},
			upstream.NegativePolarityConditionTypes{"C"}, upstream.IgnoreTypesIfMissing{"C"})
		equal(t, nil, err)
		aggregate, err := upstream.NewAggregateCondition(machines, "A", polarity)
		equal(t, nil, err)
		mirror := upstream.NewMirrorCondition(machines[0], "A")

		var typed, loose []metav1.Object
		for _, m := range machines {
			typed, loose = append(typed, m), append(loose, asUnstructured(t, m, "Machine"))
		}
		for _, objs := range [][]metav1.Object{typed, loose} {
			equal(t, content(summary), capi.Summarizer()(declared(), objs[0]))
			parent := &clusterv1.Cluster{}
			capi.Mirror(parent, "Mirrored", objs[0], "A")
			equal(t, content(mirror), content(upstream.Get(parent, "Mirrored")))
			shuffled := property.Permutation(objs).Draw(t, "order")
			equal(t, content(aggregate), capi.Aggregate(shuffled, "A", capi.AggregateOptions{Negative: negative}))
		}
	})
}

func TestANegativeConditionStillCountsOnAMachineThatIsBeingDeleted(t *testing.T) {
	m := machine("a", "", "")
	m.DeletionTimestamp = new(metav1.Unix(1, 0))
	upstream.Set(m, metav1.Condition{Type: "Deleting", Status: metav1.ConditionTrue, Reason: "Draining"})
	equal(t, metav1.ConditionTrue, capi.Aggregate([]*clusterv1.Machine{m}, "Deleting", capi.AggregateOptions{Negative: true}).Status)
}

func TestStatusAlwaysAgreesWithPackageConditionsAndInputsAreUntouched(t *testing.T) {
	property.Check(t, func(t *property.T) {
		machines := drawMachines(t, true)
		if property.Bool().Draw(t, "deleting") {
			machines[0].DeletionTimestamp = new(metav1.Unix(1, 0))
		}
		before := machines[0].DeepCopy()
		equal(t, declared().Summarize(machines[0]).Status, capi.Summarizer()(declared(), machines[0]).Status)

		expect := property.IntRange(0, 10).Draw(t, "expect")
		some := machines[:property.IntRange(0, len(machines)).Draw(t, "found")]
		equal(t, conditions.All(some, "A", conditions.Expect(expect)).Status,
			capi.Aggregate(some, "A", capi.AggregateOptions{Expected: new(int32(expect))}).Status)

		parent := &clusterv1.Cluster{}
		capi.Mirror(parent, "Mirrored", machines[0], "A")
		equal(t, conditions.One(machines[0], "A").Status, conditions.StatusOf(parent, "Mirrored"))
		equal(t, before, machines[0])
	})
}

func TestSummaryEdges(t *testing.T) {
	stale := machine("m", "False", "old news")
	stale.Generation++
	named := capi.Summarizer(capi.SummaryOptions{Reasons: capi.Reasons{True: "all good", False: "NotReady"}})
	set := func(members ...conditions.Member) conditions.Set { return conditions.NewSet("Available", members...) }

	equal(t, verdict("True", "AllGood", ""), named(set(), stale))
	equal(t, verdict("True", "InfoReported", ""), capi.Summarizer()(set(conditions.Negative("Degraded")), stale))
	equal(t, verdict("False", "NotReady", "* Ready: no"), named(set(conditions.Positive("Ready")), machine("m", "False", "no")))
	equal(t, verdict("Unknown", "UnknownReported", "* Ready: Condition not yet reported for the current generation"), named(set(conditions.Negative("Ready")), stale))
	equal(t, "Unknown", named(set(), (*clusterv1.Machine)(nil)).Status)

	if got := named(set(conditions.Positive("Available")), stale); got.Status != "Unknown" || !strings.Contains(got.Message, "cannot include Available") {
		t.Errorf("a summary of itself gave %+v", got)
	}
	if got := named(set(conditions.Positive("Ready")), machine("m", "False", strings.Repeat("é", 20000))).Message; len(got) > 32768 || !strings.HasSuffix(got, "[cut]") {
		t.Errorf("a long message was not cut: %d bytes", len(got))
	}
}

func TestAggregateEdges(t *testing.T) {
	type list = []*clusterv1.Machine
	up, down, elsewhere := machine("a", "True", "fine"), machine("b", "False", "no"), machine("b", "False", "never")
	elsewhere.Namespace = "other"
	none, three := new(int32(0)), new(int32(3))
	for name, tc := range map[string]struct {
		objs    list
		options capi.AggregateOptions
		want    conditions.Verdict
	}{
		"empty":                   {nil, capi.AggregateOptions{}, verdict("Unknown", "TooFewObjects", "* Found 0 of 1 expected objects")},
		"scaled to zero":          {nil, capi.AggregateOptions{Expected: none}, verdict("True", "InfoReported", "")},
		"negative, none expected": {nil, capi.AggregateOptions{Expected: none, Negative: true, Reasons: capi.Reasons{False: "NotDeleting"}}, verdict("False", "NotDeleting", "")},
		"negative, too few":       {list{down}, capi.AggregateOptions{Expected: three, Negative: true}, verdict("Unknown", "TooFewObjects", "* Found 1 of 3 expected objects")},
		"too few":                 {list{up}, capi.AggregateOptions{Expected: three, Reasons: capi.Reasons{Unknown: "ReadyUnknown"}}, verdict("Unknown", "ReadyUnknown", "* Found 1 of 3 expected objects")},
		"too few, and an issue":   {list{up, down}, capi.AggregateOptions{Expected: three}, verdict("False", "IssuesReported", "* Found 2 of 3 expected objects\n* Machine b: no")},
		"a nil object":            {list{up, nil}, capi.AggregateOptions{}, verdict("Unknown", "UnknownReported", "* Machine (missing): Condition Ready not yet reported")},
		"namesakes":               {list{elsewhere, down}, capi.AggregateOptions{}, verdict("False", "IssuesReported", "* Machine default/b: no\n* Machine other/b: never")},
	} {
		t.Run(name, func(t *testing.T) {
			given := slices.Clone(tc.objs)
			equal(t, tc.want, capi.Aggregate(tc.objs, "Ready", tc.options))
			equal(t, given, tc.objs)
		})
	}
	equal(t, "Unknown", capi.Aggregate([]metav1.Object{nil}, "Ready").Status)
}

func TestSeveralOptionsAddUp(t *testing.T) {
	got := capi.Aggregate([]*clusterv1.Machine{machine("a", "True", "")}, "Ready",
		capi.AggregateOptions{Expected: new(int32(3))}, capi.AggregateOptions{Reasons: capi.Reasons{Unknown: "ReadyUnknown"}})
	equal(t, verdict("Unknown", "ReadyUnknown", "* Found 1 of 3 expected objects"), got)
}

func TestBuiltInKindsAndPlainFields(t *testing.T) {
	d := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "web", Generation: 2}}
	d.Status = appsv1.DeploymentStatus{ObservedGeneration: 2, Conditions: []appsv1.DeploymentCondition{{Type: "Available", Status: "False", Message: "no pods"}}}
	equal(t, "* Deployment web: no pods", capi.Aggregate([]*appsv1.Deployment{d}, "Available").Message)
	other := d.DeepCopy()
	other.Name = "worker"
	equal(t, "* Deployments web, worker: is rolling out: 0 of 1 Pods are updated", capi.Aggregate([]*appsv1.Deployment{d, other}, "Ready").Message)

	parent := &struct {
		metav1.ObjectMeta `json:"metadata"`
		Status            struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}{}
	capi.Mirror(parent, "Web", d, "Available")
	equal(t, verdict("False", upstream.NoReasonReported, "no pods"), content(&parent.Status.Conditions[0]))
	equal(t, "* Web: no pods", capi.Summarizer()(conditions.NewSet("Ready", conditions.Positive("Web")), parent).Message)

	d.Generation++
	equal(t, "* Deployment web: "+staleReady, capi.Aggregate([]*appsv1.Deployment{d}, "Ready").Message)
}

func TestMirrorFallsBackOnlyWhenAbsentAndTakesTheParentsGeneration(t *testing.T) {
	stale := machine("m", "True", "")
	stale.Generation++
	fallback := verdict("True", "Assumed", "from the status fields")
	for child, want := range map[*clusterv1.Machine]conditions.Verdict{
		nil: fallback, machine("m", "", ""): fallback,
		machine("m", "False", "no"): verdict("False", "Because", "no"),
		stale:                       verdict("Unknown", "Stale", staleReady),
	} {
		parent := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Generation: 7}}
		capi.Mirror(parent, "Mirrored", child, "Ready", capi.MirrorOptions{Fallback: fallback})
		equal(t, want, content(upstream.Get(parent, "Mirrored")))
		equal(t, 7, upstream.Get(parent, "Mirrored").ObservedGeneration)
	}
}

func TestV1Beta1ObjectsAreReadAsClusterAPIReadsThem(t *testing.T) {
	old := &clusterv1beta1.Machine{ObjectMeta: metav1.ObjectMeta{Name: "m", Generation: 1}}
	old.Status.ObservedGeneration = 1
	old.Status.Conditions = clusterv1beta1.Conditions{{Type: "Ready", Status: "True"}}
	check := func(want conditions.Verdict) {
		t.Helper()
		before, loose := old.DeepCopy(), asUnstructured(t, old, "Machine")
		for _, child := range []metav1.Object{old, loose} {
			parent := &clusterv1.Cluster{}
			capi.Mirror(parent, "Ready", child, "Ready")
			equal(t, want, content(upstream.Get(parent, "Ready")))
		}
		equal(t, before, old)
		if want.Reason != "Stale" {
			theirs, err := upstream.NewMirrorConditionFromUnstructured(loose, "Ready")
			equal(t, nil, err)
			equal(t, want, content(theirs))
		}
	}
	check(verdict("True", upstream.NoReasonReported, ""))
	old.SetV1Beta2Conditions([]metav1.Condition{{Type: "Ready", Status: "False", Reason: "Newer"}})
	check(verdict("False", "Newer", ""))
	old.Generation++
	check(verdict("Unknown", "Stale", staleReady))
}

func TestMalformedStatusIsUnknown(t *testing.T) {
	for _, status := range []any{nil, "text", map[string]any{"v1beta2": 1}, map[string]any{"v1beta2": map[string]any{
		"conditions": []any{1, map[string]any{"type": "Ready", "status": true, "observedGeneration": "x"}},
	}}} {
		u := &unstructured.Unstructured{Object: map[string]any{"status": status}}
		equal(t, "Unknown", capi.Aggregate([]metav1.Object{u}, "Ready").Status)
	}
}
