package crash

import (
	"cmp"

	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/statusguard/statusguard/test/api/v1"
)

// subject is a kind, with bodies to send for it: valid, invalid and unknown to the schema.
type subject struct {
	gvk     schema.GroupVersionKind
	variant string
	builtIn bool
	// base is in every whole object, and each of the bodies adds to it.
	base   string
	bodies []string
	scale  bool
	// without names the operations that would meet a known difference.
	without []string
}

func (s subject) name() string { return cmp.Or(s.variant, s.gvk.Kind) }

var metadataBodies = []string{
	`{}`, `{"metadata":{"labels":{"a":"1"}}}`, `{"metadata":{"labels":{"a":"not valid"}}}`, `{"metadata":{"annotations":{"n":"1"}}}`,
	`{"metadata":{"finalizers":["example.com/a"]}}`, `{"metadata":{"finalizers":["example.com/b"]}}`, `{"metadata":{"finalizers":[]}}`,
	`{"metadata":{"finalizers":["slashless"]}}`,
}

var ourBodies = []string{
	`{"spec":{"size":1}}`, `{"spec":{"size":2,"data":{"a":"b"}}}`, `{"spec":{"size":"big"}}`, `{"spec":{"unknown":1}}`,
	`{"status":{"phase":"Up"}}`, `{"status":{"conditions":[{"type":"Ready"}]}}`,
	`{"status":{"conditions":[{"type":"Ready","status":"True","reason":"Up","message":"","lastTransitionTime":"2026-01-01T00:00:00Z"}]}}`,
}

func subjects() []subject {
	return append([]subject{
		{gvk: schema.GroupVersionKind{Group: "crash.statusguard.dev", Version: "v1", Kind: "Gizmo"}, scale: true, bodies: []string{
			`{"spec":{"replicas":2}}`, `{"spec":{"replicas":-1}}`, `{"spec":{"replicas":null}}`, `{"spec":{"class":"small"}}`,
			`{"spec":{"class":"large"}}`, `{"spec":{"free":{"x":[1,2.5]}}}`, `{"spec":{"unknown":true},"extra":1}`,
			`{"spec":{"ports":[{"name":"a"}]}}`, `{"spec":{"ports":[{"name":"b","protocol":"UDP"}]}}`, `{"spec":{"ports":[{"name":"a"},{"name":"a"}]}}`,
			`{"status":{"phase":"Up","replicas":1}}`, `{"status":{"phase":"far too long"}}`, `{"status":{"observedGeneration":1}}`,
		}},
		{gvk: v1.GroupVersion.WithKind("Plain"), bodies: ourBodies},
		{gvk: v1.GroupVersion.WithKind("Flat"), bodies: ourBodies},
		{gvk: v1.GroupVersion.WithKind("Global"), bodies: ourBodies},
	}, builtInSubjects()...)
}

const (
	plainPod = `"containers":[{"name":"c","image":"i:1"}]`
	// richPod has something for each default of a Pod.
	richPod = `"serviceAccountName":"s","initContainers":[{"name":"i","image":"registry:5000/i"},{"name":"j","image":"j:latest"},
		{"name":"k","image":"k@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}],
		"containers":[{"name":"c","image":"i:1","ports":[{"containerPort":80}],"resources":{"limits":{"cpu":"0.0001","memory":"1Gi"}},
			"env":[{"name":"N","valueFrom":{"fieldRef":{"fieldPath":"metadata.name"}}},{"name":"M","valueFrom":{"resourceFieldRef":{"resource":"limits.cpu"}}}],
			"readinessProbe":{"httpGet":{"port":80}},"livenessProbe":{"grpc":{"port":81}},"lifecycle":{"preStop":{"httpGet":{"port":80}}}}],
		"volumes":[{"name":"a"},{"name":"b","secret":{"secretName":"s"}},{"name":"c","configMap":{"name":"m"}},{"name":"d","hostPath":{"path":"/d"}},
			{"name":"e","downwardAPI":{"items":[{"path":"n","fieldRef":{"fieldPath":"metadata.name"}}]}},
			{"name":"f","projected":{"sources":[{"serviceAccountToken":{"path":"t"}}]}},
			{"name":"g","ephemeral":{"volumeClaimTemplate":{"spec":{` + claimSpec + `}}}}]`
	claimSpec = `"accessModes":["ReadWriteOnce"],"resources":{"requests":{"storage":"2Gi"}}`
)

func inSpec(fields ...string) (bodies []string) {
	for _, text := range fields {
		bodies = append(bodies, `{"spec":{`+text+`}}`)
	}
	return bodies
}

func inTemplate(podSpec string) string { return `"template":{"spec":{` + podSpec + `}}` }

func builtInSubjects() []subject {
	kind := func(apiVersion, name, base string, bodies ...string) subject {
		return subject{gvk: schema.FromAPIVersionAndKind(apiVersion, name), builtIn: true, base: base, bodies: bodies}
	}
	workload := func(name string, specs ...string) subject {
		s := kind("apps/v1", name, `{"spec":{"selector":{"matchLabels":{"a":"b"}},"template":{"metadata":{"labels":{"a":"b","c":"d"}},"spec":{`+plainPod+`}}}}`,
			append(inSpec(append(specs, inTemplate(richPod), `"selector":{"matchLabels":{"c":"d"}}`, `"minReadySeconds":5`)...), `{"status":{"observedGeneration":1}}`)...)
		s.scale = name != "DaemonSet"
		return s
	}
	variant := func(name string, s subject) subject {
		s.variant = name
		return s
	}
	service := func(base string, specs ...string) subject {
		s := kind("v1", "Service", base, inSpec(specs...)...)
		// On a real server, a write to the status of a Service that does not exist creates it.
		s.without = []string{"apply status", "update status"}
		return s
	}
	const job = `"template":{"spec":{"restartPolicy":"Never",` + plainPod + `}}`
	cron := kind("batch/v1", "CronJob", `{"spec":{"schedule":"@daily","jobTemplate":{"spec":{`+job+`}}}}`, inSpec(`"suspend":true`, `"jobTemplate":{"spec":{"parallelism":2}}`)...)
	// A real server checks less of the metadata that comes with its status.
	cron.without = []string{"apply status", "update status", "patch status", "patch status, locked"}
	return []subject{
		kind("v1", "ConfigMap", "", `{"data":{"a":"1"}}`, `{"data":{"a":"2","b":"3"}}`, `{"unknown":1}`, `{"data":{"no/key":""}}`, `{"immutable":true}`),
		kind("v1", "Secret", "", `{"data":{"a":"MQ=="}}`, `{"stringData":{"a":"2","b":"3"}}`, `{"type":"example.com/own"}`, `{"immutable":true}`, `{"immutable":false}`),
		workload("Deployment", `"replicas":2`, `"paused":true`, `"revisionHistoryLimit":1`),
		workload("ReplicaSet", `"replicas":2`),
		workload("StatefulSet", `"replicas":2`, `"serviceName":"s"`, `"podManagementPolicy":"Parallel"`, `"revisionHistoryLimit":1`,
			`"updateStrategy":{"type":"RollingUpdate"}`, `"volumeClaimTemplates":[{"metadata":{"name":"v"},"spec":{`+claimSpec+`}}]`),
		workload("DaemonSet", `"revisionHistoryLimit":1`),
		kind("batch/v1", "Job", `{"spec":{`+job+`}}`, inSpec(`"suspend":true`, `"parallelism":2`, `"completions":2`, `"backoffLimit":1`,
			inTemplate(richPod), inTemplate(`"nodeSelector":{"a":"b"}`), `"template":{"metadata":{"labels":{"c":"d"}}}`)...),
		variant("IndexedJob", kind("batch/v1", "Job", `{"spec":{"completionMode":"Indexed","completions":2,`+job+`}}`, inSpec(`"completions":3`,
			`"completions":3,"parallelism":3`, `"backoffLimitPerIndex":1`, `"podFailurePolicy":{"rules":[{"action":"Ignore","onPodConditions":[{"type":"DisruptionTarget"}]}]}`)...)),
		cron,
		kind("v1", "Pod", `{"spec":{`+plainPod+`}}`, inSpec(richPod, `"containers":[{"name":"c","image":"i:2"}]`, `"activeDeadlineSeconds":5`, `"activeDeadlineSeconds":9`,
			`"tolerations":[{"operator":"Exists"}]`, `"hostname":"h"`, `"containers":[{"name":"c","image":"i:1","resources":{"limits":{"cpu":"1","memory":"1Gi"}}}]`)...),
		service(`{"spec":{"selector":{"a":"b"},"ports":[{"name":"a","port":80}]}}`, `"type":"NodePort"`, `"type":"LoadBalancer"`, `"type":"ClusterIP"`,
			`"type":"LoadBalancer","externalTrafficPolicy":"Local"`, `"sessionAffinity":"ClientIP"`, `"ports":[{"name":"a","port":80,"targetPort":81},{"name":"b","port":82,"targetPort":"b"}]`),
		variant("HeadlessService", service(`{"spec":{"ports":[{"name":"a","port":80}]}}`, `"clusterIP":"None"`, `"clusterIP":"None","publishNotReadyAddresses":true`, `"type":"NodePort"`)),
		kind("v1", "PersistentVolumeClaim", `{"spec":{`+claimSpec+`}}`, inSpec(`"storageClassName":"a"`, `"storageClassName":"b"`, `"volumeName":"v"`, `"volumeMode":"Block"`,
			`"accessModes":["ReadOnlyMany"]`)...),
		kind("rbac.authorization.k8s.io/v1", "RoleBinding", `{"roleRef":{"kind":"Role","name":"a"}}`, `{"roleRef":{"kind":"Role","name":"b"}}`, `{"subjects":[{"kind":"User","name":"u"}]}`),
		kind("networking.k8s.io/v1", "NetworkPolicy", `{"spec":{"podSelector":{}}}`, inSpec(`"ingress":[{"ports":[{"port":80}]}]`, `"egress":[{"ports":[{"port":80}]}]`)...),
	}
}
