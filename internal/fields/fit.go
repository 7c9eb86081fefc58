package fields

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/statusguard/statusguard/internal/value"
)

const (
	// probeType is a condition type that no accessor knows, and commonType one
	// that most do.
	probeType  = "Probe"
	commonType = "Ready"

	probeReason     = "Probed"
	probeGeneration = 7
)

// HasConditionGenerations reports whether a condition keeps its observedGeneration when it is
// set, encoded and read again.
func (l *Layout) HasConditionGenerations() bool {
	return l.kept == nil || l.kept.ObservedGeneration == probeGeneration
}

// HasReasons reports the same of its reason.
func (l *Layout) HasReasons() bool {
	return l.kept == nil || l.kept.Reason == probeReason
}

// HasTimes reports the same of its lastTransitionTime.
func (l *Layout) HasTimes() bool { return l.kept == nil || !l.kept.LastTransitionTime.IsZero() }

// HasMessages reports the same of its message.
func (l *Layout) HasMessages() bool { return l.kept == nil || l.kept.Message != "" }

// HasOwnConditions reports whether the conditions are of another type than metav1.Condition,
// whose schema may take any status and any reason.
func (l *Layout) HasOwnConditions() bool { return l.foreign != nil || l.unstructured }

// Fit zeroes in place what the type cannot hold, so that list is what
// Conditions would return after SetConditions.
func (l *Layout) Fit(list []metav1.Condition) {
	kept := l.kept
	for i := 0; kept != nil && i < len(list); i++ {
		c := &list[i]
		if kept.ObservedGeneration == 0 {
			c.ObservedGeneration = 0
		}
		if kept.LastTransitionTime.IsZero() {
			c.LastTransitionTime = metav1.Time{}
		}
		if kept.Reason == "" {
			c.Reason = ""
		}
		if kept.Message == "" {
			c.Message = ""
		}
	}
}

// measure learns what a condition loses, from the first of the types that the
// accessors keep. It probes False, as some keep no reason for a True one.
func (l *Layout) measure(conditionTypes ...string) {
	defer func() { _ = recover() }() // Storable reports accessors that panic
	for _, probe := range probes(metav1.ConditionFalse, conditionTypes...) {
		obj := l.New()
		l.SetConditions(obj, []metav1.Condition{probe})
		if _, copies := obj.(runtime.Object); copies && l.HasStatus() {
			if decoded, err := l.roundTrip(obj); err == nil {
				obj = decoded
			}
		}
		if kept := value.Find(l.Conditions(obj), probe.Type); kept != nil {
			if !value.Same(kept, &probe) {
				l.kept = kept
			}
			return
		}
	}
}

// probes returns conditions with every key set.
func probes(status metav1.ConditionStatus, conditionTypes ...string) []metav1.Condition {
	list := make([]metav1.Condition, len(conditionTypes))
	for i, conditionType := range conditionTypes {
		list[i] = metav1.Condition{
			Type: conditionType, Status: status, Reason: probeReason, Message: "probed",
			ObservedGeneration: probeGeneration, LastTransitionTime: metav1.NewTime(time.Unix(1e9, 0)),
		}
	}
	return list
}

// roundTrip returns obj's status as a server that keeps everything would.
func (l *Layout) roundTrip(obj metav1.Object) (metav1.Object, error) {
	encoded, err := l.Encode(obj)
	if err != nil {
		return nil, err
	}
	decoded := l.New()
	return decoded, l.Decode(decoded, encoded.Whole)
}
