// Package workload computes the status that Kubernetes gives to Deployments, StatefulSets, Jobs and Pods.
package workload

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Stage is how far an object has come towards its goal.
type Stage int

const (
	// Starting is the first report on a new goal.
	Starting Stage = iota
	// Running follows at once, and lasts for the delay.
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

// Rules is the behaviour of one kind.
type Rules[T any] interface {
	// Goal sums up the parts of an object whose change sends it through the stages again.
	Goal(T) string
	// Idle reports whether there is nothing to wait for, so that the object is Done at once.
	Idle(T) bool
	// Up reports whether the status already says that the goal is reached.
	Up(T) bool
	// SetStatus edits the status. A second call changes nothing, even at a later time. At Done, the result
	// owes nothing but its times to earlier stages and specs, unless the object had already finished.
	SetStatus(T, Progress)
}
