package crashtest_test

import (
	"context"
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
)

func TestWhichReadsCanMissTheProcesssOwnWrite(t *testing.T) {
	for name, tc := range map[string]struct {
		configure func(*crashtest.Scenario)
		stale     map[string]bool
	}{
		"by default":        {func(*crashtest.Scenario) {}, map[string]bool{"typed": true, "cache": true}},
		"CacheUnstructured": {func(s *crashtest.Scenario) { s.CacheUnstructured = true }, map[string]bool{"typed": true, "cache": true, "unstructured": true}},
		"Uncached":          {func(s *crashtest.Scenario) { s.Uncached = []client.Object{&Widget{}} }, map[string]bool{"cache": true}},
		"ReadYourWrites":    {func(s *crashtest.Scenario) { s.ReadYourWrites, s.CacheUnstructured = true, true }, map[string]bool{"cache": true}},
	} {
		t.Run(name, func(t *testing.T) {
			stale := map[string]bool{}
			s := withSetup(func(mgr manager.Manager) error {
				return body(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
					err := setReady(ctx, c, w, true)
					read := func(name string, r client.Reader, into client.Object) {
						if err = errors.Join(err, r.Get(ctx, client.ObjectKeyFromObject(w), into)); err == nil && into.GetResourceVersion() != w.ResourceVersion {
							stale[name] = true
						}
					}
					read("cache", mgr.GetCache(), &Widget{})
					read("live", mgr.GetAPIReader(), &Widget{})
					read("typed", c, &Widget{})
					read("unstructured", c, &unstructured.Unstructured{Object: map[string]any{"apiVersion": "example.com/v1", "kind": "Widget"}})
					return done(err)
				}).setup(mgr)
			})
			tc.configure(&s)
			crashtest.Run(t, s)
			if diff := cmp.Diff(tc.stale, stale); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestReadYourWritesCoversNeitherACrashNorALostReply(t *testing.T) {
	s := listedChild(false)
	s.ReadYourWrites = true
	mustFail(t, s, crashtest.Duplicated, "its cache of")
	s.Skip = crashtest.StaleRestarts
	mustFail(t, s, crashtest.Duplicated, "LOST REPLY")
	s.Skip |= crashtest.LostReplies
	crashtest.Run(t, s)
}

func TestReadYourWritesRefusesDeleteAllOf(t *testing.T) {
	s := scenario(func(ctx context.Context, c client.Client, w *Widget) (reconcile.Result, error) {
		return done(c.DeleteAllOf(ctx, &corev1.Secret{}, client.InNamespace(w.Namespace)))
	})
	crashtest.Run(t, s)
	s.ReadYourWrites = true
	mustFail(t, s, crashtest.Unsettled, "does not support DeleteAllOf")
}
