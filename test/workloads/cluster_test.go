package workloads

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/statusguard/statusguard/test/cluster"
)

var (
	server *cluster.Cluster
	admin  client.WithWatch
)

func TestMain(m *testing.M) {
	m.Run()
	if server != nil {
		if err := server.Stop(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	}
}

// record is what came of the run with the real controllers, which have been stopped since.
type record struct {
	// differences has the first one from the stand-ins, or nil, for each story.
	differences []error
	// versions has every version that was stored of a kind that has a Ready.
	versions []*unstructured.Unstructured
}

// realRun makes the run once, for all tests.
func realRun(t *testing.T) record {
	if os.Getenv("KUBEBUILDER_ASSETS") == "" {
		t.Skip("needs kube-controller-manager and kubectl: set KUBEBUILDER_ASSETS")
	}
	seen, err := recorded()
	if err != nil {
		t.Fatal(err)
	}
	return seen
}

var recorded = sync.OnceValues(func() (seen record, err error) {
	ctx, all := context.Background(), stories()
	expected := make([][]rests, len(all))
	for i, s := range all {
		if expected[i], err = s.withStandIns(ctx); err != nil {
			return seen, fmt.Errorf("%s: %w", s.name, err)
		}
	}
	if server, err = cluster.Start(ctx); err != nil {
		return seen, err
	}
	if admin, err = client.NewWithWatch(server.Config, client.Options{}); err != nil {
		return seen, err
	}
	stopControllers, err := server.StartControllers(ctx)
	if err != nil {
		return seen, err
	}
	stopWatching, err := watchVersions(ctx, &seen.versions)
	if err = errors.Join(err, addNodes(ctx)); err != nil {
		return seen, err
	}
	var running sync.WaitGroup
	seen.differences = make([]error, len(all))
	for i, s := range all {
		running.Go(func() { seen.differences[i] = s.follow(ctx, expected[i]) })
	}
	err = otherStates(ctx)
	running.Wait()
	err = errors.Join(err, stopControllers(), stopWatching())
	return seen, err
})

func addNodes(ctx context.Context) error {
	for _, name := range []string{"a", "b", "c"} {
		node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if err := admin.Create(ctx, node); err != nil {
			return err
		}
		node.Spec.Taints = nil // a new node is tainted until its kubelet reports
		if err := admin.Update(ctx, node); err != nil {
			return err
		}
	}
	return nil
}

var kinds = []schema.GroupVersionKind{
	appsv1.SchemeGroupVersion.WithKind("Deployment"), appsv1.SchemeGroupVersion.WithKind("StatefulSet"), appsv1.SchemeGroupVersion.WithKind("DaemonSet"),
	{Group: "batch", Version: "v1", Kind: "Job"}, {Version: "v1", Kind: "PersistentVolumeClaim"}, {Version: "v1", Kind: "Service"},
}

// watchVersions collects them until stop is called.
func watchVersions(ctx context.Context, versions *[]*unstructured.Unstructured) (stop func() error, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	var (
		mutex    sync.Mutex
		watching sync.WaitGroup
		ended    error
	)
	stop = func() error { cancel(); watching.Wait(); return ended }
	for _, kind := range kinds {
		list := &unstructured.UnstructuredList{}
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		events, err := admin.Watch(ctx, list, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
		if err != nil {
			return stop, err
		}
		watching.Go(func() {
			for event := range events.ResultChan() {
				if version, ok := event.Object.(*unstructured.Unstructured); ok && event.Type != watch.Deleted {
					mutex.Lock()
					*versions = append(*versions, version)
					mutex.Unlock()
				}
			}
			if ctx.Err() == nil {
				mutex.Lock()
				ended = fmt.Errorf("the watch of %s ended early", kind.Kind)
				mutex.Unlock()
			}
		})
	}
	return stop, nil
}

func update(ctx context.Context, c client.Client, obj client.Object, change func(client.Object)) error {
	return retry.RetryOnConflict(wait.Backoff{Steps: 100, Duration: 10 * time.Millisecond}, func() error {
		fresh, err := current(ctx, c, obj)
		if err != nil {
			return err
		}
		change(fresh)
		return c.Update(ctx, fresh)
	})
}

func createWithNamespace(ctx context.Context, obj client.Object, labels map[string]string) error {
	return errors.Join(admin.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: obj.GetNamespace(), Labels: labels}}), admin.Create(ctx, obj))
}
