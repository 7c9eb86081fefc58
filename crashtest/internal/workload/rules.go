// Package workload computes the status that Kubernetes gives to Deployments, StatefulSets, DaemonSets, Jobs and Pods.
package workload

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Stage is how far an object has come towards its goal.
type Stage int

const (
	// Starting is the first report on a new goal. In a rollout it still counts the Pods from before.
	Starting Stage = iota
	// Running follows at once, and lasts for the delay. A rollout has gone as far as it can with no new Pod ready.
	Running
	// Done is where the object rests.
	Done
)

// Progress is what a status depends on, besides the object.
type Progress struct {
	Stage Stage
	Fails bool
	Now   metav1.Time
}

// Rules is the behaviour of one object. Those of a kind that rolls out remember its Pods.
type Rules[T any] interface {
	// Goal sums up the parts of an object whose change sends it through the stages again.
	Goal(T) string
	// Idle reports whether there is nothing to wait for, so that the object is Done at once.
	Idle(T) bool
	// Up reports whether the status already says that the goal is reached.
	Up(T) bool
	// SetStatus edits the status. A second call changes nothing, even at a later time. At Done, the result owes
	// nothing but its times to earlier stages and specs, unless the object had finished or keeps Pods of one.
	SetStatus(T, Progress)
}

func goal(parts ...any) string {
	encoded, _ := json.Marshal(parts) // API types always encode.
	return string(encoded)
}

// share resolves a number or a percentage. A malformed one, which only the in-memory server lets through, is zero.
func share(limit *intstr.IntOrString, byDefault intstr.IntOrString, total int32, roundUp bool) int32 {
	n, _ := intstr.GetScaledValueFromIntOrPercent(intstr.ValueOrDefault(limit, byDefault), int(total), roundUp)
	return int32(max(n, 0))
}
