package manager

import (
	"cmp"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/reference"

	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// recorder has the methods of the core API's recorder, and eventsRecorder those of events.k8s.io.
type (
	recorder struct {
		manager *Manager
		name    string
	}
	eventsRecorder struct{ core recorder }
)

func (r recorder) Event(obj runtime.Object, eventType, reason, message string) {
	r.record(obj, nil, eventType, reason, "", message)
}

func (r recorder) Eventf(obj runtime.Object, eventType, reason, format string, args ...any) {
	r.record(obj, nil, eventType, reason, "", fmt.Sprintf(format, args...))
}

func (r recorder) AnnotatedEventf(obj runtime.Object, annotations map[string]string, eventType, reason, format string, args ...any) {
	r.record(obj, annotations, eventType, reason, "", fmt.Sprintf(format, args...))
}

func (r eventsRecorder) Eventf(obj, _ runtime.Object, eventType, reason, action, format string, args ...any) {
	r.core.record(obj, nil, eventType, reason, action, fmt.Sprintf(format, args...))
}

func (r eventsRecorder) AnnotatedEventf(obj, _ runtime.Object, annotations map[string]string, eventType, reason, action, format string, args ...any) {
	r.core.record(obj, annotations, eventType, reason, action, fmt.Sprintf(format, args...))
}

// record stores the event under both APIs, as a server shows it.
func (r recorder) record(obj runtime.Object, annotations map[string]string, eventType, reason, action, message string) {
	ref, err := reference.GetReference(r.manager.Kinds.Scheme, obj)
	if err != nil {
		r.manager.Host.Notef("an event with the reason %s was dropped, as by a real recorder: %v", reason, err)
		return
	}
	text := fmt.Sprintf("event on %s %s: %s %s: %s", ref.Kind, ref.Name, eventType, reason, message)
	r.manager.Host.Event(text, func(suffix string) (objects []*store.Object) {
		about := map[string]any{"apiVersion": ref.APIVersion, "kind": ref.Kind, "namespace": ref.Namespace, "name": ref.Name, "uid": string(ref.UID)}
		for _, content := range []map[string]any{
			{"apiVersion": "v1", "involvedObject": about, "message": message, "reportingComponent": r.name, "source": map[string]any{"component": r.name}},
			{"apiVersion": "events.k8s.io/v1", "regarding": about, "note": message, "reportingController": r.name},
		} {
			content["kind"], content["type"], content["reason"], content["action"] = "Event", eventType, reason, action
			content["eventTime"] = time.Now().UTC().Format(metav1.RFC3339Micro)
			content["metadata"] = map[string]any{"namespace": cmp.Or(ref.Namespace, metav1.NamespaceDefault), "name": ref.Name + "." + suffix}
			event := store.NewObject(content)
			event.SetAnnotations(annotations)
			objects = append(objects, event)
		}
		return objects
	})
}
