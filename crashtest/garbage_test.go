package crashtest_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest"
)

func TestGarbageIsCollectedByPolicy(t *testing.T) {
	owned := func(name string, finalizers []string, owners ...string) client.Object {
		m := &corev1.ConfigMap{ObjectMeta: named(name)}
		m.Finalizers = finalizers
		for _, owner := range owners {
			m.OwnerReferences = append(m.OwnerReferences, metav1.OwnerReference{APIVersion: "v1", Kind: "ConfigMap", Name: owner, UID: "outside", BlockOwnerDeletion: ptr.To(true)})
		}
		return m
	}
	// Each entry is a name, a star if it is deleting, and how many owners it has.
	for policy, want := range map[metav1.DeletionPropagation]string{
		metav1.DeletePropagationBackground: "adopted:1 held*:1 other:0 shared:1",
		metav1.DeletePropagationForeground: "adopted:1 child*:1 held*:1 other:0 root*:0 shared:1",
		metav1.DeletePropagationOrphan:     "adopted:1 child:0 grandchild:1 held:1 other:0 shared:1",
	} {
		s := scenario(becomesReady)
		s.Objects = append(s.Objects, owned("root", nil), owned("other", nil), owned("child", nil, "root"), owned("grandchild", nil, "child"),
			owned("held", []string{finalizer}, "child"), owned("shared", nil, "root", "other"), owned("adopted", nil, "not-in-the-scenario"))
		s.Steps = []crashtest.Step{crashtest.Delete(owned("root", nil), client.PropagationPolicy(policy))}
		s.Skip = crashtest.Pairs
		s.Expect = func(ctx context.Context, r client.Reader) error {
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
				return fmt.Errorf("%s left %q, want %q", policy, got, want)
			}
			return err
		}
		crashtest.Run(t, s)
	}
}
