package soak

import (
	"context"
	"encoding/json"
	"slices"
	"testing"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/cluster"
)

// variant is the sort of Widget that one run has.
type variant struct {
	ownConditions bool
	// baselineInCRD puts the guard's baseline in the default for status.
	baselineInCRD bool
}

// variantOf gives four seeds in a row all four variants.
func variantOf(seed uint64) variant {
	return variant{ownConditions: seed&1 != 0, baselineInCRD: seed&2 != 0}
}

func (v variant) String() string {
	conditions, baseline := "metav1.Condition", "the guard"
	if v.ownConditions {
		conditions = "own condition type"
	}
	if v.baselineInCRD {
		baseline = "the CRD"
	}
	return conditions + ", baseline from " + baseline
}

const widgetCRD = `
metadata: {name: widgets.soak.statusguard.dev}
spec:
  group: soak.statusguard.dev
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              size: {type: integer}
              broken: {type: boolean}
          status:
            type: object
            properties:
              observedGeneration: {type: integer}
              count: {type: integer}
              lastPart: {type: string}
              paid: {type: integer}
              details: {type: object, additionalProperties: {type: string}}
              conditions:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [type]
                items:
                  type: object
                  required: [type, status, reason, lastTransitionTime]
                  properties:
                    type: {type: string}
                    status: {type: string, enum: ["True", "False", Unknown]}
                    reason: {type: string, pattern: "^[A-Za-z]+$"}
                    message: {type: string}
                    lastTransitionTime: {type: string, format: date-time}
                    observedGeneration: {type: integer, minimum: 0}
                    severity: {type: string}
`

// placeholderTime is the lastTransitionTime of a baseline in the CRD.
var placeholderTime = metav1.Unix(0, 0)

// crd returns the Widget's CRD. That of the old release has no status.lastPart, no
// baseline, and nothing in a condition but its five oldest keys.
func (v variant) crd(t *testing.T, old bool) *apiextensionsv1.CustomResourceDefinition {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	check(t, yaml.UnmarshalStrict([]byte(widgetCRD), crd))
	properties := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties
	status := properties["status"]
	condition := status.Properties["conditions"].Items.Schema.Properties
	if old {
		delete(status.Properties, "lastPart")
	}
	if old || v.ownConditions {
		delete(condition, "observedGeneration")
	}
	if old || !v.ownConditions {
		delete(condition, "severity")
	}
	initial := objectStatus[metav1.Condition]{ObservedGeneration: -1}
	if v.baselineInCRD && !old {
		for _, conditionType := range []string{ready, provisioned, resizing, paying} {
			initial.Conditions = append(initial.Conditions, metav1.Condition{
				Type: conditionType, Status: metav1.ConditionUnknown, Reason: "Pending",
				Message: "the controller has not reported on this yet", LastTransitionTime: placeholderTime,
			})
		}
	}
	raw, err := json.Marshal(initial)
	check(t, err)
	status.Default = &apiextensionsv1.JSON{Raw: raw}
	properties["status"] = status
	return crd
}

// server is an API server with Widgets, Parts and gadgets.
type server struct {
	client.WithWatch
	variant
	config *rest.Config
	full   bool
}

func startServer(t *testing.T, start func(context.Context) (*cluster.Cluster, error), v variant) server {
	started, err := start(t.Context())
	check(t, err)
	t.Cleanup(func() { check(t, started.Stop()) })
	parts := slices.DeleteFunc(v1.CRDs(), func(crd *apiextensionsv1.CustomResourceDefinition) bool { return crd.Spec.Names.Kind != "Part" })
	check(t, started.InstallCRDs(t.Context(), slices.Concat(append(parts, v.crd(t, false)), gadgetCRDs(t))...))
	c, err := client.NewWithWatch(started.Config, client.Options{Scheme: newScheme[metav1.Condition](started.Full)})
	check(t, err)
	return server{c, v, started.Config, started.Full}
}

// applyCRD downgrades or upgrades the CRD. It returns the revision of that write,
// once a dry run on the named Widget shows the schema to be in force.
func (s server) applyCRD(t *testing.T, old bool, name string) int64 {
	crd := s.crd(t, old)
	patch, err := json.Marshal([]operation{{"replace", "/spec/versions", crd.Spec.Versions}})
	check(t, err)
	check(t, s.Patch(t.Context(), crd, client.RawPatch(types.JSONPatchType, patch)))
	check(t, wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		w := &widget{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
		err := s.Status().Patch(ctx, w, client.RawPatch(types.MergePatchType, []byte(`{"status":{"lastPart":"probe"}}`)), client.DryRunAll)
		if apierrors.IsConflict(err) {
			return false, nil
		}
		return (w.Status.LastPart == "") == old, err
	}))
	return revisionOf(crd)
}
