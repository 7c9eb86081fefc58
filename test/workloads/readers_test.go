package workloads

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields"
)

type answer string

const (
	done    answer = "done"
	waits   answer = "waits"
	failed  answer = "failed"
	refuses answer = "refuses"
)

// A difference is where a reader answers otherwise than package conditions, on purpose.
type difference struct {
	why          string
	reader, kind string
	theirs, ours answer
	when         func(state) bool
}

type state struct{ *unstructured.Unstructured }

func (s state) number(path ...string) int64 {
	n, _, _ := unstructured.NestedInt64(s.Object, path...)
	return n
}

func (s state) text(path ...string) string {
	text, _, _ := unstructured.NestedString(s.Object, path...)
	return text
}

func (s state) onDelete() bool { return s.text("spec", "updateStrategy", "type") == "OnDelete" }
func (s state) scalesDown() bool {
	return s.number("status", "replicas") > s.number("spec", "replicas")
}
func (s state) provesPods() bool {
	return s.number("status", "availableReplicas") < s.number("status", "readyReplicas")
}
func (s state) lost() bool     { return s.text("status", "phase") == "Lost" }
func (s state) balanced() bool { return s.text("spec", "type") == "LoadBalancer" }
func (s state) paused() bool {
	return conditions.Get(s.Unstructured, "Progressing").Stored.Status == "Unknown"
}
func (s state) unfinished() bool { return s.text("status", "completionTime") == "" }

func (s state) recreates() bool {
	return s.text("spec", "strategy", "type") == "Recreate" && s.number("status", "updatedReplicas") == 0
}

func (s state) undoesCanary() bool {
	return s.number("spec", "updateStrategy", "rollingUpdate", "partition") > 0 && s.text("status", "currentRevision") == s.text("status", "updateRevision") &&
		s.number("status", "updatedReplicas") < s.number("spec", "replicas")
}

var intended = []difference{
	{"it does not wait for a scale-down", "kubectl", "Deployment", done, waits, state.scalesDown},
	{"it does not wait for a scale-down", "kubectl", "StatefulSet", done, waits, state.scalesDown},
	{"it blames a recreated template for the failure of the one before", "kubectl", "Deployment", failed, waits, state.recreates},
	{"it counts Pods below the partition when an update is undone", "kubectl", "StatefulSet", done, waits, state.undoesCanary},
	{"it ignores minReadySeconds", "kubectl", "StatefulSet", done, waits, state.provesPods},
	{"it cannot judge OnDelete", "kubectl", "StatefulSet", refuses, waits, state.onDelete},
	{"it cannot judge OnDelete", "kubectl", "StatefulSet", refuses, done, state.onDelete},
	{"it cannot judge OnDelete", "kubectl", "DaemonSet", refuses, waits, state.onDelete},
	{"it cannot judge OnDelete", "kubectl", "DaemonSet", refuses, done, state.onDelete},

	{"it blames a recreated template for the failure of the one before", "kstatus", "Deployment", failed, waits, state.recreates},
	{"it counts Pods below the partition when an update is undone", "kstatus", "StatefulSet", done, waits, state.undoesCanary},
	{"it ignores minReadySeconds", "kstatus", "StatefulSet", done, waits, state.provesPods},
	{"with OnDelete, it looks at no Pod", "kstatus", "StatefulSet", done, waits, state.onDelete},
	{"with OnDelete, it waits for an update that may never come", "kstatus", "DaemonSet", waits, done, state.onDelete},
	{"it waits while a Deployment is paused, even with nothing to roll out", "kstatus", "Deployment", waits, done, state.paused},
	{"it takes a Job for done once that has started", "kstatus", "Job", done, waits, state.unfinished},
	{"it waits for a lost claim", "kstatus", "PersistentVolumeClaim", waits, failed, state.lost},
	{"it does not wait for the address", "kstatus", "Service", done, waits, state.balanced},
}

func TestReadyDiffersFromKubectlAndKstatusOnlyAsIntended(t *testing.T) {
	versions := realRun(t).versions
	if err := admin.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: shown}}); err != nil {
		t.Fatal(err)
	}
	met, asked := make([]bool, len(intended)), map[string]answer{}
	for _, version := range versions {
		ours := ourAnswer(t, version)
		theirs := map[string]answer{"kstatus": kstatusAnswer(t, version)}
		if version.GroupVersionKind().Group == "apps" {
			key := gist(version)
			if asked[key] == "" {
				asked[key] = kubectlAnswer(t, version)
			}
			theirs["kubectl"] = asked[key]
		}
		for reader, got := range theirs {
			i := slices.IndexFunc(intended, func(d difference) bool {
				return d.reader == reader && d.kind == version.GetKind() && d.theirs == got && d.ours == ours && d.when(state{version})
			})
			if i >= 0 {
				met[i] = true
			} else if got != ours {
				t.Errorf("%s %s, and we answer %s: %s\n%s", reader, got, ours, conditions.One(version, "Ready").Message, gist(version))
			}
		}
	}
	for i, d := range intended {
		if !met[i] {
			t.Errorf("%s never differed on a %s because %s", d.reader, d.kind, d.why)
		}
	}
	t.Logf("compared %d versions with kstatus, and their %d distinct rollouts with kubectl", len(versions), len(asked))
}

// ourAnswer must be the same for the typed object.
func ourAnswer(t *testing.T, version *unstructured.Unstructured) answer {
	typed, err := admin.Scheme().New(version.GroupVersionKind())
	if err == nil {
		err = admin.Scheme().Convert(version, typed, nil)
	}
	if err != nil {
		t.Fatal(err)
	}
	verdict := conditions.One(version, "Ready")
	if other := conditions.One(typed.(metav1.Object), "Ready"); other != verdict {
		t.Errorf("unstructured, it is %+v, and typed %+v", verdict, other)
	}
	switch {
	case verdict.Status == metav1.ConditionTrue:
		return done
	case verdict.Failed:
		return failed
	}
	return waits
}

func kstatusAnswer(t *testing.T, version *unstructured.Unstructured) answer {
	result, err := kstatus.Compute(version)
	if err != nil {
		t.Fatal(err)
	}
	return cmp.Or(map[kstatus.Status]answer{kstatus.CurrentStatus: done, kstatus.FailedStatus: failed}[result.Status], waits)
}

// gist has all that a judge of rollouts can go by. One that is not observed yet is just that.
func gist(version *unstructured.Unstructured) string {
	s := state{version.DeepCopy()}
	strategy, _, _ := unstructured.NestedFieldNoCopy(s.Object, "spec", "updateStrategy")
	if s.number("status", "observedGeneration") != s.GetGeneration() {
		return fmt.Sprint(s.GetKind(), " ", strategy, ", not observed")
	}
	text := fmt.Sprint(s.GetKind(), " of ", s.number("spec", "replicas"), " ", strategy, ", one revision ", s.text("status", "currentRevision") == s.text("status", "updateRevision"),
		", ", conditions.Get(version, "Progressing").Stored.Reason)
	for _, key := range []string{"observedGeneration", "currentRevision", "updateRevision", "conditions"} {
		unstructured.RemoveNestedField(s.Object, "status", key)
	}
	return fmt.Sprint(text, ", ", s.Object["status"])
}

// shown is the namespace in which versions are stored again for kubectl, now that no controller changes them.
const shown = "shown"

func kubectlAnswer(t *testing.T, version *unstructured.Unstructured) answer {
	again, err := storeAgain(t.Context(), version)
	if err != nil {
		t.Fatal(err)
	}
	out, err := server.Kubectl(t.Context(), "rollout", "status", "--watch=false", "-n", shown, again.GetKind()+"/"+again.GetName()).CombinedOutput()
	switch text := string(out); {
	case err == nil && strings.Contains(text, "aiting for"):
		return waits
	case err == nil:
		return done
	case strings.Contains(text, "exceeded its progress deadline"):
		return failed
	case !strings.Contains(text, "only available for RollingUpdate"):
		t.Fatalf("kubectl: %v: %s", err, out)
	}
	return refuses
}

func storeAgain(ctx context.Context, version *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	again := version.DeepCopy()
	again.Object["metadata"] = map[string]any{"namespace": shown, "generateName": "w-"}
	if err := admin.Create(ctx, again); err != nil {
		return nil, err
	}
	again.Object["status"] = version.DeepCopy().Object["status"]
	var observed int64
	if fields.Of(version).Observed(version) == version.GetGeneration() {
		observed = again.GetGeneration()
	}
	fields.Of(again).SetObserved(again, observed)
	return again, admin.Status().Update(ctx, again)
}
