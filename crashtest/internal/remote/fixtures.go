package remote

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/restmapper"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

const pollInterval = 25 * time.Millisecond

func crdKind() schema.GroupVersionKind {
	return apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")
}

func namespaceKind() schema.GroupVersionKind {
	return schema.GroupVersionKind{Version: "v1", Kind: "Namespace"}
}

// install creates the missing CRDs, and reads the server's kinds once they include all of them.
func (s *Server) install(ctx context.Context, crds []*apiextensionsv1.CustomResourceDefinition) error {
	for _, crd := range crds {
		crd = crd.DeepCopy()
		crd.SetGroupVersionKind(crdKind())
		crd.ResourceVersion = ""
		body, err := json.Marshal(crd)
		if err != nil {
			return err
		}
		if err := s.ensure(crdKind(), crd.Name, body); err != nil {
			return fmt.Errorf("installing the CRD %s: %w", crd.Name, err)
		}
	}
	var missing error
	err := wait.PollUntilContextTimeout(ctx, pollInterval, requestTimeout, true, func(context.Context) (bool, error) {
		groups, err := restmapper.GetAPIGroupResources(s.discovery)
		if err != nil {
			return false, fmt.Errorf("asking the API server for its kinds: %w", err)
		}
		s.mapper, s.resources, missing = restmapper.NewDiscoveryRESTMapper(groups), nil, nil
		for _, group := range groups {
			for _, version := range group.Group.Versions {
				s.resources = append(s.resources, &metav1.APIResourceList{GroupVersion: version.GroupVersion, APIResources: group.VersionedResources[version.Version]})
			}
		}
		for _, crd := range crds {
			for _, v := range crd.Spec.Versions {
				if _, err := s.mapper.RESTMapping(schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}, v.Name); v.Served && err != nil {
					missing = err
				}
			}
		}
		return missing == nil, nil
	})
	if err != nil && missing != nil {
		return fmt.Errorf("waiting for the CRDs to be served: %w: %w", missing, err)
	}
	return err
}

// ensure creates a cluster-scoped fixture, unless the server has it.
func (s *Server) ensure(gvk schema.GroupVersionKind, name string, body []byte) error {
	key := store.Key{GroupKind: gvk.GroupKind(), Name: name}
	if _, err := s.get(gvk, key); !apierrors.IsNotFound(err) {
		return err
	}
	created, err := s.send(store.Request{Verb: store.Create, GVK: gvk, Name: name, Body: body})
	if apierrors.IsAlreadyExists(err) {
		return nil
	} else if err != nil {
		return err
	}
	s.fixtures[key] = &record{gvk: gvk, uid: created.GetUID()}
	return nil
}

func (s *Server) ensureNamespace(name string) error {
	gvk := namespaceKind()
	if name == "" || s.namespaces[name] || s.created[store.Key{GroupKind: gvk.GroupKind(), Name: name}] != nil {
		return nil
	}
	// A server for CRDs alone has no namespaces to create, and an account may be confined to existing ones.
	if _, err := s.mapper.RESTMapping(gvk.GroupKind(), gvk.Version); err == nil {
		err := s.ensure(gvk, name, fmt.Appendf(nil, `{"apiVersion":"v1","kind":"Namespace","metadata":{"name":%q}}`, name))
		if err != nil && !apierrors.IsForbidden(err) {
			return fmt.Errorf("%w: creating the namespace %s: %w", store.ErrEnvironment, name, err)
		}
	}
	s.namespaces[name] = true
	return nil
}
