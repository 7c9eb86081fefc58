// Package webhooks calls the admission webhooks that an operator has registered, as an API server would.
package webhooks

import (
	"net/http"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
)

// Registry holds the webhooks of one process.
type Registry struct {
	kinds *cluster.Kinds

	mu    sync.Mutex
	hooks []hook
}

type hook struct {
	path    string
	handler http.Handler
	gvk     schema.GroupVersionKind
	// mutates is set for a defaulting webhook. deletes is set for one that is known to expect those.
	mutates, deletes bool
}

// New returns an empty registry.
func New(kinds *cluster.Kinds) *Registry { return &Registry{kinds: kinds} }

// Register reports whether it can tell which kind a webhook is for. A cluster is told that in a configuration. Here
// it comes from the Go type of a Defaulter or Validator, or else from a path such as kubebuilder generates.
func (r *Registry) Register(path string, handler http.Handler) bool {
	h := hook{path: path, handler: handler}
	role, obj := describe(handler)
	h.mutates, h.deletes = role == "defaulter" || role == "" && strings.HasPrefix(path, "/mutate-"), role == "validator"
	if h.gvk, _ = r.kinds.Of(obj); h.gvk.Empty() {
		h.gvk = r.kindAt(path)
	}
	if h.gvk.Empty() {
		return false
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// controller-runtime's builder also leaves a path to the first that takes it.
	if !slices.ContainsFunc(r.hooks, func(other hook) bool { return other.path == path }) {
		r.hooks = append(r.hooks, h)
	}
	return true
}

// describe returns "defaulter" or "validator" for a webhook that controller-runtime made of one, with an object of
// its Go type. Nothing exported tells those.
func describe(handler http.Handler) (role string, _ runtime.Object) {
	webhook, ok := handler.(*admission.Webhook)
	if !ok || reflect.ValueOf(webhook.Handler).Kind() != reflect.Pointer {
		return "", nil
	}
	t := reflect.TypeOf(webhook.Handler).Elem()
	role, _, typed := strings.Cut(t.Name(), "ForType[")
	if !typed || t.Kind() != reflect.Struct {
		return "", nil
	}
	if maker, found := t.FieldByName("new"); found && maker.Type.Kind() == reflect.Func && maker.Type.Out(0).Kind() == reflect.Pointer {
		obj, _ := reflect.New(maker.Type.Out(0).Elem()).Interface().(runtime.Object)
		return role, obj
	}
	return role, nil
}

func (r *Registry) kindAt(path string) schema.GroupVersionKind {
	verb, name, _ := strings.Cut(path, "-")
	if verb != "/mutate" && verb != "/validate" {
		return schema.GroupVersionKind{}
	}
	for _, list := range r.kinds.Resources {
		for _, resource := range list.APIResources {
			gvk := schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind)
			group, rest := strings.ReplaceAll(gvk.Group, ".", "-"), gvk.Version+"-"+strings.ToLower(gvk.Kind)
			// The core group has no name, and is spelt in several ways.
			if name == group+"-"+rest || group == "" && (name == rest || name == "core-"+rest) {
				return gvk
			}
		}
	}
	return schema.GroupVersionKind{}
}

// Any reports whether there is a webhook.
func (r *Registry) Any() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.hooks) > 0
}

func (r *Registry) of(gvk schema.GroupVersionKind) (mutating, validating []hook) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, h := range r.hooks {
		switch {
		case h.gvk != gvk:
		case h.mutates:
			mutating = append(mutating, h)
		default:
			validating = append(validating, h)
		}
	}
	return mutating, validating
}
