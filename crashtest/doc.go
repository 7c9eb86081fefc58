// Package crashtest runs an operator in go test, and crashes it at every write.
//
// Give [Run] a [Scenario] with the operator's own setup function:
//
//	crashtest.Run(t, crashtest.Scenario{
//		Scheme:   scheme,
//		CRDFiles: []string{"../../config/crd/bases"},
//		Objects:  []client.Object{widget},
//		Setup: func(mgr manager.Manager) error {
//			return (&WidgetReconciler{Client: mgr.GetClient()}).SetupWithManager(mgr)
//		},
//		Steps: []crashtest.Step{crashtest.Delete(widget)},
//	})
//
// The scenario runs once without faults, and then once for each fault that could have struck that run: a crash,
// a failed write, a stale cache, a race, an outage (see [Faults]). Every run must settle in the state of the clean
// run, duplicate nothing, and keep each [Invariant] after every write. For each distinct problem, the shortest
// run is printed as a timeline, with a token for [Scenario.Replay].
//
// Any operator works, with or without the rest of statusguard. Mark its calls to outside systems with
// [SideEffect]. Stand-ins, such as [Deployments], play the rest of the cluster.
//
// # Time
//
// Each run takes place in a [testing/synctest] bubble, so time.Now, timers and context deadlines are virtual:
// an hour's requeue costs nothing. The code under test must not wait on the network, or on channels and
// goroutines from outside the run. Build it in [Scenario.Setup], with in-memory fakes for outside systems.
package crashtest
