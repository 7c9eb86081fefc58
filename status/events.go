package status

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	corerecord "k8s.io/client-go/tools/record"

	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/valid"
)

// The server refuses an event that exceeds these, in bytes.
const (
	maxEventNote = 1024
	maxEventWord = 128 // a reason or an action
)

// Events returns a hook that records one event for each stored [Transition] that is
// no echo, through the events.k8s.io API. Pass mgr.GetEventRecorder(name).
//
// The event is a Warning if the transition is a failure, and Normal otherwise.
// It has the condition's reason, or ConditionRemoved, and the condition's type
// as its action. The operator needs create and patch on events in the group
// events.k8s.io. A nil recorder gives a nil hook, which [NewGuard] refuses.
//
// A recorder writes to one cluster, and [Guard.WithClient] keeps the guard's hooks.
// So with several clusters, make a guard for each.
func Events(recorder events.EventRecorder) Hook {
	if fields.IsNil(recorder) {
		return nil
	}
	return func(_ context.Context, report Report) {
		for _, t := range report.news() {
			eventType, reason, note := t.event()
			// The recorder merges events that differ only in their notes, and
			// one write often gives several conditions the same reason.
			action := t.Type[max(len(t.Type)-maxEventWord, 0):]
			recorder.Eventf(report.Object, nil, eventType, reason, action, "%s", note)
		}
	}
}

// CoreEvents is [Events] for the older recorder, from mgr.GetEventRecorderFor.
// Its events have no action. The operator needs create and patch on events in
// the core group. By default that recorder drops events after a burst of 25 on one object.
func CoreEvents(recorder corerecord.EventRecorder) Hook {
	if fields.IsNil(recorder) {
		return nil
	}
	return func(_ context.Context, report Report) {
		for _, t := range report.news() {
			eventType, reason, note := t.event()
			recorder.Event(report.Object, eventType, reason, note)
		}
	}
}

func (r Report) news() []Transition {
	return slices.DeleteFunc(slices.Clone(r.Transitions), func(t Transition) bool { return t.Echo })
}

func (t Transition) event() (eventType, reason, note string) {
	eventType, reason, note = corev1.EventTypeNormal, "ConditionRemoved", t.Type+" was removed"
	if t.Failure {
		eventType = corev1.EventTypeWarning
	}
	if t.To != nil {
		reason, note = valid.Reason(t.To.Reason), t.Type+" is "+string(t.To.Status)
		switch {
		case t.To.Message == "":
		case t.Type == ConditionReconciling, t.Type == ConditionStalled:
			note = t.To.Message // their names are for tools
		default:
			note += ": " + t.To.Message
		}
	}
	return eventType, reason[:min(len(reason), maxEventWord)], valid.Cut(note, maxEventNote)
}
