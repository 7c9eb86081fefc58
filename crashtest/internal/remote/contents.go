package remote

import (
	"context"
	"path"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// holdsObjects reports whether there is anything in a namespace, or of a CRD's kind. The scenario's own objects have
// gone by then, so it belongs to others.
func (s *Server) holdsObjects(key store.Key, rec *record) (bool, error) {
	collections, err := s.collectionsIn(key, rec)
	if err != nil {
		return false, client.IgnoreNotFound(err)
	}
	for _, collection := range collections {
		var list metav1.PartialObjectMetadataList
		body, err := s.client.Get().AbsPath(collection).Param("limit", "2").DoRaw(context.Background())
		switch {
		case apierrors.IsNotFound(err):
			continue
		case apierrors.IsForbidden(err):
			// What cannot be seen may be there.
			return true, nil
		case err == nil:
			err = json.Unmarshal(body, &list)
		}
		if err != nil || slices.ContainsFunc(list.Items, func(o metav1.PartialObjectMetadata) bool { return inEveryNamespace[path.Base(collection)] != o.Name }) {
			return true, err
		}
	}
	return false, nil
}

// inEveryNamespace holds, by resource, what a cluster's own controllers put there.
var inEveryNamespace = map[string]string{"serviceaccounts": "default", "configmaps": "kube-root-ca.crt"}

// collectionsIn returns the paths of the lists whose objects are deleted with an object.
func (s *Server) collectionsIn(key store.Key, rec *record) (paths []string, _ error) {
	switch rec.gvk {
	case crdKind():
		stored, err := s.get(rec.gvk, key)
		var crd apiextensionsv1.CustomResourceDefinition
		if err == nil {
			err = stored.Into(&crd, rec.gvk)
		}
		if i := slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Served }); i >= 0 {
			paths = append(paths, path.Join(root(crd.Spec.Group+"/"+crd.Spec.Versions[i].Name), crd.Spec.Names.Plural))
		}
		return paths, err
	case namespaceKind():
		// Others may have added kinds since the start.
		lists, err := s.discovery.ServerPreferredNamespacedResources()
		if len(lists) == 0 {
			return nil, err
		}
		for _, list := range lists {
			for _, resource := range list.APIResources {
				if slices.Contains(resource.Verbs, "list") && slices.Contains(resource.Verbs, "delete") && resource.Kind != "Event" {
					paths = append(paths, path.Join(root(list.GroupVersion), "namespaces", key.Name, resource.Name))
				}
			}
		}
	}
	return paths, nil
}
