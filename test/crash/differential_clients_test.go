package crash

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	selectors "k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	coreapply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/statusguard/statusguard/crashtest"
	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// inOperator calls work once in the operator's process, in memory.
func inOperator(t *testing.T, work func(context.Context, manager.Manager) error) {
	t.Helper()
	cleanRun(t, crashtest.Scenario{Setup: func(mgr manager.Manager) error {
		return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error { return work(ctx, mgr) }))
	}})
}

func TestAClientFromTheManagersConfigGetsARealServersAnswers(t *testing.T) {
	for _, s := range subjects() {
		if s.name() != "Plain" && s.name() != "Global" && s.name() != "Deployment" {
			continue
		}
		t.Run(s.name(), func(t *testing.T) {
			s.needServer(t)
			var inMemory []string
			inOperator(t, func(ctx context.Context, mgr manager.Manager) error {
				c, err := client.New(mgr.GetConfig(), client.Options{})
				if err == nil {
					inMemory = s.transcript(ctx, c)
				}
				return err
			})
			compareTranscripts(t, inMemory, s.directly(t))
		})
	}
}

// dialogue records requests in a namespace of their own.
type dialogue struct {
	ctx   context.Context
	lines []string
}

const talkNamespace = "dialogue"

func inTalk(name string, labels map[string]string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: talkNamespace, Name: name, Labels: labels}
}

// note adds the outcome of a request, and the names in its reply.
func (d *dialogue) note(what string, reply runtime.Object, err error) {
	var names []string
	name := func(obj runtime.Object) error {
		if o, ok := obj.(metav1.Object); ok {
			names = append(names, fmt.Sprint(o.GetName(), o.GetLabels()))
		}
		return nil
	}
	if status := apierrors.APIStatus(nil); errors.As(err, &status) {
		names = []string{fmt.Sprint(status.Status().Code, " ", status.Status().Reason)}
	} else if err != nil {
		names = []string{err.Error()}
	} else if reply != nil && meta.EachListItem(reply, name) != nil {
		_ = name(reply)
	}
	d.lines = append(d.lines, fmt.Sprint(what, ": ", names))
}

func (d *dialogue) step(what string) func(runtime.Object, error) {
	return func(reply runtime.Object, err error) { d.note(what, reply, err) }
}

func (d *dialogue) withClientset(config *rest.Config) {
	ctx, clients := d.ctx, kubernetes.NewForConfigOrDie(config)
	maps, pods, deployments := clients.CoreV1().ConfigMaps(talkNamespace), clients.CoreV1().Pods(talkNamespace), clients.AppsV1().Deployments(talkNamespace)
	blue, create := map[string]string{"colour": "blue"}, metav1.CreateOptions{}
	d.step("create")(maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: inTalk("a", blue)}, create))
	d.step("create again")(maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: inTalk("a", nil)}, create))
	d.step("create dry")(maps.Create(ctx, &corev1.ConfigMap{ObjectMeta: inTalk("dry", nil)}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}))
	d.step("get none")(maps.Get(ctx, "dry", metav1.GetOptions{}))
	list, err := maps.List(ctx, metav1.ListOptions{})
	d.note("list", list, err)
	d.step("apply")(maps.Apply(ctx, coreapply.ConfigMap("b", talkNamespace).WithLabels(blue), metav1.ApplyOptions{FieldManager: "me"}))
	events, err := maps.Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion, LabelSelector: "colour=blue"})
	if err != nil {
		d.note("watch", nil, err)
		return
	}
	defer events.Stop()
	d.step("update")(maps.Update(ctx, &corev1.ConfigMap{ObjectMeta: inTalk("a", blue), Data: map[string]string{"a": "1"}}, metav1.UpdateOptions{}))
	d.step("update stale")(maps.Update(ctx, &list.Items[0], metav1.UpdateOptions{}))
	d.step("patch")(maps.Patch(ctx, "a", types.StrategicMergePatchType, []byte(`{"metadata":{"labels":{"colour":"red"}}}`), metav1.PatchOptions{}))
	d.step("list metadata")(metadata.NewForConfigOrDie(config).Resource(corev1.SchemeGroupVersion.WithResource("configmaps")).Namespace(talkNamespace).List(ctx, metav1.ListOptions{}))
	d.note("delete another", nil, maps.Delete(ctx, "b", *metav1.NewPreconditionDeleteOptions("other")))
	d.note("delete some", nil, maps.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "colour=blue"}))
	d.step("list the rest")(maps.List(ctx, metav1.ListOptions{}))
	d.step("list badly")(maps.List(ctx, metav1.ListOptions{LabelSelector: "=="}))
	d.note("delete", nil, maps.Delete(ctx, "a", metav1.DeleteOptions{}))
	for range 4 {
		d.event(<-events.ResultChan())
	}

	template := workloadTemplate("v1", corev1.RestartPolicyAlways)
	d.step("create a Deployment")(deployments.Create(ctx, &appsv1.Deployment{
		ObjectMeta: inTalk("a", nil), Spec: appsv1.DeploymentSpec{Selector: metav1.SetAsLabelSelector(template.Labels), Template: template},
	}, create))
	d.step("scale")(deployments.UpdateScale(ctx, "a", &autoscalingv1.Scale{ObjectMeta: inTalk("a", nil), Spec: autoscalingv1.ScaleSpec{Replicas: 4}}, metav1.UpdateOptions{}))
	scale, err := deployments.GetScale(ctx, "a", metav1.GetOptions{})
	d.note(fmt.Sprint("the scale is ", scale.Spec.Replicas), scale, err)
	d.step("create a Pod")(pods.Create(ctx, &corev1.Pod{ObjectMeta: inTalk("a", nil), Spec: template.Spec}, create))
	d.note("evict", nil, pods.EvictV1(ctx, &policyv1.Eviction{ObjectMeta: inTalk("a", nil)}))
	d.step("get the evicted")(pods.Get(ctx, "a", metav1.GetOptions{}))
	_, err = clients.Discovery().ServerResourcesForGroupVersion("example.com/v9")
	d.note("discover none", nil, err)
	version, err := clients.ServerVersion()
	d.note("version "+version.Major, nil, err)
}

func (d *dialogue) event(e watch.Event) { d.note(string(e.Type), e.Object, nil) }

func (d *dialogue) withDynamicClient(config *rest.Config) {
	ctx, clients := d.ctx, dynamic.NewForConfigOrDie(config)
	plains := clients.Resource(v1.GroupVersion.WithResource("plains")).Namespace(talkNamespace)
	plain := unstructuredOf("Plain")
	plain.SetName("a")
	list, err := plains.List(ctx, metav1.ListOptions{})
	d.note("list", list, err)
	events, err := plains.Watch(ctx, metav1.ListOptions{ResourceVersion: list.GetResourceVersion(), FieldSelector: "metadata.name=a"})
	if err != nil {
		d.note("watch", nil, err)
		return
	}
	defer events.Stop()
	created, err := plains.Create(ctx, plain, metav1.CreateOptions{})
	d.note("create", created, err)
	d.event(<-events.ResultChan())
	created.Object["status"] = fields{"phase": "Up"}
	updated, err := plains.UpdateStatus(ctx, created, metav1.UpdateOptions{})
	d.note(fmt.Sprint("the status is ", updated.Object["status"]), updated, err)
	d.step("patch badly")(plains.Patch(ctx, "a", types.JSONPatchType, []byte(`[{"op":"remove","path":"/nothing"}]`), metav1.PatchOptions{}))
	d.step("list by a field")(plains.List(ctx, metav1.ListOptions{FieldSelector: "spec.size=1"}))
	d.note("delete", nil, plains.Delete(ctx, "a", metav1.DeleteOptions{}))
	d.event(<-events.ResultChan())
	d.event(<-events.ResultChan())
	d.step("an unknown kind")(clients.Resource(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "nothings"}).List(ctx, metav1.ListOptions{}))
}

func (d *dialogue) withSelectors(c client.Client, live client.Reader) {
	for i, node := range []string{"", "n"} {
		pod := &corev1.Pod{ObjectMeta: inTalk(fmt.Sprint("p", i), map[string]string{"node": node}), Spec: workloadTemplate("v1", corev1.RestartPolicyAlways).Spec}
		pod.Spec.NodeName = node
		d.note("create", pod, c.Create(d.ctx, pod))
	}
	d.note("create", nil, c.Create(d.ctx, &corev1.Secret{ObjectMeta: inTalk("s", nil)}))
	list := func(kind string, by client.ListOption) {
		found := &unstructured.UnstructuredList{Object: fields{"apiVersion": "v1", "kind": kind + "List"}}
		d.note(fmt.Sprint("list ", kind, by), found, live.List(d.ctx, found, client.InNamespace(talkNamespace), by))
	}
	for _, text := range []string{"spec.nodeName=n", "spec.nodeName!=n", "spec.nodeName=", "status.phase=Pending", "spec.hostNetwork=false", "spec.hostname=h", "metadata.name=p1"} {
		list("Pod", client.MatchingFieldsSelector{Selector: selectors.ParseSelectorOrDie(text)})
	}
	list("Pod", client.MatchingLabelsSelector{Selector: labels.Nothing()})
	list("Pod", client.HasLabels{"node"})
	list("Pod", client.MatchingLabels{"node": "not valid"})
	list("Secret", client.MatchingFields{"type": "Opaque"})
	list("ConfigMap", client.MatchingFields{"data.a": "1"})
	d.note("delete by no selector", nil, c.DeleteAllOf(d.ctx, &corev1.Secret{}, client.InNamespace(talkNamespace), client.MatchingLabelsSelector{Selector: labels.Nothing()}))
	list("Secret", client.MatchingLabels{})
}

func (d *dialogue) withNamesAndSizes(c client.Client) {
	template := workloadTemplate("v1", corev1.RestartPolicyAlways)
	for _, name := range []string{"a.b", "a_b", "a:b", "1a", strings.Repeat("a", 53), strings.Repeat("a", 64)} {
		job := batchv1.JobSpec{Template: workloadTemplate("v1", corev1.RestartPolicyNever)}
		for _, obj := range []client.Object{
			&corev1.Secret{}, &rbacv1.Role{}, &corev1.Namespace{}, &corev1.Service{Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}},
			&appsv1.StatefulSet{Spec: appsv1.StatefulSetSpec{Selector: metav1.SetAsLabelSelector(template.Labels), Template: template}},
			&batchv1.Job{Spec: job}, &batchv1.CronJob{Spec: batchv1.CronJobSpec{Schedule: "@daily", JobTemplate: batchv1.JobTemplateSpec{Spec: job}}},
		} {
			obj.SetNamespace(talkNamespace)
			obj.SetName(name)
			d.note(fmt.Sprintf("%T %s", obj, name), nil, c.Create(d.ctx, obj, client.DryRunAll))
		}
	}
	d.note("a large ConfigMap", nil, c.Create(d.ctx, &corev1.ConfigMap{ObjectMeta: inTalk("large", nil), Data: map[string]string{"a": strings.Repeat("x", 1<<20+1)}}))
	d.note("a large object", nil, c.Create(d.ctx, &v1.Plain{ObjectMeta: inTalk("large", nil), Spec: v1.Spec{Data: map[string]string{"a": strings.Repeat("x", 1700<<10)}}}))

	size := func(amount string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceStorage: resource.MustParse(amount)}
	}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: inTalk("a", nil), Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}, Resources: corev1.VolumeResourceRequirements{Requests: size("2Gi")},
	}}
	d.note("create a claim", nil, c.Create(d.ctx, claim))
	claim.Status = corev1.PersistentVolumeClaimStatus{Phase: corev1.ClaimBound, Capacity: size("2Gi")}
	d.note("bind it", nil, c.Status().Update(d.ctx, claim))
	for _, amount := range []string{"1Gi", "4Gi", "3Gi", "2Gi"} {
		claim.Spec.Resources.Requests = size(amount)
		d.note("resize to "+amount, nil, c.Update(d.ctx, claim))
	}
}

func TestClientsSelectorsAndNamesWorkAsOnARealServer(t *testing.T) {
	if !server.Full {
		t.Skip("needs built-in kinds: set KUBEBUILDER_ASSETS")
	}
	talk := func(ctx context.Context, config *rest.Config, c client.Client, live client.Reader) []string {
		d := &dialogue{ctx: ctx}
		d.note("create the namespace", nil, client.IgnoreAlreadyExists(c.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: talkNamespace}})))
		d.withClientset(config)
		d.withDynamicClient(config)
		d.withSelectors(c, live)
		d.withNamesAndSizes(c)
		for _, kind := range []client.Object{&corev1.Pod{}, &corev1.PersistentVolumeClaim{}, &appsv1.Deployment{}} {
			d.note("clean up", nil, c.DeleteAllOf(ctx, kind, client.InNamespace(talkNamespace), client.GracePeriodSeconds(0)))
		}
		return d.lines
	}
	var inMemory []string
	inOperator(t, func(ctx context.Context, mgr manager.Manager) error {
		inMemory = talk(ctx, mgr.GetConfig(), mgr.GetClient(), mgr.GetAPIReader())
		return nil
	})
	c := directClient(t)
	actual := talk(t.Context(), server.Config, c, c)
	if diff := cmp.Diff(actual, inMemory); diff != "" {
		t.Errorf("(-real +memory):\n%s", diff)
	}
}
