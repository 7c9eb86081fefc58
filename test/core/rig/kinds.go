package rig

import (
	"context"
	"reflect"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields/shapes"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// RequireUpdateTime makes a condition need a lastUpdateTime.
func RequireUpdateTime(s *SchemaProps) { s.Required = append(s.Required, "lastUpdateTime") }

// Classic has a condition type with no observedGeneration.
type Classic = *shapes.Kind[[]shapes.Classic]

// OwnSchema is that of a condition type with optional keys of its own.
var OwnSchema = ConditionSchema(func(s *SchemaProps) {
	s.Required = []string{"type", "status"}
	s.Properties["severity"], s.Properties["lastUpdateTime"] = SchemaProps{Type: "string"}, SchemaProps{Type: "string"}
})

func statuses(obj client.Object) string {
	var parts []string
	for _, c := range conditions.List(obj) {
		parts = append(parts, c.Type+"="+string(c.Status))
	}
	return strings.Join(parts, " ")
}

// Own is an object of a kind with its own condition type.
type Own[T client.Object] struct {
	*Rig
	Guard  *status.Guard[T]
	Object T
	Raw    Untyped
}

// NewOwn installs a CRD with an edited schema, and creates its object.
func NewOwn[T client.Object](t *testing.T, schema func(*SchemaProps), edits ...func(*status.Options[T])) Own[T] {
	r := New(t)
	obj, u := TypedVariant(r, reflect.New(reflect.TypeFor[T]().Elem()).Interface().(T), schema)
	return Own[T]{r, NewGuard(r, edits...), obj, u}
}

// Reconcile runs f under the guard, once.
func (o Own[T]) Reconcile(f func(context.Context, T) error) error {
	return Reconcile(o.Rig, o.Guard, o.Object, Does(f))
}

// Want checks the statuses of the stored conditions.
func (o Own[T]) Want(want string) {
	o.Helper()
	o.Equal("stored conditions", statuses(Stored(o.Rig, o.Raw)), want)
}

// Mark marks Provisioned.
func Mark[T client.Object](ctx context.Context, obj T) error {
	_, err := Provision(ctx, obj)
	return err
}

// Idle does nothing.
func Idle[T client.Object](context.Context, T) error { return nil }

// Raw returns an empty unstructured object.
func Raw(kind string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetGroupVersionKind(v1.GroupVersion.WithKind(kind))
	return u
}

// InstallVariant installs Plain's CRD under another kind, with an edited status schema.
func InstallVariant(r *Rig, edit func(status *apiextensionsv1.JSONSchemaProps)) (*status.Guard[*unstructured.Unstructured], *unstructured.Unstructured) {
	kind := "V" + r.ObjectName
	for _, crd := range v1.CRDs() {
		if crd.Spec.Names.Kind == "Plain" {
			crd.Spec.Names = apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: strings.ToLower(kind) + "s"}
			crd.Name = crd.Spec.Names.Plural + "." + crd.Spec.Group
			properties := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties
			schema := properties["status"]
			edit(&schema)
			properties["status"] = schema
			r.Must(Server.InstallCRDs(r.Context(), crd))
		}
	}
	u := Create(r, Raw(kind))
	return NewGuard(r, func(o *status.Options[*unstructured.Unstructured]) { o.GroupVersionKind = u.GroupVersionKind() }), u
}

// Untyped is an unstructured object.
type Untyped = *unstructured.Unstructured

// StoredStatus returns that of a stored condition.
func StoredStatus(r *Rig, obj client.Object, conditionType string) string {
	return string(conditions.Get(Stored(r, obj), conditionType).Stored.Status)
}
