package workload

import (
	"cmp"
	"math"
	"slices"
)

// replicaSet is the Pods of one template of a Deployment.
type replicaSet struct {
	revision            string
	replicas, available int32
	// broken is set if its Pods never become available.
	broken bool
}

// resize removes unavailable Pods first.
func (r *replicaSet) resize(replicas int32) {
	r.replicas, r.available = replicas, min(r.available, replicas)
}

// replicaSets are those of one Deployment, oldest first.
type replicaSets []*replicaSet

func (sets replicaSets) find(revision string) *replicaSet {
	if i := slices.IndexFunc(sets, func(r *replicaSet) bool { return r.revision == revision }); i >= 0 {
		return sets[i]
	}
	return nil
}

func (sets replicaSets) count() (total, available int32) {
	for _, r := range sets {
		total, available = total+r.replicas, available+r.available
	}
	return total, available
}

// start makes available the Pods that can be, and reports whether there were any.
func (sets replicaSets) start() (started bool) {
	for _, r := range sets {
		if !r.broken && r.available < r.replicas {
			r.available, started = r.replicas, true
		}
	}
	return started
}

// limits are what a Deployment's spec allows.
type limits struct{ want, surge, unavailable int32 }

// scale follows a change of the replica count, which comes before any step of a rollout.
func (sets replicaSets) scale(from, to limits) {
	active := slices.DeleteFunc(slices.Clone(sets), func(r *replicaSet) bool { return r.replicas == 0 })
	switch {
	case len(active) <= 1 || to.want == 0:
		for _, r := range active {
			r.resize(to.want)
		}
	default:
		active.scaleInProportion(from.want+from.surge, to.want+to.surge)
	}
}

// scaleInProportion gives what rounding leaves to the largest set. Of equals, new ones grow and old ones shrink first.
func (sets replicaSets) scaleInProportion(from, to int32) {
	total, _ := sets.count()
	left := to - total
	if left > 0 {
		slices.Reverse(sets)
	}
	slices.SortStableFunc(sets, func(a, b *replicaSet) int { return cmp.Compare(b.replicas, a.replicas) })
	sizes := make([]int32, len(sets))
	for i, r := range sets {
		change := int32(math.Round(float64(r.replicas)*float64(to)/float64(max(from, 1)))) - r.replicas
		if to > total {
			change = min(change, left)
		} else {
			change = max(change, left)
		}
		if left == 0 {
			change = 0
		}
		sizes[i], left = r.replicas+change, left-change
	}
	sizes[0] = max(sizes[0]+left, 0)
	for i, r := range sets {
		r.resize(sizes[i])
	}
}

// roll moves Pods to the current set as far as the limits allow while no further Pod becomes available.
func (sets replicaSets) roll(current *replicaSet, l limits) {
	for moved := true; moved; {
		total, _ := sets.count()
		current.resize(min(l.want, current.replicas+max(l.want+l.surge-total, 0)))
		total, available := sets.count()
		needed := l.want - l.unavailable
		// The new Pods that are still starting do not count towards those that are needed.
		room := total - needed - (current.replicas - current.available)
		moved = room > 0 && sets.shrink(current, room, func(r *replicaSet) int32 { return r.replicas - r.available })+
			sets.shrink(current, available-needed, func(r *replicaSet) int32 { return r.replicas }) > 0
	}
}

// shrink removes up to limit Pods from the old sets, oldest first, and returns how many.
func (sets replicaSets) shrink(current *replicaSet, limit int32, spare func(*replicaSet) int32) (removed int32) {
	for _, r := range sets {
		if n := min(spare(r), limit-removed); r != current && n > 0 {
			r.resize(r.replicas - n)
			removed += n
		}
	}
	return removed
}
