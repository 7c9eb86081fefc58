package soak

import (
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

// A gadget is an object whose status has another shape than a Widget's. Each shape is a kind.
type shape string

const (
	ownSummary      shape = "Claim" // with its own Paused too
	finalConditions shape = "Backup"
	noConditions    shape = "Task"
	perParent       shape = "Route"
	rollingChild    shape = "Site"
)

var shapes = []shape{ownSummary, finalConditions, noConditions, perParent, rollingChild}

func (s shape) plural() string { return strings.ToLower(string(s)) + "s" }

type gadgetOf[S any] struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              gadgetSpec `json:"spec"`
	Status            S          `json:"status,omitzero"`
}

// gadgetSpec says how a reconcile must end, so the generation that a status names is enough to judge it.
type gadgetSpec struct {
	Shape shape `json:"shape"`
	// Size is the result to store, or a Site's version.
	Size int32 `json:"size"`
	// Broken makes every reconcile fail, after it has claimed success.
	Broken  bool     `json:"broken,omitempty"`
	Held    bool     `json:"held,omitempty"`
	Parents []string `json:"parents,omitempty"`
}

// badSize is a result that the CRD refuses, and a version whose Pods never start.
const badSize = 5

func (s gadgetSpec) succeeds() bool { return !s.Broken && (s.Size != badSize || s.Shape == perParent) }

// conditioned takes K only to be a different Go type for each kind.
type conditioned[K any] struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
	Result             int32              `json:"result,omitempty"`
}

type stateOnly struct {
	ObservedGeneration int64  `json:"observedGeneration,omitempty"`
	State              string `json:"state,omitempty"`
	Result             int32  `json:"result,omitempty"`
}

type parentsOnly struct {
	Parents []parentEntry `json:"parents,omitempty"`
}

type parentEntry struct {
	ParentRef      parentRef          `json:"parentRef"`
	ControllerName string             `json:"controllerName"`
	Conditions     []metav1.Condition `json:"conditions,omitempty"`
}

type parentRef struct {
	Name string `json:"name"`
}

// anyStatus has the fields of every shape, and one that only the other party knows.
type anyStatus struct {
	conditioned[shape]
	parentsOnly
	State  string `json:"state,omitempty"`
	Audits int    `json:"audits,omitempty"`
}

type (
	claimKind  struct{}
	backupKind struct{}
	siteKind   struct{}

	claim  = gadgetOf[conditioned[claimKind]]
	backup = gadgetOf[conditioned[backupKind]]
	task   = gadgetOf[stateOnly]
	route  = gadgetOf[parentsOnly]
	site   = gadgetOf[conditioned[siteKind]]
	// Everything outside the operator reads each kind as a gadget.
	gadget     = gadgetOf[anyStatus]
	gadgetList = gadgetListOf[anyStatus]
)

type gadgetListOf[S any] struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []gadgetOf[S] `json:"items"`
}

func (s *conditioned[K]) cloneConditions() { s.Conditions = slices.Clone(s.Conditions) }

func (s *parentsOnly) cloneParents() {
	s.Parents = slices.Clone(s.Parents)
	for i := range s.Parents {
		s.Parents[i].Conditions = slices.Clone(s.Parents[i].Conditions)
	}
}

func (g *gadgetOf[S]) DeepCopyObject() runtime.Object {
	out := *g
	g.DeepCopyInto(&out.ObjectMeta)
	out.Spec.Parents = slices.Clone(g.Spec.Parents)
	if status, ok := any(&out.Status).(interface{ cloneConditions() }); ok {
		status.cloneConditions()
	}
	if status, ok := any(&out.Status).(interface{ cloneParents() }); ok {
		status.cloneParents()
	}
	return &out
}

func (l *gadgetListOf[S]) DeepCopyObject() runtime.Object {
	out := gadgetListOf[S]{TypeMeta: l.TypeMeta, ListMeta: *l.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *l.Items[i].DeepCopyObject().(*gadgetOf[S]))
	}
	return &out
}

func addShape[S any](scheme *runtime.Scheme, s shape) {
	scheme.AddKnownTypeWithName(groupVersion.WithKind(string(s)), &gadgetOf[S]{})
	scheme.AddKnownTypeWithName(groupVersion.WithKind(string(s)+"List"), &gadgetListOf[S]{})
}

// addDeployments gives the Go type to a CRD on the embedded server, which has no built-in kinds.
func addDeployments(scheme *runtime.Scheme, fullServer bool) {
	version := map[bool]schema.GroupVersion{true: appsv1.SchemeGroupVersion, false: groupVersion}[fullServer]
	scheme.AddKnownTypes(version, &appsv1.Deployment{}, &appsv1.DeploymentList{})
	metav1.AddToGroupVersion(scheme, version)
}

const gadgetCRD = `
spec:
  group: soak.statusguard.dev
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
          spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
          status:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              result: {type: integer, maximum: 4}
`

func gadgetCRDs(t *testing.T) (crds []*apiextensionsv1.CustomResourceDefinition) {
	for _, kind := range append(slices.Clone(shapes), "Deployment") {
		crd := &apiextensionsv1.CustomResourceDefinition{}
		check(t, yaml.UnmarshalStrict([]byte(gadgetCRD), crd))
		crd.Name, crd.Spec.Names.Kind, crd.Spec.Names.Plural = kind.plural()+"."+groupVersion.Group, string(kind), kind.plural()
		crds = append(crds, crd)
	}
	return crds
}
