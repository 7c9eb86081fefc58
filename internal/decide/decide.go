package decide

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/conditions"
	"github.com/statusguard/statusguard/internal/fields"
	"github.com/statusguard/statusguard/internal/freshness"
	"github.com/statusguard/statusguard/internal/refusal"
	"github.com/statusguard/statusguard/internal/valid"
)

// Input is all that a decision depends on.
type Input struct {
	Owner
	Stored fields.State
	// Edits are the conditions as the body has left them.
	Edits []metav1.Condition
	// EditedObserved is the top-level observedGeneration as the body has left it.
	EditedObserved int64
	// Unproven are the inputs, of a type with no stamps, that no pass is known to
	// have set for this generation.
	Unproven []string
	// Limits are what the server is known to refuse.
	Limits  refusal.Limits
	Outcome Outcome
	// Generation is the one that the pass began with, and Latest has the newest
	// metadata that it has seen.
	Generation int64
	Latest     metav1.Object
	// HeldBy is the finalizer whose cleanup has not finished, or "".
	HeldBy string
	// NoObserved and NoStamps are set where the type or the CRD is known to lack
	// the top-level observedGeneration, or that of a condition.
	NoObserved, NoStamps bool
	Now                  func() time.Time
}

// Decision is the next status.
type Decision struct {
	fields.State
	// Healthy says whether the inputs add up to True.
	Healthy bool
	// DryRunFirst is set if the status would be false should the server keep only part
	// of it, and there is cause to think that it might.
	DryRunFirst bool
	// Expired is set if an input was made Unknown for want of a stamp.
	Expired bool
	// Panic is that of Rules.Summarize, whose wording was then not used.
	Panic error
}

// Decider makes one decision at a time, and reuses its memory for the next.
// The zero value is ready for use.
type Decider struct {
	in    Input
	next  []metav1.Condition
	view  view
	panic error
}

// Decide returns the next status, whose conditions are valid until d's next use.
func (d *Decider) Decide(in Input) Decision {
	d.in = in
	defer d.forget()
	if in.Outcome.Ending == Starting {
		return Decision{State: d.baseline()}
	}
	effects := effectsOf[in.Outcome.Ending]
	if effects.stalled == unset && in.outOfTime() {
		// kstatus reads Stalled only once the generation is observed.
		effects.stalled, effects.finishes = setUnlessHealthy, true
	}
	observed := d.observed(effects)
	d.acceptEdits()
	if in.Outcome.Ending == Succeeded && isTrueIn(in.Stored.Conditions, in.Summary) && in.Latest.GetDeletionTimestamp() == nil {
		d.catchUpOnBaseline()
	}
	d.resetUnstamped()
	d.fillAlwaysPresent(effects)
	var needsStamps, expired bool
	if observed == in.Generation {
		needsStamps, expired = d.expireInputs()
	}
	inputs := d.summarize(d.next)
	d.record(effects, inputs, observed)
	d.dropEarlyPlaceholders()
	busy := in.Kstatus && in.Limits.Types != nil && (d.isTrue(ConditionReconciling) || d.isTrue(ConditionStalled))
	if d.dropUnwanted(); busy && in.readsAsCurrent(fields.State{Conditions: d.next, Observed: observed}) {
		observed = in.withheld(observed)
	}
	in.setTransitionTimes(d.next)

	recovers := in.showsRejection(in.Stored.Conditions) && (d.isTrue(in.Summary) || !in.Outcome.Failure() && !in.showsRejection(d.next))
	return Decision{
		State:   fields.State{Conditions: d.next, Observed: observed},
		Healthy: inputs.Status == metav1.ConditionTrue, DryRunFirst: needsStamps || recovers, Expired: expired, Panic: d.panic,
	}
}

// showsRejection looks for the one sign that a new process has of a server which does not
// keep the status. So only the end of a pass replaces it, and only a failure does so untried.
func (in *Input) showsRejection(list []metav1.Condition) bool {
	summary := fields.Find(list, in.Summary)
	return summary != nil && summary.Reason == ReasonStatusRejected
}

// dropUnwanted removes the retired conditions, and those that the guard adds of
// its own accord if the schema refuses them.
func (d *Decider) dropUnwanted() {
	for _, conditionType := range d.in.Retired {
		d.remove(conditionType)
	}
	for _, conditionType := range d.in.Limits.Types {
		d.remove(conditionType)
	}
}

// forget keeps a pooled Decider from holding on to an object.
func (d *Decider) forget() { d.in, d.view, d.panic = Input{}, view{}, nil }

// setsObserved reports whether the guard itself advances the top-level generation.
func (in *Input) setsObserved() bool { return in.Primary && !in.NoObserved && in.Observed != SetByBody }

func (d *Decider) observed(effects effects) int64 {
	switch stored := d.in.Stored.Observed; {
	case !d.in.Primary || d.in.NoObserved:
		return stored
	case d.in.Observed == SetByBody && d.in.EditedObserved != stored:
		return min(d.in.EditedObserved, d.in.Generation)
	case d.in.Observed == WhenFinished && effects.finishes, d.in.Observed == OnEveryPass && d.in.Outcome.EndsPass():
		return d.in.Generation
	case d.in.Observed == WhenFinished && d.in.Deadline > 0 && d.in.NoStamps && d.in.Outcome.EndsPass():
		return d.in.Generation // nothing else can say which generation the clock runs for
	case d.fromBackup(stored):
		return 0
	default:
		return stored
	}
}

func (d *Decider) fromBackup(stamp int64) bool {
	return freshness.Stamp(stamp).Ahead(d.in.Latest.GetGeneration())
}

// setTransitionTimes compares with what is stored, not with what was in memory,
// so a condition that flips and flips back within a pass keeps its time.
func (in *Input) setTransitionTimes(list []metav1.Condition) {
	var now metav1.Time
	for i := range list {
		next := &list[i]
		stored := fields.Find(in.Stored.Conditions, next.Type)
		switch {
		case stored != nil && stored.Status == next.Status && fields.HasTime(stored) && !in.restartsClock(next, list):
			next.LastTransitionTime = stored.LastTransitionTime
		case fields.Same(stored, next) && !in.Owns(next.Type):
		default:
			if now.IsZero() {
				now.Time = in.Now().Truncate(time.Second)
			}
			next.LastTransitionTime = now
		}
	}
}

// put sets a condition in the next list, in place if it is there.
func (d *Decider) put(conditionType string, verdict conditions.Verdict) {
	c := metav1.Condition{Type: conditionType, Status: verdict.Status, Reason: verdict.Reason, Message: verdict.Message, ObservedGeneration: d.in.Generation}
	valid.Condition(&c)
	d.keep(c)
}

func (d *Decider) keep(c metav1.Condition) {
	if old := fields.Find(d.next, c.Type); old != nil {
		*old = c
	} else if c.Type != "" {
		d.next = append(d.next, c)
	}
}

func (d *Decider) remove(conditionType string) {
	if fields.Find(d.next, conditionType) != nil {
		d.next = slices.DeleteFunc(d.next, func(c metav1.Condition) bool { return c.Type == conditionType })
	}
}

func (d *Decider) isTrue(conditionType string) bool { return isTrueIn(d.next, conditionType) }

func isTrueIn(list []metav1.Condition, conditionType string) bool {
	c := fields.Find(list, conditionType)
	return c != nil && c.Status == metav1.ConditionTrue
}
