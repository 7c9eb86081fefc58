package degraded

import (
	"fmt"

	"github.com/statusguard/statusguard/conditions"
	v1 "github.com/statusguard/statusguard/examples/degraded/api/v1"
)

// markHealth knows only of members. If the reconcile fails later, the guard overrides
// the Degraded that is set here.
func markHealth(db *v1.Database, members *v1.MemberSet) {
	ready, total := members.Status.ReadyReplicas, members.Status.Replicas
	db.Status.Members, db.Status.ReadyMembers = total, ready
	message := fmt.Sprintf("%d of %d members are ready", ready, total)

	if ready > total/2 {
		conditions.MarkTrue(db, "Available", "Quorum", message)
	} else {
		conditions.MarkFalse(db, "Available", "NoQuorum", message)
	}
	if ready < total {
		conditions.MarkTrue(db, "Degraded", "MembersDown", message)
	} else {
		conditions.MarkFalse(db, "Degraded", "NoMembersDown", message)
	}
}

func markProgress(db *v1.Database, members *v1.MemberSet) {
	if members.Status.ObservedGeneration != members.Generation || members.Status.Replicas != members.Spec.Replicas {
		conditions.MarkTrue(db, "Progressing", "RollingOut", "the members do not match the spec yet")
	} else {
		conditions.MarkFalse(db, "Progressing", "RolledOut", "the members match the spec")
	}
}
