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
//
// A requeue that has found nothing to do 20 times runs late, and a run that has reached
// the clean run's state ends after a minute and two periodic requeues.
//
// Workers, errgroups, channels, tickers and a sync.Mutex held across client calls all
// work. A crash ends goroutines, so unlock with defer. If a reconcile sleeps with a lock
// that another wants, reconciles are kept from overlapping, and the report says so.
// crashtest inspects every goroutine of the test binary, which is slow beside an
// embedded API server.
//
// # What is compared
//
// In each settled state, all objects are compared with the clean run's, but for:
//
//   - resource versions, managed fields and Events;
//   - the order of conditions, finalizers, owner references, sets and lists with a merge
//     key, though not of init containers or of variables that use $(...);
//   - in any text, times, UUIDs, names from generateName, and operation IDs. A UID,
//     cluster IP or node port is compared as the object that it belongs to.
//
// Some faults change what a correct operator gets to see. After [Interleavings],
// [StepTiming], [LongOutages] and [LastingErrors], generations are ignored. After a step
// that ran early, so are the number of side effects, creates and deletes, children of
// the spec that it replaced, imagePullPolicy, the status of workloads, and all but the
// health of a failing object. A run in which a long fault comes close to a timed step is held
// only to the invariants and the checks of health. The report has a note for such runs.
//
// A child that is created again under its old name is no duplicate, unless it is a Job
// that had completed. A reconcile counts as failing if it returns an error, or if a write
// or side effect of it has failed with other than a conflict, AlreadyExists or NotFound.
//
// # Differences from a real manager
//
// The builder and the controllers are controller-runtime's own. Clientsets, dynamic
// clients and discovery from mgr.GetConfig work, and their writes get faults.
//
//   - The process is the leader at once. Health checks and HTTP servers are not run.
//   - Defaulting and validating webhooks run, even while the operator is down, and get no
//     faults. A plain handler needs kubebuilder's path, such as /mutate--v1-pod.
//   - A controller's own NewQueue is replaced. One whose requests are not
//     reconcile.Request is not reordered, and its errors are not seen.
//   - HasSyncedChecker panics: use HasSynced.
//   - Events can be listed, but get no faults and start no reconcile.
//
// # Differences from a real API server
//
// These do not apply with [Scenario.Config]:
//
//   - Workloads, Pods, Services, claims, Secrets, ConfigMaps, role bindings and network
//     policies get their defaults and immutable fields, but may lack required ones. An
//     update may bind a Pod or grow an unbound claim. Of other built-in kinds, only the
//     metadata is checked.
//   - Namespaces need not exist, and go at once when deleted, as Pods do. There is no
//     RBAC and no admission plugin.
//   - A CRD that the operator creates is only stored. Versions of a kind differ only in
//     apiVersion. A custom kind without a CRD has a status subresource if its Go type has Status.
//   - The subresources are status, scale and eviction. An apply to scale is a merge patch.
//     A write to the status of a Service that is gone does not create it.
//   - managedFields appear with an object's first apply. The writer owns what a webhook
//     sets, and nobody owns metadata that is sent to status.
//   - Names and UIDs repeat from run to run, and messages of errors may differ.
//
// In both modes, lists are sorted by name and never paged, and an owner that was never
// in the scenario is assumed to exist.
package crashtest
