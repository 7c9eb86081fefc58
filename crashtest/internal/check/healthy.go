package check

import (
	"regexp"

	"github.com/statusguard/statusguard/crashtest/internal/cluster"
	"github.com/statusguard/statusguard/crashtest/internal/store"
)

// The name of a condition often says which status is the good one.
var (
	neutral   = regexp.MustCompile(`^(Paused|Suspended|Deleting|Terminating)$`)
	goodWords = regexp.MustCompile(`(Ready|Available|Healthy|Synced|Succeeded|Reconciled|Valid)$`)
	badWords  = regexp.MustCompile(`Degraded|Stalled|Fail(ed|ure|ing)|Error|Reconciling|Retry|Blocked|Invalid|Un(available|healthy|ready|reachable)`)
	// Of the names that say what an object is doing, only a few say that it works.
	unfinished = regexp.MustCompile(`ing($|[A-Z])|InProgress|Required|Needed|Needs|Requested|Scheduled|Stopped|Expired`)
	working    = regexp.MustCompile(`(Running|Serving|Listening)$`)
	negation   = regexp.MustCompile(`Not[A-Z]`)
)

// troubleIfTrue goes by the last word first, as in ErrorPagesReady.
func troubleIfTrue(name string) bool {
	return negation.MatchString(name) || !goodWords.MatchString(name) && badWords.MatchString(name)
}

// progressing comes and goes in a healthy object, and projects differ on what its True means.
const progressing = "Progressing"

// usual is how an object's conditions were when it first and last was well.
type usual struct{ first, last []map[string]any }

// with takes in an object, which may be nil, if it reads as healthy.
func (u usual) with(o *store.Object) usual {
	if trueSummary(o) != "" {
		if u.last = cluster.Conditions(o); u.first == nil {
			u.first = u.last
		}
	}
	return u
}

// departs reports whether a condition may tell a reader of trouble. In doubt, it does.
func (u usual) departs(condition map[string]any) bool {
	name, _ := condition["type"].(string)
	switch status := condition["status"]; {
	case neutral.MatchString(name):
		return false
	case troubleIfTrue(name):
		return status == True
	case goodWords.MatchString(name):
		return status != True
	case name == progressing:
		return u.last != nil && status != statusOf(u.last, name)
	default:
		// A pass may store the trouble and return no error, before the ones that do.
		return status != statusOf(u.last, name) || status != statusOf(u.first, name)
	}
}

// trueSummary returns the type that readers go by, if it is True and not stale. The object may be nil.
func trueSummary(o *store.Object) string {
	if summary := summaryOf(cluster.Conditions(o)); ConditionState(o, summary) == True {
		return summary
	}
	return ""
}

// readyOf returns which of the usual summaries is among the conditions, or "".
func readyOf(conditions []map[string]any) string {
	for _, name := range []string{"Ready", "Available", "Healthy"} {
		if statusOf(conditions, name) != "" {
			return name
		}
	}
	return ""
}

// summaryOf returns the type that readers go by, or "".
func summaryOf(conditions []map[string]any) string {
	if name := readyOf(conditions); name != "" {
		return name
	}
	for _, c := range conditions {
		if name, _ := c["type"].(string); c["status"] == True && !troubleIfTrue(name) && !neutral.MatchString(name) && !underWay(name) {
			return name
		}
	}
	return ""
}

// underWay reports whether a condition tells of work that goes on or has to be done, as Restarting does.
func underWay(name string) bool {
	return unfinished.MatchString(name) && !working.MatchString(name) && !goodWords.MatchString(name)
}

func statusOf(conditions []map[string]any, name string) string {
	for _, c := range conditions {
		if c["type"] == name {
			status, _ := c["status"].(string)
			return status
		}
	}
	return ""
}
