package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

// InstallCRDFiles installs the CRDs in the given YAML files and folders.
func (c *Cluster) InstallCRDFiles(ctx context.Context, paths ...string) error {
	files := envtest.CRDInstallOptions{Paths: paths, ErrorIfPathMissing: true}
	if err := envtest.ReadCRDFiles(&files); err != nil {
		return err
	}
	if len(files.CRDs) == 0 {
		return fmt.Errorf("no CRD in %v", paths)
	}
	return c.InstallCRDs(ctx, files.CRDs...)
}

// InstallCRDs creates the CRDs and waits until clients can use them. One that
// exists already is left as it is.
func (c *Cluster) InstallCRDs(ctx context.Context, crds ...*apiextensionsv1.CustomResourceDefinition) error {
	api, err := clientset.NewForConfig(c.Config)
	if err != nil {
		return err
	}
	for _, crd := range crds {
		_, err := api.ApiextensionsV1().CustomResourceDefinitions().Create(ctx, crd, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("creating CRD %s: %w", crd.Name, err)
		}
	}
	for _, crd := range crds {
		err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			return usable(ctx, api, crd.Name)
		})
		if err != nil {
			return fmt.Errorf("waiting for CRD %s: %w", crd.Name, err)
		}
	}
	return startWatchCaches(ctx, api.Discovery().RESTClient(), crds)
}

// startWatchCaches opens a watch on each kind. The server starts a kind's watch
// cache on first use, and cannot watch from any version older than that.
func startWatchCaches(ctx context.Context, api rest.Interface, crds []*apiextensionsv1.CustomResourceDefinition) error {
	for _, crd := range crds {
		served := slices.IndexFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Served })
		if served < 0 {
			continue
		}
		// Until the cache has started the answer is a 429, after which the client's own retry would wait for a second.
		err := wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			events, err := api.Get().AbsPath("/apis", crd.Spec.Group, crd.Spec.Versions[served].Name, crd.Spec.Names.Plural).
				Param("watch", "true").Param("resourceVersion", "0").MaxRetries(0).Stream(ctx)
			switch {
			case apierrors.IsTooManyRequests(err):
				return false, nil
			case err != nil:
				return false, err
			}
			return true, events.Close()
		})
		if err != nil {
			return fmt.Errorf("watching %s: %w", crd.Name, err)
		}
	}
	return nil
}

func usable(ctx context.Context, api clientset.Interface, name string) (bool, error) {
	crds := api.ApiextensionsV1().CustomResourceDefinitions()
	crd, err := crds.Get(ctx, name, metav1.GetOptions{})
	if err != nil || !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
		return false, err
	}
	// The server holds each create for two seconds while a CRD is newly
	// established, for the sake of other servers. Here there are none.
	if established := apihelpers.FindCRDCondition(crd, apiextensionsv1.Established); time.Since(established.LastTransitionTime.Time) < time.Minute {
		established.LastTransitionTime.Time = time.Now().Add(-time.Hour)
		if _, err = crds.UpdateStatus(ctx, crd, metav1.UpdateOptions{}); apierrors.IsConflict(err) {
			err = nil
		}
		return false, err
	}
	groups, err := restmapper.GetAPIGroupResources(api.Discovery())
	if err != nil {
		return false, err
	}
	mapper := restmapper.NewDiscoveryRESTMapper(groups)
	for _, version := range crd.Spec.Versions {
		_, err := mapper.RESTMapping(schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}, version.Name)
		if version.Served && err != nil {
			return false, nil //nolint:nilerr // not in discovery yet
		}
	}
	return true, nil
}
