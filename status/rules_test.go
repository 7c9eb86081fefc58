package status_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields/shapes"
	"github.com/statusguard/statusguard/internal/sample"
	"github.com/statusguard/statusguard/status"
)

// choosy has accessors that know only the operator's own conditions.
type choosy struct{ sample.Widget }

func (c *choosy) DeepCopyObject() runtime.Object {
	return &choosy{*c.Widget.DeepCopyObject().(*sample.Widget)}
}
func (c *choosy) GetConditions() []metav1.Condition { return c.Status.Conditions }
func (c *choosy) SetConditions(list []metav1.Condition) {
	c.Status.Conditions = nil
	for _, condition := range list {
		if condition.Type == "Ready" || condition.Type == "Provisioned" {
			c.Status.Conditions = append(c.Status.Conditions, condition)
		}
	}
}

// timeless has no generation anywhere in its status.
type timeless struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		Conditions []shapes.Classic `json:"conditions"`
	} `json:"status"`
}

func (o *timeless) DeepCopyObject() runtime.Object {
	out := *o
	out.Status.Conditions = append([]shapes.Classic(nil), o.Status.Conditions...)
	return &out
}

type (
	bare    = shapes.Kind[[]shapes.Bare]
	classic = shapes.Kind[[]shapes.Classic]
)

func clientOfOwnKinds() client.Client {
	c, _ := sample.Client()
	for kind, obj := range map[string]runtime.Object{"Choosy": &choosy{}, "Timeless": &timeless{}, "Bare": &bare{}, "Classic": &classic{}} {
		c.Scheme().AddKnownTypeWithName(schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: kind}, obj)
	}
	return c
}

func TestNewGuardRefusesAContractThatCannotWork(t *testing.T) {
	c := clientOfOwnKinds()
	type options = status.Options[*sample.Widget]
	set := conditions.NewSet("Ready", conditions.Positive("Provisioned"), conditions.Negative("Degraded"))
	degraded, provisioned := []string{"Degraded"}, []string{"Provisioned"}
	_, noSummary := status.NewGuard(c, options{Conditions: conditions.NewSet("", conditions.Positive("Provisioned")), WrittenByOthers: provisioned})
	for want, err := range map[string]error{
		"make them keep conditions of every type":          refusal(c, status.Options[*choosy]{DisableKstatus: true}),
		"make it a string":                                 refusal(c, status.Options[*shapes.Kind[[]shapes.Boolean]]{}),
		"add a reason to the condition type":               refusal(c, status.Options[*bare]{Conditions: set, FailureCondition: "Degraded"}),
		"has no integer status.observedGeneration: add":    refusal(c, status.Options[*timeless]{ObservedGeneration: status.GenerationOnEveryPass}),
		"last reset: add observedGeneration":               refusal(c, status.Options[*timeless]{WrittenByOthers: provisioned}),
		"or let a primary guard keep":                      refusal(c, status.Options[*classic]{WrittenByOthers: provisioned, ObservedGeneration: status.GenerationSetByBody}),
		"set Options.ObservedGeneration on the primary":    refusal(c, options{Secondary: true, ObservedGeneration: status.GenerationSetByBody}),
		"use one of the GenerationPolicy constants":        refusal(c, options{ObservedGeneration: 9}),
		"use zero to tolerate no error":                    refusal(c, options{TolerateErrorsFor: -1}),
		"FailureReasons: set Options.FailureCondition too": refusal(c, options{FailureReasons: []string{"Quota"}}),
		`not a valid reason: use "DiskFull"`:               refusal(c, options{Conditions: set, FailureCondition: "Degraded", FailureReasons: []string{"disk full"}}),
		`"Degraded" in Options.AlwaysPresent is no`:        refusal(c, options{AlwaysPresent: degraded}),
		"positive inputs are always present":               refusal(c, options{AlwaysPresent: provisioned}),
		`add conditions.Positive("Degraded")`:              refusal(c, options{WrittenByOthers: degraded}),
		"take it out of Options.FailureCondition":          refusal(c, options{Conditions: set, WrittenByOthers: degraded, FailureCondition: "Degraded"}),
		"give Options.Conditions one":                      noSummary,
		`"Ready" is both declared and retired`:             refusal(c, options{Retired: []string{"Ready"}}),
		"set Options.DisableKstatus too":                   refusal(c, options{Retired: []string{status.ConditionStalled}}),
		"retire it there":                                  refusal(c, options{Secondary: true, Retired: []string{status.ConditionPaused}}),
		"use zero for no deadline":                         refusal(c, options{ProgressDeadline: -1}),
		"set Options.ProgressDeadline on the primary":      refusal(c, options{ProgressDeadline: 1, Secondary: true}),
		"leave out Options.DisableKstatus":                 refusal(c, options{ProgressDeadline: 1, DisableKstatus: true}),
		"add lastTransitionTime and reason":                refusal(c, status.Options[*bare]{ProgressDeadline: 1}),
		"which generation Options.ProgressDeadline":        refusal(c, status.Options[*timeless]{ProgressDeadline: 1}),
		"one of Options.Retired is empty":                  refusal(c, options{Retired: []string{""}}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// unlikeRoute has parents in a form of its own.
type unlikeRoute struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Status            struct {
		Parents []struct {
			Name       string             `json:"name"`
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"parents"`
	} `json:"status"`
}

func (r *unlikeRoute) DeepCopyObject() runtime.Object { return ptr.To(*r) }

func errorOf[T client.Object](c client.Client, options status.Options[T]) error {
	_, err := status.NewGuard(c, options)
	return err
}

func TestNewGuardRefusesOptionsThatDoNotGoWithTheShape(t *testing.T) {
	c := clientOfOwnKinds()
	c.Scheme().AddKnownTypeWithName(schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Unlike"}, &unlikeRoute{})
	type (
		options = status.Options[*sample.Widget]
		app     = status.Options[*sample.Application]
		route   = status.Options[*sample.Route]
	)
	set := conditions.NewSet("Ready", conditions.Positive("Done"), conditions.Negative("Failed"), conditions.Negative("Paused"))
	entries := func(set conditions.Set, field string) status.Parents {
		return status.Parents{Controller: "example.com/ours", Conditions: set, Field: field}
	}
	for want, err := range map[string]error{
		"leave out Options.Summarize":              errorOf(c, options{Conditions: set.WithOwnSummary(), Summarize: conditions.Set.Summarize}),
		"cannot be the function's own":             errorOf(c, options{Conditions: set.WithOwnSummary(), WrittenByOthers: []string{"Done"}}),
		"one error would fail the object for good": errorOf(c, options{Conditions: set.WithFinal("Failed"), FailureCondition: "Failed"}),
		`"Done" is final, and the guard resets`:    errorOf(c, options{Conditions: set.WithFinal("Done"), WrittenByOthers: []string{"Done"}}),
		"leave out Options.KeepSummaryOnFailure":   errorOf(c, options{Conditions: set.WithFinal("Ready"), FailureCondition: "Failed", KeepSummaryOnFailure: true}),
		"take Paused out of WithFinal":             errorOf(c, options{Conditions: set.WithFinal("Paused")}),
		"has no positive input":                    errorOf(c, options{Conditions: conditions.NewSet("Done", conditions.Negative("Failed")).WithFinal("Done")}),
		"and not in both":                          errorOf(c, status.Options[*unstructured.Unstructured]{Conditions: set, Parents: entries(set, "")}),
		"declares no conditions":                   errorOf(c, options{Conditions: conditions.Set{}.WithOwnSummary()}),

		"or leave out Options.Conditions":         errorOf(c, app{Conditions: set}),
		"nothing for Options.Summarize to add up": errorOf(c, app{Summarize: conditions.Set.Summarize}),
		"this guard writes none":                  errorOf(c, app{ProgressDeadline: 1}),
		"no conditions to remove":                 errorOf(c, app{Retired: []string{"Old"}}),
		"must declare Options.FailureCondition":   errorOf(c, app{FailureCondition: "Failed"}),

		"set Options.Parents.Controller":           errorOf(c, route{Parents: status.Parents{Conditions: set}}),
		"a failure would show in no entry":         errorOf(c, route{Parents: entries(conditions.Set{}, "")}),
		"none of its conditions is final":          errorOf(c, route{Parents: entries(set.WithFinal("Done"), "")}),
		"in Options.Parents.Conditions":            errorOf(c, route{Parents: entries(conditions.NewSet("Not Valid"), "")}),
		`"listeners" is not a list`:                errorOf(c, route{Parents: entries(set, "listeners")}),
		"has no status.ancestors":                  errorOf(c, route{Parents: entries(set, "ancestors")}),
		"has no status.parents":                    errorOf(c, options{Parents: entries(set, "")}),
		"parentRef, controllerName and conditions": errorOf(c, status.Options[*unlikeRoute]{Parents: entries(set, "")}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
