package crdcheck_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
)

// upgrade gives the object's CRD the versions of another, and waits until new objects get the default.
func (o objects) upgrade(fixed *definition) {
	t := o.t
	crds := must(clientset.NewForConfig(server.Config))(t).ApiextensionsV1().CustomResourceDefinitions()
	patch := must(json.Marshal(map[string]any{"spec": map[string]any{"versions": fixed.Spec.Versions}}))(t)
	must(crds.Patch(t.Context(), fixed.Spec.Names.Plural+"."+o.kind.Group, types.MergePatchType, patch, metav1.PatchOptions{}))(t)
	probe := o.object("")
	probe.SetName("probe")
	must(o.client.Create(t.Context(), probe, metav1.CreateOptions{}))(t)
	must(0, wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		got, err := o.client.Get(ctx, "probe", metav1.GetOptions{})
		return err == nil && got.Object["status"] != nil, nil
	}))(t)
}

func TestAFixSaysWhatItDoesToStoredValues(t *testing.T) {
	const loose = "conditions: {type: array, items: {type: object, properties: {type: {type: string}, status: {type: string}}}}"
	for caveat, c := range map[string]struct{ properties, stored, refused string }{
		"the others keep their status":        {generation, "observedGeneration: 1", ""},
		"of the old type are not converted":   {"observedGeneration: {type: string}", "observedGeneration: '1'", ""},
		"keeps both until the operator":       {generation + ", " + loose, "conditions: [{type: A, status: a}, {type: A, status: b}]", ""},
		"with no type has to get one, or go,": {generation + ", " + loose, "conditions: [{status: a}]", "conditions: [{status: a}, {type: A}]"},
	} {
		t.Run(caveat, func(t *testing.T) {
			crd := define(t, withStatus("type: object, properties: {"+c.properties+"}"))
			o, _ := created(t, crd)
			before := must(o.patch("status: {"+c.stored+"}", "status"))(t).Object["status"]
			findings, said := check(t, crd), ""
			for _, finding := range findings {
				said += finding.Fix.Caveat
			}
			if !strings.Contains(said, caveat) {
				t.Errorf("the caveats are %q", said)
			}
			o.upgrade(follow(t, crd, findings...))
			if after := must(o.client.Get(t.Context(), "one", metav1.GetOptions{}))(t).Object["status"]; fmt.Sprintf("%#v", after) != fmt.Sprintf("%#v", before) {
				t.Errorf("the status went from %v to %v", before, after)
			}
			if _, err := o.patch("status: {"+c.refused+"}", "status"); (err != nil) != (c.refused != "") {
				t.Errorf("the next write gave %v", err)
			}
		})
	}
}

func TestThePlaceholderDecodesAsEveryTimeType(t *testing.T) {
	baseline := report(t, define(t, withStatus(statusWith(listOf(usualFields)))), "Ready").Baselines[0]
	text := must(json.Marshal(baseline.Default["conditions"].([]any)[0].(map[string]any)["lastTransitionTime"]))(t)
	for _, decoded := range []interface{ Unix() int64 }{&metav1.Time{}, &metav1.MicroTime{}, &time.Time{}} {
		if err := json.Unmarshal(text, decoded); err != nil || decoded.Unix() != 0 {
			t.Errorf("%s as %T is %v: %v", text, decoded, decoded, err)
		}
	}
}
