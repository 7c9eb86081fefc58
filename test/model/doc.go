// Package model drives a guard, a finalizer and an operation through random
// outcomes, against a real API server that alters and refuses what it is sent
// and has other writers. It checks every version that is stored.
//
// Each run is a subtest named for its seed, which fixes every choice: the Go
// type, the shape and the style of its status, the age of the CRD, the guard's options, what
// the reconcile function does to its object, and each step after that. A failure
// begins with the name of the invariant that broke.
//
//	go test ./test/model                      # seeds 1 to 64
//	go test ./test/model -seed 7 -runs 1 -v   # one run, step by step
//	go test ./test/model -seed 0 -runs 2000 -timeout 2h   # from a random seed
package model
