package crashtest_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest"
)

func ownedMap(name string, finalizers []string, owners ...string) client.Object {
	m := &corev1.ConfigMap{ObjectMeta: named(name)}
	m.Finalizers = finalizers
	for _, owner := range owners {
		m.OwnerReferences = append(m.OwnerReferences, metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: owner, UID: "outside", BlockOwnerDeletion: ptr.To(true)})
	}
	return m
}

// mapsLeft expects the ConfigMaps in want. Each entry is a name, a star if it is deleting, and how many owners it has.
func mapsLeft(want string) func(context.Context, client.Reader) error {
	return func(ctx context.Context, r client.Reader) error {
		var list corev1.ConfigMapList
		err := r.List(ctx, &list)
		var left []string
		for _, m := range list.Items {
			if m.DeletionTimestamp != nil {
				m.Name += "*"
			}
			left = append(left, fmt.Sprintf("%s:%d", m.Name, len(m.OwnerReferences)))
		}
		if got := strings.Join(left, " "); got != want {
			return fmt.Errorf("%q is left, want %q", got, want)
		}
		return err
	}
}

func TestGarbageIsCollectedByPolicy(t *testing.T) {
	for policy, want := range map[metav1.DeletionPropagation]string{
		metav1.DeletePropagationBackground: "adopted:1 held*:1 other:0 shared:1",
		metav1.DeletePropagationForeground: "adopted:1 child*:1 held*:1 other:0 root*:0 shared:1",
		metav1.DeletePropagationOrphan:     "adopted:1 child:0 grandchild:1 held:1 other:0 shared:1",
	} {
		s := scenario(becomesReady)
		s.Objects = append(s.Objects, ownedMap("root", nil), ownedMap("other", nil), ownedMap("child", nil, "root"), ownedMap("grandchild", nil, "child"),
			ownedMap("held", []string{finalizer}, "child"), ownedMap("shared", nil, "root", "other"), ownedMap("adopted", nil, "not-in-the-scenario"))
		s.Steps = []crashtest.Step{crashtest.Delete(ownedMap("root", nil), client.PropagationPolicy(policy))}
		s.Skip, s.Expect = crashtest.Pairs, mapsLeft(want)
		crashtest.Run(t, s)
	}
}

func TestTheCollectorHonoursAChildsOwnFinalizer(t *testing.T) {
	for own, want := range map[string]string{
		metav1.FinalizerOrphanDependents: "grandchild:0 held:0",
		metav1.FinalizerDeleteDependents: "child*:1 held*:1",
	} {
		s := scenario(becomesReady)
		s.Objects = append(s.Objects, ownedMap("root", nil), ownedMap("child", []string{own}, "root"),
			ownedMap("grandchild", nil, "child"), ownedMap("held", []string{finalizer}, "child"))
		s.Steps = []crashtest.Step{crashtest.Delete(ownedMap("root", nil))}
		s.Skip, s.Expect = crashtest.Pairs, mapsLeft(want)
		crashtest.Run(t, s)
	}
}

func TestAClusterScopedChildOutlivesANamespacedOwner(t *testing.T) {
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: "role"}}
	s := scenario(becomesReady)
	s.Objects = append(s.Objects, ownedMap("root", nil), ownedMap("child", nil, "root"))
	s.Steps = []crashtest.Step{{Name: "create the role", Do: func(ctx context.Context, c client.Client) error {
		root, owned := ownedMap("root", nil), role.DeepCopy()
		if err := c.Get(ctx, client.ObjectKeyFromObject(root), root); err != nil {
			return err
		}
		// controllerutil refuses to make such a reference.
		owned.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "root", UID: root.GetUID()}}
		return c.Create(ctx, owned)
	}}, crashtest.Delete(ownedMap("root", nil))}
	s.Skip = crashtest.Pairs
	s.Expect = func(ctx context.Context, r client.Reader) error {
		var left rbacv1.ClusterRole
		if err := r.Get(ctx, client.ObjectKeyFromObject(role), &left); err != nil {
			return err
		}
		if len(left.OwnerReferences) != 1 {
			return fmt.Errorf("the role has the owners %v", left.OwnerReferences)
		}
		return mapsLeft("")(ctx, r)
	}
	crashtest.Run(t, s)
}
