package webapp

import (
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/crashtest"
	"github.com/statusguard/statusguard/examples/internal/rig"
	v1 "github.com/statusguard/statusguard/examples/webapp/api/v1"
)

var server rig.Cluster

func TestMain(m *testing.M) { rig.Main(m, addToScheme, &server) }

func addToScheme(scheme *runtime.Scheme) error {
	return errors.Join(clientgoscheme.AddToScheme(scheme), v1.AddToScheme(scheme))
}

// Two versions go wrong: one has no server image, and the other's migration fails.
const unpublished, badMigration = "3", "4"

func fails(pod corev1.PodSpec) bool {
	image := pod.Containers[0].Image
	return strings.HasSuffix(image, "/server:"+unpublished) || strings.HasSuffix(image, "/migrate:"+badMigration)
}

func newApp() *v1.WebApp {
	return &v1.WebApp{ObjectMeta: rig.Named("shop"), Spec: v1.WebAppSpec{Repository: "example.com/shop", Version: "1", Replicas: 3}}
}

func newSecret() *corev1.Secret { return &corev1.Secret{ObjectMeta: rig.Named("shop")} }

type fakeDNS struct {
	mutex   sync.Mutex
	records map[string]string
}

func (d *fakeDNS) Publish(ctx context.Context, name string, service client.ObjectKey) error {
	return d.change(ctx, crashtest.Effect{Name: "publish", Key: name}, func() { d.records[name] = service.String() })
}

func (d *fakeDNS) Remove(ctx context.Context, name string) error {
	return d.change(ctx, crashtest.Effect{Name: "remove", Key: name}, func() { delete(d.records, name) })
}

func (d *fakeDNS) change(ctx context.Context, effect crashtest.Effect, change func()) error {
	return crashtest.SideEffect(ctx, effect, func() error {
		d.mutex.Lock()
		defer d.mutex.Unlock()
		change()
		return nil
	})
}

func (d *fakeDNS) all() map[string]string {
	d.mutex.Lock()
	defer d.mutex.Unlock()
	return maps.Clone(d.records)
}
