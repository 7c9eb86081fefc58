package status

// The conditions that the primary guard sets besides Ready. It sets each to True
// or removes it.
const (
	// ConditionReconciling tells kstatus that the object is in progress.
	ConditionReconciling = "Reconciling"
	// ConditionStalled tells kstatus that the object has failed for good.
	ConditionStalled = "Stalled"
	// ConditionPaused says that the controller leaves the object alone. You may set
	// it to False, as Cluster API providers do. If your set declares it, it is
	// your function's alone.
	ConditionPaused = "Paused"
)

// The reasons that the guard gives.
const (
	// ReasonFailed is for an error that chose no reason. It is also that of
	// [Options.FailureCondition], but for [Options.FailureReasons].
	ReasonFailed = "ReconcileFailed"
	// ReasonPanic is for a reconcile function that panicked.
	ReasonPanic = "Panic"
	// ReasonStatusRejected is for a status that the server refused, or whose
	// conditions it did not keep. A flush leaves it.
	ReasonStatusRejected = "StatusRejected"
	// ReasonProgressing is for a generation that no reconcile has finished yet.
	ReasonProgressing = "Progressing"
	// ReasonNotReadyInTime is the reason of [ConditionStalled] once
	// [Options.ProgressDeadline] has passed.
	ReasonNotReadyInTime = "NotReadyInTime"
	// ReasonDeleting is for an object that waits for its finalizers.
	ReasonDeleting = "Deleting"
	// ReasonPaused is the reason of [ConditionPaused].
	ReasonPaused = "Paused"
	// ReasonNotReported is for the baseline of a condition in [Options.AlwaysPresent], and
	// for your own summary if the success after a wait or a failure has not set it.
	ReasonNotReported = "NotReported"
	// ReasonAsExpected is for a condition in [Options.AlwaysPresent] that would
	// otherwise be absent.
	ReasonAsExpected = "AsExpected"
)
