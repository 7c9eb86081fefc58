// Package ecosystem tests the relay, events and metrics on real API servers.
package ecosystem

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/status"
	v1 "github.com/statusguard/statusguard/test/api/v1"
	"github.com/statusguard/statusguard/test/cluster"
)

type server struct {
	*cluster.Cluster
	client.Client
}

// Origins live in home, which is the full server when there is one.
var home, hub, edge server

func TestMain(m *testing.M) {
	code, err := run(m)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(code)
}

func run(m *testing.M) (code int, err error) {
	ctx, start := context.Background(), cluster.Start
	for _, s := range []*server{&home, &hub, &edge} {
		if s.Cluster, err = start(ctx); err != nil {
			return 1, err
		}
		defer s.Stop() //nolint:errcheck // the process is ending
		if err := s.InstallCRDs(ctx, v1.CRDs()...); err != nil {
			return 1, err
		}
		if s.Client, err = client.New(s.Config, client.Options{Scheme: v1.NewScheme()}); err != nil {
			return 1, err
		}
		start = cluster.StartEmbedded
	}
	return m.Run(), nil
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, check func() error) {
	t.Helper()
	var last error
	_ = wait.PollUntilContextTimeout(context.Background(), 20*time.Millisecond, 90*time.Second, true, func(context.Context) (bool, error) {
		last = check()
		return last == nil, nil
	})
	must(t, last)
}

var namespaces atomic.Int64

// namespace returns a new one, so that no test's manager sees another's objects.
func namespace(t *testing.T) string {
	t.Helper()
	name := fmt.Sprintf("test-%d", namespaces.Add(1))
	if home.Full {
		out, err := home.Kubectl(t.Context(), "create", "namespace", name).CombinedOutput()
		if err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	return name
}

func named(namespace, name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: namespace, Name: name}
}

func onlyIn(namespace string) cache.Options {
	return cache.Options{DefaultNamespaces: map[string]cache.Config{namespace: {}}}
}

func newClient(t *testing.T, config *rest.Config) client.Client {
	t.Helper()
	c, err := client.New(config, client.Options{Scheme: v1.NewScheme()})
	must(t, err)
	return c
}

func newManager(t *testing.T, rest *rest.Config, namespace, metricsAddress string) manager.Manager {
	t.Helper()
	mgr, err := manager.New(rest, manager.Options{
		Scheme: v1.NewScheme(), Cache: onlyIn(namespace),
		Metrics:    metricsserver.Options{BindAddress: metricsAddress},
		Controller: config.Controller{SkipNameValidation: new(true)},
	})
	must(t, err)
	return mgr
}

// start runs mgr until the test ends or stop is called.
func start(t *testing.T, mgr manager.Manager) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := mgr.Start(ctx); err != nil {
			t.Error(err)
		}
	}()
	stop = func() { cancel(); <-done }
	t.Cleanup(stop)
	return stop
}

func newGuard[T client.Object](t *testing.T, c client.Client, set conditions.Set, hooks ...status.Hook) *status.Guard[T] {
	t.Helper()
	guard, err := status.NewGuard(c, status.Options[T]{Conditions: set, Hooks: hooks})
	must(t, err)
	return guard
}

func request(obj client.Object) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKeyFromObject(obj)}
}

func (s server) reload(t *testing.T, obj client.Object) {
	t.Helper()
	must(t, s.Get(t.Context(), client.ObjectKeyFromObject(obj), obj))
}

func (s server) widget(t *testing.T, like client.Object) *v1.Widget {
	t.Helper()
	w := &v1.Widget{}
	must(t, s.Get(t.Context(), client.ObjectKeyFromObject(like), w))
	return w
}

func (s server) merge(t *testing.T, obj client.Object, format string, args ...any) {
	t.Helper()
	must(t, s.Patch(t.Context(), obj, client.RawPatch(client.Merge.Type(), fmt.Appendf(nil, format, args...))))
}

func (s server) resize(t *testing.T, obj client.Object, size int) {
	t.Helper()
	s.merge(t, obj, `{"spec":{"size":%d}}`, size)
}

// shows checks fresh conditions, each written as "Type=Status/Reason".
func shows(obj client.Object, want ...string) error {
	for _, w := range want {
		conditionType, _, _ := strings.Cut(w, "=")
		r := conditions.Get(obj, conditionType)
		if got := fmt.Sprintf("%s=%s/%s", conditionType, r.Status, r.Stored.Reason); got != w || r.Freshness != conditions.Fresh {
			return fmt.Errorf("want %s at generation %d, got %+v", w, obj.GetGeneration(), conditions.List(obj))
		}
	}
	return nil
}

func (s server) await(t *testing.T, like client.Object, want ...string) (w *v1.Widget) {
	t.Helper()
	eventually(t, func() error {
		w = &v1.Widget{}
		if err := s.Get(t.Context(), client.ObjectKeyFromObject(like), w); err != nil {
			return err
		}
		return shows(w, want...)
	})
	return w
}

// grant returns a user of the full server who has these rules and no others.
func grant(t *testing.T, namespace string, rules ...rbacv1.PolicyRule) *rest.Config {
	t.Helper()
	user := "operator-" + namespace
	must(t, home.Create(t.Context(), &rbacv1.Role{ObjectMeta: named(namespace, user), Rules: rules}))
	must(t, home.Create(t.Context(), &rbacv1.RoleBinding{
		ObjectMeta: named(namespace, user),
		RoleRef:    rbacv1.RoleRef{Kind: "Role", Name: user},
		Subjects:   []rbacv1.Subject{{Kind: "User", Name: user}},
	}))
	eventually(t, func() error {
		return home.Kubectl(t.Context(), "auth", "can-i", rules[0].Verbs[0], strings.TrimSuffix(rules[0].Resources[0]+"."+rules[0].APIGroups[0], "."), "-n", namespace, "--as", user).Run()
	})
	config := rest.CopyConfig(home.Config)
	config.Impersonate.UserName = user
	return config
}

func rule(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
}

func needsFullServer(t *testing.T) {
	t.Helper()
	if !home.Full {
		t.Skip("needs built-in kinds: set KUBEBUILDER_ASSETS")
	}
}
