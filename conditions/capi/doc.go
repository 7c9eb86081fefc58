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
package capi
