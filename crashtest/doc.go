// Package crashtest tests that an operator recovers from a crash at any write, and from other faults. It runs in go
// test, needs no cluster, and works with or without the rest of statusguard.
//
// Give [Run] a [Scenario] with your operator's own setup function:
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
// Run first runs the scenario with nothing going wrong. This is the clean run. Then it starts over many times, and
// each time injects a fault at another point: a crash, a failed write, a lagging cache, a race or an outage (see
// [Faults]). Every run must end in the same state as the clean run, duplicate nothing, and keep each [Invariant]
// after every write. The object must become Ready, and must not read as healthy while it fails. For each cause of
// failures, Run prints the shortest run as a timeline, with a token that repeats it (see [Scenario.Replay]).
//
// No other controller runs unless you add a stand-in for it, such as [Deployments]. If your operator calls a cloud
// or a database, give it an in-memory fake, and wrap the fake's changes in [SideEffect].
//
// # Time
//
// Each run takes place in a [testing/synctest] bubble, so time.Now, timers and context deadlines are virtual, and a
// requeue after an hour costs nothing. The code under test must not wait for the network, or for channels and
// goroutines from outside the run. So build it in [Scenario.Setup].
//
// The system has settled when no requeue is pending, or nothing has changed for [Limits.Quiet].
package crashtest
