// Package capi gives the conditions of a Cluster API provider the same reasons
// and messages as Cluster API's own. Give [Summarizer] to the guard, which uses
// it to compute Ready:
//
//	status.Options[*infrav1.FooMachine]{
//		Conditions: conditions.NewSet("Ready", conditions.Positive("InstanceReady")),
//		Summarize:  capi.Summarizer(),
//	}
//
// In your reconcile function, call [Aggregate] to compute a condition from many
// objects, and [Mirror] to copy one from a single object. Set other conditions
// with either library: both read and write the same list.
//
// The three functions call those of sigs.k8s.io/cluster-api/util/conditions, and
// add two things. They take any type that package conditions reads, and they
// count a stale condition as Unknown. A condition is stale when its
// observedGeneration is not the object's generation.
//
// Each function takes an optional struct of options. If you give several, each
// field takes its last non-zero value.
//
// This is the only package of the library that links Cluster API, and with it
// Gomega, which Cluster API's conditions package imports.
//
// The library's go.mod does not require Cluster API, so this package builds with your
// version. To stay on controller-runtime v0.23, get cluster-api v1.13 before go mod tidy.
//
// # Differences from Cluster API
//
// Its IsTrue and IsFalse accept a stale condition, and its Set sorts the list, where the
// guard keeps the stored order. Its controllers store Paused=False: to do the same, set
// that in your function. Like it, the three functions read status.v1beta2.conditions
// where an object has them. Their results differ only in these cases:
//
//   - True on a child that is being deleted is Unknown, unless the aggregate is Negative.
//   - An empty list is Unknown, or healthy if none is expected. A nil object is Unknown.
//   - A summary whose inputs are all negative and missing is True.
//   - Messages of equal priority are in the order of names, so a cache's order causes no write.
//   - Objects of several namespaces are named with their namespace.
//   - A message that is too long to store is cut.
//   - A mirror's lastTransitionTime is when the parent's condition changed.
//
// For a custom merge strategy, call Cluster API from your own status.Options.Summarize.
// The object that it gets has GetConditions.
package capi
