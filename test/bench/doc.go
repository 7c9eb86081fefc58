// Package bench measures the library against plain controller-runtime, Flux and
// Cluster API, all in one run. From the folder test:
//
//	go test ./bench -bench . -timeout 30m
//
// The run ends with the figures, and with each target as met or missed. A missed
// target fails the run. Do not add -run: the guard's memory is measured
// by a test, since only tests can have a fake clock.
//
// Every contestant does the same job. It adds a finalizer, sets four conditions,
// sums them up in Ready and records the observed generation. Contestants take
// turns, and each figure is the median of its turns. A ratio of times is the
// median of the ratios within each round.
//
// The API server is the embedded one, or a kube-apiserver if KUBEBUILDER_ASSETS
// is set. With -short, the benchmarks on a server use a tenth of the objects, and
// -rounds sets how often each contestant takes its objects to Ready.
package bench
