package crash

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	appsapply "k8s.io/client-go/applyconfigurations/apps/v1"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	metaapply "k8s.io/client-go/applyconfigurations/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/statusguard/statusguard/crashtest"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

func directClient(t *testing.T) client.Client {
	t.Helper()
	scheme := v1.NewScheme()
	c, err := client.New(server.Config, client.Options{Scheme: scheme})
	if err = errors.Join(err, apiextensionsv1.AddToScheme(scheme)); err != nil {
		t.Fatal(err)
	}
	return c
}

// plain is a scenario for a reconciler that does not use the library.
func plain(reconcileWidget func(context.Context, client.Client, *v1.Widget) error) crashtest.Scenario {
	return crashtest.Scenario{
		Scheme: v1.NewScheme(), CRDs: v1.CRDs(), Objects: []client.Object{widget()}, Limits: crashtest.Limits{Pairs: 10},
		Controllers: []crashtest.Controller{{For: &v1.Widget{}, New: func(c client.Client) (reconcile.Reconciler, error) {
			return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
				w := &v1.Widget{}
				if err := c.Get(ctx, req.NamespacedName, w); err != nil {
					return reconcile.Result{}, client.IgnoreNotFound(err)
				}
				return reconcile.Result{}, reconcileWidget(ctx, c, w)
			}), nil
		}}},
	}
}

func generatesAChild(ctx context.Context, c client.Client, w *v1.Widget) error {
	if w.Status.Phase != "" {
		return nil
	}
	part := &v1.Part{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, GenerateName: "part-", Finalizers: []string{"example.com/never"}}}
	if err := c.Create(ctx, part); err != nil {
		return err
	}
	w.Status.Phase = part.Name
	return c.Status().Update(ctx, w)
}

func TestTheLibraryGetsTheSameReportOnARealServer(t *testing.T) {
	for _, name := range []string{"child", "finalizer", "marker", "expiry"} {
		t.Run(name, func(t *testing.T) {
			s := libraryScenarios()[name]
			s.Limits.Pairs, s.Limits.Orders = 10, 5
			memory := crashtest.Run(t, s)
			s.Config = server.Config
			if diff := cmp.Diff(memory.String(), crashtest.Run(t, s).String()); diff != "" {
				t.Errorf("(-memory +real):\n%s", diff)
			}
		})
	}
}

func TestARealServerShowsTheSameFailureAndKeepsOnlyWhatItHad(t *testing.T) {
	c, ctx := directClient(t), t.Context()
	bystander := &v1.Part{ObjectMeta: named("bystander")}
	if err := c.Create(ctx, bystander); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Delete(context.Background(), bystander) })

	s := plain(generatesAChild)
	s.CRDFiles = []string{"testdata"}
	s.Steps = []crashtest.Step{{Do: func(ctx context.Context, c client.Client) error {
		return c.DeleteAllOf(ctx, &v1.Part{}, client.InNamespace("default"))
	}}}
	_, inMemory := crashtest.Explore(ctx, s)
	s.Config = server.Config
	_, onServer := crashtest.Explore(ctx, s)
	for _, err := range []error{inMemory, onServer} {
		if f, ok := errors.AsType[*crashtest.Failure](err); !ok || f.Problem != crashtest.Duplicated || f.Token != "crash-after:1" {
			t.Errorf("got %v", err)
		}
	}

	for name, write := range map[string]func(context.Context, client.Client) error{
		"create": func(ctx context.Context, c client.Client) error {
			return c.Create(ctx, &v1.Part{ObjectMeta: named("bystander")})
		},
		"delete": func(ctx context.Context, c client.Client) error { return c.Delete(ctx, bystander) },
		"apply": func(ctx context.Context, c client.Client) error {
			u := &unstructured.Unstructured{Object: fields{"metadata": fields{"namespace": "default", "name": "bystander"}, "spec": fields{"size": 9}}}
			u.SetGroupVersionKind(v1.GroupVersion.WithKind("Part"))
			return c.Apply(ctx, client.ApplyConfigurationFromUnstructured(u), client.FieldOwner("test"))
		},
	} {
		s := plain(func(ctx context.Context, c client.Client, _ *v1.Widget) error { return write(ctx, c) })
		s.Config = server.Config
		if _, err := crashtest.Explore(ctx, s); err == nil || !strings.Contains(err.Error(), "Part default/bystander is already on the API server") {
			t.Errorf("%s: got %v", name, err)
		}
	}

	var parts v1.PartList
	var widgets v1.WidgetList
	if err := errors.Join(c.List(ctx, &parts), c.List(ctx, &widgets)); err != nil {
		t.Fatal(err)
	}
	if len(widgets.Items) != 0 || len(parts.Items) != 1 || parts.Items[0].ResourceVersion != bystander.ResourceVersion {
		t.Errorf("left on the server: %v %v", widgets.Items, parts.Items)
	}
	err := c.Get(ctx, client.ObjectKey{Name: "gizmos.crash.statusguard.dev"}, &apiextensionsv1.CustomResourceDefinition{})
	if !apierrors.IsNotFound(err) {
		t.Errorf("the CRD that the test installed is still there: %v", err)
	}
}

func TestAKindThatTheServerLacksIsNamed(t *testing.T) {
	s := plain(generatesAChild)
	unknown := &unstructured.Unstructured{}
	unknown.SetGroupVersionKind(schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Unknown"})
	s.Config, s.Controllers[0].Watches = server.Config, []crashtest.Watch{crashtest.Owns(unknown)}
	if _, err := crashtest.Explore(t.Context(), s); err == nil || !strings.Contains(err.Error(), `"Unknown"`) || !strings.Contains(err.Error(), "CRDFiles") {
		t.Errorf("got %v", err)
	}
}

func TestBuiltInKindsInANewNamespace(t *testing.T) {
	if !server.Full {
		t.Skip("needs built-in kinds: set KUBEBUILDER_ASSETS")
	}
	const namespace = "made-by-crashtest"
	s := plain(func(ctx context.Context, c client.Client, w *v1.Widget) error {
		labels := map[string]string{"app": w.Name}
		deployment := appsapply.Deployment(w.Name, namespace).WithSpec(appsapply.DeploymentSpec().
			WithSelector(metaapply.LabelSelector().WithMatchLabels(labels)).
			WithTemplate(coreapply.PodTemplateSpec().WithLabels(labels).WithSpec(coreapply.PodSpec().WithContainers(coreapply.Container().WithName("c").WithImage("i")))))
		if err := c.Apply(ctx, deployment, client.FieldOwner("test")); err != nil {
			return err
		}
		return client.IgnoreAlreadyExists(c.Create(ctx, &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: w.Name}, Data: map[string]string{"deployment": string(*deployment.UID)},
		}))
	})
	s.Expect = func(ctx context.Context, r client.Reader) error {
		key := client.ObjectKey{Namespace: namespace, Name: "crash"}
		return errors.Join(r.Get(ctx, key, &appsv1.Deployment{}), r.Get(ctx, key, &corev1.ConfigMap{}))
	}
	memory := crashtest.Run(t, s)
	s.Config = server.Config
	if diff := cmp.Diff(memory.String(), crashtest.Run(t, s).String()); diff != "" {
		t.Errorf("(-memory +real):\n%s", diff)
	}
	if err := directClient(t).Get(t.Context(), client.ObjectKey{Name: namespace}, &corev1.Namespace{}); !apierrors.IsNotFound(err) {
		t.Errorf("the namespace is still there: %v", err)
	}
}

// A finalizer stands in for the server's own cleanup, when that waits for an edit.
func TestCRDThatIsSlowToGoIsEdited(t *testing.T) {
	c, crd := directClient(t), v1.CRDs()[0].DeepCopy()
	crd.Spec.Names = apiextensionsv1.CustomResourceDefinitionNames{Kind: "Slow", Plural: "slows"}
	crd.Name, crd.Finalizers, crd.Annotations = "slows."+crd.Spec.Group, []string{"example.com/until-edited"}, nil
	released := make(chan error, 1)
	go func() {
		released <- wait.PollUntilContextTimeout(t.Context(), 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			stored := &apiextensionsv1.CustomResourceDefinition{}
			if err := c.Get(ctx, client.ObjectKeyFromObject(crd), stored); err != nil || stored.Annotations == nil {
				return false, client.IgnoreNotFound(err)
			}
			return true, c.Patch(ctx, stored, client.RawPatch(client.Merge.Type(), []byte(`{"metadata":{"finalizers":null}}`)))
		})
	}()

	s := plain(func(context.Context, client.Client, *v1.Widget) error { return nil })
	s.Config, s.CRDs, s.Replay = server.Config, append(s.CRDs, crd), "clean"
	if _, err := crashtest.Explore(t.Context(), s); errors.Join(err, <-released) != nil {
		t.Fatalf("the CRD was not removed: %v", err)
	}
}

func TestWhatOthersPutInTheTestsNamespaceAndCRDStays(t *testing.T) {
	c, crd := directClient(t), v1.CRDs()[0].DeepCopy()
	crd.Spec.Names, crd.Spec.Scope = apiextensionsv1.CustomResourceDefinitionNames{Kind: "Guest", Plural: "guests"}, apiextensionsv1.NamespaceScoped
	crd.Name = "guests." + crd.Spec.Group
	const namespace = "shared-with-others"
	guest := unstructuredOf("Guest")
	guest.SetNamespace(namespace)
	guest.SetName("of-another-test")

	// A run cannot reach the network, so its step asks for that from outside.
	asked, created := make(chan struct{}), make(chan error)
	go func() {
		<-asked
		created <- c.Create(t.Context(), guest)
	}()
	s := plain(func(context.Context, client.Client, *v1.Widget) error { return nil })
	s.Objects[0].SetNamespace(namespace)
	s.Config, s.CRDs, s.Replay, s.Limits.Timeout = server.Config, append(s.CRDs, crd), "clean", time.Minute
	errCreate := sync.OnceValue(func() error {
		close(asked)
		return <-created
	})
	s.Steps = []crashtest.Step{{Do: func(context.Context, client.Client) error { return errCreate() }}}
	crashtest.Run(t, s)

	if err := c.Get(t.Context(), client.ObjectKeyFromObject(guest), guest); err != nil || guest.GetDeletionTimestamp() != nil {
		t.Errorf("the object of another is gone or going: %v", err)
	}
	stored := &corev1.Namespace{}
	if err := c.Get(t.Context(), client.ObjectKey{Name: namespace}, stored); server.Full && (err != nil || stored.DeletionTimestamp != nil) {
		t.Errorf("its namespace is gone or going: %v", err)
	}
	if err := c.Get(t.Context(), client.ObjectKeyFromObject(s.Objects[0]), widget()); !apierrors.IsNotFound(err) {
		t.Errorf("the scenario's own object is still there: %v", err)
	}
	if err := c.Delete(t.Context(), crd); err != nil {
		t.Error(err)
	}
}

func TestAllocatedAddressesAreNoDifferenceOnARealServer(t *testing.T) {
	if !server.Full {
		t.Skip("needs built-in kinds: set KUBEBUILDER_ASSETS")
	}
	s := plain(func(ctx context.Context, c client.Client, w *v1.Widget) error {
		service := &corev1.Service{ObjectMeta: named(w.Name), Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80}}}}
		if err := client.IgnoreAlreadyExists(c.Create(ctx, service)); err != nil {
			return err
		}
		if err := crashtest.APIReader(c).Get(ctx, client.ObjectKeyFromObject(service), service); err != nil {
			return err
		}
		w.Status.Phase, w.Status.Count = fmt.Sprintf("at http://%s:%d.", service.Spec.ClusterIP, service.Spec.Ports[0].NodePort), int64(service.Spec.Ports[0].NodePort)
		return c.Status().Update(ctx, w)
	})
	s.Config = server.Config
	crashtest.Run(t, s)
}
