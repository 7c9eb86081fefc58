// Package rig is the test code that the examples share. It puts a naive and a
// guarded operator through the same check on a real API server.
//
// It expects the folders crd and rbac beside the test.
package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/yaml"

	"github.com/statusguard/statusguard/test/cluster"
)

// operatorUser holds the example's generated role, and nothing else.
const operatorUser = "operator"

// Cluster is an API server with the example's CRDs, and an administrator's
// uncached client for it.
type Cluster struct {
	client.WithWatch
	Server *cluster.Cluster
	// EditCRD, if set before [Main], changes each CRD before it is installed.
	EditCRD func(*apiextensionsv1.CustomResourceDefinition)

	kinds []schema.GroupVersionKind
}

// Main starts the clusters, runs the tests and stops the clusters.
func Main(m *testing.M, addToScheme func(*runtime.Scheme) error, clusters ...*Cluster) {
	scheme := runtime.NewScheme()
	utilruntime.Must(errors.Join(addToScheme(scheme), rbacv1.AddToScheme(scheme)))

	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	for _, c := range clusters {
		var err error
		c.Server, err = cluster.Start(ctx)
		utilruntime.Must(err)
		defer func() { utilruntime.Must(c.Server.Stop()) }()
		utilruntime.Must(c.install(ctx, scheme))
	}
	m.Run()
}

func (c *Cluster) install(ctx context.Context, scheme *runtime.Scheme) (err error) {
	files := envtest.CRDInstallOptions{Paths: []string{"crd"}, ErrorIfPathMissing: true}
	if err := envtest.ReadCRDFiles(&files); err != nil {
		return err
	}
	for _, crd := range files.CRDs {
		if c.EditCRD != nil {
			c.EditCRD(crd)
		}
		c.kinds = append(c.kinds, schema.GroupVersionKind{Group: crd.Spec.Group, Version: crd.Spec.Versions[0].Name, Kind: crd.Spec.Names.Kind})
	}
	if err := c.Server.InstallCRDs(ctx, files.CRDs...); err != nil {
		return err
	}
	if c.WithWatch, err = client.NewWithWatch(c.Server.Config, client.Options{Scheme: scheme}); err != nil || !c.Server.Full {
		return err
	}
	return c.grantRole(ctx)
}

func (c *Cluster) grantRole(ctx context.Context) error {
	var role rbacv1.ClusterRole
	data, err := os.ReadFile("rbac/role.yaml")
	if err == nil {
		err = yaml.UnmarshalStrict(data, &role)
	}
	if err != nil {
		return fmt.Errorf("reading the generated role: %w", err)
	}
	return errors.Join(c.Create(ctx, &role), c.Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: role.Name},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role.Name},
		Subjects:   []rbacv1.Subject{{Kind: "User", Name: operatorUser}},
	}))
}

// EmptyAfter removes the example's objects when the test ends, as [Halves] does.
func (c *Cluster) EmptyAfter(t *testing.T) {
	t.Cleanup(func() { Must(t, c.empty(context.WithoutCancel(t.Context()))) })
}

// empty removes every object of the example's kinds, finalizers and all.
func (c *Cluster) empty(ctx context.Context) error {
	var errs []error
	for _, kind := range c.kinds {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		errs = append(errs, c.List(ctx, &list))
		for _, obj := range list.Items {
			release := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))
			errs = append(errs, client.IgnoreNotFound(c.Patch(ctx, &obj, release)), client.IgnoreNotFound(c.Delete(ctx, &obj)))
		}
	}
	return errors.Join(errs...)
}
