// Package soak runs an operator as a real process on a real API server, kills it
// again and again, and checks every version of every object that was stored.
// From the folder test:
//
//	go test ./soak    # 2 seeds, at least 12 kills each
//	GOGC=400 go test ./soak -v -timeout 2h -run Kills -seeds 60 -kills 68 -parallel 3
//
// The operator uses a guard, a finalizer, a marker and an at-most-once payment, and
// has a second controller with a secondary guard. The seed decides whether the kind
// has its own condition type, and whether its CRD holds the baseline.
//
// All of these act on it, and a run fails if one never has:
//
//   - Its transport drops replies, answers 409, 429 and 500, and holds back requests.
//   - A webhook strips, rewrites and refuses its writes, and answers 404.
//   - Another party writes status just before each of its writes.
//   - The CRD is downgraded and upgraded.
//
// Meanwhile its watches lag, objects are edited, deleted and created again, and the
// other party keeps a condition, a field and a finalizer on them. A few objects at a
// time are under siege: no pass over them can succeed, through several kills, and
// their status must say so. At the end all of that stops, and the last replica must
// finish the job without a restart.
//
// The same process reconciles a gadget of each other shape: a Ready and a Paused of its
// own, final conditions, no conditions, conditions for each parent, and a parent of a
// Deployment, which the test rolls out Pod by Pod. They meet the same kills, transport and
// watches, functions that fail after claiming success, a result that the CRD refuses and
// another writer, but no webhook.
//
// The seed fixes the random choices, but not how processes interleave. A failure
// therefore prints the stored versions that led to it.
//
// The API server is the embedded one, or a kube-apiserver if KUBEBUILDER_ASSETS
// is set. On both, the webhook is that of package admission. On the embedded one,
// a CRD with the same Go type stands in for Deployments.
package soak
