package cluster

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest/internal/memory"
)

func TestWhenOwnersLetGo(t *testing.T) {
	const alive, gone, held, waiting = "alive", "gone", "example.com/held", metav1.FinalizerDeleteDependents
	for _, c := range []struct {
		owner, childIn   string
		orphaned, ending bool
	}{
		{alive, "default", false, false},
		{gone, "default", true, true},
		{held, "default", false, true},
		{waiting, "default", true, true},
		{alive, "elsewhere", true, true},
		{alive, "", false, false},
		{gone, "", false, true},
	} {
		server, err := memory.New(memory.Kinds{Scheme: scheme.Scheme})
		if err != nil {
			t.Fatal(err)
		}
		cluster := New(NewKinds(scheme.Scheme, server, nil), server)
		owner := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "owner"}}
		if c.owner != alive {
			owner.DeletionTimestamp = ptr.To(metav1.Now())
		}
		if c.owner == held || c.owner == waiting {
			owner.Finalizers = []string{c.owner}
		}
		load := func(obj client.Object) {
			gvk, _ := cluster.Of(obj)
			seed, err := Seed(obj, gvk)
			if err = errors.Join(err, cluster.load(seed, nil)); err != nil {
				t.Fatal(err)
			}
		}
		load(owner)
		meta := metav1.ObjectMeta{Namespace: c.childIn, Name: "child"}
		for uid := range cluster.uids {
			meta.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: "owner", UID: uid}}
		}
		var child client.Object = &rbacv1.Role{ObjectMeta: meta}
		if c.childIn == "" {
			child = &rbacv1.ClusterRole{ObjectMeta: meta}
		}
		load(child)
		for _, o := range cluster.All() {
			if o.Key.Name == "child" && (cluster.Orphaned(o) != c.orphaned || cluster.OwnersEnding(o) != c.ending) {
				t.Errorf("%+v: Orphaned is %t, and OwnersEnding %t", c, cluster.Orphaned(o), cluster.OwnersEnding(o))
			}
		}
	}
}
