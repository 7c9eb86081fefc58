package check

import (
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// Rollouts follows the workloads that stand-ins roll out, to find an owner that is Ready too early.
type Rollouts struct {
	cluster *cluster.Cluster
	played  []schema.GroupKind

	mu sync.Mutex
	// begun holds the rollouts that have not ended, oldest first.
	begun []rollout
}

// rollout is a change that the operator made to a workload while its owner was at some generation.
type rollout struct {
	workload   store.Key
	owner      types.UID
	generation int64
}

// NewRollouts returns one that has seen no change. played are the kinds that ready-made stand-ins roll out.
func NewRollouts(c *cluster.Cluster, played []schema.GroupKind) *Rollouts {
	return &Rollouts{cluster: c, played: played}
}

// Changed is told of every change, and returns a finding if that one makes an object Ready too early.
func (r *Rollouts) Changed(change cluster.Change, byOperator bool) *Finding {
	r.mu.Lock()
	defer r.mu.Unlock()
	o := change.After
	if slices.Contains(r.played, change.Key.GroupKind) {
		r.follow(change, byOperator)
		return nil
	}
	if !byOperator || len(r.begun) == 0 || ConditionState(o, ready) != True || ConditionState(change.Before, ready) == True {
		return nil
	}
	for _, b := range r.begun {
		if b.owner != o.GetUID() || b.generation != o.GetGeneration() {
			continue
		}
		if child := r.cluster.Get(b.workload); child.OwnedBy(b.owner) {
			return Findingf(FalseReady, o.Key.Kind+" before its "+child.Key.Kind, "%s became Ready for generation %d, but %s %s",
				o.Key, b.generation, child.Key, workedOut(child, ready).Predicate)
		}
	}
	return nil
}

// follow forgets a rollout once it has ended. What befalls the workload later, its owner may not have seen yet.
func (r *Rollouts) follow(change cluster.Change, byOperator bool) {
	switch o := change.After; {
	case o == nil || o.Deleting() || ChildState(o, ready) == True:
		r.begun = slices.DeleteFunc(r.begun, func(b rollout) bool { return b.workload == change.Key })
	case byOperator && (change.Before == nil || !equality.Semantic.DeepEqual(change.Before.Object["spec"], o.Object["spec"])):
		for _, reference := range o.GetOwnerReferences() {
			if owner := r.cluster.ByUID(reference.UID); owner != nil {
				r.begun = append(r.begun, rollout{change.Key, reference.UID, owner.GetGeneration()})
			}
		}
	}
}

// KeepsOldPods reports whether a workload has Pods of an earlier template, or would make them. Its status then
// depends on which templates it has had.
func (r *Rollouts) KeepsOldPods() bool {
	for _, kind := range r.played {
		for _, o := range r.cluster.List(kind) {
			status, _ := o.Object["status"].(map[string]any)
			count := func(name string) int64 {
				n, _, _ := unstructured.NestedInt64(status, name)
				return n
			}
			if count("updatedReplicas") < count("replicas") || count("updatedNumberScheduled") < count("currentNumberScheduled") ||
				status["currentRevision"] != status["updateRevision"] {
				return true
			}
		}
	}
	return false
}
