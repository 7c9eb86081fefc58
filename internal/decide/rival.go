package decide

import (
	"hash/crc32"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/statusguard/statusguard/internal/value"
)

// Rival follows something else that keeps storing the summary, such as a status update that is
// left in the function. Each of its writes, and each of the guard's that puts its own back,
// starts another reconcile. The zero value has seen none.
type Rival struct {
	// ours is the wording that the guard last wrote, and theirs is one that it has put that back over.
	ours, theirs uint32
	// restores counts the writes in a row that have done so.
	restores uint8
}

// suspiciousRestores is more than a restore from a backup or an edit by hand would cause.
const suspiciousRestores = 3

// After returns what is known once a write has taken the summary from before to after. A
// write that was not needed counts too. It reports true once, when a rival is certain.
func (r Rival) After(before, after *metav1.Condition) (_ Rival, certain bool) {
	switch was := r.restores; {
	case before == nil || after == nil:
	case value.Alike(before, after):
		if r.theirs != 0 && wording(after) == r.theirs {
			r.restores = suspiciousRestores
		}
		return r, was < r.restores
	case wording(after) == r.ours:
		r.theirs, r.restores = wording(before), min(was+1, suspiciousRestores)
		return r, was < r.restores && r.restores == suspiciousRestores
	case wording(after) == r.theirs: // it was no rival's, but an earlier process's
		r = Rival{ours: wording(after)}
	default:
		r.ours, r.restores = wording(after), 0
	}
	return r, false
}

// GiveWay leaves the summary in the rival's words, if only those differ. It edits list.
func (in *Input) GiveWay(list []metav1.Condition) {
	if in.Rival.theirs == 0 || in.Outcome.Failure() {
		return
	}
	stored, next := in.Stored.Find(in.Summary), value.Find(list, in.Summary)
	if stored != nil && next != nil && stored.Status == next.Status && wording(stored) == in.Rival.theirs && wording(next) == in.Rival.ours {
		next.Reason, next.Message = stored.Reason, stored.Message
	}
}

func wording(c *metav1.Condition) uint32 {
	return crc32.ChecksumIEEE([]byte(string(c.Status) + " " + c.Reason + " " + c.Message))
}
